"""Screens of awkward tables, and of more than the best pairs, against correlation."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf

from .. import samples
from ..support import peers
from ..support.timing import Call
from .conftest import Compare

PLAIN = partial(samples.latent_table, 1000, 4000)
GENOME = partial(samples.latent_table, 1000, 20_000)
Z = np.random.default_rng(4).normal(size=(1000, 3))

# Each has a table, options, and the most that it may take, in calls of `np.corrcoef`.
JOBS = {
    "Plain": (PLAIN, {}, 6),
    "1% of cells missing": (lambda: samples.with_gaps(PLAIN(), 0.01), {}, 12),
    "30% of cells missing": (lambda: samples.with_gaps(PLAIN(), 0.3), {}, 24),
    "Each cell divided by a normal draw": (lambda: samples.with_heavy_tails(PLAIN()), {}, 20),
    "`top=100_000`": (PLAIN, {"top": 100_000}, 18),
    "`per_column=10`": (PLAIN, {"per_column": 10}, 18),
    "`fdr=0.05`, which lists 225,000 pairs": (PLAIN, {"fdr": 0.05}, 25),
    "`multiscale=True`": (PLAIN, {"multiscale": True}, 20),
    '`by="association"`': (PLAIN, {"by": "association"}, 60),
    "`given=` three covariates": (
        lambda: PLAIN() + np.sin(2 * Z[:, :1]) + Z[:, 1:2],
        {"given": Z},
        15,
    ),
    "`time=True`": (PLAIN, {"time": True}, 20),
    "`time=True`, every column a series": (
        lambda: samples.with_memory(PLAIN()),
        {"time": True},
        20,
    ),
    "`time=True`, unrelated random walks": (
        lambda: samples.noise_table(1000, 4000).cumsum(axis=0),
        {"time": True},
        20,
    ),
}


@pytest.fixture(scope="module", autouse=True)
def _compiled() -> None:
    table = samples.latent_table(1000, 400)
    pf.screen(table, top=5000)
    pf.screen(samples.with_gaps(table, 0.1), top=10)
    pf.screen(samples.with_memory(table), given=Z, lags=1, top=10)


def screen(table: object, **options: object) -> Call:
    return Call(partial(pf.screen, table, **options))


@pytest.mark.parametrize("name", JOBS)
def test_against_correlation(estimated: Compare, name: str) -> None:
    make, options, within = JOBS[name]
    estimated(name, screen(make(), **options), peers.corrcoef(PLAIN()), within=within)


def test_a_blank_row(estimated: Compare) -> None:
    table = np.insert(PLAIN()[1:], 17, np.nan, axis=0)
    estimated("One blank row", screen(table), {"a plain screen": screen(PLAIN())}, within=1.3)


def test_lags(estimated: Compare) -> None:
    table = samples.latent_table(1000, 2000)
    ours, label = screen(samples.with_memory(table), lags=12), "`lags=12`, 1,000 × 2,000 series"
    estimated(label, ours, {"a plain screen": screen(table)}, within=40)


@pytest.mark.parametrize("option", ["given", "time", "lags"])
def test_ten_times_the_rows(compare: Compare, option: str) -> None:
    def job(rows: int) -> Call:
        table = samples.latent_table(rows, 201)
        if option == "given":
            return screen(table[:, 1:], given=table[:, 0], top=100)
        return screen(samples.with_memory(table), time=True, lags=12 * (option == "lags"), top=100)

    compare(f"`{option}=`, 20,000 × 200", job(20_000), {"2,000 rows": job(2000)}, within=15)


def test_pairwise(estimated: Compare) -> None:
    table = pd.DataFrame(samples.latent_table(1000, 2000))
    theirs = {"pandas' Spearman": Call(partial(table.corr, method="spearman"))}
    estimated("`pairwise`, 1,000 × 2,000", Call(partial(pf.pairwise, table)), theirs, within=2)


def argsort(table: np.ndarray) -> dict[str, Call]:
    return {"`np.argsort` of its columns": Call(partial(np.argsort, table, axis=0))}


def test_one_target(estimated: Compare) -> None:
    table = GENOME()
    estimated(
        "One target against 1,000 × 20,000", screen(table, target=0), argsort(table), within=3
    )


def test_a_long_table(estimated: Compare) -> None:
    table = samples.latent_table(200_000, 200)
    estimated("200,000 × 200", screen(table), argsort(table), within=6)


def test_gaps_at_genome_size(estimated: Compare) -> None:
    ours, complete = screen(samples.with_gaps(GENOME(), 0.01)), screen(GENOME())
    estimated("1,000 × 20,000, 1% missing", ours, {"the complete table": complete}, within=3)


def test_coordinates_as_the_target(estimated: Compare) -> None:
    counts, places = samples.count_table(20_000, 1000), np.random.default_rng(2).random((20_000, 2))
    one = {"one column": screen(counts, target=places[:, 0])}
    label = "A target of two columns against 20,000 × 1,000 sparse counts"
    estimated(label, screen(counts, target=places), one, within=5)
