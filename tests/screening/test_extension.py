"""A source of columns, a structure of the rows and a device are each one class."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast.engine.devices.device import Device
from phsic_fast.inputs.groups import all_rows
from phsic_fast.inputs.tables import RawTable
from phsic_fast.rows.model import RowModel
from phsic_fast.rows.structure import RowStructure
from phsic_fast.screening.arrange import arrange, read_inputs
from phsic_fast.screening.listing import list_pairs
from phsic_fast.screening.options import Options
from phsic_fast.screening.screen import run_screen
from phsic_fast.sources.columns import ColumnSource

from ..helpers import mixed_table


class OnDisk(ColumnSource):
    def __init__(self, path, shape):
        self.path, self.shape, self.widest = path, shape, 0

    def read(self, columns, rows=slice(None)):
        self.widest = max(self.widest, len(columns))
        return np.ascontiguousarray(np.load(self.path, mmap_mode="r")[columns, rows])


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": 7},
        {"groups": np.arange(150) % 2},
        {"lags": 1},
        {"given": [0], "by": "strength"},
    ],
)
def test_a_table_on_disk_gives_the_same_list(rng, tmp_path, options):
    table = mixed_table(rng, 150, 200)
    table[::9, 11], table[:, 30] = np.nan, 1.0
    np.save(tmp_path / "table.npy", table.T)
    source = OnDisk(tmp_path / "table.npy", (200, 150))
    found = pf.screen(RawTable(list(range(200)), ["number"] * 200, source), top=20, **options)
    pd.testing.assert_frame_equal(found, pf.screen(table, top=20, **options))
    assert "given" in options or source.widest < 200


class Clusters(RowStructure):
    """Rows come in runs of ten, whose sums are independent."""

    width = 1

    def folds(self, count):
        return np.arange(400) // 10 % count

    def are_autocorrelated(self, features, present):
        return np.ones(len(features), bool)

    def autocovariances(self, features):
        squares = np.square(features.reshape(-1, 40, 10).sum(axis=2)).sum(axis=1)
        between = (squares - np.square(features).sum(axis=1)) / np.sqrt(9 * features.shape[1])
        return between[:, None]


def test_a_new_structure_gives_honest_pvalues_and_is_pruned(rng):
    table = rng.normal(size=(40, 60)).repeat(10, axis=0) + rng.normal(size=(400, 60))
    table[:, 1] += table[:, 0]
    assert (pf.screen(table, top=None, time=False, multiscale=False).pvalue < 0.05).mean() > 0.25

    def listed(top):
        options = Options.checked(top=top, time=False)
        inputs = read_inputs(table, None, options)._replace(
            model=RowModel(all_rows(400), Clusters())
        )
        return list_pairs(arrange(inputs, options), options.cut, options.workers).listed

    every, best = listed(None), listed(10)
    assert 0.005 < (every.scores.log_pvalue < np.log(0.05)).mean() < 0.07
    assert every.pairs[0].tolist() == [0, 1]
    np.testing.assert_array_equal(best.pairs, every.pairs[:10])


class InNumpy(Device):
    slowness, calls = 10.0, 0

    def add_tile(self, x, y, terms, is_symmetric, sums, workers):
        self.calls += 1
        for j, ends in enumerate(zip(*terms, strict=True)):
            sums += sum(np.square(self.feature(x, i) @ self.feature(y, j).T) for i in range(*ends))

    def add_pairs(self, x, y, terms, pairs, sums, workers):
        whole = np.zeros((len(x.ranks), len(y.ranks)))
        self.add_tile(x, y, terms, False, whole, workers)
        sums += whole[pairs]

    @staticmethod
    def feature(side, k):
        at = np.where(k < side.ranks, side.starts + k, -1)
        return side.words.view(f"i{side.bits // 8}")[at] * (side.steps[at] * side.scales)[:, None]


@pytest.mark.parametrize("arguments", [{}, {"lags": 1}])
@pytest.mark.slow
def test_another_device_gives_the_same_list(rng, arguments):
    table, device = rng.normal(size=(400, 200)), InNumpy()
    options = dataclasses.replace(Options.checked(top=15, **arguments), device=device)
    found = run_screen(table, None, options).pairs
    pd.testing.assert_frame_equal(found, pf.screen(table, top=15, **arguments))
    assert device.calls
