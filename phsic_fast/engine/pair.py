"""Two variables summarised and crossed, by the fastest path that is exact for them."""

import numpy as np

from . import direct, expansion, scalars, subspace
from . import summary as s
from .compiler import Matrix, Vector
from .distances import median_distance
from .limits import require_quadratic
from .linear import summarise_linear
from .ties import log_ties, tie_labels
from .tiles import seconds_per_entry, to_panels
from .variable import GAUSSIAN, LAPLACE, Variable
from .workers import Workers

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
        scalars.summarise(ordered, self.summaries, complete, np.empty((3, self.rows)))
        scalars.cross_terms(self.labels, self.summaries, FIRST_PAIR, terms)
        self.cross, self.diagonals = terms.item(0), terms.item(1)

    def _cross_many_scalars(self, complete: bool) -> None:
        def lay_out(side: int, _: Workers) -> expansion.Axis | None:
            values, summary = self.variables[side].data, self.summaries[side]
            nodes = summarise_scalar(values, summary, complete)
            return expansion.lay_out(values, summary[s.SCALE], nodes) if summary[s.NORM] else None

        x, y = self.workers.map(lay_out, (0, 1), 1e-7 * self.rows)
        if complete:
            self.labels = np.array((self.variables[0].data, self.variables[1].data))
        if x is None or y is None:
            return
        if not _expansion_resolves(*self.summaries):
            self.cross_tiles()
            return
        self.axes = (x, y)
        whole, self.diagonals = expansion.centred_cross(x, y, self.workers)
        self.cross = whole - self._traces() / (self.rows - 1)

    def _cross_linear(self, complete: bool) -> None:
        x, y = (variable.data for variable in self.variables)
        d = summarise_linear(x, self.summaries[0], complete)
        e = summarise_linear(y, self.summaries[1], complete)
        self.cross = float((x * y).sum()) ** 2 - self._traces() / (self.rows - 1)
        self.diagonals = float((d * e).sum())
        if complete:
            self._count_ties()

    def _cross_any(self, complete: bool) -> None:
        columns = sum(variable.columns for variable in self.variables)
        seconds = 2 * subspace.seconds_per_pair(columns) if complete else 0.0
        require_quadratic(self.rows, seconds + 4 * seconds_per_entry(columns), self.workers)
        for variable, summary in zip(self.variables, self.summaries, strict=True):
            if variable.is_gaussian_scalar:
                summarise_scalar(variable.data, summary, complete)
            elif variable.is_linear_scalar:
                summarise_linear(variable.data, summary, complete)
            else:
                summary[s.SCALE] = with_fixed_scale(variable, self.workers).scale
        for summary, centred in zip(self.summaries, self.cross_tiles(), strict=True):
            if not summary[s.ROWS]:
                _summarise_centred(centred, summary, complete, self.workers)
        if complete:
            self._count_ties()

    def _count_ties(self) -> None:
        self.labels = np.array([tie_labels(variable, self.workers) for variable in self.variables])
        self.summaries[:, s.LOG_TIES] = [log_ties(labels) for labels in self.labels]

    def _traces(self) -> float:
        return self.summaries.item(0, s.TRACE) * self.summaries.item(1, s.TRACE)


def summarise_scalar(values: Vector, summary: Vector, complete: bool) -> Matrix:
    """Fill in the summary of one Gaussian scalar, and return its nodes."""
    nodes = np.empty((3, len(values)))
    count = scalars.summarise(np.sort(values)[None], summary[None], complete, nodes)
    return nodes[:, :count].copy()


def with_fixed_scale(variable: Variable, workers: Workers) -> Variable:
    """Work out a median bandwidth now, so that subsets of the rows share it."""
    if variable.scale > 0 or variable.kind not in (GAUSSIAN, LAPLACE):
        return variable
    if variable.data.ndim == 1:
        summary = np.zeros(s.SIZE)
        summary[s.SCALE] = variable.scale
        summarise_scalar(variable.data, summary, False)
        return variable._replace(scale=summary.item(s.SCALE))
    require_quadratic(variable.rows, seconds_per_entry(variable.columns), workers)
    median = median_distance(variable.data, to_panels(variable.data), workers)
    return variable._replace(scale=-variable.scale / median)


def summarise_alone(variable: Variable, summary: Vector, complete: bool, workers: Workers) -> None:
    """Fill in the summary of a Laplace scalar, just as `Pair` does."""
    variable = with_fixed_scale(variable, workers)
    summary[s.SCALE] = variable.scale
    _summarise_centred(direct.centre(variable, workers), summary, complete, workers)
    summary[s.LOG_TIES] = log_ties(variable.data)


def _summarise_centred(
    centred: direct.Centred, summary: Vector, complete: bool, workers: Workers
) -> None:
    direct.fill_summary(centred, summary)
    if complete and summary[s.NORM]:
        subspace.complete_summary(centred, summary, workers)


def _expansion_resolves(a: Vector, b: Vector) -> bool:
    """Say whether <A₀, B₀> stands clear of the rounding in <A, B>.

    It does not under bandwidths so narrow that both matrices are nearly the identity.
    """
    identity_part = a.item(s.TRACE) * b.item(s.TRACE) / (a.item(s.ROWS) - 1)
    return bool(a.item(s.NORM) * b.item(s.NORM) > 1e-3 * identity_part)
