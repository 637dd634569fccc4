"""The confidence interval of an association."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices, Stack
from ..rows.model import RowModel
from ..runtime.workers import Workers
from .clusters import Clusters, DesignEffects
from .explained import (
    CHANCE_SHARE,
    DETAILS,
    DEVIATION,
    EFFECT,
    FITS,
    LINE,
    NO_STACK,
    SAFE_SHARE,
    SHARE,
    Ranked,
    fill_explained,
)

_FOLDS = 20  # of the jackknife
_MOST_CHANCE = 0.25  # of the variance
_SEARCH = 1.7  # deviations by chance, which the lower end allows for the choice of fit
_GRID = np.linspace(0, 1, 2001)


@dataclass(frozen=True)
class Association:
    """An effect size from 0 to 1.

    Attributes
    ----------
    value : float
    low, high : float
        The ends of its confidence interval.
    """

    value: float
    low: float
    high: float


def with_interval(
    ranked: Ranked, model: RowModel, rows: int, confidence: float, lag: int = 0
) -> Association | None:
    """Measure two columns in the model's rows, if any fit can be tried."""
    count = ranked.orders.shape[1]
    clusters = Clusters.of(model, count)
    effects = DesignEffects(ranked, ranked, clusters, np.array([[0, 1]]), Workers(1))
    by_side = enumerate(effects.of(np.arange(1), side) for side in (0, 1))
    fits = np.array([fits_of(ranked, clusters.bounds, side, lag, own) for side, own in by_side])
    is_tried = fits[..., DEVIATION] > 0
    if not is_tried.any():
        return None
    value, effect = math.sqrt(fits[..., SAFE_SHARE].max().clip(0)), _design_effect(ranked, model)
    # The model of the rows may know of more than clusters show, such as a cycle.
    beyond = (effect / fits[..., EFFECT].clip(1)).clip(1)
    chance = fits[..., CHANCE_SHARE] * (beyond - 1)
    is_tried &= chance <= max(_MOST_CHANCE, chance[is_tried].min())
    margins = (fits[..., SHARE] - fits[..., SAFE_SHARE]) * beyond + chance
    best = np.where(is_tried, fits[..., SHARE] - margins, -np.inf).argmax()
    side, *fit = np.unravel_index(best, is_tried.shape)
    folds = np.random.default_rng(0).permutation(count) % _FOLDS
    if model.structure and effect > 1:
        folds = model.structure.folds(_FOLDS)
    elif len(ranked.copies):
        folds = folds[ranked.copies[0]]
    shares = []
    for fold in range(folds.max() + 1):
        responses = np.where((folds == fold).repeat(2), np.nan, ranked.responses)
        fold_fits = fits_of(ranked._replace(responses=responses), clusters.bounds, int(side), lag)
        shares.append(fold_fits[*fit, SHARE])
    jackknife = (len(shares) - 1) * float(np.var(shares))
    share, by_chance = fits[side, *fit][[SHARE, DEVIATION]].tolist()
    least = share - chance[side, *fit] * (1 - share) / max(1 - chance[side, *fit], 1e-9)
    effect = max(effect, fits[side, fit[0], LINE, EFFECT])
    spread = _Spread(by_chance * beyond[side, *fit], jackknife, rows / effect)
    low, high = (
        _interval(one, spread, float(confidence))[end] for end, one in enumerate((least, share))
    )
    return Association(value, min(low, value), max(high, value))


def _design_effect(ranked: Ranked, model: RowModel) -> float:
    """Take the largest for the normal scores and their sizes."""
    if not model.structure:
        return 1.0
    responses = ranked.responses.reshape(2, -1, 2).mT.astype(np.float64)
    present = ~np.isnan(responses[:, 0])
    return model.largest_design_effect(np.nan_to_num(responses), present)


def fits_of(
    ranked: Ranked, bounds: Indices, side: int, lag: int = 0, effects: Stack = NO_STACK
) -> Any:
    details, pair = np.zeros((2, FITS, DETAILS)), np.array([[side, 1 - side]])
    lags = np.array([-lag if side else lag])
    fill_explained(ranked, ranked, bounds, pair, lags, effects, details, np.empty(1))
    return details


class _Spread(NamedTuple):
    by_chance: float  # the deviation of a share
    jackknife: float  # its variance
    rows: float  # that count as independent


def _interval(share: float, spread: _Spread, confidence: float) -> tuple[float, float]:
    """Keep the true values that the observed share does not reject.

    Its variance is that of R² for normal noise, widened if the jackknife finds more.
    """
    by_chance, jackknife, rows = spread

    def variance(true: Any) -> Any:
        return (4 * true / rows + by_chance**2) * (1 - true) ** 2

    truths, z = np.square(_GRID), NormalDist().inv_cdf((1 + confidence) / 2)
    excess = max(jackknife - variance(max(share, 0.0)), 0.0)
    reach = z * np.sqrt(variance(truths) + excess * np.minimum(truths / max(share, 1e-9), 1.0))
    allowance = _SEARCH * by_chance * (1 - truths) ** 2 * (truths < 4 * by_chance)
    low = _GRID[truths + reach + allowance >= share][0]
    high = _GRID[truths - reach <= max(share, 0.0)]
    high = high[: np.append(np.diff(high) > 1.5 * _GRID[1], True).argmax() + 1][-1]
    return float(low), float(high)
