"""Whatever the benchmarks time must be right."""

import pytest

from bench.speed.cases import LONG_PAIRS, PAIRS

from ..helpers import assert_matches_reference


@pytest.mark.parametrize("case", PAIRS + LONG_PAIRS, ids=str)
@pytest.mark.slow
def test_benchmark_cases_match_the_reference(case):
    x, y = case.sample()
    rows = slice(-2000, None) if case in LONG_PAIRS else slice(None)
    assert_matches_reference(x[rows], y[rows])
