"""A conditional independence test for tigramite. Importing this needs tigramite."""

from collections.abc import Hashable, Iterable
from itertools import chain, combinations
from typing import Any

import numpy as np

from ..conditional import Given, Judged
from ..engine.jit.compiler import Indices, Matrix
from ..extras import require_extra
from ..inputs.columns import check_levels
from ..inputs.options import as_workers, check_choice, check_count
from ..inputs.tables import RawTable
from ..regression.axes import FitAxis, axes_of
from ..regression.basis import Basis, shrinkage
from ..regression.covariates import Covariates
from ..regression.search import BATCH, DETERMINED, Regression
from ..regression.statistic import Outcome
from ..rows.assumed.copies import copied_rows
from ..runtime.blas import one_blas_thread
from .columns import ColumnTests, effect_size

_host = require_extra(
    "tigramite.independence_tests.independence_tests_base", "tigramite", "backends.tigramite"
)
_FEWEST_BLOCKS = 6
_DEGREES, _MOST_CROSSED = (3, 6), 8  # of the curves and the parents by which a model is scored


class _GivenLags(Given):
    """It has no bias correction, which takes agreement between like rows for a missed signal.

    Like rows of a series are often neighbours in time, and agree because they share values.
    """

    def _judged(self, outcome: Outcome, names: tuple[str, ...]) -> Judged:
        return super()._judged(outcome._replace(log_pvalue=outcome.log_pvalue_if_fitted), names)


class _Value(float):
    """The host asks for p by the value alone, so the value carries it."""

    pvalue: float


