"""False discoveries and power on time series: `python -m bench.series`, in about five minutes."""

import itertools
import runpy
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import phsic_fast as pf

from . import samples
from .samples import Array
from .simulations.series_kinds import KINDS, RELATED, Shape, autoregressive
from .support import pages
from .support.parallel import spread

ROWS, LAGS = (100, 500, 5000), (0, 12)
FILES = "us_macro", "seattle_weather", "fmri", "eu_stocks", "nottingham"
_COLUMNS, _PAIRS = 40, 3000  # of a table, and about how many pairs each figure needs


def _uneven(rng: Generator, shape: Shape) -> tuple[Array, dict[str, Any]]:
    steps = rng.lognormal(0, 1.2, (shape[0], 1))
    return np.cumsum(np.sqrt(steps) * rng.normal(size=shape), axis=0), {"time": steps.cumsum()}


def _bursts(rng: Generator, shape: Shape) -> tuple[Array, dict[str, Any]]:
    is_busy = np.arange(shape[0]) % 100 < 40
    times = np.cumsum(np.where(is_busy, 1, 30))
    return autoregressive(rng, (times[-1] + 1, shape[1]), 0.95)[times], {"time": times}


def _gaps(rng: Generator, shape: Shape) -> tuple[Array, dict[str, Any]]:
    is_missing = (rng.random(shape) < 0.1) | (rng.random((shape[0], 1)) < 0.2)
    return np.where(is_missing, np.nan, KINDS["Random walk"](rng, shape)), {"time": True}


