"""`joint_test`."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.summaries import joined
from ..engine.summarise import summarise
from ..engine.variable import Variable
from ..independence import IndependenceResult, independence_test, row_model
from ..inputs.aligned import NAN_POLICIES, check_aligned, complete_rows, listed
from ..inputs.options import as_workers, check_choice
from ..inputs.tables import RawTable, read_table
from ..inputs.variables import Side, read_variable
from ..measures import NanPolicy
from ..rows.options import RowOptions
from ..runtime.blas import one_blas_thread
from ..runtime.workers import Workers
from .null import JointNull, log_least_pvalue
from .sums import are_scalars, gram_seconds, joint_sums, require_time

_MOST_VARIABLES = 100


@one_blas_thread()
def joint_test(
    *variables: Any,
    time: Any = None,
    subject: Any = None,
    space: Any = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
) -> IndependenceResult:
    """Test whether variables are mutually independent, which is more than each two being so.

    Parameters
    ----------
    *variables : vectors or tables
        Each is one variable, of numbers or categories, under its default kernel. One table alone
        stands for its columns. Two variables give the result of `independence_test`.
    time, subject, space : optional
        As for `independence_test`, with the same defaults. On related rows, each variable is tested
        against all the others together, and the p-value allows for those several tests.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" uses the rows in which no variable misses a value.
    n_jobs : int, optional
        The most threads to use; by default one for each core.

    Returns
    -------
    IndependenceResult
        `statistic` is dHSIC less its mean over all orders of each variable's rows.
    """
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    workers, tables = as_workers(n_jobs), _read(variables)
    sides = {name: read_variable(table, name, None) for name, table in tables.items()}
    rows = complete_rows(sides, nan_policy)
    related: dict[str, Any] = {"time": time, "subject": subject, "space": space}

    def test(x: Side, y: Side) -> IndependenceResult:
        return independence_test(x, y, nan_policy=nan_policy, n_jobs=n_jobs, **related)

    if len(sides) == 2:
        return test(*sides.values())
    models = (row_model(*pair, RowOptions(**related)) for pair in _splits(tables))
    structures = [model.structure for model in models if model.structure]
    prepared = [side.prepared(rows, np.arange(side.rows), workers) for side in sides.values()]
    result = _of_independent_rows(prepared, workers)
    if not structures:
        return result
    if any(one.order and one.order.times is None for one in structures):
        related["time"] = True  # what one split shows of the order holds for all
    # Variables are mutually independent exactly if each is independent of all the others together.
    best = min((test(*pair) for pair in _splits(tables)), key=lambda one: one.log_pvalue)
    log_pvalue = min(best.log_pvalue + math.log(len(sides)), 0.0)
    return replace(result, pvalue=math.exp(log_pvalue), log_pvalue=log_pvalue, n=best.n)


def _read(variables: tuple[Any, ...]) -> dict[str, RawTable]:
    named = {f"variable {at + 1}": data for at, data in enumerate(variables)}
    if len(variables) == 1:
        table = read_table(variables[0], "the table")
        named = {f"column {name!r}": table.select([at]) for at, name in enumerate(table.names)}
    if not 2 <= len(named) <= _MOST_VARIABLES:
        raise ValueError(f"joint_test takes 2 to {_MOST_VARIABLES} variables, got {len(named):,}")
    tables = {name: read_table(data, name, unique_names=False) for name, data in named.items()}
    check_aligned(tables)
    # Whichever variable has the index, it may say how the rows of all are related.
    index = next((table.index for table in tables.values() if table.index is not None), None)
    return {name: replace(table, index=index) for name, table in tables.items()}


def _splits(tables: dict[str, RawTable]) -> Iterator[tuple[Side, Side]]:
    """Yield the others as one, and each variable. As y, two or three could pass for coordinates."""
    for name, table in tables.items():
        others = [other for other in tables if other != name]
        rest = functools.reduce(RawTable.beside, (tables[other] for other in others))
        yield read_variable(rest, listed(others), None), read_variable(table, name, None)


def _of_independent_rows(variables: list[Variable], workers: Workers) -> IndependenceResult:
    rows = variables[0].rows
    if not are_scalars(variables):  # even their summaries take long
        require_time(variables, gram_seconds(variables), workers)
    summaries = joined([np.array([summarise(variable, True, workers)]) for variable in variables])
    varying = np.flatnonzero(summaries["norm"])
    if len(varying) < 2:
        return IndependenceResult(0.0, 1.0, 0.0, 0.0, rows)
    scaled = [variables[at].at_scale(summaries["scale"][at]) for at in varying]
    null = JointNull(summaries[varying])
    statistic, total = joint_sums(scaled, summaries[varying], null.weights, workers)
    log_pvalue = max(null.log_pvalue(total), log_least_pvalue(scaled, summaries[varying]))
    return IndependenceResult(
        statistic, math.exp(log_pvalue), log_pvalue, null.strength(total), rows
    )
