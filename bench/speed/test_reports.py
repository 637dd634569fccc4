"""Reports, beside the screens that they describe."""

import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import phsic_fast as pf

from .. import samples
from ..support.browser import chromium, settle
from ..support.timing import Call
from .conftest import Compare, Record

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Skipped)")
TABLES = {
    "WHO": lambda: pd.read_csv(samples.data_file("who/WHO.csv")),
    "California housing": lambda: pd.read_csv(samples.data_file("large/california_housing.csv")),
    "TCGA": samples.tcga,
    "the blood cells": lambda: samples.blood_cells()[0],
    "1,000 × 20,000": partial(samples.latent_table, 1000, 20_000),
}
LARGE = "1,000 × 20,000"
STEPS = {
    "search": "const box = document.querySelector('.find'); box.value = 'e 1'; "
    "box.dispatchEvent(new Event('input'))",
    "columns": "document.querySelector('nav a:nth-child(2)').click()",
    "column": "document.querySelectorAll('.columns a')[4].click()",
    "picture": "document.querySelector('.view .pair').open = true",
    "pairs": "document.querySelector('nav a:nth-child(3)').click()",
    "filter": "const box = document.querySelector('.view input'); box.value = 'e 1'; "
    "box.dispatchEvent(new Event('input'))",
    "modules": "document.querySelector('nav a:nth-child(4)').click()",
    "module": "document.querySelector('.module').open = true",
}


@pytest.mark.parametrize("name", TABLES)
def test_report(compare: Compare, benchmark, tmp_path: Path, name: str) -> None:
    table, path = TABLES[name](), tmp_path / "report.html"
    pf.report(samples.with_gaps(samples.latent_table(200, 300), 0.01), path, top=50)
    theirs = {"its screen": Call(partial(pf.screen, table))}
    compare(f"A report of {name}", Call(partial(pf.report, table, path)), theirs)
    found, size = benchmark.extra_info, path.stat().st_size / 1e6
    found["label"] += f" ({size:.1f} MB)"
    assert size < 8
    assert found["seconds"] - found["baselines"]["its screen"] < (10 if name == LARGE else 3)


@pytest.mark.parametrize("name", ["WHO", "California housing", LARGE])
def test_response(record: Record, tmp_path: Path, name: str) -> None:
    pf.report(TABLES[name](), path := tmp_path / "report.html")
    record(f"The slowest response of a report of {name}", partial(slowest_response, path), "s", 1)


def slowest_response(path: Path) -> float:
    """Time the opening until the findings are there, and each step until its charts are drawn."""
    with chromium() as browser:
        browser.get(path.as_uri())
        settle(browser)
        seconds = [
            browser.execute_script("return performance.getEntriesByName('ready')[0].startTime")
            / 1000
        ]
        for script in STEPS.values():
            start = time.perf_counter()
            browser.execute_script(script)
            settle(browser)
            seconds.append(time.perf_counter() - start)
    return float(max(seconds))
