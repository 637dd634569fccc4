"""The recommended method: four signs of the true direction, weighed together."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from ..inputs.variables import standardised
from ..measures import NanPolicy
from ..regression.gaussian_process import regress
from ..regression.nystrom import Array
from ..runtime.blas import one_blas_thread
from .samples import read_pair
from .verdicts import CausalResult, Score, decide, measure_of

# `python -m bench.weights` fits these to simulated pairs, where the evidence is then the log odds.
WEIGHTS = {"phsic": (3.6, 13.0, 9.4, 4.0), "hsic": (1.4, 12.5, 9.1, 4.0)}
_MARGIN = math.log(0.85 / 0.15)  # a verdict needs a chance of 85% by those odds
_FAR = 4.0  # robust standard deviations
_LEAST_SPREAD = 1e-6


class Fit(NamedTuple):
    """One direction's regression; `spread` is the typical size of the noise at each row."""

    cause: Array
    effect: Array
    mean: Array
    spread: Array


@one_blas_thread()
def direction(
    x: Any, y: Any, *, score: Score = "phsic", nan_policy: NanPolicy = "raise"
) -> CausalResult:
    """Say whether x causes y or y causes x, or that the data cannot tell.

    It assumes that one causes the other, with no common cause, as effect = f(cause) +
    g(cause)·noise. Ties and outliers are allowed, and nothing is random.

    Parameters
    ----------
    x, y : vector
        At least 12 numbers each.
    score : {"phsic", "hsic"}, default "phsic"
        Measures the dependence that a fit leaves.
    nan_policy : {"raise", "omit"}, default "raise"
    """
    measure_of(score)
    a, b = read_pair(x, y, nan_policy)
    forward, backward = (signs(fit, score) * WEIGHTS[score] for fit in fit_both_ways(a, b))
    found = decide(a, b, forward.sum(), backward.sum(), _MARGIN)
    # Only the dependence tests the model; the other signs are tendencies, and cannot overrule it.
    if found.reason is None and (backward[0] - forward[0]) * found.evidence <= 0:
        return replace(found, direction="undecided", reason="the signs point different ways")
    return found


@one_blas_thread()
def fit_both_ways(x: Array, y: Array) -> tuple[Fit, Fit]:
    a, b = _tamed(_untied(x, y)), _tamed(_untied(y, x))
    return location_scale_fit(a, b), location_scale_fit(b, a)


def location_scale_fit(cause: Array, effect: Array) -> Fit:
    order = np.lexsort((effect, cause))
    cause, effect = cause[order], effect[order]
    mean = regress(cause, effect).mean
    sizes = abs(effect - mean)
    sizes = sizes.clip(_LEAST_SPREAD, max(np.quantile(sizes, 0.98), _LEAST_SPREAD))
    return Fit(cause, effect, mean, np.maximum(regress(cause, sizes).mean, 0.1 * sizes.mean()))


def signs(fit: Fit, score: Score) -> Array:
    """Return four numbers that tend to be lower in the true direction."""
    noise, of_cause = (fit.effect - fit.mean) / fit.spread, _entropy(fit.cause)
    # PHSIC can be negative, but never by as much as 1/m.
    dependence = measure_of(score)(fit.cause, noise) + (score == "phsic") / len(noise)
    return np.array(
        [
            math.log(max(dependence, 1e-300)),
            of_cause + _entropy(noise) + np.log(fit.spread).mean(),  # how unlikely the data are
            -of_cause,  # a mechanism tends to bunch values up
            fit.spread.std() / fit.spread.mean(),  # a varying spread can mimic any direction
        ]
    )


def _untied(values: Array, other: Array) -> Array:
    """Spread rounded values evenly over their step, as ties would make any entropy infinite."""
    order = np.lexsort((other, values))
    levels, codes, counts = np.unique(values[order], return_inverse=True, return_counts=True)
    gaps = np.diff(levels)
    room = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
    step = np.median(room.repeat(counts))
    widths = (
        np.full(len(levels), step) if counts.mean() >= 1.2 else room.clip(max=step) * (counts > 1)
    )
    # The same numbers every time, dealt out by rank, so the order of the rows does not matter.
    shifts = np.random.default_rng(0).random(len(values)) - 0.5
    out = np.empty(len(values))
    out[order] = values[order] + shifts * widths[codes]
    return out


def _tamed(values: Array) -> Array:
    """Pull far values in, so that a few rows cannot set the scale or bend a fit."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    scores = (values - middle) / (max(high - low, 1e-300) / 2.56)
    excess = np.maximum(abs(scores) - _FAR, 0.0)
    return standardised(np.sign(scores) * (abs(scores).clip(max=_FAR) + np.tanh(excess)))


def _entropy(values: Array) -> float:
    """Vasicek's estimate, from the width of a window of sorted values, with its bias removed."""
    m, ordered = len(values), np.sort(values)
    reach, places = max(2, round(math.sqrt(m) / 2)), np.arange(m)
    low, high = np.maximum(places - reach, 0), np.minimum(places + reach, m - 1)
    widths = np.maximum(ordered[high] - ordered[low], 1e-9)
    return float((np.log(widths) - digamma(high - low)).mean() + digamma(m + 1))
