"""PCMCI with our test and with tigramite's GPDC, which takes minutes for each system."""

from functools import partial
from typing import Any

import pytest
from threadpoolctl import threadpool_limits

from ..simulations.lagged import KINDS, MAX_LAG, lagged_system
from ..support.timing import Call
from .conftest import Compare

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("kind", KINDS)
def test_pcmci(compare: Compare, benchmark: Any, kind: str) -> None:
    """Both run on one thread, and GPDC reuses its residuals, which is its quickest setting."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.gpdc import GPDC
    from tigramite.pcmci import PCMCI

    from phsic_fast.backends.tigramite import PHSIC

    values, links = lagged_system(kind, 1000)
    true, false = {}, {}

    def search(test: Any) -> None:
        model = PCMCI(DataFrame(values), test)  # it copies the test, so no run finds a full cache
        results = model.run_pcmci(tau_min=1, tau_max=MAX_LAG, pc_alpha=0.05, alpha_level=0.01)
        are_found = results["graph"] != ""
        true[test.measure] = int(are_found[links].sum())
        false[test.measure] = int(are_found[~links].sum())

    with threadpool_limits(1):
        compare(
            f"PCMCI, 1,000 steps of five {kind} series",
            Call(partial(search, PHSIC(n_jobs=1))),
            {"GPDC": Call(partial(search, GPDC(recycle_residuals=True)))},
            faster=50,
        )
    benchmark.extra_info.update(true_links=true, false_links=false)
    assert true["phsic"] >= true["gp_dc"]
    assert false["phsic"] <= false["gp_dc"]
