"""The size and the power of `joint_test`, and of `select` with k="auto".

python -m bench.joint
"""

import bisect
import math
from itertools import product
from typing import Any

import numba
import numpy as np
import pandas as pd
from scipy import stats

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.engine.summarise import summarise
from phsic_fast.inputs.variables import read_variable
from phsic_fast.joint.null import JointNull, log_least_pvalue
from phsic_fast.runtime.workers import Workers

from .calibration import KINDS as PAIR_KINDS
from .samples import Array
from .support.pages import exit_if_any, publish, table
from .support.parallel import spread

LIMITS = {0.05: 1.3, 1e-3: 2.0}  # the most that a rate may be, over its level
SHAPES = list(product((10, 30, 100), (3, 5, 10)))  # rows and variables
SAMPLES, ORDERS = 8, 5000
LONG_ROWS, LONG_SAMPLES = 400, 1500
KINDS = {kind: make for kind, make in PAIR_KINDS.items() if kind != "10 columns"}
KINDS["Cauchy"] = lambda z: stats.cauchy.ppf(stats.norm.cdf(z))


def _columns(kind: str, rows: int, count: int, rng: np.random.Generator) -> list[Any]:
    columns = KINDS[kind](rng.normal(size=(count, rows)))
    return list(map(pd.Categorical, columns) if kind == "categories" else columns)


@numba.njit
def _shuffled_sums(factors: Array, seed: int) -> Array:
    """Return `reference.joint_sum` under random orders, from each variable's 1 + θÃ."""
    np.random.seed(seed)
    sums, rows = np.zeros(ORDERS), factors.shape[1]
    for trial in range(ORDERS):
        products = factors[0].copy()
        for factor in factors[1:]:
            order = np.argsort(np.random.random(rows))
            for a in range(rows):
                for b in range(a):
                    products[a, b] *= factor[order[a], order[b]]
        for a in range(rows):
            sums[trial] += 2 * (products[a, :a].sum() - a)
    return sums


def _shuffled_ratios(setting: tuple[str, tuple[int, int]]) -> Array:
    kind, (rows, count) = setting
    rng, one, rejected = np.random.default_rng([rows, count]), Workers(1), np.zeros(len(LIMITS))
    for seed in range(SAMPLES):
        sides = [read_variable(column, "x", None) for column in _columns(kind, rows, count, rng)]
        sides = [side for side in sides if np.ptp(side.values)]
        if len(sides) < 2:
            continue
        variables = [side.prepared(np.arange(rows), np.arange(rows), one) for side in sides]
        summaries = np.array([summarise(variable, True, one) for variable in variables])
        null, least = JointNull(summaries), log_least_pvalue(variables, summaries)
        centred = np.array([reference.u_centre(reference.gram(*side[:2])) for side in sides])
        sums = np.sort(_shuffled_sums(1 + null.weights[:, None, None] * centred, seed))[::-1]
        for at, level in enumerate(map(math.log, LIMITS)):
            rejected[at] += bisect.bisect(sums, level, key=null.log_pvalue) * (least <= level)
    return rejected / (SAMPLES * ORDERS) / list(LIMITS)


def _long_pvalues(kind: str) -> Array:
    rng = np.random.default_rng(list(kind.encode()))
    samples = (_columns(kind, LONG_ROWS, 3 + at % 4, rng) for at in range(LONG_SAMPLES))
    return np.array([pf.joint_test(*columns).pvalue for columns in samples])


def _power(shape: tuple[int, int]) -> float:
    """The sign of one variable is that of the product of two others."""
    samples = np.random.default_rng(shape).normal(size=(100, *shape[::-1]))
    samples[:, 0] = abs(samples[:, 0]) * np.sign(samples[:, 1] * samples[:, 2])
    return float(np.mean([pf.joint_test(*columns).pvalue < 0.05 for columns in samples]))


def _selection(kind: str) -> tuple[float, float]:
    """Return how often noise gives no pick, and how often an interaction gives just its pair."""
    rng, empty, exact = np.random.default_rng(list(kind.encode())), [], []
    for _ in range(200):
        target, *columns = _columns(kind, 200, 51, rng)
        empty.append(pf.select(pd.DataFrame(dict(enumerate(columns))), target, "auto").empty)
    for _ in range(20):
        columns = _columns(kind, 1000, 300, rng)
        a, b = (np.asarray(column) > np.median(np.asarray(column)) for column in columns[:2])
        picks = pf.select(pd.DataFrame(dict(enumerate(columns))), a != b, "auto")
        exact.append(sorted(picks.feature) == [0, 1])
    return float(np.mean(empty)), float(np.mean(exact))


def _check_selection() -> list[str]:
    shares = np.array(spread(_selection, KINDS))
    lines = [[kind, *map("{:.1%}".format, line)] for kind, line in zip(KINDS, shares, strict=True)]
    print(table(["Data", "No pick from noise", "Just the interacting pair"], lines))
    targets = {"no pick from 95% of noise": 0.95, "the interacting pair in 90% of tables": 0.9}
    return [
        name for name, mean in zip(targets, shares.mean(0), strict=True) if mean < targets[name]
    ]


def main() -> None:
    ratios = np.reshape(spread(_shuffled_ratios, product(KINDS, SHAPES)), (len(KINDS), -1, 2))
    worst, long = ratios.max(axis=1), np.array(spread(_long_pvalues, KINDS))
    long_ratios = (long < 0.05).mean(axis=1) / 0.05
    lines = [
        [kind, *(f"{ratio:.2f}" for ratio in (*of_short, of_long))]
        for kind, of_short, of_long in zip(KINDS, worst, long_ratios, strict=True)
    ]
    header = ["Data", *(f"At {level:g}" for level in LIMITS), f"At 0.05, on {LONG_ROWS} rows"]
    publish("validation.md", "joint-size", table(header, lines))
    print(f"On {LONG_ROWS} rows, {np.sum(long < 1e-3)} of {long.size:,} are under 0.001.")

    rows, counts = (50, 100, 200, 400), (3, 5, 10)
    powers = np.reshape(spread(_power, product(rows, counts)), (len(rows), -1)).T
    lines = [[n, *(f"{p:.0%}" for p in line)] for n, line in zip(counts, powers, strict=True)]
    publish(
        "validation.md", "joint-power", table(["Variables", *(f"{m} rows" for m in rows)], lines)
    )

    are_missed = (worst > list(LIMITS.values())).any(axis=1) | (long_ratios > LIMITS[0.05])
    missed = [f"the size on {kind} data" for kind in np.array(list(KINDS))[are_missed]]
    missed += ["the size at 0.001 on many rows"] * bool(np.mean(long < 1e-3) > 1e-3 * LIMITS[1e-3])
    missed += _check_selection()
    exit_if_any(missed + ["95% power on a triple of 100 rows"] * bool(powers[0, 1] < 0.95))


if __name__ == "__main__":
    main()
