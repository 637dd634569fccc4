"""Tables with missing values."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.engine import shared_rows
from phsic_fast.formulas import MEASURES
from phsic_fast.screening import tiling

from ..helpers import GAPS, mixed_table

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Skipped)")


def test_each_column_keeps_the_bandwidth_of_its_own_values(rng):
    table = mixed_table(rng, 300, 6)
    table[GAPS["many"](rng, table)] = np.nan
    kernels = [pf.Gaussian(reference.median_distance(own[~np.isnan(own)])) for own in table.T]
    for row in pf.screen(table, multiscale=False).itertuples():
        x, y = pd.DataFrame(table[:, [row.x, row.y]]).dropna().to_numpy().T
        k, l = reference.gram(x, kernels[row.x]), reference.gram(y, kernels[row.y])
        assert row.strength == pytest.approx(reference.measures(k, l)["strength"], abs=1e-10)
        assert row.log_pvalue == pytest.approx(reference.default_log_pvalue([(k, l)]), 0.01, 0.01)


@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.slow
def test_no_pattern_of_gaps_makes_independent_columns_look_dependent(rng, gaps):
    table = rng.normal(size=(300, 70))
    table[GAPS[gaps](rng, table)] = np.nan
    found, finer = (pf.screen(table, top=None, multiscale=flag) for flag in (False, True))
    assert 0.035 < (found.pvalue < 0.05).mean() < 0.065
    assert (finer.pvalue < 0.05).mean() < 0.055
    assert min(found.qvalue.min(), finer.qvalue.min()) > 0.01
    assert abs(found.strength.mean()) < 1e-3


@pytest.mark.parametrize(("m", "gaps"), [*((200, gaps) for gaps in GAPS), (2300, "many")])
@pytest.mark.slow
def test_a_matrix_by_products_equals_single_calls(rng, monkeypatch, m, gaps):
    table = mixed_table(rng, m, 24)[:, np.r_[0:5, 8:24]]
    table[GAPS[gaps](rng, table)] = np.nan
    table[m // 2 :, 0], table[: m // 2 - 3, 1] = np.nan, np.nan
    table[m // 2 :, 2], table[: m // 2, 2] = table[m // 2 :, 4], 7.0  # constant beside column 0
    products, original = [], shared_rows.terms_on_shared_rows
    monkeypatch.setattr(
        shared_rows, "terms_on_shared_rows", lambda *a: products.append(1) or original(*a)
    )
    found = {name: pf.pairwise(table, measure=name).to_numpy() for name in MEASURES}
    assert products
    assert np.isnan(found["strength"][0, 1])
    for i, j in [(0, 2), (3, 3), *rng.integers(2, 21, (40, 2))]:
        if found["n"][i, j] >= 6:
            single = pf.dependence(table[:, i], table[:, j], nan_policy="omit")
            for name, value in asdict(single).items():
                tolerance = 1e-10 if name == "strength" else 1e-11
                assert found[name][i, j] == pytest.approx(value, rel=0, abs=tolerance), (i, j, name)


@pytest.mark.parametrize("groups", [None, np.arange(90) % 3])
def test_blank_rows_are_no_gaps(rng, monkeypatch, groups):
    table = mixed_table(rng, 90, 8)
    expected = pf.screen(table[3:], groups=None if groups is None else groups[3:])
    table[:3] = np.nan
    monkeypatch.setattr(tiling, "WithMissing", None)
    pd.testing.assert_frame_equal(pf.screen(table, groups=groups), expected)


@pytest.mark.parametrize("gaps", ["few", "together"])
def test_a_large_matrix_meets_its_tolerance(rng, gaps):
    table = mixed_table(rng, 900, 220)[:, ::2]
    table[GAPS[gaps](rng, table)] = np.nan
    found = pf.pairwise(table).to_numpy()
    for i, j in [(4, 4), *rng.integers(110, size=(60, 2))]:
        single = pf.dependence(table[:, i], table[:, j], nan_policy="omit")
        assert found[i, j] == pytest.approx(single.strength, abs=1e-4)
