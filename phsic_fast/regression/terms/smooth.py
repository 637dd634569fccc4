"""Propose smooth functions: polynomial curves and surfaces, and plain products."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...engine.jit.compiler import IndexMatrix, Indices, Matrix
from ...runtime.workers import spans
from ..axes import FitAxis
from ..loops.functions import fill_bumps, fill_products
from ..loops.projection import dots
from .candidates import State, TermSet, always, neg_log_p
from .rough import corners

_MAX_DEGREE = 48
_JOINT_AXES = 6
_BLOCK_CELLS = 2_500_000  # of one block of many weak terms
_PAIRS_TRIED, _PRODUCTS_TRIED = 3, 8
_TRIPLE_COLUMNS = 50
_TRIPLE_WORK = 3e8  # multiplications; beyond it, triples are scanned on a sample of the rows
_HINT = 1.0  # of −log p. A scan ignores the overlap with the basis, so it understates a gain
_GOLDEN = (math.sqrt(5) - 1) / 2
_WIDTH = 2.1  # in spacings between centres


def curves(state: State) -> Iterator[TermSet]:
    numeric = [axis for axis in state.axes if not axis.is_category]
    for axis in numeric:
        functions = axis.functions(5 if axis.is_fitted or len(state.columns) > 12 else 12)
        along = np.square(dots(state.whitened, functions)).sum(axis=0)
        taken = np.arange(len(along)).clip(min=1)  # the first function is nearly the linear term
        hint = neg_log_p(along.cumsum() / len(axis.values), len(state.whitened) * taken).max()
        if hint > _HINT + state.slight / 3 + 0.5 * math.log(len(numeric)):
            yield surface([axis], 12, math.log(len(numeric)))
            yield _powers(axis, math.log(3 * len(numeric)))


def pairs(state: State) -> Iterator[TermSet]:
    """Propose surfaces, products and rules on the pairs of axes that seem to interact."""
    count, m = len(state.axes), state.whitened.shape[1]
    if count < 2:
        return
    degree = 5 if count <= 16 and m * count < _BLOCK_CELLS else 2
    long = [axis.functions(6 if axis.is_category else degree) for axis in state.axes]
    short = [axis.functions(6 if axis.is_category else 2) for axis in state.axes]
    sizes = [np.array([len(part) for part in parts]) for parts in (long, short)]
    downs, acrosses = (size.cumsum() - size for size in sizes)
    moments = np.zeros((len(state.whitened), sizes[0].sum(), sizes[1].sum()))
    variances = np.zeros(moments.shape[1:])
    for rows in spans(m, 4096):
        left, right = (np.concatenate([part[:, rows] for part in side]) for side in (long, short))
        variances += dots(np.square(left), np.square(right))
        for moment, residual in zip(moments, state.whitened, strict=True):
            moment += dots(left, right * residual[rows])
    gains = np.square(moments).sum(axis=0) / np.maximum(variances, 1e-9)
    # A plain product, one axis's slope that changes along the other, or any low surface.
    linear = neg_log_p(gains[np.ix_(downs, acrosses)], len(moments))
    slopes = neg_log_p(np.add.reduceat(gains[:, acrosses], downs), len(moments) * sizes[0][:, None])
    whole = np.add.reduceat(np.add.reduceat(gains, downs), acrosses, axis=1)
    hints = np.maximum.reduce([linear, slopes, neg_log_p(whole, len(moments) * np.outer(*sizes))])
    hints = np.maximum(hints, hints.T)
    penalty = math.log(count * (count - 1) / 2)
    hinted = _best(np.triu(hints, 1), _PAIRS_TRIED, penalty, state)
    likely = [tuple(state.axes[a] for a in pair) for pair in hinted]
    yield from (surface(pair, 15, penalty) for pair in likely)
    yield from corners(state, list(dict.fromkeys(likely + state.interacting[:2])))
    if best := _best(np.triu(linear, 1), _PRODUCTS_TRIED, penalty, state):
        yield _products([[state.axes[a] for a in pair] for pair in best], penalty)


def triples(state: State) -> Iterator[TermSet]:
    """Propose products of three columns, which may show in no pair."""
    columns = sorted(state.columns, key=lambda axis: axis not in state.active)[:_TRIPLE_COLUMNS]
    count, m = len(columns), state.whitened.shape[1]
    if count < 3:
        return
    rows = slice(None, None, math.ceil(m * len(state.whitened) * count**3 / 3 / _TRIPLE_WORK))
    lines = np.array([axis.functions(1)[0, rows] for axis in columns])
    gains = np.zeros((count, count, count))
    for a in range(count - 2):
        later = lines[a + 1 :]
        for weights in state.whitened[:, rows] * lines[a]:
            gains[a, a + 1 :, a + 1 :] += np.square((later * weights) @ later.T)
    hints = neg_log_p(np.triu(gains, 1) / lines.shape[1], len(state.whitened))
    penalty = math.log(math.comb(count, 3))
    if best := _best(hints, _PRODUCTS_TRIED, penalty, state):
        yield _products([[columns[a] for a in triple] for triple in best], penalty)


def joint(state: State) -> Iterator[TermSet]:
    """Propose many weak terms at once, which would each pass for chance."""
    columns, m = state.columns, state.whitened.shape[1]
    room = min(state.basis.dof // 3, max(_BLOCK_CELLS // m, 40))
    together = [axis for axis in state.active if axis in columns][:_JOINT_AXES]
    if len(columns) <= 4:
        together += [axis for axis in columns if axis not in together]
    if len(together) > 1:
        yield surface(together, min(16 * len(together), room), 1.0)
    if len(columns) > 4:
        numbers = [axis for axis in columns if not axis.is_category]
        for degree in (2, 3) if len(columns) <= 25 else (2,):
            for part in spans(len(numbers), max(_BLOCK_CELLS // m, 25)):
                functions = [axis.functions(degree)[degree - 1 :] for axis in numbers[part]]
                yield TermSet(np.concatenate(functions), always(), 1.0)
        if math.comb(len(columns) + 1, 2) <= min(1.5 * room, 300):
            yield surface(columns, len(columns) + math.comb(len(columns) + 1, 2), 1.0)


def surface(axes: Sequence[FitAxis], size: int, penalty: float) -> TermSet:
    """Return the first `size` products of the axes' functions, by rising total degree."""
    categories = [axis.levels - 1 if axis.is_category else 0 for axis in axes]
    size = max(size, min(2 * max(categories), 400), 1)
    degrees = [0 if axis.is_category else min(axis.levels - 1, _MAX_DEGREE) for axis in axes]
    terms = _terms(tuple(zip(degrees, categories, strict=True)), size)
    parts = [axis.functions(int(most)) for axis, most in zip(axes, terms.max(axis=0), strict=True)]
    sizes = np.array([len(part) for part in parts])
    terms = terms[(terms <= sizes).all(axis=1)]
    functions = np.empty((len(terms), len(axes[0].values)))
    places = np.where(terms > 0, terms - 1 + sizes.cumsum() - sizes, -1)
    fill_products(np.concatenate(parts), places, functions)
    return TermSet(functions, always(*axes), penalty, surface=tuple(axes), is_joint=len(axes) > 1)


