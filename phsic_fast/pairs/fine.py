"""The test for waves and small patches, on the variables of a pairing; see `null/fine.py`."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import IndexMatrix, Indices, Matrix, SingleVector, WordMatrix
from ..engine.jit.lanes import WIDTH
from ..engine.jit.simd import aligned_zeros
from ..engine.ranks import sorting
from ..engine.ties import tie_labels
from ..engine.variable import Variable
from ..inputs.groups import later_rows
from ..kernels import is_delta
from ..null.fine import FEWEST_BINS, FEWEST_ROWS, Binned, cosines, fill_fine_log_pvalues, fill_ranks
from ..rows.features import present_rows
from ..runtime.workers import TASK_SECONDS, Workers, spans

_COLUMNS, _CELLS = 64, 1 << 21  # the most variables, and cells, that are prepared together
_MOST_LEVELS = 16  # of a category


class Columns(NamedTuple):
    """A few columns for each of some variables."""

    values: Matrix  # [column, row]
    owners: Indices  # in order

    @classmethod
    def of(cls, parts: list[Matrix]) -> "Columns":
        return cls(np.concatenate(parts), np.arange(len(parts)).repeat(list(map(len, parts))))


def numbers_and_levels(variables: list[Variable]) -> tuple[Columns, Columns]:
    """Return their numbers and their levels, which are most often the same."""
    numbers = numbers_of(variables)
    return numbers, numbers if all(map(_has_scales, variables)) else _levels_of(variables)


def numbers_of(variables: list[Variable]) -> Columns:
    """Return the columns along which a pattern can be fine."""
    return Columns.of([_columns(v) if _has_scales(v) else _columns(v)[:0] for v in variables])


def _has_scales(variable: Variable) -> bool:
    return bool(variable.form.profile) and not is_delta(variable)


def _levels_of(variables: list[Variable]) -> Columns:
    """Return the columns whose level can follow a pattern: a category has its commonest labels."""

    def indicators(variable: Variable) -> Matrix:
        labels, (present,) = tie_labels(variable, Workers(1)), present_rows([variable])
        codes, sizes = np.unique(labels[present], return_counts=True)
        if len(codes) > _MOST_LEVELS:
            codes = codes[sizes > np.sort(sizes)[-1 - _MOST_LEVELS]]
        return np.where(present, labels == codes[int(len(sizes) == 2) :, None], np.nan)

    return Columns.of([indicators(v) if is_delta(v) else _columns(v) for v in variables])


def _columns(variable: Variable) -> Matrix:
    """A Gram matrix has none."""
    data = variable.data
    if variable.order is not None:
        return np.empty((0, variable.rows))
    return data[None] if data.ndim == 1 else data.T


class Ranked(NamedTuple):
    """Some variables, as axes to look along and as levels to look at."""

    axes: Binned
    axis_owners: Indices
    scores: SingleVector  # in panels; see `fill_fine_log_pvalues`
    score_owners: Indices
    size: int

    @classmethod
    def of(
        cls,
        read: Callable[[Indices], tuple[Columns, Columns]],
        size: int,
        rows: int,
        workers: Workers,
    ) -> "Ranked":
        """`read` gives the numbers and the levels of some of `size` variables."""

        def prepare(span: slice, _: Workers) -> tuple[Any, ...]:
            numbers, levels = read(np.arange(span.start, span.stop))
            ranks, axes = _ranks(numbers.values)
            is_fine = (axes.counts >= FEWEST_BINS) & (np.count_nonzero(ranks, 1) >= FEWEST_ROWS)
            ranks = ranks if levels is numbers else _ranks(levels.values)[0]
            owners = span.start + numbers.owners[is_fine], span.start + levels.owners
            scores, counts = np.empty(ranks.shape, np.float32), np.count_nonzero(ranks, 1).tolist()
            for column, count, out in zip(ranks, counts, scores, strict=True):
                scores_of(count).take(column, out=out, mode="clip")
            return *axes.take(is_fine), *owners, scores.ravel()

        def transpose(panels: slice) -> None:
            for left in range(panels.start * WIDTH, panels.stop * WIDTH, WIDTH):
                panel = scores[left * rows : min(left + WIDTH, len(score_owners)) * rows]
                panel[:] = panel.reshape(-1, rows).T.ravel()

        step, scores_of = (
            min(max(_CELLS // rows, 1), _COLUMNS),
            functools.lru_cache(1)(_normal_scores),
        )
        parts = workers.map(prepare, spans(size, step), size * rows * costs.FINE_RANKING_ROW)
        *fields, flat = zip(*parts, strict=True)
        bins, counts, axis_owners, score_owners = map(np.concatenate, fields)
        scores = aligned_zeros((len(score_owners) * rows + WIDTH,), np.float32)
        np.concatenate(flat, out=scores[:-WIDTH])
        workers.split(transpose, -(-len(score_owners) // WIDTH), WIDTH * rows * costs.LINEAR_ROW)
        return cls(Binned(bins, counts), axis_owners, scores, score_owners, size)

    def tries(self, other: "Ranked") -> IndexMatrix:
        """Count the tests of each of these along which each `other` is looked at."""
        axes = np.bincount(self.axis_owners, minlength=self.size)
        return np.outer(axes, np.bincount(other.score_owners, minlength=other.size))


def _ranks(values: Matrix) -> tuple[WordMatrix, Binned]:
    values, ranks = np.ascontiguousarray(values), np.empty(values.shape, np.int32)
    binned = Binned(np.empty(values.shape, np.int8), np.empty(len(values), np.int64))
    fill_ranks(values, sorting(values), ranks, binned)
    return ranks, binned


def _normal_scores(count: int) -> SingleVector:
    """Return the score of each rank that `fill_ranks` can give to so many values."""
    from scipy.special import ndtri

    lower = ndtri(np.arange(1, count + 1) / (2 * count))
    return np.concatenate([[np.nan], lower, -lower[-2::-1]], dtype=np.float32)


class Looks(NamedTuple):
    """The best look of each pair along its x, as [x, y]."""

    log_pvalues: Matrix
    axes: Any
    lags: Any  # by which x leads y

    @classmethod
    def along(cls, x: Ranked, y: Ranked, bounds: Indices, lags: int, workers: Workers) -> "Looks":
        shape = x.size, y.size
        best = cls(np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape, np.int32))
        turns = np.arange(len(x.axis_owners)) - np.searchsorted(x.axis_owners, x.axis_owners)
        for lag in (
            sorted(range(-lags, lags + 1), key=abs) if len(turns) and len(y.score_owners) else ()
        ):
            axes = x.axes
            if lag:
                (earlier,) = later_rows(bounds, [-lag])
                axes = axes._replace(bins=np.where(earlier < 0, -1, axes.bins.take(earlier, 1)))
            tested = _log_pvalues(axes, y, bounds, workers)
            for at in (np.flatnonzero(turns == turn) for turn in range(turns.max() + 1)):
                k, j = np.nonzero(tested[at] < best.log_pvalues[x.axis_owners[at]])
                pairs = x.axis_owners[at[k]], j
                best.log_pvalues[pairs], best.axes[pairs] = tested[at[k], j], at[k]
                best.lags[pairs] = lag
        return best


def _log_pvalues(axes: Binned, y: Ranked, bounds: Indices, workers: Workers) -> Matrix:
    """Return [axis, variable] the least over the variable's levels."""
    (count, rows), bases = axes.bins.shape, cosines()
    out, each = np.empty((count, len(y.score_owners))), costs.fine_look(rows)

    def fill(task: tuple[slice, slice], _: Workers) -> None:
        down, across = task
        part, scores = np.empty(out[task].shape), y.scores[across.start * rows :]
        fill_fine_log_pvalues(axes.take(down), scores, bounds, bases, part)
        out[task] = part

    downs = spans(count, max(int(TASK_SECONDS / (_COLUMNS * each)), _COLUMNS))
    list(
        workers.map(fill, itertools.product(downs, spans(out.shape[1], _COLUMNS)), out.size * each)
    )
    if np.array_equal(y.score_owners, np.arange(y.size)):
        return out
    owners, firsts = np.unique(y.score_owners, return_index=True)
    least = np.zeros((count, y.size))
    least[:, owners] = np.minimum.reduceat(out, firsts, axis=1)
    return least