class PHSIC(_host.CondIndTest):  # type: ignore[misc, name-defined]
    """`conditional_test` for PCMCI and its relatives, as in `PCMCI(dataframe, PHSIC())`.

    `val` is the root of `strength`, from 0 to 1. Series that the dataframe's `data_type` marks as
    discrete are categories.

    Parameters
    ----------
    n_jobs : int, optional
        The most threads for one test; by default, all cores.
    **options
        Those of tigramite's `CondIndTest`, such as `mask_type`. `significance` is "analytic" or
        "fixed_thres", and `recycle_residuals` has no effect.
    """

    measure = "phsic"
    two_sided = False
    residual_based = False

    def __init__(self, *, n_jobs: int | None = None, **options: Any) -> None:
        self._workers = as_workers(n_jobs)
        super().__init__(**options | {"recycle_residuals": False})
        check_choice("significance", self.significance, ("analytic", "fixed_thres"))
        if self.confidence:
            check_choice("confidence", self.confidence, ("bootstrap",))
            if self.conf_blocklength is not None:
                check_count("conf_blocklength", self.conf_blocklength)
            if not (0.5 <= self.conf_lev < 1 and self.conf_samples * (1 - self.conf_lev) > 1.999):
                raise ValueError(
                    "conf_lev must be from 0.5 to below 1, and leave one of conf_samples in each "
                    f"tail; got {self.conf_lev} and {self.conf_samples}"
                )

    def get_dependence_measure(self, array: Matrix, xyz: Indices, data_type: Any = None) -> float:
        """Take `array` [variable, time], in which `xyz` marks x, y and z by 0, 1 and 2."""
        return self._value(_table(array, range(len(array)), data_type), xyz)

    def _get_dependence_measure_recycle(
        self, X: Any, Y: Any, Z: Any, xyz: Indices, array: Matrix, data_type: Any = None
    ) -> float:
        """Only here does the host say which series and lags these are, for our messages."""
        return self._value(_table(array, [*X, *Y, *Z], data_type), xyz)

    def _value(self, table: RawTable, xyz: Indices) -> float:
        sides = (np.flatnonzero(xyz == side).tolist() for side in range(3))
        result = ColumnTests(table, self._workers, _GivenLags).test(*sides)
        value = _Value(effect_size(result))
        value.pvalue = result.pvalue
        return value

    def get_analytic_significance(self, value: float, T: int, dim: int, xyz: Any = None) -> float:
        if not isinstance(value, _Value):
            raise ValueError(
                "PHSIC's p-value depends on the data, and not on the value alone; pass the very "
                "value that get_dependence_measure returned"
            )
        return value.pvalue

    def get_confidence(
        self, X: Any, Y: Any, Z: Any = None, tau_max: int = 0, data_type: Any = None
    ) -> tuple[float, float] | None:
        """Resample halves of the blocks, which vary as much as a bootstrap and repeat no row."""
        if not self.confidence:
            return None
        array, xyz, nodes, types = self._get_array(X, Y, Z, tau_max)
        length = self.conf_blocklength or round(array.shape[1] ** (1 / 3))
        blocks, values = np.arange(array.shape[1]) // length, []
        if blocks[-1] + 1 < _FEWEST_BLOCKS:
            raise ValueError(
                f"an interval needs at least {_FEWEST_BLOCKS} blocks, and {len(blocks)} steps with "
                f"conf_blocklength={length} make {blocks[-1] + 1}"
            )
        for _ in range(self.conf_samples):
            rows = self.random_state.permutation(blocks[-1] + 1)[blocks] % 2 == 0
            half = _table(array[:, rows], chain(*nodes), None if types is None else types[:, rows])
            values.append(self._value(half, xyz))
        low, high = np.quantile(values, [(1 - self.conf_lev) / 2, (1 + self.conf_lev) / 2])
        return float(low), float(high)

    @one_blas_thread()
    def get_model_selection_criterion(self, j: int, parents: Any, tau_max: int = 0) -> float:
        """Return the log leave-one-out error of series j, fitted by curves of its parents."""
        array, xyz, nodes, data_type = self._get_array([(j, 0)], [(j, 0)], parents, tau_max)
        table = _table(array, chain(*nodes), data_type)
        effects, causes = (_axes(table, xyz == side) for side in (1, 2))
        if not (effects and causes):
            return 0.0
        targets = np.vstack([y.indicators(BATCH) if y.is_category else y.values for y in effects])
        regression = Regression(Covariates(causes, self._workers))
        # The test's own search fits its terms to the targets, which would flatter more parents.
        products = [a.line * b.line for a, b in combinations(causes[:_MOST_CROSSED], 2)]
        curves = [[cause.functions(degree) for cause in causes] for degree in _DEGREES]
        scores = [_log_error(targets, regression.basis)]
        for functions in filter(None, [curves[0], products, curves[1]]):
            regression.add(np.vstack(functions))
            scores.append(_log_error(targets, regression.basis))
        return min(scores)


def _log_error(targets: Matrix, basis: Basis) -> float:
    errors = basis.residuals(targets) / np.square(shrinkage(basis.leverages()))
    return float(np.log(np.square(errors).mean(axis=1) + DETERMINED**2).mean())


def _table(array: Matrix, labels: Iterable[Hashable], data_type: Any) -> RawTable:
    """The host marks each value. A variable with continuous values among the others is a number."""
    cells = np.array(array, np.float64, order="C")
    names, kinds = list(labels), ["number"] * len(cells)
    for at in () if data_type is None else np.flatnonzero(np.all(data_type, axis=1)):
        check_levels(cells[at], f"column {names[at]}", "mark it as continuous in data_type")
        cells[at], kinds[at] = np.unique(cells[at], return_inverse=True)[1], "nominal"
    table = RawTable(names, kinds, cells)
    # The host's bootstraps repeat rows, which a kernel would take for dependence.
    if copies := copied_rows([table]):
        return table.take_rows(np.sort(np.unique(copies.values[0], return_index=True)[1]))
    return table


def _axes(table: RawTable, are_wanted: Any) -> list[FitAxis]:
    columns = table.by_column()
    kept = np.flatnonzero(are_wanted & (np.ptp(columns, axis=1) > 0))
    return axes_of(columns[kept], [table.kinds[at] == "nominal" for at in kept])