@functools.lru_cache(256)
def _terms(shapes: tuple[tuple[int, int], ...], size: int) -> IndexMatrix:
    """List which function of each axis is in each term, counted from 1.

    A shape is a number's highest degree, or a category's count of functions, all of degree 1.
    """

    def of_degree(total: int, first: int) -> Iterator[tuple[int, ...]]:
        if total == 0:
            yield (0,) * (len(shapes) - first)
        elif first < len(shapes):
            highest, indicators = shapes[first]
            powers = [(k, k) for k in range(min(highest, total), 0, -1)]
            for function, degree in [*powers, *((k + 1, 1) for k in range(indicators)), (0, 0)]:
                yield from ((function, *rest) for rest in of_degree(total - degree, first + 1))

    every = (term for total in range(1, _MAX_DEGREE + 1) for term in of_degree(total, 0))
    if len(shapes) == 2:  # a pair must earn its place by interacting
        every = (term for term in every if all(term))
    return np.array(list(itertools.islice(every, size)))


def _powers(axis: FitAxis, penalty: float) -> TermSet:
    """Propose the shapes that are often exact, which a bounded coordinate only approximates."""
    values = axis.values
    shapes = [values * values, values * values * values]
    if axis.warped:
        shapes += [axis.warped.values, np.square(axis.warped.values)]
    return TermSet(np.array(shapes), always(axis), penalty, loose=True)


def _products(sets: list[list[FitAxis]], penalty: float) -> TermSet:
    functions = np.array([math.prod(axis.line for axis in axes) for axes in sets])

    def used(taken: Indices) -> list[FitAxis]:
        return [axis for k in taken for axis in sets[k]]

    return TermSet(functions, used, penalty, loose=True, is_joint=True)


def _best(hints: Matrix, count: int, penalty: float, state: State) -> list[tuple[int, ...]]:
    places = np.flatnonzero(hints > _HINT + state.slight / 2 + 0.8 * penalty)
    places = places[np.argsort(-hints.ravel()[places].round(6), kind="stable")[:count]]
    return list(zip(*np.unravel_index(places, hints.shape), strict=True))


def bumps(space: Matrix, first: int, last: int, resolution: int) -> Matrix:
    """Return the bumps `first` to `last` of a sequence whose centres spread evenly over the rows.

    They are about as wide as the spacings of `resolution` such centres.
    """
    rows = (np.arange(1, max(last, resolution) + 1) * _GOLDEN % 1 * space.shape[1]).astype(int)
    centres = space[:, rows].T
    squares = np.square(centres[:32, None] - centres).sum(axis=2)
    nearest = np.where(squares > 1e-12, squares, np.inf).min(axis=1)
    width = (_WIDTH * np.sqrt(nearest).mean()) ** 2
    out = np.empty((last - first, space.shape[1]))
    fill_bumps(space, centres[first:last].copy(), 1 / width, out)
    return out
