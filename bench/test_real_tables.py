"""Screens of awkward tables, and of more than the best pairs, against a plain screen."""

import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import phsic_fast as pf
from phsic_fast.runtime.workers import Workers
from phsic_fast.screening import runner

from . import samples
from .conftest import Compare, Record
from .timing import Call

PLAIN = partial(samples.latent_table, 1000, 2000)
GENOME = partial(samples.latent_table, 1000, 20_000)

# Each has a table, options, and the most that it may take, in plain screens.
JOBS = {
    "1% of cells missing": (lambda: samples.with_gaps(PLAIN(), 0.01), {}, 3),
    "30% of cells missing": (lambda: samples.with_gaps(PLAIN(), 0.3), {}, 5),
    "One blank row": (lambda: np.insert(PLAIN()[1:], 17, np.nan, axis=0), {}, 1.3),
    "Each cell divided by a normal draw": (lambda: samples.with_heavy_tails(PLAIN()), {}, 4),
    "`top=100_000`": (PLAIN, {"top": 100_000}, 3),
    "`multiscale=True`": (PLAIN, {"multiscale": True}, 4),
}


@pytest.fixture(scope="module", autouse=True)
def _compiled() -> None:
    table = samples.latent_table(1000, 400)
    pf.screen(table, top=5000)
    pf.screen(samples.with_gaps(table, 0.1), top=10)


@pytest.fixture
def estimates(monkeypatch: pytest.MonkeyPatch) -> list[float]:
    """Collect the seconds that each screen expects to take, which decide on a refusal."""
    found: list[float] = []

    def note(core_seconds: float, workers: Workers, *_: str) -> None:
        found.append(core_seconds / workers.threads)

    monkeypatch.setattr(runner, "require_affordable", note)
    return found


def screen(table: object, **options: object) -> Call:
    return Call(partial(pf.screen, table, **options))


def coordinates() -> tuple[object, samples.Array]:
    return samples.count_table(20_000, 1000), np.random.default_rng(2).random((20_000, 2))


@pytest.mark.parametrize("name", JOBS)
def test_against_a_plain_screen(compare: Compare, name: str) -> None:
    make, options, within = JOBS[name]
    compare(name, screen(make(), **options), {"a plain screen": screen(PLAIN())}, within=within)


def test_pairwise(compare: Compare) -> None:
    table = pd.DataFrame(PLAIN())
    theirs = {"pandas' Spearman": Call(partial(table.corr, method="spearman"))}
    compare("`pairwise`", Call(partial(pf.pairwise, table)), theirs, within=2)


def test_one_target(compare: Compare) -> None:
    table = GENOME()
    theirs = {"`rankdata` of the table": Call(partial(stats.rankdata, table, axis=0))}
    compare("One target against 1,000 × 20,000", screen(table, target=0), theirs, within=1.5)


def test_gaps_at_genome_size(compare: Compare) -> None:
    ours, complete = screen(samples.with_gaps(GENOME(), 0.01)), screen(GENOME())
    compare("1,000 × 20,000, 1% missing", ours, {"the complete table": complete}, within=3)


def test_coordinates_as_the_target(compare: Compare) -> None:
    counts, places = coordinates()
    one = {"one column": screen(counts, target=places[:, 0])}
    label = "A target of two columns against 20,000 × 1,000 sparse counts"
    compare(label, screen(counts, target=places), one, within=5)


ESTIMATED = {name: partial(lambda job: (job[0](), job[1]), job) for name, job in JOBS.items()} | {
    "plain": lambda: (PLAIN(), {}),
    "pairwise": lambda: (PLAIN(), None),
    "one target": lambda: (GENOME(), {"target": 0}),
    "two columns": lambda: (coordinates()[0], {"target": coordinates()[1]}),
    "genome size": lambda: (GENOME(), {}),
    "genome size, independent": lambda: (samples.noise_table(1000, 20_000), {}),
    "genome size, gaps": lambda: (samples.with_gaps(GENOME(), 0.01), {}),
}


@pytest.mark.parametrize("name", ESTIMATED)
def test_the_estimate_behind_refusals(record: Record, estimates: list[float], name: str) -> None:
    table, options = ESTIMATED[name]()

    def error() -> float:
        start = time.perf_counter()
        pf.pairwise(table) if options is None else pf.screen(table, **options)
        ratio = estimates[-1] / (time.perf_counter() - start)
        return max(ratio, 1 / ratio)

    record("", error, "×", 3)