def _panel(rng: Generator, shape: Shape) -> tuple[Array, dict[str, Any]]:
    parts = [KINDS["Season of 12"](rng, (25, shape[1])) for _ in range(shape[0] // 25)]
    return np.vstack(parts), {"time": True, "groups": np.arange(shape[0]) // 25}


def _panel_of_walks(rng: Generator, shape: Shape) -> tuple[Array, dict[str, Any]]:
    return KINDS["Random walk"](rng, shape), {"time": True, "groups": np.arange(shape[0]) // 10}


def _states(rng: Generator, shape: Shape) -> tuple[Any, dict[str, Any]]:
    states = np.cumsum((rng.random(shape) < 0.1) * rng.integers(4, size=shape), axis=0) % 4
    return pd.DataFrame(states).astype("category"), {"time": True}


def _repeats(rng: Generator, shape: Shape) -> tuple[Array, dict[str, Any]]:
    times = np.sort(rng.integers(shape[0] // 10, size=shape[0]))
    return KINDS["AR 0.9"](rng, shape)[times] + rng.normal(size=shape), {"time": times}


def _held_readings(rng: Generator, shape: Shape) -> tuple[Array, dict[str, Any]]:
    return rng.normal(size=shape)[(rng.random(shape[0]) < 0.15).cumsum() % shape[0]], {"time": True}


def _weekly_counts(rng: Generator, shape: Shape) -> tuple[Array, dict[str, Any]]:
    rates = 1 + 4 * (np.arange(shape[0])[:, None] % 7 > 4)
    return 1.0 * rng.poisson(rates, shape), {"time": True, "given": False}


LAYOUTS = {
    "Walks at uneven steps": _uneven,
    "Readings in bursts": _bursts,
    "Walks with shared gaps": _gaps,
    "Groups of 25 with one season": _panel,
    "Groups of 10 steps of a walk": _panel_of_walks,
    "Categories that persist": _states,
    "Readings held between shared times": _held_readings,
    "Counts with one weekly cycle": _weekly_counts,
    "Ten rows at each time": _repeats,
}


def _null(job: tuple[str, int, int]) -> Array:
    """Return the percentages of p under 0.05 and 0.001."""
    name, rows, lags = job
    rng, found = np.random.default_rng([rows, lags, *name.encode()]), []
    for _ in range(2 * _PAIRS // _COLUMNS**2 + 1):
        shape = rows, _COLUMNS
        table, options = (
            LAYOUTS[name](rng, shape)
            if name in LAYOUTS
            else (KINDS[name](rng, shape), {"time": True})
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # constant columns
            found.append(pf.screen(table, lags=lags, top=None, **options).pvalue)
    return 100 * (np.concatenate(found)[:, None] < [0.05, 0.001]).mean(axis=0)


def sizes() -> list[str]:
    jobs = [*itertools.product(KINDS, ROWS, LAGS), *itertools.product(LAYOUTS, ROWS, [0])]
    found = dict(zip(jobs, spread(_null, jobs), strict=True))
    cells = [(rows, lags) for lags in LAGS for rows in ROWS]
    header = ["Kind", *(f"{rows:,} rows{', `lags=12`' * (lags > 0)}" for rows, lags in cells)]
    lines = [
        [name, *(f"{found[name, *at][0]:.1f}" if (name, *at) in found else "" for at in cells)]
        for name in [*KINDS, *LAYOUTS]
    ]
    rare = np.mean([own[1] for own in found.values()])
    text = f"{pages.table(header, lines)}\n\nOver all of these, {rare:.2f}% have p < 0.001."
    pages.publish("validation.md", "series-sizes", text)
    missed = [f"{job}: {own[0]:.1f}%" for job, own in found.items() if own[0] > 7]
    return missed + [f"at 0.001: {rare:.2f}%"] * bool(rare > 0.2)


def _null_of_shared(job: tuple[str, int, int]) -> Array:
    name, rows, lags = job
    rng, make = np.random.default_rng([rows, lags, *name.encode()]), _shared_kinds()[name]
    table = np.column_stack([make(rng, rows) for _ in range(2 * _COLUMNS)])
    pvalues = pf.screen(table, time=True, lags=lags, top=None).pvalue.to_numpy()
    return 100 * (pvalues[:, None] < [0.05, 0.001]).mean(axis=0)


def _shared_kinds() -> dict[str, Any]:
    return runpy.run_path(str(samples.data_file("../series.py")))["KINDS"]


def _power(name: str) -> float:
    rng = np.random.default_rng(list(name.encode()))
    tests = (pf.independence_test(*RELATED[name](rng, 500), time=True) for _ in range(500))
    return 100 * float(np.mean([test.pvalue < 0.05 for test in tests]))


def _planted_lags() -> float:
    rng, hits = np.random.default_rng(0), []
    for lag, memory, link in itertools.product(
        range(-12, 13), (0, 0.5, 0.9, 1), (np.positive, np.abs)
    ):
        x, noise = autoregressive(rng, (524, 2), memory).T
        y = link(x - x.mean()) + noise
        hits.append(pf.independence_test(x[12:512], y[12 - lag :][:500], lags=12).lag == lag)
    return 100 * float(np.mean(hits))


def real_series(name: str) -> pd.DataFrame:
    table = pd.read_csv(samples.data_file(f"series/{name}.csv"))
    dates = table.columns.intersection(["date", "month"])
    return table.assign(**{own: pd.to_datetime(table[own]) for own in dates})


def _unrelated_files(time: bool) -> float:
    tables = [real_series(name).select_dtypes(exclude="datetime") for name in FILES]
    found = [
        pf.screen(a[:rows], b[:rows], time=time, top=None).pvalue
        for a, b in itertools.combinations(tables, 2)
        for rows in {200, min(len(a), len(b))}
    ]
    return 100 * float(np.mean(np.concatenate(found) < 0.05))


def findings() -> list[str]:
    others = np.array(spread(_null_of_shared, itertools.product(_shared_kinds(), ROWS, LAGS)))
    checks = [
        ("The worst of the kinds in `series.py`, at p < 0.05", others[:, 0].max(), 0, 6.5),
        ("Their mean at p < 0.001", others[:, 1].mean(), 0, 0.2),
        ("Real series from different files with p < 0.05", _unrelated_files(True), 0, 7),
        ("The same with `time=False`", _unrelated_files(False), 0, 100),
        *(
            (f"Found: {name.lower()}", own, 70, 100)
            for name, own in zip(RELATED, spread(_power, RELATED), strict=True)
        ),
        ("The right one of 25 lags", _planted_lags(), 90, 100),
    ]
    lines = [(name, f"{value:.3g}") for name, value, *_ in checks]
    pages.publish("validation.md", "series-findings", pages.table(["What", "Percent"], lines))
    return [
        f"{name}: {value:.1f}%" for name, value, low, high in checks if not low <= value <= high
    ]


if __name__ == "__main__":
    pages.exit_if_any([*findings(), *sizes()])
