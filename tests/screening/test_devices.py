"""A device lists what the processor does. Each test runs on a GPU too, where there is one."""

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf

from ..helpers import GAPS, mixed_table

CUTS = [
    {"top": 30},
    {"top": 30, "by": "strength"},
    {"top": 30, "by": "phsic"},
    {"top": 30, "by": "nonmonotone"},
    {"top": 30, "by": "association"},
    {"top": 30, "distinct": True},
    {"fdr": 1e-6},
    {"per_column": 1},
]
ROWS = {
    "plain": {},
    "groups": {"groups": np.arange(150) % 2},
    "multiscale": {"multiscale": True},
    "given": {"given": [0]},
    "time": {"time": True},
    "lags": {"lags": 1},
}


@pytest.fixture
def multiplied(monkeypatch, device):
    from phsic_fast.engine.devices.pytorch import TorchDevice

    calls, original = [], TorchDevice.add_tile
    monkeypatch.setattr(TorchDevice, "add_tile", lambda *a: calls.append(1) or original(*a))
    return calls


def assert_same_list(device, *tables, **options):
    found, expected = (pf.screen(*tables, **options, device=one) for one in (device, None))
    assert len(found)
    assert found.attrs.keys() == expected.attrs.keys()
    assert found.attrs["n_skipped"] == expected.attrs["n_skipped"]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("cut", CUTS, ids=str)
@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_list_equals_the_processors(rng, device, pruned_products, cut, rows, has_gaps):
    table = mixed_table(rng, 150, 70)
    table[:, 10:40:3] = table[:, 10:40:3].cumsum(axis=0)
    table[:, 20:][GAPS["many"](rng, table[:, 20:]) & has_gaps] = np.nan
    assert_same_list(device, table, **cut, **ROWS[rows])


@pytest.mark.parametrize("measure", ["strength", "phsic", "unbiased"])
def test_a_matrix_is_within_its_tolerance(rng, device, multiplied, measure):
    table = mixed_table(rng, 400, 300)
    found, expected = (pf.pairwise(table, measure=measure, device=one) for one in (device, None))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("measure", ["strength", "unbiased"])
@pytest.mark.parametrize("rows", [300, 1100])
def test_a_matrix_with_gaps_is_exact(rng, device, measure, rows):
    table = mixed_table(rng, rows, 140)
    table[:, 40:][GAPS["few"](rng, table[:, 40:])] = np.nan
    found, expected = (pf.pairwise(table, measure=measure, device=one) for one in (device, None))
    np.testing.assert_allclose(found, expected, atol=1e-4)
