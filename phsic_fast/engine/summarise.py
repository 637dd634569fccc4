"""Summarise one variable of any form, by the quickest way that it allows."""

from ..runtime.workers import Workers
from . import costs
from .gram import direct, stored, subspace
from .gram.median import median_distance
from .scalar.gaussian import SCALES, Scalars, summarise_scalar, summarise_scalars
from .scalar.linear import summarise_linear
from .summaries import Summary, call_set_norm, new_summary
from .ties import log_ties
from .variable import GAUSSIAN, LINEAR, Form, Variable


def summarise(variable: Variable, for_pvalues: bool, workers: Workers) -> Summary:
    if (summary := summarise_if_quick(variable, for_pvalues, workers)) is not None:
        return summary
    if variable.rows <= stored.MAX_ROWS and variable.form.profile:
        return stored.cross_stored([variable], [for_pvalues], workers)[0][0]
    return summarise_centred(variable, direct.centre(variable, workers), for_pvalues, workers)


def summarise_if_quick(variable: Variable, for_pvalues: bool, workers: Workers) -> Summary | None:
    """Return None if the summary needs a pass over the whole Gram matrix."""
    if variable.is_scalar(GAUSSIAN):
        return summarise_scalar(variable, for_pvalues).summaries[0]
    return summarise_linear(variable, for_pvalues, workers) if variable.is_scalar(LINEAR) else None


def summarise_centred(
    variable: Variable, centred: direct.Centred, for_pvalues: bool, workers: Workers
) -> Summary:
    summary = new_summary(variable.rows, centred.gram.scale, variable.unit)
    summary["trace"] = centred.trace
    call_set_norm(summary, centred.squared_norm)
    if for_pvalues and summary["norm"]:
        subspace.add_invariants(variable, centred, summary, workers)
        summary["log_ties"] = log_ties(variable, workers)
    return summary


def summary_seconds(form: Form, rows: int, nodes: float = costs.TYPICAL_NODES) -> float:
    """Estimate the time to summarise a scalar for p-values."""
    entries = 0 if form.code in (GAUSSIAN, LINEAR) else rows * rows / 2
    return float(costs.scalar_summary(rows, nodes) + 4 * costs.subspace_entry(1) * entries)


def with_fixed_scales(variables: list[Variable], workers: Workers) -> list[Variable]:
    """Work out median bandwidths now, so that subsets of the rows share them."""
    scalars = [v for v in variables if v.by_median and v.data.ndim == 1]
    scales = iter(scalars and summarise_scalars(Scalars.of(scalars), SCALES).summaries["scale"])

    def scale(variable: Variable) -> float:
        if variable.data.ndim == 1:
            return float(next(scales))
        return variable.scale / median_distance(variable.data, workers)

    return [v.at_scale(scale(v)) if v.by_median else v for v in variables]
