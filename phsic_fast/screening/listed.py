"""Score listed pairs of a tile, with no pruning."""

import numpy as np

from ..engine.jit.compiler import Indices, Matrix, Vector
from ..null.exchangeable import Exchangeable
from ..null.score import ONE_SCALE, pool, score
from ..runtime.workers import Workers, spans
from ..views.seasons import with_seasons
from .crossing import Complete, Crossing, shared_rows_of
from .effects import associate
from .gaps import Gappy
from .spearman import adjusted_spearman, squared_correlations
from .tiling import Sides

_AT_ONCE = 1 << 16  # pairs, times groups


def score_listed(
    sides: Sides, i: Indices, j: Indices, multiscale: bool, workers: Workers
) -> tuple[Matrix, Indices]:
    """Return their PHSIC, strength and log p as independent rows, and their rows."""
    x, y = sides[:2]
    crossings = [crossing_of(sides, own) for own in x.traits.scales(y.traits, multiscale)]
    scores, n = np.empty((3, len(i))), np.empty(len(i), np.int64)
    for span in _batches(sides, len(i)):
        samples = [crossing.finish(i[span], j[span], True, workers) for crossing in crossings]
        scores[:, span], n[span] = (
            score(samples, Exchangeable(), workers),
            shared_rows_of(samples[0]),
        )
    if sides.meet_time:
        other, at = (y, j) if x.traits.rungs else (x, i)
        assert other.views is not None
        scores[2] = with_seasons(scores[2], other.views.log_peak_pvalues[at])
    return scores, n


def excesses(
    by: str,
    sides: Sides,
    i: Indices,
    j: Indices,
    lags: Indices,
    strengths: Vector,
    workers: Workers,
) -> Vector | None:
    """Return what `make_rows` needs beyond the scores, to rank these pairs `by` something."""
    x, y, adjustment = sides.x, sides.y, sides.x.table.adjustment
    if by == "association":
        return associate(x.table, y.table, sides.columns(i, j), lags, workers)
    if by != "nonmonotone":
        return None
    if adjustment and adjustment.is_for_every_pair and not sides.has_time:
        monotone = adjusted_spearman(x.table, y.table, sides.columns(i, j), lags, workers)
        return strengths - np.square(monotone)
    assert x.ranked is not None
    assert y.ranked is not None
    ranked = crossing_of(sides._replace(x=x.ranked, y=y.ranked), ONE_SCALE[0])
    found = [pool(ranked.finish(i[at], j[at], False, workers))[1] for at in _batches(sides, len(i))]
    monotone = squared_correlations(x.ranked, y.ranked, workers)[i, j]
    return np.asarray(np.concatenate([[], *found]) - monotone)


def crossing_of(sides: Sides, scale: tuple[int, int]) -> Crossing:
    return (Gappy if sides.has_gaps else Complete)(sides.x, sides.y, scale, sides.is_diagonal)


def _batches(sides: Sides, count: int) -> list[slice]:
    return spans(count, max(_AT_ONCE // len(sides.x.table.spans) // 4, 256))
