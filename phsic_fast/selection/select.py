"""`select`, and the choice of columns behind it."""

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..engine.jit.compiler import Indices, Matrix, Vector
from ..inputs.aligned import complete_rows, missing_cells
from ..inputs.columns import NUMERIC
from ..inputs.options import as_workers, check_count
from ..inputs.tables import RawTable
from ..notes import warn
from ..reading import as_table, read_notes
from ..rows.options import RowOptions
from ..runtime.blas import one_blas_thread
from ..runtime.workers import Workers, spans
from ..tables.table import left_out_note, uninformative
from .adjustment import Adjustment
from .curves import FUNCTIONS, Curves, contrasts, curves_of, of_numbers
from .evidence import Evidence
from .forward import Fit, gains_alone
from .path import Path, ToCount, ToIndependence
from .relevance import Problem

_CELLS = 1 << 16  # whose functions are made at once
_KEPT_CELLS, _LEAST_KEPT = 1 << 26, 10  # of those functions; and columns kept for each pick
_MOST_OUTPUTS, _MOST_CLASSES = 64, 1000
_LEAST_RIDGE, _MOST_RIDGE = 0.05, 1.0
_TESTING_RIDGE = 1e-5  # a larger one leaves part of each pick, which would look like dependence
_DEFAULT_K = 20

Count = int | Literal["auto"]


class Choice(NamedTuple):
    columns: Indices
    weights: Vector
    left_out: dict[Hashable, str]


