"""List every pair that Benjamini and Hochberg would, without scoring most others.

Their threshold is the largest t at which at least t · pairs / fdr pairs have p ≤ t. The tiles score
what may reach a guess at it, and count from their bounds what may reach each level of a grid above
the guess. Those counts rule out a higher threshold, or give one for a second visit.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..runtime.workers import Workers
from .ranking import NO_PAIRS, PairList, Ranker, require_room
from .search import Run, Search, TileResult
from .tiling import BlockPair, TilePlan

_ROUNDING = 1e-9
_GENEROSITY, _LEAST_SHARE = 2.0, 1 / 128  # a guess that is too low costs a second visit
_STEP = math.log(2) / 2
# Of log p. A level this far below fdr may count a fifth of the pairs without a second visit, and
# bounds leave about a tenth alone once they go pair by pair.
_COUNTED_RANGE = 1.6


def grid_for(fdr: float, share: float) -> tuple[float, ...]:
    """Return falling levels of log p, given about what `share` of the pairs will be listed."""
    depth = -math.log(min(max(_GENEROSITY * share, _LEAST_SHARE), 1.0))
    steps = np.linspace(0, depth, math.ceil(depth / _STEP) + 1)
    return tuple((math.log(fdr) + _ROUNDING - steps).tolist())


def require_fdr_room(pairs: float) -> None:
    require_room(pairs, True, "fdr, or else per_column or top, which list only the best")


@dataclass(frozen=True)
class FdrSearch(Search):
    """Pairs are chosen by p, whatever they are ranked by."""

    grid: tuple[float, ...]

    def collect(self, tiles: list[TilePlan], run: Run) -> PairList:
        parts, visited, skipped, size = [NO_PAIRS], list[TilePlan](), 0, 0
        counts = np.zeros(len(self.grid), np.int64)

        def keep(tile: TilePlan, result: TileResult) -> None:
            nonlocal counts, skipped, size
            parts.append(result.listed)
            counts, skipped = counts + result.unscored, skipped + result.skipped
            if np.any(result.unscored):
                visited.append(tile._replace(scored=result.scored))
            size += len(result.listed.key)
            require_fdr_room(size)  # in case the guess was far too low

        run(tiles, lambda: self, keep, "Testing pairs")
        log_pvalues = np.sort(PairList.join(parts).scores.log_pvalue)
        counts += np.searchsorted(log_pvalues, self.grid, "right")
        level = self._highest_threshold(counts.tolist(), self.pairs - skipped)
        if visited and level > self.grid[-1]:
            run(visited.copy(), lambda: replace(self, grid=(level,)), keep, "Testing more pairs")
        return PairList.join(parts).ranked()

    def _highest_threshold(self, counts: list[int], pairs: int) -> float:
        for level, below, count in zip(self.grid, self.grid[1:], counts, strict=False):
            if count and (allowed := self.grid[0] + math.log(count / pairs)) > below:
                return min(level, allowed)
        return self.grid[-1]

    def search_tile(self, tile: BlockPair, ranker: Ranker, workers: Workers) -> TileResult:
        (is_open, skipped), lowest = tile.open_pairs(), self.grid[-1]
        # Bounds that suit only a low level would count too many pairs at the high ones.
        counted = max(lowest, self.grid[0] - _COUNTED_RANGE * (len(self.grid) > 2))
        is_due, counts = is_open, np.zeros(len(self.grid), np.int64)
        if is_open.any() and (bounds := ranker.bound("pvalue", counted, is_open)):
            for level in sorted({counted, lowest}, reverse=True):
                bounds.tighten(is_open, level, workers)
            is_due = is_open & bounds.reaches(lowest)
            is_open &= ~is_due
            counts[:-1] = [np.count_nonzero(is_open & bounds.reaches(at)) for at in self.grid[:-1]]
        places = np.asarray(np.flatnonzero(is_due))
        listed = ranker.score("pvalue", places, self.grid[0]) if len(places) else NO_PAIRS
        listed = ranker.rank(self.by, listed.take(listed.key <= self.grid[0]))
        return TileResult(listed, skipped, places, unscored=counts)
