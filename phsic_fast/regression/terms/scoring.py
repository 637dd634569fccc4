"""Judge an offer: how much of it to take, and how far its gain is beyond chance."""

import math
from typing import NamedTuple

import numpy as np

from ...engine.jit.compiler import Indices, Matrix, Vector
from ..basis import Extension, crossed, shrinkage
from .candidates import Block, Offer, Partition, State, surprise


class Trial(NamedTuple):
    offer: Offer
    evidence: float  # the surprise in its gain, beyond what picking it explains
    size: int  # the degrees of freedom worth taking
    extension: Extension | None = None  # of a block

    @property
    def is_tree(self) -> bool:
        return isinstance(self.offer, Block) and self.offer.is_tree

    @property
    def thrift(self) -> float:
        return round(float(self.evidence / (self.size + 2) ** 0.7), 6)


def judge(offer: Offer, state: State) -> Trial:
    return _judge_block(offer, state) if isinstance(offer, Block) else _judge_cells(offer, state)


def _judge_cells(offer: Partition, state: State) -> Trial:
    basis = state.basis
    offer = offer._replace(cells=crossed(basis.cells, offer.cells))
    gains, size = basis.gains_of_refining(offer.cells, state.whitened)
    if not 0 < size < basis.freedom:
        return Trial(offer, 0.0, 0)
    # Many cells of numbers take a part of any signal, and leave no room to find its real form.
    is_crude = 4 * size > basis.freedom and not all(axis.is_category for axis in offer.axes)
    sizes = np.array([size])
    squares = _likelihood_ratios(gains[None], sizes, basis.freedom)
    weights = 1 / np.bincount(offer.cells)[offer.cells] - 1 / basis.sizes[basis.cells]
    squares /= _relative_noises(weights, state.whitened, basis.freedom)
    # The gain of small cells is a sum of squared residuals, which varies with their tails.
    tails = np.square(state.whitened).sum(axis=0)
    tails = tails.var() / tails.mean() ** 2 * len(state.whitened) / 2
    inflation = 1 + max(tails - 1, 0.0) * (weights @ weights) / weights.sum()
    squares = size + (squares - size) / math.sqrt(inflation)
    return Trial(offer, _evidence(squares, sizes)[0] - offer.rivals - is_crude * size / 8, size)


def _judge_block(offer: Block, state: State) -> Trial:
    freedom = state.basis.freedom
    extension = state.basis.extension(offer.functions, state.whitened, best_first=offer.loose)
    gains = extension.gains[: 2 * freedom // 3]
    if not len(gains):
        return Trial(offer, 0.0, 0)
    sizes = np.arange(1, len(gains) + 1)
    squares = _likelihood_ratios(gains.cumsum(axis=0), sizes, freedom)
    if offer.loose:
        # Once some of them are real, the next needs less to be believed.
        each = _evidence(np.diff(squares, axis=0, prepend=0.0), np.ones_like(sizes))
        evidences = (each - 0.6 * offer.rivals).cumsum() - 0.4 * offer.rivals
        last = evidences.argmax()
    else:
        # A block that is real is taken as far as it helps prediction, much as by Akaike's rule.
        evidences = _evidence(squares, sizes + offer.tuned) - offer.rivals
        together = squares.sum(axis=1) - 1.6 * len(state.whitened) * sizes
        worth = np.maximum(together, squares.max(axis=1) - 2.5 * sizes)
        last = max(worth.argmax(), evidences.argmax())
    return Trial(offer, float(evidences.max()), int(last) + 1, extension)


def holds_under_unequal_spread(offer: Block, directions: Matrix, state: State) -> bool:
    """Check a gain against the noise of the rows that it comes from, which may be above average."""
    freedom, count = state.basis.freedom, len(directions)
    along = state.whitened @ directions.T
    gains = np.square(along).sum(axis=1)
    if gains.max() > 0.3 * freedom and count <= 3:
        return True  # a few far rows can hold a whole signal
    leverages, residuals = np.einsum("ki,ki->i", directions, directions), state.whitened
    if offer.loose:
        # A rule for a few rows must not count its own signal as their noise. But where far values
        # are common, as with rare events, a few of them together are no signal.
        after = (residuals - along @ directions) / shrinkage(leverages)
        squares = np.square(residuals)
        is_tame = np.square(squares).mean(axis=1) < 7 * np.square(squares.mean(axis=1))
        residuals = np.where(is_tame[:, None], after, residuals)
    noises = _relative_noises(leverages, residuals, freedom)
    evidence = _evidence((gains / noises)[None], np.array([count + offer.tuned]))[0]
    return bool(evidence > offer.rivals + 1)


def _relative_noises(leverages: Vector, residuals: Matrix, freedom: int) -> Vector:
    """Return how much noisier than average the rows with this leverage are, or 1."""
    share = len(leverages) / freedom / leverages.sum()
    return np.asarray(np.maximum(np.square(residuals) @ leverages * share, 1.0))


def _likelihood_ratios(gains: Matrix, sizes: Indices, freedom: int) -> Matrix:
    """Turn sums of squares [size, target] into statistics that are about χ² by chance."""
    shares = np.minimum(gains / freedom, 1 - 1e-14)
    return np.asarray((1 + sizes[:, None] / 2 - freedom) * np.log1p(-shares))


def _evidence(squares: Matrix, sizes: Indices) -> Vector:
    """Return the surprise in all the targets together, or in the best one."""
    targets = squares.shape[1]
    alone = surprise(squares.max(axis=1), sizes) - math.log(targets)
    return np.maximum(surprise(squares.sum(axis=1), targets * sizes), alone)
