"""Test whether two variables are independent once a third is known.

Kernel features of x and of y are regressed on z. If x and y are independent given z, products
of their residuals have a mean of zero, whatever function of z weighs them. An error in one
regression matters only where the other errs too.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .engine.pvalues import log_weighted_chi2_tail
from .engine.workers import spans
from .independence import IndependenceResult, independence_test
from .inputs.options import MIN_ROWS, check_choice
from .inputs.tables import RawTable, read_table
from .inputs.variables import check_no_infinity, check_not_reordered, standardised
from .lowrank.nystrom import Array, gaussian_features, median_bandwidth
from .lowrank.ridge import Smoother
from .measures import NanPolicy
from .screening.ranks import midranks

MAX_LEVELS = 200
_SIDE_FEATURES, _WEIGHT_FEATURES, _PRODUCTS = 24, 6, 200
_DETERMINED = 1e-7  # a smaller residual is rounding


class _Variable(NamedTuple):
    numbers: Array  # standardised
    indicators: Array  # of categories

    @property
    def joined(self) -> Array:
        return np.column_stack([self.numbers, self.indicators])


def conditional_test(
    x: Any, y: Any, z: Any, *, nan_policy: NanPolicy = "raise"
) -> IndependenceResult:
    """Test x and y for dependence that z does not explain, in time linear in the rows.

    Parameters
    ----------
    x, y, z : array, list, Series or DataFrame
        Each may have several columns, and mix numbers with categories of up to 200 levels. If
        `z` is None or has no columns, this is `independence_test`.
    nan_policy : {"raise", "omit"}, default "raise"

    Returns
    -------
    IndependenceResult
        `statistic` and `strength` are PHSIC and its normalised form for what z leaves unexplained.
    """
    check_choice("nan_policy", nan_policy, ("raise", "omit"))
    given = {"x": x, "y": y}
    if z is not None and getattr(z, "shape", ())[1:] != (0,):
        given["z"] = z
        check_not_reordered(x, z, "x and z")
    check_not_reordered(x, y, "x and y")
    tables = {name: read_table(data, name) for name, data in given.items()}
    if "z" not in tables and all(len(set(table.kinds)) == 1 for table in tables.values()):
        return independence_test(x, y, nan_policy=nan_policy)
    rows = _complete_rows(tables, nan_policy)
    a, b, *known = (_encode(table.take_rows(rows), name) for name, table in tables.items())
    if not (a.joined.size and b.joined.size):
        return IndependenceResult(0.0, 1.0, 0.0, 0.0, len(rows))
    if not known or not known[0].joined.size:
        return independence_test(a.joined, b.joined)
    return _test(a, b, known[0])


def _complete_rows(tables: dict[str, RawTable], nan_policy: str) -> np.typing.NDArray[np.int64]:
    lengths = [table.rows for table in tables.values()]
    if len(set(lengths)) > 1:
        raise ValueError(f"{', '.join(tables)} must have the same length, got {lengths} rows")
    values = {name: table.dense(slice(None)) for name, table in tables.items()}
    for name, columns in values.items():
        check_no_infinity(columns.T, name)
        if nan_policy == "raise" and np.isnan(columns).any():
            raise ValueError(
                f'{name} has missing values (NaN); pass nan_policy="omit" to drop those rows'
            )
    columns = np.concatenate(list(values.values()))
    rows = np.flatnonzero(~np.isnan(columns).any(axis=0))
    if len(rows) < MIN_ROWS:
        raise ValueError(f"the test needs at least {MIN_ROWS} complete rows, got {len(rows)}")
    # Pivots depend on the order of the rows, so fix that order, by z first.
    return rows[np.lexsort(columns[:, rows])]


def _encode(table: RawTable, name: str) -> _Variable:
    numbers, indicators = [np.empty((table.rows, 0))], [np.empty((table.rows, 0))]
    for label, kind, values in zip(table.names, table.kinds, table.dense(slice(None)), strict=True):
        if values.min() == values.max():
            continue
        if kind == "number":
            numbers.append(standardised(values[:, None]))
            continue
        levels = np.unique(values)
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"column {label!r} of {name} has {len(levels):,} categories, and the limit is "
                f"{MAX_LEVELS}; for one such z, use independence_test with groups="
            )
        indicators.append(1.0 * (values[:, None] == levels))
    return _Variable(np.column_stack(numbers), np.column_stack(indicators))


def _test(x: _Variable, y: _Variable, z: _Variable) -> IndependenceResult:
    m = len(z.numbers)
    # Any one-to-one function of z tells as much, and normal scores have no far rows.
    scores = ndtri((midranks(z.numbers.T.copy()) + 0.5) / m).T if z.numbers.size else z.numbers
    points = np.column_stack([scores, math.sqrt(z.joined.shape[1]) * z.indicators])
    smoother = Smoother(points, z.joined)
    (f, f_freedom), (g, g_freedom) = (_unexplained(side, smoother) for side in (x, y))
    h = _leading(
        gaussian_features(points / (3 * math.sqrt(points.shape[1])), 1e-3, 30), _WEIGHT_FEATURES
    )
    sizes = np.einsum("i,j,k->ijk", *(np.square(side).mean(axis=0) for side in (f, g, h)))
    if not sizes.sum() > 1e-18:  # z determines x or y
        return IndependenceResult(0.0, 1.0, 0.0, 0.0, m)

    i, j, k = np.unravel_index(np.argsort(-sizes, axis=None)[:_PRODUCTS], sizes.shape)
    sums, moments = np.zeros(len(i)), np.zeros((len(i), len(i)))
    for rows in spans(m, 2048):
        products = f[rows, i] * g[rows, j] * h[rows, k]
        sums += products.sum(axis=0)
        moments += products.T @ products
    # Fitted residuals are correlated between rows, which their squares do not show.
    inflation = m / max(m - min(f_freedom, g_freedom), 1.0)
    weights = inflation * np.linalg.eigvalsh(moments).clip(min=0)
    log_pvalue = log_weighted_chi2_tail(float(sums @ sums), weights)
    statistic = float(sums @ sums - weights.sum()) / m**2
    scale = np.linalg.norm(f.T @ f) * np.linalg.norm(g.T @ g) / m**2
    return IndependenceResult(
        statistic, math.exp(log_pvalue), log_pvalue, float(np.clip(statistic / scale, -1, 1)), m
    )


def _unexplained(side: _Variable, smoother: Smoother) -> tuple[Array, float]:
    """Return the residuals of a variable's features, and the freedom that they cost."""
    # Subtracting a function of z changes no conditional dependence, and lets a bandwidth fit the
    # noise rather than the trend. That view and the plain one each find links the other misses.
    noise, freedom = smoother.residuals(side.numbers)
    varies = noise.std(axis=0) > _DETERMINED
    views, most = [], freedom.max(initial=0.0)
    for numbers, widening in ((noise, 1), (side.numbers, 2))[: 1 + varies.any()]:
        points = numbers[:, varies]
        if points.size:
            points = standardised(points)
            points /= widening * median_bandwidth(points)
        points = np.column_stack([points, 3 * side.indicators])
        features = gaussian_features(points, 1e-4, 100 + side.indicators.shape[1])
        left, more = smoother.residuals(_leading(features - features.mean(axis=0), _SIDE_FEATURES))
        size = math.sqrt(np.square(left).sum() / len(left))
        views.append(left / size if size > _DETERMINED else 0 * left)
        most = max(most, more[0])
    return _leading(np.column_stack(views), _SIDE_FEATURES), most


def _leading(features: Array, count: int) -> Array:
    return np.asarray(features @ np.linalg.eigh(features.T @ features)[1][:, : -count - 1 : -1])
