"""Prepare a table for its time order and its covariates."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..engine.jit.compiler import Flags
from ..engine.variable import Variable
from ..inputs.columns import NUMERIC, check_levels
from ..inputs.times import check_steps
from ..runtime.limits import require_memory
from ..runtime.workers import Workers, spans
from ..views.adjustment import Adjustment
from ..views.timeline import Timeline
from .design import Design, Request
from .table import Table

_CELLS, _LEAST_COLUMNS = 1 << 20, 4  # in a chunk that is searched together


def adjust(
    table: Table,
    design: Design,
    request: Request,
    multiscale: bool,
    workers: Workers,
    target: Variable | None = None,
) -> tuple[Adjustment | None, Flags]:
    """Also say which columns the covariates determine. A `target` replaces the last column."""
    groups, none = design.groups, np.zeros(table.size, bool)
    if groups is None or not (design.order or design.covariates):
        return None, none
    timeline = design.order and Timeline.of(design.order, groups)
    if timeline:
        check_steps(request.lags, groups, timeline.steps)
    adjustment = Adjustment(np.array(groups.bounds), timeline, request.lags, None, multiscale)
    if not request.is_on_cluster:
        require_memory(
            table.size * adjustment.bytes_a_column,
            f"Allowing for time order or covariates in {table.size:,} columns",
            "Use fewer columns or rows, or a cluster. For independent rows, pass time=False.",
        )
    if design.covariates is None:
        return adjustment, none
    from ..regression.axes import axes_of  # these bring much of SciPy with them
    from ..views.fitting import fit_clearing

    given = design.covariates
    columns = np.vstack([1.0 * groups.codes, given.by_column()])
    is_category = np.array([True, *(kind not in NUMERIC for kind in given.kinds)])
    levels = [len(np.unique(own)) * flag for own, flag in zip(columns, is_category, strict=True)]
    for at in np.argsort(levels)[:-1]:  # the largest costs nothing for each level
        if is_category[at]:
            name = f"column {given.names[at - 1]!r} of given" if at else "groups"
            check_levels(columns[at], name, "only one covariate or grouping may have more")
    varies = columns.min(axis=1) < columns.max(axis=1)
    if not varies.any():
        return (adjustment if timeline else None), none

    def chunks() -> Iterator[list[Variable]]:
        every = np.arange(table.size - (target is not None))
        for span in spans(len(every), max(_CELLS // table.rows, _LEAST_COLUMNS)):
            yield table.variables(every[span])
        if target is not None:
            yield [target]

    axes = axes_of(columns[varies], is_category[varies].tolist())
    clearing, are_determined = fit_clearing(axes, chunks, adjustment, workers)
    return replace(adjustment, clearing=clearing), are_determined
