"""Thin a ranking so that near-duplicate columns do not fill it."""

import numpy as np

from ..engine.jit.compiler import IndexMatrix, Indices
from ..runtime.workers import Workers, spans
from .ranks import correlations, midranks
from .spearman import read_shared, spearman
from .table import Table

TWIN_CORRELATION = 0.9
TWIN_ROWS = 50
_WORTH_RANKING_AGAIN = 0.7  # on the shared rows, given the correlation of each side's own ranks


def distinct_rows(table: Table, pairs: IndexMatrix, top: int | None, workers: Workers) -> Indices:
    """Go down `pairs`, skipping twins, and pairs whose ends equal or twin those of a listed one."""
    twins = _Twins(table, workers)
    partners: dict[int, set[int]] = {}
    chosen: list[int] = []
    start, step = 0, max(top or 0, 256)
    while start < len(pairs) and len(chosen) != top:
        part = pairs[start : start + step]
        twins.meet(np.unique(part))
        for place, (x, y) in enumerate(part.tolist(), start):
            like_x, like_y = twins.of[x], twins.of[y]
            if y in like_x or any(not like_y.isdisjoint(partners.get(c, ())) for c in like_x):
                continue
            partners.setdefault(x, set()).add(y)
            partners.setdefault(y, set()).add(x)
            chosen.append(place)
            if len(chosen) == top:
                break
        start, step = start + step, 2 * step
    return np.array(chosen, np.int64)


class _Twins:
    """`of[c]` holds column c and its twins among the columns met so far."""

    def __init__(self, table: Table, workers: Workers) -> None:
        self.table, self.workers = table, workers
        self.of: dict[int, set[int]] = {}

    def meet(self, columns: Indices) -> None:
        table = self.table
        fresh = np.array([c for c in columns.tolist() if c not in self.of], np.int64)
        known = np.array([*self.of, *fresh], np.int64)
        self.of.update((c, {c}) for c in fresh.tolist())
        if table.rows < TWIN_ROWS:
            return
        fresh, known = fresh[~table.is_nominal[fresh]], known[~table.is_nominal[known]]
        step = max(1, min(1024, (1 << 22) // table.rows))
        for down in spans(len(fresh), step):
            xs = fresh[down]
            left = midranks(table.cells.read(xs))
            for across in spans(len(known) - len(fresh) + down.stop, step):
                ys = known[across]
                likeness = abs(correlations(left, midranks(table.cells.read(ys)), [slice(None)]))
                alike = likeness >= TWIN_CORRELATION - 1e-12
                has_gaps = table.has_gaps[xs, None] | table.has_gaps[ys]
                i, j = np.nonzero(has_gaps & (likeness >= _WORTH_RANKING_AGAIN))
                alike[i, j] = self._alike_with_gaps(np.column_stack([xs[i], ys[j]]))
                for x, y in zip(
                    *(
                        side[at].tolist()
                        for side, at in zip((xs, ys), np.nonzero(alike), strict=True)
                    ),
                    strict=True,
                ):
                    self.of[x].add(y)
                    self.of[y].add(x)

    def _alike_with_gaps(self, pairs: IndexMatrix) -> np.typing.NDArray[np.bool_]:
        alike = (
            abs(spearman(self.table, pairs, [slice(None)], self.workers))
            >= TWIN_CORRELATION - 1e-12
        )
        close = np.flatnonzero(alike)
        for span in spans(len(close), max(1, (1 << 20) // self.table.rows)):
            alike[close[span]] = read_shared(self.table, pairs[close[span]])[2].sum(1) >= TWIN_ROWS
        return alike
