"""<A₀, B₀> within one group, for a tile of pairs or for a list, by the cheapest exact method."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ..engine import expansion, scalars, triangles
from ..engine import summary as s
from ..engine.compiler import IndexMatrix, Indices, Matrix, Stack, Vector
from ..engine.factors import fill_features
from ..engine.pair import Pair, can_expand, summarise_scalar
from ..engine.products import add_pair_products, add_tile_product, block_squares
from ..engine.simd import LANES, aligned_zeros, round_up
from ..engine.variable import GAUSSIAN, LINEAR, Variable
from ..engine.workers import Workers, spans
from .profile import GroupProfile

DEPTH = 512  # rows multiplied at once
_FEATURES = 1536  # a side: 19 MB of product
_AXIS_CELLS = 1 << 25  # laid out at once
_LISTED_CELLS = 1 << 21  # of products held for listed pairs
_LISTED_FEATURES = 1 << 14


def tile_seconds(group: GroupProfile, xs: Indices, ys: Indices) -> dict[str, float]:
    """Estimate the core-seconds of each method that applies."""
    m = group.rows
    seconds = {"triangles": triangles.seconds(m, len(xs), len(ys))}
    if group.has_features[xs].all() and group.has_features[ys].all():
        seconds["features"] = feature_seconds(
            m, full_ranks(group, xs), full_ranks(group, ys), 5.5e-11
        )
    if group.kinds[xs[0]] == group.kinds[ys[0]] == GAUSSIAN:
        seconds["expansions"] = _expansion_seconds(group, len(xs) * len(ys), len(xs) + len(ys))
    return seconds


def feature_seconds(rows: int, x_ranks: Indices, y_ranks: Indices, per_multiply: float) -> float:
    making = 4e-8 * (len(x_ranks) + len(y_ranks))
    return float(rows * making + (rows + 30) * per_multiply * x_ranks.sum() * y_ranks.sum())


def _expansion_seconds(group: GroupProfile, pairs: int, variables: int) -> float:
    laying_out = 1e-4 + group.rows * (1e-8 if group.nodes else 7e-8)
    return float(pairs * (5e-4 + 3.5e-8 * group.rows) + variables * laying_out)


def full_ranks(group: GroupProfile, variables: Indices) -> Indices:
    return np.where(group.kinds[variables] == LINEAR, 1, group.factors.ranks[variables])


def cross_tile(
    group: GroupProfile, xs: Indices, ys: Indices, workers: Workers, with_diagonals: bool = False
) -> Matrix:
    """Return the exact <A₀, B₀> of every pair, or else diag A₀ · diag B₀ stacked on it.

    Each side holds variables of one kind.
    """
    seconds = tile_seconds(group, xs, ys)
    method = min(seconds, key=seconds.__getitem__)
    out = np.zeros((1 + with_diagonals, len(xs), len(ys)))
    if method == "features":
        out[0] = _feature_tile(group, xs, ys, workers) - identity_part(group, xs[:, None], ys)
        if with_diagonals:
            out[1] = _feature_diagonals(group, xs, ys, workers)
    elif method == "triangles":
        _triangle_tile(group, xs, ys, workers, out)
    else:
        i, j = np.indices(out[0].shape).reshape(2, -1)
        if xs is ys:
            i, j = np.triu_indices(len(xs), 0 if with_diagonals else 1)
            np.fill_diagonal(out[0], np.square(group.summaries[xs, s.NORM]))
        out[:, i, j] = _expand(group, np.column_stack([xs[i], ys[j]]), workers).T[: len(out)]
    out[:, group.summaries[xs, s.NORM] == 0] = 0.0
    out[:, :, group.summaries[ys, s.NORM] == 0] = 0.0
    return out if with_diagonals else out[0]


def cross_listed(group: GroupProfile, pairs: IndexMatrix, workers: Workers) -> Vector:
    """Return the exact <A₀, B₀> of listed pairs, which all come from one tile."""
    (xs, i), (ys, j) = (np.unique(side, return_inverse=True) for side in pairs.T)
    m, out = group.rows, np.empty(len(pairs))
    seconds = tile_seconds(group, xs, ys)
    options = {"tile": min(seconds.values())}
    if "features" in seconds:
        ranks = full_ranks(group, pairs.ravel()).reshape(-1, 2) + LANES // 2
        options["features"] = m * (6e-11 * ranks.prod(axis=1).sum() + 5e-8 * (len(xs) + len(ys)))
    if "expansions" in seconds:
        options["expansions"] = _expansion_seconds(group, len(pairs), len(xs) + len(ys))
        options["direct"] = 1.6e-9 * m * m * len(pairs)
    method = min(options, key=options.__getitem__)

    if method == "tile":
        return np.asarray(cross_tile(group, xs, ys, workers)[i, j])
    if method == "features":
        out = feature_listed(group, pairs, None, workers) - identity_part(group, *pairs.T)
    elif method == "expansions":
        out = _expand(group, pairs, workers)[:, 0]
    else:
        variables = np.concatenate([xs, ys])
        values, summaries = group.read(variables), group.summaries[variables]
        local, terms = np.column_stack([i, len(xs) + j]), np.empty((len(pairs), 2))
        step = max(1, int(0.02 / (1.6e-9 * m * m)))
        for _ in workers.map(
            lambda span, _: scalars.cross_terms(values, summaries, local[span], terms[span]),
            spans(len(pairs), step),
        ):
            pass
        out = terms[:, 0]
    return np.where(group.summaries[pairs, s.NORM].all(axis=1), out, 0.0)


def identity_part(group: GroupProfile, xs: Indices, ys: Indices) -> Any:
    """Return <A, B> − <A₀, B₀>."""
    return group.summaries[xs, s.TRACE] / (group.rows - 1) * group.summaries[ys, s.TRACE]


def _feature_tile(group: GroupProfile, xs: Indices, ys: Indices, workers: Workers) -> Matrix:
    """Return ‖FᵀG‖²; if `xs is ys`, only on and above the diagonal."""
    out = np.zeros((len(xs), len(ys)))
    x_ranks, y_ranks = full_ranks(group, xs), full_ranks(group, ys)
    for down in _by_total(x_ranks, _FEATURES):
        for across in _by_total(y_ranks, _FEATURES):
            if xs is ys and across.start < down.start:
                continue
            left = _Layout(group, xs[down], x_ranks[down])
            same = xs is ys and across == down
            right = left if same else _Layout(group, ys[across], y_ranks[across])
            out[down, across] = block_squares(
                _multiply(left, right, workers), left.starts, right.starts
            )
    return out


def feature_listed(
    group: GroupProfile, pairs: IndexMatrix, max_rank: int | None, workers: Workers
) -> Vector:
    """Return ‖FᵀG‖² for listed pairs, on at most `max_rank` features."""
    variables, local = np.unique(pairs, return_inverse=True)
    local = local.reshape(-1, 2)
    ranks = full_ranks(group, variables).clip(max=max_rank or np.inf).astype(np.int64)
    widths = -(-ranks // LANES) * LANES
    cells = int(widths[local].prod(axis=1).sum())
    if len(pairs) > 1 and (cells > _LISTED_CELLS or widths.sum() > _LISTED_FEATURES):
        return np.asarray(
            _in_halves(pairs, lambda half: feature_listed(group, half, max_rank, workers))
        )

    layout = _Layout(group, variables, ranks, widths)
    products, squares = np.zeros(cells), np.empty(len(pairs))
    for rows in spans(group.rows, DEPTH):
        workers.check()
        add_pair_products(layout.panels(rows), layout.starts // LANES, local, products, squares)
    return squares


class _Layout:
    """The features of some variables, side by side."""

    def __init__(
        self,
        group: GroupProfile,
        variables: Indices,
        ranks: Indices,
        widths: Indices | None = None,
    ) -> None:
        self.group, self.variables = group, variables
        self.starts = np.concatenate([[0], (ranks if widths is None else widths).cumsum()])
        self.width = round_up(int(self.starts[-1]))
        self._linear = np.flatnonzero(group.kinds[variables] == LINEAR)
        self._plan = np.column_stack([variables, ranks, self.starts[:-1]])
        self._plan[self._linear, 1] = 0

    def panels(self, rows: slice) -> Stack:
        values = self.group.read(self.variables, rows)
        panels = aligned_zeros((self.width // LANES, values.shape[1], LANES))
        fill_features(values, self.group.scales, self.group.factors, self._plan, panels)
        if len(self._linear):
            panel, lane = np.divmod(self.starts[self._linear], LANES)
            panels[panel, :, lane] = values[self._linear]
        return panels


def _multiply(left: _Layout, right: _Layout, workers: Workers) -> Any:
    def multiply(chunks: list[slice], workers: Workers) -> Any:
        product = np.zeros((left.width, right.width))
        for rows in chunks:
            workers.check()
            a = left.panels(rows)
            add_tile_product(product, a, a if right is left else right.panels(rows), right is left)
        return product

    chunks = spans(left.group.rows, DEPTH)
    parts = workers.map(multiply, [chunks[span] for span in spans(len(chunks), 32)])
    product = next(parts)
    for part in parts:
        product += part
    return product


def _feature_diagonals(group: GroupProfile, xs: Indices, ys: Indices, workers: Workers) -> Matrix:
    out = np.zeros((round_up(len(xs)), round_up(len(ys))))
    for rows in spans(group.rows, DEPTH // 8):
        workers.check()
        diagonals = []
        for variables in (xs, ys):
            ranks = full_ranks(group, variables)
            layout = _Layout(group, variables, ranks, np.maximum(ranks, 1))
            squares = (
                np.square(layout.panels(rows))
                .transpose(1, 0, 2)
                .reshape(rows.stop - rows.start, -1)
            )
            diagonal = np.zeros((len(squares), round_up(len(variables))))
            diagonal[:, : len(variables)] = np.add.reduceat(squares, layout.starts[:-1], axis=1)
            diagonal[:, : len(variables)] -= group.summaries[variables, s.TRACE] / group.rows
            diagonals.append(diagonal)
        triangles.add_transposed_product(out, *diagonals)
    return out[: len(xs), : len(ys)]


def _triangle_tile(
    group: GroupProfile, xs: Indices, ys: Indices, workers: Workers, out: Stack
) -> None:
    def sides(variables: Indices) -> Iterator[tuple[slice, triangles.Columns]]:
        for span in _by_total(np.ones(len(variables), np.int64), triangles.MAX_COLUMNS):
            own = variables[span]
            kind, traces = int(group.kinds[own[0]]), group.summaries[own, s.TRACE]
            yield span, triangles.side(kind, group.read(own), group.scales[own], traces)

    for down, left in sides(xs):
        for across, right in sides(ys):
            if xs is ys and across.start < down.start:
                continue
            cross, x_diagonals, y_diagonals = triangles.cross(
                left, left if xs is ys and across == down else right, workers
            )
            height, width = out[0, down, across].shape
            out[0, down, across] = cross[:height, :width]
            if len(out) > 1:
                cross[:] = 0.0
                triangles.add_transposed_product(cross, x_diagonals, y_diagonals)
                out[1, down, across] = cross[:height, :width]


def _expand(group: GroupProfile, pairs: IndexMatrix, workers: Workers) -> Matrix:
    """Return <A₀, B₀> and diag A₀ · diag B₀ for each pair, laying out each variable once."""
    variables = np.unique(pairs)
    if len(pairs) > 1 and len(variables) * group.rows > _AXIS_CELLS:
        return np.asarray(_in_halves(pairs, lambda half: _expand(group, half, workers)))

    def lay_out(variable: int, _: Workers) -> expansion.Axis | None:
        summary = group.summaries[variable]
        if not summary[s.NORM]:
            return None
        values, nodes = group.read(np.array([variable]))[0], group.nodes.get(variable)
        if nodes is None:
            nodes = summarise_scalar(
                values, np.where(np.arange(s.SIZE) == s.SCALE, summary, 0), False
            )
        return expansion.lay_out(values, summary.item(s.SCALE), nodes)

    def cross(pair: Indices, workers: Workers) -> tuple[float, float]:
        x, y = axes[pair[0]], axes[pair[1]]
        if x and y and can_expand(*group.summaries[pair]):
            whole, diagonals = expansion.centred_cross(x, y, workers)
            return whole - identity_part(group, *pair), diagonals
        a, b = map(Variable, (GAUSSIAN, GAUSSIAN), group.read(pair), group.scales[pair].tolist())
        found = Pair(a, b, workers, complete=False)
        return found.cross, found.diagonals

    axes = dict(zip(variables, workers.map(lay_out, variables), strict=True))
    return np.reshape(list(workers.map(cross, pairs)), (-1, 2))


def _in_halves(pairs: IndexMatrix, work: Callable[[IndexMatrix], Any]) -> Any:
    """Halving along the side with more variables keeps each half's variables few."""
    order = np.argsort(max(pairs.T, key=lambda end: len(np.unique(end))), kind="stable")
    found = np.concatenate([work(pairs[half]) for half in np.array_split(order, 2)])
    return found[np.argsort(order)]


def _by_total(sizes: Indices, limit: int) -> list[slice]:
    """Cut items into the fewest runs of about equal total size, none much over `limit`."""
    totals = sizes.cumsum()
    parts = -(-int(totals[-1]) // limit) or 1
    cuts = [
        0,
        *np.searchsorted(totals, totals[-1] * np.arange(1, parts) / parts, "right"),
        len(sizes),
    ]
    return [slice(int(a), int(b)) for a, b in pairwise(cuts) if a < b]
