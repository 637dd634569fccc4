"""Two variables summarised and crossed, by the fastest path that is exact for them."""

from typing import Any

import numpy as np

from . import direct, expansion, scalars, small, subspace
from . import summary as s
from .compiler import Matrix, Vector
from .distances import median_distance
from .factors import factorise, features
from .limits import require_quadratic
from .linear import summarise_linear
from .points import lay_out_points
from .ties import log_ties, tie_labels
from .tiles import seconds_per_entry
from .variable import Variable
from .workers import Workers, spans

EXPANSION_FROM_ROWS = 400
FIRST_PAIR = np.array([[0, 1]])


class Pair:
    """`summaries` has a row for each variable, and serves for p-values only if `complete`."""

    cross = 0.0  # <A₀, B₀>
    diagonals = 0.0  # diag A₀ · diag B₀
    labels: Matrix  # equal where rows are equal; set if `complete`
    centred: tuple[direct.Centred, direct.Centred] | None = None
    axes: tuple[expansion.Axis, expansion.Axis] | None = None

    def __init__(self, x: Variable, y: Variable, workers: Workers, *, complete: bool) -> None:
        self.variables, self.rows, self.workers = (x, y), x.rows, workers
        self.summaries = np.zeros((2, s.SIZE))
        self.summaries[0, s.SCALE], self.summaries[1, s.SCALE] = x.scale, y.scale
        if x.is_gaussian_scalar and y.is_gaussian_scalar:
            if self.rows < EXPANSION_FROM_ROWS:
                self._cross_few_scalars(complete)
            else:
                self._cross_many_scalars(complete)
        elif x.is_linear_scalar and y.is_linear_scalar:
            self._cross_linear(complete)
        elif self.rows <= small.MAX_ROWS and x.is_radial and y.is_radial:
            self._cross_small(complete)
        else:
            self._cross_any(complete)
        if not self.varies:
            self.cross = self.diagonals = 0.0

    @property
    def varies(self) -> bool:
        return bool(self.summaries.item(0, s.NORM) and self.summaries.item(1, s.NORM))

    @property
    def strength(self) -> float:
        norms = self.summaries.item(0, s.NORM) * self.summaries.item(1, s.NORM)
        return max(-1.0, min(self.cross / norms, 1.0)) if norms else 0.0

    def cross_tiles(self) -> tuple[direct.Centred, direct.Centred]:
        """Take the cross term from a direct pass, unless that is done; return A₀ and B₀."""
        if self.centred is None:
            x, y = self.variables
            require_quadratic(self.rows, 4 * seconds_per_entry(x.columns + y.columns), self.workers)
            a, b, self.cross = direct.centre_and_cross(
                x._replace(scale=self.summaries.item(0, s.SCALE)),
                y._replace(scale=self.summaries.item(1, s.SCALE)),
                self.workers,
            )
            self.centred, self.diagonals = (a, b), float((a.diagonal * b.diagonal).sum())
        return self.centred

    def _cross_few_scalars(self, complete: bool) -> None:
        self.labels = np.array((self.variables[0].data, self.variables[1].data))
        ordered, terms = self.labels.copy(), np.empty((1, 2))
        ordered.sort()
        scalars.summarise(ordered, self.summaries, complete)
        scalars.cross_terms(self.labels, self.summaries, FIRST_PAIR, terms)
        self.cross, self.diagonals = terms.item(0), terms.item(1)

    def _cross_many_scalars(self, complete: bool) -> None:
        def lay_out(side: int, _: Workers) -> expansion.Axis | None:
            values, summary = self.variables[side].data, self.summaries[side]
            nodes[side] = summarise_scalar(values, summary, complete)
            if not summary[s.NORM]:
                return None
            return expansion.lay_out(values, summary[s.SCALE], nodes[side])

        nodes: dict[int, Matrix] = {}
        x, y = self.workers.map(lay_out, (0, 1), 1e-7 * self.rows)
        if complete:
            self.labels = np.array((self.variables[0].data, self.variables[1].data))
        if x is None or y is None:
            return
        if _is_near_identity(*self.summaries):
            self.cross_tiles()
            return
        if _is_near_constant(*self.summaries) and self._cross_by_factors(nodes):
            return
        self.axes = (x, y)
        whole, self.diagonals = expansion.centred_cross(x, y, self.workers)
        self.cross = whole - self._traces() / (self.rows - 1)

    def _cross_by_factors(self, nodes: dict[int, Matrix]) -> bool:
        a, b = (factorise(nodes[side], self.summaries[side]) for side in (0, 1))
        if a is None or b is None:
            return False
        product: Any = 0.0
        for rows in spans(self.rows, 1 << 14):
            self.workers.check()
            f, g = (
                features(variable.data[rows], summary.item(s.SCALE), factor)
                for variable, summary, factor in zip(
                    self.variables, self.summaries, (a, b), strict=True
                )
            )
            product += f.T @ g
            d, e = (
                np.array([(f * f).sum(1), (g * g).sum(1)])
                - self.summaries[:, [s.TRACE]] / self.rows
            )
            self.diagonals += float(d @ e)
        self.cross = float(np.square(product).sum()) - self._traces() / (self.rows - 1)
        return True

    def _cross_linear(self, complete: bool) -> None:
        x, y = (variable.data for variable in self.variables)
        d = summarise_linear(x, self.summaries[0], complete)
        e = summarise_linear(y, self.summaries[1], complete)
        self.cross = float((x * y).sum()) ** 2 - self._traces() / (self.rows - 1)
        self.diagonals = float((d * e).sum())
        if complete:
            self._count_ties()

    def _cross_small(self, complete: bool) -> None:
        def summarise(side: int, _: Workers) -> small.Triangle:
            variable, summary = self.variables[side], self.summaries[side]
            if complete and variable.is_gaussian_scalar:  # its nodes give the spectrum sooner
                summarise_scalar(variable.data, summary, True)
                return small.summarise_small(variable, summary.copy(), False)
            return small.summarise_small(variable, summary, complete)

        a, b = self.workers.map(summarise, (0, 1), complete * 4e-8 * self.rows**2)
        self.diagonals = float(np.einsum("i,i", a.diagonal, b.diagonal))
        self.cross = 2 * float(np.einsum("i,i", a.below, b.below)) + self.diagonals
        if complete:
            self._count_ties((a.has_ties, b.has_ties))

    def _cross_any(self, complete: bool) -> None:
        columns = sum(variable.columns for variable in self.variables)
        seconds = 2 * subspace.seconds_per_pair(columns) if complete else 0.0
        require_quadratic(self.rows, seconds + 4 * seconds_per_entry(columns), self.workers)
        for variable, summary in zip(self.variables, self.summaries, strict=True):
            if variable.is_gaussian_scalar:
                summarise_scalar(variable.data, summary, complete)
            elif variable.is_linear_scalar:
                summarise_linear(variable.data, summary, complete)
        centred = self.cross_tiles()

        def summarise(side: int, workers: Workers) -> None:
            if not self.summaries[side, s.ROWS]:
                _summarise_centred(centred[side], self.summaries[side], complete, workers)

        both = not self.summaries[:, s.ROWS].any()
        list(self.workers.both(summarise, (0, 1), both * seconds * self.rows**2 / 2))
        if complete:
            self._count_ties()

    def _count_ties(self, possible: tuple[bool, bool] = (True, True)) -> None:
        self.labels = np.zeros((2, self.rows))  # read only if both sides have ties
        for side, variable in enumerate(self.variables):
            if possible[side]:
                self.labels[side] = tie_labels(variable, self.workers)
                self.summaries[side, s.LOG_TIES] = log_ties(self.labels[side])

    def _traces(self) -> float:
        return self.summaries.item(0, s.TRACE) * self.summaries.item(1, s.TRACE)


