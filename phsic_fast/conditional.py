"""Test whether two variables are independent once a third is known."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .engine.jit.compiler import Indices, Matrix
from .independence import IndependenceResult, independence_test
from .inputs.aligned import NAN_POLICIES, complete_rows, read_aligned
from .inputs.columns import MAX_LEVELS, NUMERIC, NumbersAsTextError, check_levels
from .inputs.options import as_workers, check_choice
from .inputs.tables import RawTable
from .inputs.variables import read_variable, standardised
from .measures import NanPolicy
from .notes import warn
from .pairs.alone import ONLY, Alone
from .pairs.choice import choose_test
from .pairs.pairing import Pairing, Single
from .regression.axes import FitAxis, axes_of
from .regression.covariates import Covariates
from .regression.features import residual_features
from .regression.statistic import Outcome, score_given
from .rows.model import RowModel
from .rows.options import UNRELATED, RowOptions
from .runtime.blas import one_blas_thread
from .runtime.workers import Workers

_LEAST_DOF = 4
_NO_FIT = ", so p is 1. Use more rows, or fewer columns or categories in z."
Judged = tuple[IndependenceResult, str | None]


def conditional_test(
    x: Any,
    y: Any,
    z: Any,
    *,
    time: Any = None,
    subject: Any = None,
    space: Any = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
) -> IndependenceResult:
    """Test x and y for dependence that z does not explain, in time linear in the rows.

    The p-value allows for what the regression on z may have missed. Where the rows are too few to
    tell that from dependence, or z determines x or y, p is large and a warning says why.

    Parameters
    ----------
    x, y, z : array, list, Series or DataFrame
        Each may have several columns, and mix numbers with categories of up to 200 levels. If
        `z` is None or has no columns, this is `independence_test`.
    time, subject, space : optional
        As for `independence_test`. Related rows get the test of `screen` with `given`.
    nan_policy : {"raise", "omit"}, default "raise"
    n_jobs : int, optional
        The most threads to use; by default, all cores.

    Returns
    -------
    IndependenceResult
        `statistic` and `strength` are PHSIC and its normalised form for what z leaves unexplained.
    """
    workers, related = as_workers(n_jobs), {"time": time, "subject": subject, "space": space}
    if z is None or getattr(z, "shape", ())[1:] == (0,):
        return independence_test(x, y, nan_policy=nan_policy, n_jobs=n_jobs, **related)
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    try:
        tables = read_aligned({"x": x, "y": y, "z": z})
    except NumbersAsTextError as error:
        if error.levels > MAX_LEVELS:
            limit = f"Those would be {error.levels:,} categories, and the limit is {MAX_LEVELS}"
            raise ValueError(f"{error}. {limit}") from None
        raise
    result, doubt = judge(tables, RowOptions(**related), workers, nan_policy)
    if doubt:
        warn(doubt)
    return result


def judge(
    tables: Mapping[str, RawTable], rows: RowOptions, workers: Workers, nan_policy: str = "omit"
) -> Judged:
    """Take x, y and z. Also say why a large p does not show independence, if it does not."""
    complete, (x, y, z) = complete_rows(tables, nan_policy), tables.values()
    model = rows.with_covariates(z).model({"x": x, "y": y})
    if model.structure and (judged := _judge_related(x, y, model, workers)):
        if model.layout.are_missing(x.rows).any():
            warn(model.notes[0])
        return judged
    x, y, z = (table.take_rows(complete) for table in (x, y, z))
    return Given(z, workers).judge(x, y)


@one_blas_thread()
def _judge_related(x: RawTable, y: RawTable, model: RowModel, workers: Workers) -> Judged | None:
    """Return None if the rows are exchangeable, for what z leaves of x and y."""
    from .rows.fitting import TooFewRowsError, fit_covariates  # this brings much of SciPy with it

    assert model.groups is not None
    rows = model.groups.rows
    sides = read_variable(x, "x", None), read_variable(y, "y", None)
    pair = [side.with_missing(rows, workers) for side in sides]
    try:
        model, determined = fit_covariates(model, lambda: ([one] for one in pair), workers)
    except TooFewRowsError:
        return _no_evidence(len(rows)), _too_few(len(rows))
    if len(determined):
        return _no_evidence(len(rows)), _determined("z", "xy"[determined[0]])
    a, b = (Single.of(one, table, model) for one, table in zip(pair, (x, y), strict=True))
    assert model.structure is not None
    if not model.structure.join(a.traits.are_autocorrelated, b.traits.are_autocorrelated):
        return None
    if not model.residualiser:  # z is constant
        related = model.options_for(np.arange(len(rows)))
        x, y = x.take_rows(rows), y.take_rows(rows)
        return independence_test(x, y, nan_policy="omit", **related), None
    test = choose_test(Pairing(a, b, functools.partial(Alone, pair), model, False))
    phsic, strength, log_pvalue, n, _ = (field.item() for field in test.score(ONLY, ONLY, workers))
    return IndependenceResult(phsic, math.exp(log_pvalue), log_pvalue, strength, int(n)), None


class Given:
    """A z with no missing values, prepared for any number of tests."""

    def __init__(self, z: RawTable, workers: Workers) -> None:
        self._workers = workers.counted() if z.rows > 10_000 else workers
        # The fit depends a little on the order of the rows, so fix that order.
        columns, is_category = _varying_columns(z, "z")
        self._order = _sorting(columns)
        differs = np.zeros(z.rows, bool)
        for column in columns:
            column[:] = column[self._order]
            differs[1:] |= column[1:] != column[:-1]
        self._ties = differs.cumsum()  # equal for rows with equal z
        self._axes = axes_of(columns, is_category)

    @functools.cached_property
    def _covariates(self) -> Covariates:
        return Covariates(self._axes, self._workers)

    def test(
        self, x: RawTable, y: RawTable, names: tuple[str, ...] = ("x", "y", "z")
    ) -> IndependenceResult:
        """`names` are what warnings call the three variables."""
        result, doubt = self.judge(x, y, names)
        if doubt:
            warn(doubt)
        return result

    def judge(self, x: RawTable, y: RawTable, names: tuple[str, ...] = ("x", "y", "z")) -> Judged:
        """Also say why a large p does not show independence, if it does not."""
        if not self._axes:
            return independence_test(x, y, n_jobs=self._workers.n_jobs, **UNRELATED), None
        sides = [_varying_columns(x, "x"), _varying_columns(y, "y")]
        if not all(len(columns) for columns, _ in sides):
            return _no_evidence(x.rows), None
        first, second = ((flags, list(map(_skewness, columns))) for columns, flags in sides)
        if first > second:  # so that x and y may swap
            sides, names = sides[::-1], (names[1], names[0], names[2])
        order = self._order
        if self._ties[-1] < x.rows - 1:
            keys = [column[order] for columns, _ in sides for column in columns]
            order = order[np.lexsort([*keys, self._ties])]
        with one_blas_thread():
            variables = [axes_of(np.take(columns, order, 1), flags) for columns, flags in sides]
            return self._test(variables, names)

    def _test(self, sides: list[list[FitAxis]], names: tuple[str, ...]) -> Judged:
        m, (x, y, z) = len(self._order), names
        if self._covariates.basis.dof < _LEAST_DOF:
            return _no_evidence(m), _too_few(m, names)
        features, regression = residual_features(sides, self._covariates)
        for name, side in zip((x, y), features, strict=True):
            if not len(side.left):
                return _no_evidence(m), _determined(z, name)
        return self._judged(score_given(features, regression), names)

    def _judged(self, outcome: Outcome, names: tuple[str, ...]) -> Judged:
        m, (statistic, strength, log_p, log_p_if_fitted) = len(self._order), outcome
        result = IndependenceResult(statistic, math.exp(log_p), log_p, strength, m)
        if log_p_if_fitted < math.log(0.001) and log_p > math.log(0.05):
            return result, _too_few(
                m,
                names,
                ". What is left of them is related, but the fit may have missed that much, and p "
                "allows for it. It does not show that they are independent.",
            )
        return result, None


def _varying_columns(table: RawTable, name: str) -> tuple[Matrix, list[bool]]:
    """Return the columns that vary, with their longer tails upward, and which are categories."""
    columns, is_category = [], []
    for label, kind, values in zip(table.names, table.kinds, table.by_column(), strict=True):
        if values.min() == values.max():
            continue
        is_category.append(kind not in NUMERIC)
        if is_category[-1]:
            remedy = "for one such z, use independence_test with groups="
            check_levels(values, f"column {label!r} of {name}", remedy)
        columns.append(values if is_category[-1] or _skewness(values) >= 0 else -values)
    return np.array(columns).reshape(-1, table.rows), is_category


def _sorting(columns: Matrix) -> Indices:
    if not len(columns):
        return np.arange(columns.shape[1])
    order = np.argsort(columns[-1])
    return order if np.diff(columns[-1, order]).all() else np.lexsort(columns)


def _skewness(values: Matrix) -> float:
    """It is rounded, so that it is the same in any units and any order."""
    scaled = standardised(values)
    return round(float(scaled @ np.square(scaled)) / len(values), 6)


def _too_few(rows: int, names: tuple[str, ...] = ("x", "y", "z"), outcome: str = _NO_FIT) -> str:
    return "{:,} rows are too few to fit how {} and {} depend on {}{}".format(rows, *names, outcome)


def _determined(z: str, name: str) -> str:
    return f"{z} determines {name}, which leaves nothing to test, so p is 1."


def _no_evidence(rows: int) -> IndependenceResult:
    return IndependenceResult(0.0, 1.0, 0.0, 0.0, rows)
