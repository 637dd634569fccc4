"""The one place where the structure of the rows is chosen."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..inputs.aligned import HasRows
from ..inputs.groups import Groups
from ..inputs.sources import Floats
from ..inputs.times import find_order
from .model import RowModel
from .series.structure import Series


def related_rows(
    groups: Groups,
    time: Any,
    lags: int,
    arguments: Mapping[str, HasRows],
    dates: Iterable[tuple[str, Floats]],
) -> RowModel:
    """Return a model with any structure that `time` or the data declare, and no covariates."""
    if (order := find_order(time, lags, arguments, dates, groups)) is None:
        return RowModel(groups)
    groups = order.sort(groups)
    return RowModel(groups, Series(order, groups), lags)
