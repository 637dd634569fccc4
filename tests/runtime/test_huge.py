"""Huge work is refused at once, or shows its progress, stops when asked, and spares memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import phsic_fast as pf
from phsic_fast.inputs import tables
from phsic_fast.regression import axes
from phsic_fast.regression.loops import projection
from phsic_fast.runtime.progress import CostProgress, Progress
from phsic_fast.runtime.workers import Workers


class ArrangedError(Exception):
    pass


@pytest.fixture
def no_arranging(monkeypatch):
    def stop(*_):
        raise ArrangedError

    monkeypatch.setattr("phsic_fast.screening.screen.arrange", stop)


def scattered(rng, size, filled):
    places = rng.integers(size, size=10 * filled), rng.integers(filled, size=10 * filled)
    return sparse.csc_array((np.ones(10 * filled), places), (size, size))


@pytest.mark.slow
def test_huge_screens_are_refused_by_their_shape(rng, no_arranging):
    tall, series = rng.random((300_000, 13)), rng.random((4000, 500))
    for table, options in [
        (rng.random((8, 1_000_000)), {}),
        (scattered(rng, 60_000, 60_000), {}),
        (series, {"time": True, "lags": 900, "by": "association"}),
        (np.tile(tall[:, :10], 6), {"target": tall[:, 10:]}),
    ]:
        with pytest.raises(ValueError, match=r"would take at least .* hours"):
            pf.screen(table, n_jobs=1, **options)


def test_screens_that_only_look_huge_go_ahead(rng, no_arranging):
    tall = rng.random((300_000, 13))
    for table, options in [
        (scattered(rng, 60_000, 3000), {}),
        (scattered(rng, 60_000, 60_000), {"target": 0}),
        (scattered(rng, 60_000, 60_000), {"n_jobs": 64}),
        (tall, {"target": [11, 12]}),
        (tall, {"target": [10, 11, 12], "top": 5}),
    ]:
        with pytest.raises(ArrangedError):
            pf.screen(table, **{"n_jobs": 1} | options)


def test_a_long_target_shows_its_progress(rng, monkeypatch, capsys):
    def advance(report, amount):
        assert (report.label, amount > 0) == ("Preparing the target", True)
        raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "advance", advance)
    with pytest.raises(KeyboardInterrupt):
        pf.screen(rng.random((60_000, 4)), target=[1, 2, 3], progress=True, n_jobs=1)
    assert "Preparing the target" in capsys.readouterr().err


@pytest.mark.parametrize("threads", [1, 3])
def test_the_parts_of_a_step_count_once(monkeypatch, threads):
    def step(_, workers):
        return list(workers.map(lambda *_: None, range(40), seconds=4.0))

    amounts = []
    monkeypatch.setattr(Progress, "advance", lambda _, amount: amounts.append(amount))
    with CostProgress("Testing", 10.0, False) as report:
        for _ in Workers(threads).map(step, range(2), seconds=8.0):
            report.advance(5.0)
    assert (len(amounts), sum(amounts)) == (82, pytest.approx(10.0))


def test_many_covariates_are_taken_in_short_steps(rng, monkeypatch):
    functions = rng.normal(size=(70, 200))
    functions[50:60] = functions[:10] + functions[20:30]
    monkeypatch.setattr(axes, "_DECOMPOSED", 16)
    lines = axes.uncorrelated(list(functions), 200)
    np.testing.assert_allclose(lines @ lines.T / 200, np.eye(60), atol=1e-12)
    np.testing.assert_allclose(functions @ lines.T @ lines / 200, functions, atol=1e-12)

    whole = projection.gram(functions), projection.dots(lines, functions)
    monkeypatch.setattr(projection, "_CALL_PRODUCTS", 1)
    np.testing.assert_array_equal(projection.gram(functions), whole[0])
    np.testing.assert_array_equal(projection.dots(lines, functions), whole[1])


def mapped(path, values, order):
    np.save(path / "table.npy", np.asarray(values, np.float32, order=order))
    return np.load(path / "table.npy", mmap_mode="r")


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("order", "CF")
def test_a_memory_map_gives_the_same_list(rng, monkeypatch, tmp_path, order):
    values = rng.normal(size=(400, 6)) + rng.normal(size=(400, 1))
    values[:, 2], values[::7, 4] = 1.0, np.nan
    table = mapped(tmp_path, values, order)
    monkeypatch.setattr(tables, "_MOST_COPIED", 0)
    for options in ({"top": 4}, {"groups": np.arange(400) % 3}, {"target": 3}, {"given": 1}):
        expected = pf.screen(np.array(table), **options)
        pd.testing.assert_frame_equal(pf.screen(table, **options), expected, rtol=1e-8)


@pytest.mark.slow
def test_a_memory_map_takes_under_twice_its_size(rng, tmp_path):
    values = rng.standard_normal((17_000, 500), np.float32)
    values[:, ::10] += 2 * values[:, :1]
    table = mapped(tmp_path, values, "C")
    pf.screen(values[:300, :200], top=10)  # so that the compiler's memory does not count
    tracemalloc.start()
    try:
        pairs = pf.screen(table, top=10, n_jobs=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert ((pairs.y % 10 == 0).all(), peak < 2 * table.nbytes) == (True, True)
