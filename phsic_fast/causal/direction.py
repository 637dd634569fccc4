"""The recommended method: a model must fit only one way, and the other signs must agree."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices
from ..engine.ranks import midranks, unit_rows
from ..inputs.variables import standardised
from ..measures import NanPolicy
from ..regression.nystrom import Array
from ..rows.model import RowModel
from ..rows.options import RowOptions
from ..runtime.blas import one_blas_thread
from .fits import Fit, Noise, fit_both_ways
from .samples import NORMAL_ENTROPY, entropy, read_related, without_copies
from .verdicts import REJECTED, CausalResult, Score, decide, measure_of, misfit, off_the_line

_LENGTH_WEIGHT = 20.0  # of a nat for each row, beside the log of the dependence that is left
_SHAPE_PARAMETERS = 20  # the price of a cause that is neither normal nor uniform
# No model is exact. A misfit is slight if so many rows would show no more than this, and the other
# way's is so many times as large.
_SLIGHT, _SLIGHT_ROWS, _SLIGHT_RATIO = 20.0, 1000, 8.0


class _Model(NamedTuple):
    name: str
    lead: float  # the evidence that a verdict by this model needs
    rejected: float = REJECTED  # the misfit that the other way needs


# A line is quick to reject for the wrong reason, as by a slight bend.
_LINE = _Model("a straight line", 0.75, 25.0)
_OVERWHELMING = 100.0  # a line with this misfit the other way needs no lead, only the sign
_CURVE = _Model("a curve with additive noise", 1.5)
_SPREAD = _Model("a curve with noise of varying size", 1.75)


@one_blas_thread()
def direction(
    x: Any,
    y: Any,
    *,
    score: Score = "phsic",
    time: Any = None,
    subject: Any = None,
    space: Any = None,
    nan_policy: NanPolicy = "raise",
) -> CausalResult:
    """Say whether x causes y or y causes x, or that the data cannot tell.

    A verdict needs a model that fits one way and is rejected the other. It tries a straight line,
    then effect = f(cause) + noise, then f(cause) + g(cause)·noise. It assumes that one causes the
    other, with no common cause. Ties and outliers are allowed, and nothing is random.

    Parameters
    ----------
    x, y : vector
        At least 12 numbers each.
    score : {"phsic", "hsic"}, default "phsic"
        Measures the dependence that a fit leaves.
    time, subject, space : optional
        As for `independence_test`. A verdict then allows for how the rows are related.
    nan_policy : {"raise", "omit"}, default "raise"
    """
    measure_of(score)
    a, b, model, rows = read_related(x, y, RowOptions(None, None, time, subject, space), nan_policy)
    return judged(a, b, score, model, rows)[0]


def judged(
    x: Array,
    y: Array,
    score: Score,
    related: RowModel,
    rows: Indices,
    measured: Array | None = None,
) -> tuple[CausalResult, Noise | None]:
    """Take standardised data in some `rows`. With a verdict, also return what its model leaves."""
    kept, places = without_copies(x, y)
    a, b = (standardised(side[kept]) for side in (x, y))
    measured = None if measured is None else measured[:, kept]
    result, noise = _judged(a, b, score, related, rows[kept], measured)
    return replace(result, n=len(x)), noise and Noise(noise.cause[places], noise.values[places])


def _judged(
    x: Array, y: Array, score: Score, related: RowModel, rows: Indices, measured: Array | None
) -> tuple[CausalResult, Noise | None]:
    fits = fit_both_ways(x, y)
    score_xy, score_yx = (_cost(fit, score) for fit in fits)
    result = decide(x, y, score_xy, score_yx, measured)
    favoured = 1 if result.evidence >= 0 else -1
    least, reason = math.inf, "no model fits either way, as when something else drives both"
    for model, both in _noises(x, y, fits):
        noise, reverse = both[::favoured]
        ours, theirs = (misfit(*way, multiscale=model is _CURVE) for way in (noise, reverse))
        least = min(least, ours)
        lead = 0.0 if model is _LINE and theirs > _OVERWHELMING else model.lead
        if _tells(model, ours, theirs, len(x)) and abs(result.evidence) > lead:
            if theirs < REJECTED * overstatement(related, rows, noise.values, *reverse):
                reason = "the rows are too closely related for either way to be rejected"
                break
            name = None if result.reason else model.name
            return replace(result, model=name, fit_pvalue=math.exp(-ours)), noise if name else None
        if model is not _LINE and (doubt := _doubt(model, ours, theirs, len(x))):
            reason = doubt
            break
    reason = result.reason or reason
    return replace(result, direction="undecided", reason=reason, fit_pvalue=math.exp(-least)), None


def _noises(
    x: Array, y: Array, fits: tuple[Fit, Fit]
) -> Iterator[tuple[_Model, tuple[Noise, ...]]]:
    """Yield the models from the simplest, each with its noise from x to y and from y to x."""
    yield _LINE, (Noise(x, off_the_line(x, y)), Noise(y, off_the_line(y, x)))
    curves, spreads = zip(*(fit.noises() for fit in fits), strict=True)
    yield _CURVE, curves
    yield _SPREAD, spreads


def _tells(model: _Model, ours: float, theirs: float, rows: int) -> bool:
    """Say whether a model fits our way and is clearly rejected the other."""
    is_slight = ours * min(_SLIGHT_ROWS / rows, 1.0) < _SLIGHT and theirs > _SLIGHT_RATIO * ours
    fits = ours < REJECTED or (is_slight and model is _SPREAD)
    return fits and theirs > max(model.rejected, 2 * ours)


def _doubt(model: _Model, ours: float, theirs: float, rows: int) -> str | None:
    """Say why a model gives no verdict, unless it is rejected both ways."""
    if _tells(model, ours, theirs, rows):
        return f"{model.name} fits only one way, but the other signs are too weak"
    if _tells(model, theirs, ours, rows):
        return f"{model.name} fits only one way, but the other signs point the opposite way"
    if max(ours, theirs) < REJECTED:
        return f"{model.name} fits both ways"
    if min(ours, theirs) < REJECTED:
        return f"{model.name} fits about equally well both ways"
    return None


def _cost(fit: Fit, score: Score) -> float:
    """The true direction tends to describe the data more briefly, and to leave less dependence."""
    # PHSIC can be negative, but never by as much as 1/m.
    left = measure_of(score)(fit.cause, fit.noise) + (score == "phsic") / len(fit.cause)
    return _LENGTH_WEIGHT * description_length(fit) + math.log(max(left, 1e-300))


def description_length(fit: Fit) -> float:
    """Return the nats for each row that state the cause, and then the effect given the cause.

    Each takes its shortest code. To add up the two models of the effect would let the additive one
    vote where it is false, and there it favours the wrong direction.
    """
    rows = len(fit.cause)
    price = math.log(rows) / (4 * rows)  # half of BIC's, as a smooth fit shrinks its parameters
    any_shape = entropy(fit.cause)
    plain = min(NORMAL_ENTROPY, math.log(np.ptp(fit.cause)))
    cause = np.clip(plain, any_shape, any_shape + _SHAPE_PARAMETERS * price)
    effect = [entropy(fit.residual), entropy(fit.noise) + np.log(fit.spread).mean()]
    return float(cause + np.min(effect + price * np.array(fit.dofs)))


def overstatement(model: RowModel, rows: Indices, left: Array, cause: Array, noise: Array) -> float:
    """Return the factor by which −log p of a cause and its noise is too large.

    They are in some `rows` of the model. It is 1 if the better model has `left` unrelated noise.
    """
    if not model.structure:
        return 1.0
    ranks = unit_rows(midranks(np.array([left, cause, noise])))
    features, present = np.zeros((3, 2, model.bounds[-1])), np.zeros((3, model.bounds[-1]), bool)
    features[:, 0, rows], features[:, 1, rows], present[:, rows] = ranks, abs(ranks), True
    left_features = model.residuals(features[:1], present[:1])
    if not model.structure.are_autocorrelated(left_features, present[:1])[0]:
        return 1.0
    return model.largest_design_effect(features[1:], present[1:])
