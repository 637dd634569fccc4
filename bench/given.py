"""False discoveries of screens given covariates: `python -m bench.given`, in about ten minutes."""

import itertools
import warnings
from typing import Any

import anndata
import numpy as np
from scipy import sparse

import phsic_fast as pf

from . import samples
from .samples import Array
from .simulations import covariates
from .simulations.covariates import NOISES, SIGNALS, UNFITTABLE, confounders
from .simulations.mechanisms import Rng, unit
from .support import pages
from .support.parallel import spread

_TABLES = {500: 10, 5000: 3}  # for each number of rows
_COLUMNS = 200


def _draw(case: str, rng: Rng, rows: int) -> tuple[Any, Any]:
    if case in confounders()["CASES"]:
        return confounders()["draw"](case, rng, rows, _COLUMNS)
    if case in NOISES:
        z = rng.normal(size=(rows, 4))
        signal = unit(z[:, 0] + z[:, 1] + np.sin(2 * z[:, 2]))
        return np.column_stack([NOISES[case](signal, rng) for _ in range(_COLUMNS)]), z
    make, shape = (SIGNALS | UNFITTABLE)[case]
    z = make(rng, rows)
    signal = (10 if case in covariates.UNFITTABLE else 2) * unit(shape(z, rng))
    return signal[:, None] + rng.normal(size=(rows, _COLUMNS)), z


def _null(job: tuple[str, int]) -> Array:
    """Return the percentage of p under 0.05, and the pairs with q under 0.05, for a mean table."""
    case, rows = job
    rng, found = np.random.default_rng([rows, *case.encode()]), []
    for _ in range(_TABLES[rows]):
        table, z = _draw(case, rng, rows)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            pairs = pf.screen(table, given=z, top=None)
        found.append([100 * np.mean(pairs.pvalue < 0.05), np.sum(pairs.qvalue < 0.05)])
    return np.mean(found, axis=0)


def _publish(name: str, cases: list[str]) -> Array:
    found = np.reshape(spread(_null, itertools.product(cases, _TABLES)), (len(cases), -1, 2))
    header = ["Signal", *(f"{m:,} rows: {what}" for m in _TABLES for what in ("% p", "pairs q"))]
    lines = [
        [case, *(f"{v:.1f}" for v in own.ravel())] for case, own in zip(cases, found, strict=True)
    ]
    pages.publish("validation.md", f"given-{name}", pages.table(header, lines))
    return found


def regressions() -> list[str]:
    found = _publish("common", confounders()["CASES"])
    _publish("harder", [*SIGNALS, *NOISES, *UNFITTABLE])
    worst, false_pairs = found[:, :, 0].max(), found[:, :, 1].mean()
    return [f"{worst:.1f}% at 0.05"] * bool(worst > 8) + [f"{false_pairs:.2f} false pairs"] * bool(
        false_pairs >= 0.5
    )


def _cells(job: tuple[int, str]) -> list[float]:
    cells, form = job
    counts = samples.single_cells(np.random.default_rng(cells), cells, 300)
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True).clip(1))
    data = anndata.AnnData(sparse.csr_matrix(counts if form == "Counts" else logs))
    adjusted, plain = (pf.screen(data, top=None, given=own) for own in (None, False))
    is_planted = [
        (own.x.astype(int) // 2 == own.y.astype(int) // 2) & (own.y.astype(int) < 10)
        for own in (adjusted, plain)
    ]
    false = [
        100 * np.mean(own.qvalue[~flags] < 0.05)
        for own, flags in zip((adjusted, plain), is_planted, strict=True)
    ]
    return [*false, is_planted[0][:5].sum()]


def single_cells() -> list[str]:
    jobs = list(itertools.product((1000, 5000, 20_000), ("Counts", "Log-normalised")))
    found = spread(_cells, jobs)
    header = [
        "Cells",
        "Values",
        "% of unrelated pairs with q < 0.05",
        "With `given=False`",
        "Planted pairs in the top five",
    ]
    lines = [
        [f"{m:,}", form, f"{a:.2f}", f"{b:.0f}", c]
        for (m, form), (a, b, c) in zip(jobs, found, strict=True)
    ]
    pages.publish("validation.md", "cells", pages.table(header, lines))
    return [
        f"{job}: {own}" for job, own in zip(jobs, found, strict=True) if own[0] >= 0.5 or own[2] < 5
    ]


if __name__ == "__main__":
    pages.exit_if_any([*single_cells(), *regressions()])