def summarise_scalar(values: Vector, summary: Vector, complete: bool) -> Matrix:
    """Fill in the summary of one Gaussian scalar, and return its nodes."""
    nodes, counts = scalars.summarise_to_nodes(np.sort(values)[None], summary[None], complete)
    return nodes[0, :, : counts[0]].copy()


def with_fixed_scale(variable: Variable, workers: Workers) -> Variable:
    """Work out a median bandwidth now, so that subsets of the rows share it."""
    if variable.scale > 0 or not variable.is_radial:
        return variable
    if variable.data.ndim == 1:
        summary = np.zeros(s.SIZE)
        summary[s.SCALE] = variable.scale
        summarise_scalar(variable.data, summary, False)
        return variable._replace(scale=summary.item(s.SCALE))
    require_quadratic(variable.rows, seconds_per_entry(variable.columns), workers)
    median = median_distance(variable.data, lay_out_points(variable.data), workers)
    return variable._replace(scale=-variable.scale / median)


def summarise_alone(variable: Variable, summary: Vector, complete: bool, workers: Workers) -> None:
    """Fill in the summary of a Laplace scalar, just as `Pair` does."""
    if variable.rows <= small.MAX_ROWS:
        small.summarise_small(variable, summary, complete)
    else:
        _summarise_centred(direct.centre(variable, workers), summary, complete, workers)
    summary[s.LOG_TIES] = log_ties(variable.data)


def _summarise_centred(
    centred: direct.Centred, summary: Vector, complete: bool, workers: Workers
) -> None:
    direct.fill_summary(centred, summary)
    if complete and summary[s.NORM]:
        subspace.complete_summary(centred, summary, workers)


def can_expand(a: Vector, b: Vector) -> bool:
    """Say, from two summaries, whether the expansion keeps all the digits of <A₀, B₀>."""
    return not (_is_near_identity(a, b) or _is_near_constant(a, b))


def _is_near_identity(a: Vector, b: Vector) -> bool:
    """Under very narrow bandwidths, <A₀, B₀> is lost in the rounding of <A, B>."""
    identity_part = a.item(s.TRACE) * b.item(s.TRACE) / (a.item(s.ROWS) - 1)
    return bool(a.item(s.NORM) * b.item(s.NORM) <= 1e-3 * identity_part)


def _is_near_constant(a: Vector, b: Vector) -> bool:
    """Where nearly all entries are alike, centring the expansion cancels."""
    return bool(a.item(s.NORM) * b.item(s.NORM) <= 1e-8 * a.item(s.ROWS) ** 2)
