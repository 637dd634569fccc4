"""The association of two columns, with an interval."""

from numbers import Real
from typing import Any

import numpy as np

from ..inputs.aligned import NAN_POLICIES, complete_rows, read_aligned, require_one_column
from ..inputs.groups import all_rows
from ..inputs.options import check_choice
from ..measures import NanPolicy
from ..notes import warn
from ..rows.options import RowOptions
from .interval import Association, with_interval
from .ranking import rank
from .tables import ranked_given


def association(
    x: Any,
    y: Any,
    *,
    confidence: float = 0.95,
    groups: Any = None,
    time: Any = None,
    subject: Any = None,
    space: Any = None,
    nan_policy: NanPolicy = "raise",
) -> Association:
    """Measure how closely two columns of any type are related, on the scale of a correlation.

    It is the root of the largest share of variance that either explains in the other, less what
    chance would. For Gaussian data that is the correlation's magnitude.

    Parameters
    ----------
    x, y : array, list or Series
        Numbers, dates or categories.
    confidence : float, default 0.95
        The level of the interval.
    groups : vector or table of labels, optional
        Measure within groups.
    time, subject, space : optional
        As for `independence_test`. Related rows fit one another better by chance, and the value
        and its interval allow for that. So they do for copies of a finely measured value.
    nan_policy : {"raise", "omit"}, default "raise"
    """
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise ValueError(f"confidence must be above 0 and below 1, got {confidence!r}")
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    tables = read_aligned({"x": x, "y": y})
    for name, table in tables.items():
        require_one_column(table, name)
    rows = len(complete_rows(tables, nan_policy))
    model = RowOptions(groups, None, time, subject, space).model(tables)
    for note in model.notes:
        warn(note)
    split = model.groups or all_rows(tables["x"].rows)
    sides = [model.rows_of(table) for table in tables.values()]
    values = np.concatenate([side.by_column() for side in sides])
    are_nominal = np.array([side.kinds == ["nominal"] for side in sides])
    if model.covariates:  # small groups
        ranked, model = ranked_given(values, are_nominal, model)
    else:
        ranked = rank(values, are_nominal, split.spans)
    ranked = ranked._replace(are_times=np.concatenate(list(map(model.are_fixed_by_time, sides))))
    result = with_interval(ranked, model, min(rows, len(split.rows)), confidence)
    return result or Association(0.0, 0.0, 0.0 if min(map(_levels, values)) < 2 else 1.0)


def _levels(values: Any) -> int:
    return len(np.unique(values[~np.isnan(values)]))
