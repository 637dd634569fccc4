"""How often the default p-value rejects unrelated data, and how much power that costs.

    python -m bench.calibration

Every variable is a fresh sample, and a rate is taken over all pairs of them.
"""

import sys
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.engine.summarise import summarise
from phsic_fast.inputs.variables import prepare_pair
from phsic_fast.null.moments import fill_log_tails
from phsic_fast.runtime.workers import Workers

from .samples import Array
from .support.pages import exit_if_any, publish, table
from .support.parallel import spread

LIMITS = {0.05: 1.3, 1e-3: 2.0, 1e-5: 3.0}  # the most that a rate may be, over its level
ROWS, POWER_ROWS = (1000, 300, 100, 41, 40, 23, 15, 10), (200, 100, 41, 23, 10)
MAX_POWER_LOSS = 0.03

# Each turns standard normal values into data of its kind, and keeps their dependence.
KINDS: dict[str, Callable[[Array], Any]] = {
    "normal": lambda z: z,
    "lognormal": np.exp,
    "tied": lambda z: stats.poisson.ppf(stats.norm.cdf(z), 2),
    "70% zeros": lambda z: np.maximum(z - stats.norm.ppf(0.7), 0),
    "95% zeros": lambda z: np.maximum(z - stats.norm.ppf(0.95), 0),
    "categories": lambda z: np.digitize(z, [-0.5, 0.4, 1.2]),
    "10 columns": lambda z: z,
}


def rejection_ratio(kind: str, rows: int, level: float, variables: int, seed: int = 0) -> float:
    """Return the share of pairs with p ≤ `level`, over `level`."""
    rng = np.random.default_rng([seed, rows, variables])
    if kind == "10 columns":
        return float((_wide_pvalues(rows, variables, rng) <= level).mean() / level)
    values = KINDS[kind](rng.normal(size=(rows, variables)))
    pairs = variables * (variables - 1) // 2
    with warnings.catch_warnings(action="ignore"):  # constant columns are left out; their p is 1
        found = pf.screen(
            values, top=int(6 * level * pairs) + 1, multiscale=False, kernel=_kernel(kind)
        )
    return float((found.pvalue <= level).sum() / pairs / level)


def _wide_pvalues(rows: int, variables: int, rng: np.random.Generator) -> Array:
    """A table's columns are scalars, so summarise each variable once and cross them in NumPy."""
    upper = np.triu_indices(rows)
    weights = np.where(upper[0] == upper[1], 1, np.sqrt(2))
    summaries, flat = [], np.empty((variables, len(weights)), np.float32)
    for row in flat:
        x = rng.normal(size=(rows, 10))
        summaries.append(
            summarise(prepare_pair(x, x, None, None, "raise", Workers())[0], True, Workers())
        )
        entries = reference.trace_free(reference.centre(reference.gram(x)))[upper] * weights
        row[:] = entries / np.linalg.norm(entries)
    pairs = np.column_stack(np.triu_indices(variables, 1))
    strengths, out = (flat @ flat.T)[tuple(pairs.T)].astype(np.float64), np.empty(len(pairs))
    fill_log_tails(np.array([summaries]), pairs, strengths, out, np.empty(len(pairs)))
    return np.exp(out)


def powers(kind: str, rows: int, repeats: int) -> tuple[float, float]:
    """Return the power at 0.05 of the default and of permutation, on the same samples."""
    rng, shape = np.random.default_rng(rows), (rows, 10) if kind == "10 columns" else (rows,)
    rho = min((4.0 if "95" in kind else 2.8) / np.sqrt(rows), 0.9) / (2 if len(shape) > 1 else 1)
    kernels = {"kernel_x": _kernel(kind), "kernel_y": _kernel(kind)}
    found = []
    for _ in range(repeats):
        z = rng.normal(size=shape)
        x, y = KINDS[kind](z), KINDS[kind](rho * z + np.sqrt(1 - rho**2) * rng.normal(size=shape))
        found.append(
            [
                pf.independence_test(
                    x, y, method=method, n_resamples=999, rng=rng, **kernels
                ).pvalue
                for method in ("auto", "permutation")
            ]
        )
    default, permutation = (np.array(found) <= 0.05).mean(axis=0)
    return default, permutation


def _kernel(kind: str) -> pf.Delta | None:
    return pf.Delta() if kind == "categories" else None


def _ratios(setting: tuple[str, int]) -> list[float]:
    kind, rows = setting
    if kind == "10 columns":
        pvalues = _wide_pvalues(rows, 1200 if rows > 300 else 2000, np.random.default_rng(rows))
        return [(pvalues <= level).mean() / level for level in LIMITS]
    sizes = (400, 1200, 3000) if rows > 100 else (1000, 2500, 5000)
    return [rejection_ratio(kind, rows, *one) for one in zip(LIMITS, sizes, strict=True)]


def _powers(setting: tuple[str, int]) -> tuple[float, float]:
    return powers(*setting, 1500 if setting[1] < 100 else 500)


def main() -> None:
    lines, missed = [], []
    all_ratios = np.reshape(spread(_ratios, product(KINDS, ROWS)), (len(KINDS), len(ROWS), -1))
    all_powers = np.reshape(spread(_powers, product(KINDS, POWER_ROWS)), (len(KINDS), -1, 2))
    for kind, own_ratios, own_powers in zip(KINDS, all_ratios, all_powers, strict=True):
        ratios = pd.DataFrame(own_ratios, ROWS, list(LIMITS))
        power = dict(zip(POWER_ROWS, own_powers, strict=True))
        losses = pd.Series({m: exact - default for m, (default, exact) in power.items()})
        print(kind, ratios.round(2).T, losses.round(3).to_dict(), sep="\n", file=sys.stderr)
        worst = [f"{ratios[level].max():.2f} (m = {ratios[level].idxmax():,})" for level in LIMITS]
        lines.append([kind, *worst, f"{100 * losses.max():.1f} (m = {losses.idxmax()})"])
        if (ratios.max() > list(LIMITS.values())).any() or losses.max() > MAX_POWER_LOSS:
            missed.append(f"{kind}: against the ratios {LIMITS}, and a loss of {MAX_POWER_LOSS}")
    header = ["Data", *(f"At {level:g}" for level in LIMITS), "Points of power lost"]
    publish("validation.md", "calibration", table(header, lines))
    exit_if_any(missed)


if __name__ == "__main__":
    main()
