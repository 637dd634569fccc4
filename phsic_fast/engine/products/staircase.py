"""Choose which terms (i, j) to compute, and bound what the others add.

A staircase is given by its `reach`: feature j of y meets the first `reach[j]` features of x.
"""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from ...runtime.workers import SharedJob, Workers, spans
from .. import costs
from ..batch import Batch
from ..features.maps import NORM, OUTLYING_SUM, SPREAD_TRACE
from ..jit.compiler import Indices, Matrix, Vector
from ..summaries import whole_norms
from .rounding import FINEST, Rounded, Rounding

_CELLS = 1 << 16  # whose features are made at once
_TYPICAL_RANK = 14
_LEAST_ROOM = 1 << 29  # bytes, for kept features
_CUTOFFS = np.append(0.8 ** np.arange(80), 0.0)  # of aᵢbⱼ, over a₀b₀
_KEEPING = threading.Lock()


class Spectra(NamedTuple):
    """Of a batch whose Gram matrices are multiplied by `weights`, with an item for each variable.

    With R what the first `ranks` features leave of A, any positive semidefinite B has
    <R, B> ≤ r·‖B‖ + s·max |Bₛₜ|. The second term serves long tails: each outlier has an eigenvalue
    of its own, but meets only a few entries of B.
    """

    batch: Batch
    weights: Vector
    ranks: Indices
    eigenvalues: Matrix  # of those features, then at least one 0
    norms: Vector  # ‖A‖
    residual: Matrix  # r, s, max |Aₛₜ| and ‖A‖; with its partner's in reverse, it bounds both sides

    @classmethod
    def of(cls, batch: Batch, weights: Vector, is_recentred: bool = False) -> "Spectra":
        """`is_recentred` says that pairs are centred again, on the rows that they share."""
        maps, summaries = batch.maps, batch.summaries
        values = maps.eigenvalues[:, : maps.ranks.max()]
        later = values[:, ::-1].cumsum(axis=1)[:, ::-1]
        is_kept = later > batch.accuracy.tolerance * summaries["norm"][:, None]
        ranks, dropped = is_kept.sum(axis=1), np.linalg.norm(values * ~is_kept, axis=1)
        eigenvalues = np.zeros((batch.size, ranks.max() + 1))
        eigenvalues[:, :-1] = (values * is_kept)[:, : ranks.max()] * weights[:, None]

        norms = whole_norms(summaries)
        entries = np.minimum(2 - (not is_recentred) * summaries["trace"] / batch.rows, norms)
        # √<R, B> is at most the sum of the roots for both kinds of row. Balance them for B = A.
        spread, outlying = maps.residuals[:, SPREAD_TRACE], maps.residuals[:, OUTLYING_SUM]
        roots = np.sqrt([spread * norms, outlying * entries]).clip(1e-150)
        is_parted = np.square(roots.sum(axis=0)) < maps.residuals[:, NORM] * norms
        shares = roots.sum(axis=0) / roots
        by_norm = dropped + np.where(is_parted, spread * shares[0], maps.residuals[:, NORM])
        by_entry = np.where(is_parted, outlying * shares[1], 0.0)
        residual = np.column_stack([by_norm, by_entry, entries, norms]) * weights[:, None]
        return cls(batch, weights, ranks, eigenvalues, norms * weights, residual)

    def mean_eigenvalues(self, chosen: Indices) -> Vector:
        """Over ‖A‖."""
        return np.asarray(
            (1 / self.norms[chosen].clip(1e-300)) @ self.eigenvalues[chosen] / len(chosen)
        )

    def rounded(self, bits: int, workers: Workers, rounding: Rounding = FINEST) -> Rounded:
        """The integers are kept for later tiles, while there is room."""
        batch, key = self.batch, self._key(bits)
        with _KEEPING:
            kept, room = batch.source.kept, self._room
            features, job = kept.pop(key, None) or (
                Rounded.empty(self.ranks, batch.rows, bits),
                SharedJob(spans(batch.size, max(_CELLS // batch.rows, 1))),
            )
            while kept and sum(other.words.nbytes for other, _ in kept.values()) > room:
                # The newest are in use, and as tiles go round the blocks the oldest are next.
                # With little to spare, only the blocks that successive tiles share can stay.
                del kept[list(kept)[len(kept) // 2 if room >= _LEAST_ROOM else 0]]
            kept[key] = features, job

        def fill(span: slice) -> None:
            part = batch.take(span)
            floats = part.maps.features(part.read(), part.summaries, self.ranks[span])
            features.fill(span, floats, rounding.from_variable(span.start))

        job.finish(fill, workers)
        scaled: Rounded = features._replace(scales=np.sqrt(self.weights))
        return scaled

    def rounding_seconds(self, bits: int) -> float:
        """Estimate what one tile pays. Others share the cost, if the whole table's can be kept."""
        batch = self.batch
        if self._key(bits) in batch.source.kept:
            return 0.0
        are_kept = 3 * self.ranks.mean() * math.prod(batch.source.source.shape) < self._room
        cells = batch.rows * np.maximum(self.ranks / _TYPICAL_RANK, 1.0) ** 1.5
        return float(cells.sum() * costs.ROUNDING_ROW * (0.3 if are_kept else 1.0))

    @property
    def _room(self) -> float:
        columns = self.batch.source
        return min(max(3 * columns.room, _LEAST_ROOM), 0.8 * columns.source.spare)

    def _key(self, bits: int) -> object:
        batch = self.batch
        return batch.span.start, batch.columns.tobytes(), batch.summaries["scale"].tobytes(), bits


def reach_above(a: Vector, b: Vector, cutoff: Any) -> Indices:
    """Return the staircase of the terms in which aᵢbⱼ is above a cutoff, or each of a column."""
    return np.where(b > 0, np.searchsorted(-a, -cutoff / b.clip(1e-300)), 0)


def cutoff_for(a: Vector, b: Vector, slack: float, least: Any = 0) -> float:
    """Return the highest cutoff at which the omitted terms add at most `slack`."""
    cutoffs = _CUTOFFS * a[0] * b[0]
    slacks = typical_slack(a, b, np.maximum(reach_above(a, b, cutoffs[:, None]), least))
    return float(cutoffs[(slacks <= slack).argmax()])


def first_omitted(reach: Indices, count: int) -> tuple[Indices, Indices]:
    """Return a partner for each of the `count` features of x, and for each feature of y.

    The omitted terms add at most Σ aᵢb[partner of i] + Σ a[partner of j]bⱼ, because the squares of
    a unit vector's products with orthonormal ones add up to at most 1. That is used along each row
    of terms from the diagonal on, and down each column below it.
    """
    i, j = np.arange(count), np.arange(reach.shape[-1])
    across = np.maximum((reach[..., None, :] > i[:, None]).sum(axis=-1), i)
    return across.clip(0, j[-1]), np.maximum(reach, j + 1).clip(0, i[-1])


def typical_slack(a: Vector, b: Vector, reach: Indices) -> Any:
    """Bound the omitted terms of two spectra, for a staircase or for each of several."""
    across, down = first_omitted(reach, len(a))
    return b[across] @ a + a[down] @ b


def slack_factors(x: Spectra, y: Spectra, reach: Indices) -> tuple[Matrix, Matrix]:
    """Return rows for x and for y whose dot products bound all that a staircase omits."""
    a, b = x.eigenvalues, y.eigenvalues
    across, down = first_omitted(reach, a.shape[1])
    left = np.column_stack([a, a[:, down]])
    right = np.column_stack([b[:, across], b])
    # Beyond the staircase's corner the terms are small, so one product of norms serves for all.
    corner = np.count_nonzero(reach > np.arange(len(reach))) + 1
    is_near = np.concatenate([np.arange(a.shape[1]), np.arange(b.shape[1])]) < corner
    x_far, y_far = (np.linalg.norm(side[:, ~is_near], axis=1) for side in (left, right))
    left = np.column_stack([left[:, is_near], x_far, x.residual])
    return left, np.column_stack([right[:, is_near], y_far, y.residual[:, ::-1]])
