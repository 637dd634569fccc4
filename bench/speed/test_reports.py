"""Reports, beside the screens that they describe."""

from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import phsic_fast as pf

from .. import samples
from ..support.timing import Call
from .conftest import Compare

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Skipped)")
TABLES = {
    "WHO": lambda: pd.read_csv(samples.data_file("who/WHO.csv")),
    "California housing": lambda: pd.read_csv(samples.data_file("large/california_housing.csv")),
    "the blood cells": lambda: samples.blood_cells()[0],
    "1,000 × 20,000": partial(samples.latent_table, 1000, 20_000),
}


@pytest.mark.parametrize("name", TABLES)
def test_report(compare: Compare, benchmark, tmp_path: Path, name: str) -> None:
    table, path = TABLES[name](), tmp_path / "report.html"
    pf.report(samples.with_gaps(samples.latent_table(200, 300), 0.01), path, top=50)
    theirs = {"its screen": Call(partial(pf.screen, table))}
    compare(f"A report of {name}", Call(partial(pf.report, table, path)), theirs)
    found, size = benchmark.extra_info, path.stat().st_size / 1e6
    found["label"] += f" ({size:.1f} MB)"
    assert size < 5
    assert found["seconds"] - found["baselines"]["its screen"] < 10
