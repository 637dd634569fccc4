"""`select`, and the choice of columns behind it."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine.jit.compiler import Indices, Matrix, Vector
from ..inputs.aligned import complete_rows, missing_cells, read_target
from ..inputs.columns import NUMERIC
from ..inputs.options import as_workers, check_count
from ..inputs.tables import RawTable, column_names, given_column, read_table, take_all_out
from ..notes import warn
from ..runtime.blas import one_blas_thread
from ..runtime.workers import Workers, spans
from ..tables.association import associate_with_target
from ..tables.table import left_out_note, uninformative
from .curves import FUNCTIONS, Curves, contrasts, curves_of
from .forward import gains_alone, pick
from .relevance import target_qvalues

_CELLS = 1 << 16  # whose functions are made at once
_KEPT_CELLS, _LEAST_KEPT = 1 << 26, 10  # of those functions; and columns kept for each pick
_MOST_OUTPUTS, _MOST_CLASSES = 64, 1000
_LEAST_RIDGE, _MOST_RIDGE = 0.05, 1.0


class Choice(NamedTuple):
    columns: Indices
    weights: Vector
    left_out: dict[Hashable, str]


@one_blas_thread()
def select(
    table: Any, target: Any, k: int = 20, *, classes: bool | None = None, n_jobs: int | None = None
) -> pd.DataFrame:
    """Pick the columns that together best explain a target, with no two telling the same.

    Parameters
    ----------
    table : array, DataFrame, Polars or Arrow table, sparse matrix or AnnData
        It may have text columns and missing values.
    target : column name, list of names, vector or table
        Classes, numbers, or several outputs. Rows that miss it are dropped.
    k : int, default 20
        How many to pick. If fewer are usable, all of those are, with a warning.
    classes : bool, optional
        Whether numbers in the target are class labels; by default, whole numbers that repeat as
        labels do.
    n_jobs : int, optional
        The most threads to use; by default one for each core.

    Returns
    -------
    DataFrame
        In the order of their choice, with the columns feature, weight, association and qvalue.
        `weight` is about the share of the target that a feature added. The other two describe
        the feature alone, as `screen` does.
    """
    workers, features = as_workers(n_jobs).counted(), read_table(table, "table", lenient=True)
    if names := column_names(features, target):
        column = given_column(table, features, names[0])  # in which long ids are still whole
        features, target = take_all_out(features, names, "target")
        target = target if names[1:] or column is None else column
    features, target = read_target(features, target, classes, ("table", "target"))
    choice = choose(features, target, check_count("k", k), workers)
    if choice.left_out:
        warn(left_out_note(choice.left_out))
    chosen = features.select(choice.columns.tolist())
    result = pd.DataFrame(
        {
            "feature": pd.Index(chosen.names, tupleize_cols=False),
            "weight": choice.weights,
            "association": associate_with_target(chosen, target, workers),
            "qvalue": target_qvalues(features, target, workers)[1][choice.columns],
        }
    )
    result.attrs["left_out"] = choice.left_out
    return result


def choose(features: RawTable, target: RawTable, k: int, workers: Workers) -> Choice:
    rows = complete_rows({"target": target}, "omit")
    whole, outputs, features = features, _outputs(target.take_rows(rows)), features.take_rows(rows)
    reasons = uninformative(features)
    named = {features.names[at]: reason for at, reason in reasons.items()}
    left_out = {name: features.unusable.get(name, reason) for name, reason in named.items()}
    usable = np.setdiff1d(np.arange(len(features.names)), list(reasons))
    if not len(usable):
        raise ValueError(f"table has no usable column. {left_out_note(left_out)}".strip())
    if k > len(usable):
        warn(f"k is {k}, but only {len(usable):,} column(s) are usable, so all are selected.")
    are_nominal = np.array(features.kinds) == "nominal"

    def make(columns: Indices, _: Workers) -> Curves:
        values = features.dense(columns)
        if np.isinf(values).any():
            missing_cells(whole.select(columns.tolist()), "table", "omit")
        return curves_of(values, are_nominal[columns], columns)

    def pieces(columns: Indices) -> list[Indices]:
        return [columns[span] for span in spans(len(columns), max(_CELLS // len(rows), 1))]

    # Many candidates for few rows invite luck, and a larger ridge then favours steady columns.
    ridge = min(_LEAST_RIDGE + 0.3 * len(usable) / len(rows), _MOST_RIDGE)
    room = max(_KEPT_CELLS // (FUNCTIONS * len(rows)), _LEAST_KEPT * k)
    if len(usable) > room:

        def judge(columns: Indices, workers: Workers) -> Vector:
            functions, owners = make(columns, workers)
            local = Curves(functions, np.searchsorted(columns, owners))
            return gains_alone(local, outputs, len(columns))

        gains = np.concatenate(list(workers.map(judge, pieces(usable))))
        usable = np.sort(usable[np.argsort(-gains, kind="stable")[:room]])
    curves = Curves.join(list(workers.map(make, pieces(usable))))
    return Choice(*pick(curves, outputs, k, ridge, workers), left_out)


def _outputs(target: RawTable) -> Matrix:
    """Return functions of the target whose squares add up to 1, with each column counting alike."""
    parts = []
    for values, kind in zip(target.by_column(), target.kinds, strict=True):
        if values.min() == values.max():
            continue
        if kind in NUMERIC:
            functions = curves_of(values[None], np.zeros(1, bool), np.zeros(1, np.int64)).functions
        elif (levels := len(np.unique(values))) == len(values) or levels > _MOST_CLASSES:
            raise ValueError(
                f"target has {levels:,} classes in {len(values):,} rows; each needs several rows, "
                f"and the limit is {_MOST_CLASSES:,}"
            )
        else:
            functions = contrasts(values, _MOST_CLASSES).astype(np.float32)
        parts.append(functions / np.linalg.norm(functions))
    if not parts:
        what = "is constant" if target.kinds[0] in NUMERIC else "has only one class"
        raise ValueError(f"target {what}, so no feature can explain it")
    outputs = np.concatenate(parts, dtype=np.float64)
    if len(outputs) > _MOST_OUTPUTS:  # a random sketch keeps all inner products nearly as they are
        outputs = np.random.default_rng(0).normal(size=(_MOST_OUTPUTS, len(outputs))) @ outputs
    return np.asarray(outputs / math.sqrt(np.square(outputs).sum()))