@one_blas_thread()
def select(
    table: Any,
    target: Any,
    k: Count = _DEFAULT_K,
    *,
    classes: bool | None = None,
    groups: Any = None,
    given: Any = None,
    time: Any = None,
    subject: Any = None,
    space: Any = None,
    layer: str | None = None,
    missing: bool = True,
    depth: bool = True,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Pick the columns that together best explain a target, with no two telling the same.

    Parameters
    ----------
    table : array, DataFrame, Polars or Arrow table, sparse matrix, AnnData or path
        It may have text columns and missing values.
    target : column name, list of names, vector or table
        Classes, numbers, or several outputs. Rows that miss it are dropped.
    k : int or "auto", default 20
        How many to pick. If fewer are usable, all of those are, with a warning. "auto" stops once
        no column or pair tells more of the target than luck allows, which may be at none.
    classes : bool, optional
        Whether numbers in the target are class labels; by default, whole numbers that repeat as
        labels do.
    groups, given, time, subject, space, layer, missing, depth : optional
        As for `screen`, with the same defaults. On related rows, a column must do better than the
        larger luck that those allow.
    n_jobs : int, optional
        The most threads to use; by default one for each core.

    Returns
    -------
    DataFrame
        In the order of their choice, with the columns feature, weight, association and qvalue.
        `weight` is about the share of the target that a feature added; two that interact share
        theirs. The other two describe the feature alone, as `screen` does. `attrs` holds
        "left_out", "given", "assumed", "read", "time", "subject" and "space", as a screen's do.
    """
    workers, k = as_workers(n_jobs).counted(), check_k(k)
    rows = RowOptions(
        groups, given, time, subject, space, layer=layer, missing=missing, depth=depth
    )
    table = as_table(table)
    problem = Problem.read(
        table, rows.read(table), target, classes, rows, ("table", "target"), workers
    )
    fitted = problem.fitted(workers)
    screen = functools.cache(lambda: problem.qvalues(workers))
    choice = choose(fitted, k, lambda: screen()[0], workers)
    if choice.left_out:
        warn(left_out_note(choice.left_out))
    names = [problem.features.names[at] for at in choice.columns]
    result = pd.DataFrame(
        {
            "feature": pd.Index(names, tupleize_cols=False),
            "weight": choice.weights,
            "association": fitted.associations(choice.columns, workers),
            "qvalue": screen()[1][choice.columns],
        }
    )
    result.attrs.update(left_out=choice.left_out, read=read_notes(table), **problem.model.attrs)
    return result


def check_k(k: Any) -> Count:
    if isinstance(k, str) and k != "auto":
        raise ValueError(f'k must be a positive whole number or "auto", got {k!r}')
    return "auto" if isinstance(k, str) else check_count("k", k)


def choose(problem: Problem, k: Count, screen: Callable[[], Vector], workers: Workers) -> Choice:
    """Take a fitted problem. `screen` returns the p-value of each column alone."""
    whole, model = problem.features, problem.model
    is_used = np.isin(np.arange(whole.rows), complete_rows({"target": problem.target}, "omit"))
    rows = model.groups.rows if model.groups else np.arange(whole.rows)
    rows, is_used = rows[is_used[rows]], is_used[rows]
    features = whole.take_rows(rows)
    adjust = Adjustment(model, is_used, set(problem.target.kinds).isdisjoint(NUMERIC))
    target = problem.target.take_rows(rows)
    target = replace(target, cells=adjust.values(target, np.arange(len(target.names))))
    outputs = adjust.outputs(_outputs(target))
    reasons = uninformative(features)
    named = {features.names[at]: reason for at, reason in reasons.items()}
    left_out = {name: features.unusable.get(name, reason) for name, reason in named.items()}
    usable = np.setdiff1d(np.arange(len(features.names)), list(reasons))
    if not len(usable):
        raise ValueError(f"table has no usable column. {left_out_note(left_out)}".strip())
    if k != "auto" and k > len(usable):
        warn(f"k is {k}, but only {len(usable):,} column(s) are usable, so all are selected.")
    are_nominal = np.array(features.kinds) == "nominal"
    are_fixed = model.are_fixed_by_time(model.rows_of(whole))

    def make(columns: Indices, _: Workers) -> Curves:
        values = adjust.values(features, columns)
        if np.isinf(values).any():
            missing_cells(whole.select(columns.tolist()), "table", "omit")
        return adjust.curves(
            curves_of(values, are_nominal[columns], columns, outputs), outputs, are_fixed
        )

    def pieces(columns: Indices) -> list[Indices]:
        return [columns[span] for span in spans(len(columns), max(_CELLS // len(rows), 1))]

    candidates, expected = len(usable), _DEFAULT_K if k == "auto" else k
    room = max(_KEPT_CELLS // (FUNCTIONS * len(rows)), _LEAST_KEPT * expected)
    if candidates > room:

        def judge(columns: Indices, workers: Workers) -> Vector:
            curves = make(columns, workers)
            local = curves._replace(owners=np.searchsorted(columns, curves.owners))
            return gains_alone(local, outputs, len(columns))

        gains = np.concatenate(list(workers.map(judge, pieces(usable))))
        usable = np.sort(usable[np.argsort(-gains, kind="stable")[:room]])
    curves = Curves.join(list(workers.map(make, pieces(usable))))
    # Many candidates for few rows invite luck, and a larger ridge then favours steady columns.
    ridge = min(_LEAST_RIDGE + 0.3 * candidates / len(rows), _MOST_RIDGE)
    fit = Fit(curves, outputs, _TESTING_RIDGE if k == "auto" else ridge, workers)
    evidence = Evidence(fit, adjust)
    if k == "auto":
        path: Path = ToIndependence(evidence, candidates, screen()[fit.columns])
    else:
        path = ToCount(evidence, candidates, k)
    return Choice(*path.picks(workers), left_out)


def _outputs(target: RawTable) -> Matrix:
    """Return functions of the target whose squares add up to 1, with each column counting alike."""
    parts = []
    for values, kind in zip(target.by_column(), target.kinds, strict=True):
        if values.min() == values.max():
            continue
        if kind in NUMERIC:
            (functions,) = of_numbers(values[None])
            functions = functions[functions.any(axis=1)]
        elif (levels := len(np.unique(values))) == len(values) or levels > _MOST_CLASSES:
            raise ValueError(
                f"target has {levels:,} classes in {len(values):,} rows; each needs several rows, "
                f"and the limit is {_MOST_CLASSES:,}"
            )
        else:
            functions = contrasts(values).astype(np.float32)
        parts.append(functions / np.linalg.norm(functions))
    if not parts:
        what = "is constant" if target.kinds[0] in NUMERIC else "has only one class"
        raise ValueError(f"target {what}, so no feature can explain it")
    outputs = np.concatenate(parts, dtype=np.float64)
    if len(outputs) > _MOST_OUTPUTS:  # a random sketch keeps all inner products nearly as they are
        outputs = np.random.default_rng(0).normal(size=(_MOST_OUTPUTS, len(outputs))) @ outputs
    return np.asarray(outputs / math.sqrt(np.square(outputs).sum()))
