"""Screens of subjects and maps."""

from functools import partial
from typing import Any

import numpy as np
import pytest

import phsic_fast as pf

from .. import samples
from ..simulations.layouts import LAYOUTS
from ..support import peers
from ..support.timing import Call
from .conftest import Compare, Record
from .test_resources import peak_megabytes

KINDS = {
    "`subject=`": "Thirty patients",
    "`space=`": "A rough field",
    "A panel": "A panel of 20 walks",
}


def screen(table: object, **options: Any) -> Call:
    return Call(partial(pf.screen, table, **options))


def laid_out(name: str) -> tuple[Any, dict[str, Any]]:
    sources, options = LAYOUTS[KINDS[name]](np.random.default_rng(0), (1000, 4020))
    loadings = np.random.default_rng(1).normal(size=(2, 20, 4000))
    table = sources[:, 20:] + sources[:, :20] @ (loadings[0] * (loadings[1] > 1.4))
    pf.screen(table[:, :200], **options)
    return table, options


@pytest.mark.parametrize("name", KINDS)
def test_against_a_plain_screen(estimated: Compare, name: str) -> None:
    (table, options), plain = laid_out(name), screen(samples.latent_table(1000, 4000))
    estimated(
        f"{name}, 1,000 × 4,000", screen(table, **options), {"a plain screen": plain}, within=4
    )


@pytest.mark.parametrize(("name", "within"), [("`subject=`", 20), ("`space=`", 25)])
def test_against_correlation(compare: Compare, name: str, within: float) -> None:
    table, options = laid_out(name)
    compare(
        f"{name}, 1,000 × 4,000", screen(table, **options), peers.corrcoef(table), within=within
    )


@pytest.mark.parametrize("option", ["subject", "space"])
def test_ten_times_the_rows(compare: Compare, option: str) -> None:
    def job(rows: int) -> Call:
        rng = np.random.default_rng(0)
        who, places = np.arange(rows) // 5, rng.random((rows, 2))
        waves = np.sin(places @ rng.normal(0, 20, (2, 20)))
        shared = waves if option == "space" else rng.normal(size=(rows // 5, 20))[who]
        table = shared + rng.normal(size=(rows, 20))
        return screen(table, top=10, **{option: places if option == "space" else who})

    compare(f"`{option}=`, 500,000 × 20", job(500_000), {"50,000 rows": job(50_000)}, within=15)


def test_against_coordinates(compare: Compare) -> None:
    scanpy, spots = pytest.importorskip("scanpy"), samples.tissue(150_000, 5000)

    def morans_i(spots: Any) -> None:
        scanpy.pp.neighbors(spots, use_rep="spatial", transformer="sklearn")
        scanpy.metrics.morans_i(spots)

    def ours(spots: Any) -> None:
        pf.screen(spots, target=spots.obsm["spatial"])

    calls = (
        Call(partial(run, spots), warm_up=partial(run, samples.tissue(12_000, 100)))
        for run in (ours, morans_i)
    )
    label = "Against coordinates, 150,000 spots × 5,000 genes"
    compare(label, next(calls), {"scanpy's Moran's I, with its graph": next(calls)}, faster=1)


def test_memory_against_coordinates(record: Record) -> None:
    code = (
        "from bench import samples; spots = samples.tissue(150_000, 5000)\n"
        "pf.screen(spots, target=spots.obsm['spatial'])"
    )
    label = "Peak memory: 150,000 spots × 5,000 genes against coordinates"
    record(label, partial(peak_megabytes, code), "MB", 4000)
