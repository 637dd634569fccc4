"""The test of one prepared pair: within groups, and at one or several scales."""

import copy
import math
from typing import NamedTuple

import numpy as np

from ..engine import summary as s
from ..engine.pair import FIRST_PAIR, Pair, with_fixed_scale
from ..engine.pvalues import log_gamma_pvalue
from ..engine.variable import LINEAR, Variable
from ..engine.workers import Workers
from ..formulas import terms_of
from .default import best_scale, has_gross_outliers, log_pvalues, worth_permuting
from .permutation import count_exceedances

NARROWING = 4.0  # of a bandwidth, on one side at a time
ONE_SCALE = ((1.0, 1.0),)
THREE_SCALES = ((1.0, 1.0), (NARROWING, 1.0), (1.0, NARROWING))
RESAMPLES = 9999
_ENOUGH_EXCEEDANCES = 200  # p is then known to 7%


class Method(NamedTuple):
    name: str = "auto"
    n_resamples: int = RESAMPLES
    rng: np.random.Generator | None = None


class Outcome(NamedTuple):
    phsic: float
    strength: float
    pvalue: float
    log_pvalue: float


def run_test(
    x: Variable,
    y: Variable,
    spans: list[slice] | None,
    scales: tuple[tuple[float, float], ...],
    method: Method,
    workers: Workers,
) -> Outcome:
    """Test within the groups of rows in `spans`, and report the scale with the smallest p."""
    if spans is None and len(scales) == 1:
        return _test([Pair(x, y, workers, complete=method.name == "auto")], method, workers)
    x, y = with_fixed_scale(x, workers), with_fixed_scale(y, workers)
    # Every scale meets the same permutations, so that chance does not choose between equals.
    rng = np.random.default_rng() if method.name == "permutation" else None
    rngs = [method.rng or rng, *(copy.deepcopy(method.rng or rng) for _ in scales[1:])]
    outcomes = []
    for (of_x, of_y), own in zip(scales, rngs, strict=True):
        groups = split_pair(
            x.narrowed(of_x), y.narrowed(of_y), spans, method.name == "auto", workers
        )
        outcomes.append(_test(groups, method._replace(rng=own), workers))
    best, log_pvalue = best_scale(np.array([outcome.log_pvalue for outcome in outcomes]))
    pvalue = min(1.0, len(scales) * min(outcome.pvalue for outcome in outcomes))
    return outcomes[int(best)]._replace(pvalue=pvalue, log_pvalue=float(log_pvalue))


def split_pair(
    x: Variable, y: Variable, spans: list[slice] | None, complete: bool, workers: Workers
) -> list[Pair]:
    rows = np.arange(x.rows)
    parts = [(x.take(rows[span]), y.take(rows[span])) for span in spans] if spans else [(x, y)]
    return [Pair(a, b, workers, complete=complete) for a, b in parts]


def pooled_strength(groups: list[Pair]) -> float:
    if len(groups) == 1:
        return groups[0].strength
    norms = math.sqrt(sum(pair.summaries[:, s.NORM] ** 2 / pair.rows for pair in groups).prod())  # type: ignore[union-attr]
    cross = sum(pair.cross / pair.rows for pair in groups)
    return max(-1.0, min(cross / norms, 1.0)) if norms else 0.0


def _test(groups: list[Pair], method: Method, workers: Workers) -> Outcome:
    rows = sum(pair.rows for pair in groups)
    phsic = sum(terms_of(pair).phsic * (pair.rows / rows) for pair in groups)
    strength = pooled_strength(groups)
    if method.name == "permutation":
        rng = np.random.default_rng(method.rng)
        found, tried = count_exceedances(groups, method.n_resamples, rng, workers)
        pvalue = (found + 1) / (tried + 1)
        return Outcome(phsic, strength, pvalue, math.log(pvalue))
    log_pvalue = (
        _gamma(groups) if method.name == "gamma" else _auto(groups, strength, method, workers)
    )
    return Outcome(phsic, strength, math.exp(log_pvalue), log_pvalue)


def _gamma(groups: list[Pair]) -> float:
    terms = [terms_of(pair)._replace(unit=float(pair.rows)) for pair in groups if pair.varies]
    if not terms:
        return 0.0
    mean = sum(term.null_mean for term in terms)
    deviation = math.hypot(*(term.null_deviation for term in terms)) / mean
    return log_gamma_pvalue(sum(term.hsic for term in terms) / mean, 1.0, deviation**2)


def _auto(groups: list[Pair], strength: float, method: Method, workers: Workers) -> float:
    summaries = np.array([pair.summaries for pair in groups])
    log_pvalue = log_pvalues(
        summaries, FIRST_PAIR, np.array([strength]), lambda group, _: groups[group].labels
    ).item()
    x, y = groups[0].variables
    if LINEAR in (x.kind, y.kind) and worth_permuting(log_pvalue):
        unbounded = [x.kind == LINEAR, y.kind == LINEAR]
        if has_gross_outliers(summaries)[unbounded].any():
            rng = method.rng or np.random.default_rng(0)  # the default p-value is repeatable
            found, tried = count_exceedances(
                groups, method.n_resamples, rng, workers, _ENOUGH_EXCEEDANCES
            )
            if found:  # otherwise p is below what the permutations can resolve
                return max(log_pvalue, math.log((found + 1) / (tried + 1)))
    return float(log_pvalue)
