"""Test listed pairs of a tile as independent rows, with no pruning."""

import numpy as np

from ..engine.jit.compiler import Indices, Matrix
from ..null.exchangeable import Exchangeable
from ..null.score import score
from ..runtime.workers import Workers, spans
from ..views.seasons import with_seasons
from .crossing import Complete, shared_rows_of
from .gaps import Gappy
from .tiling import Sides

_AT_ONCE = 1 << 16  # pairs, times groups


def score_listed(
    sides: Sides, i: Indices, j: Indices, multiscale: bool, workers: Workers
) -> tuple[Matrix, Indices]:
    """Return their PHSIC, strength and log p, and their rows."""
    x, y, kind = sides.x, sides.y, Gappy if sides.has_gaps else Complete
    crossings = [
        kind(x, y, own, sides.is_diagonal) for own in x.traits.scales(y.traits, multiscale)
    ]
    scores, n = np.empty((3, len(i))), np.empty(len(i), np.int64)
    for span in spans(len(i), max(_AT_ONCE // len(x.table.spans) // 4, 256)):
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
