"""Record how a screen compared its rows, so that its pairs can be read again in the same way."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..engine.jit.compiler import Matrix
from ..inputs.tables import RawTable, column_names, given_column
from ..kernels import Gaussian
from ..runtime.workers import Workers
from .adjusting import adjust
from .design import Design, Request
from .table import Table

_BY_ROW = ("groups", "given", "time")


def recorded(request: Request, table: Any, raw: RawTable) -> dict[str, Any]:
    """Return the options, with names for columns. One that the table does not hold is left out.

    Values would be copied with every slice of the result, and could not be saved with it.
    """
    options: dict[str, Any] = {"layer": request.layer}
    for option in _BY_ROW:
        value = getattr(request, option)
        if value is None or (isinstance(value, list) and not value):
            options[option] = None
        elif isinstance(value, bool | np.bool_):
            options[option] = bool(value)
        elif names := column_names(raw, value) or _copied_columns(value, table, raw):
            names = [own.item() if isinstance(own, np.generic) else own for own in names]
            options[option] = names[0] if option == "time" else names
    return options


def _copied_columns(value: Any, table: Any, raw: RawTable) -> list[Hashable]:
    """Know a vector such as `table["site"]` by its name."""
    if not isinstance(value, pd.Series | pd.DataFrame):
        return []
    parts = [(value.name, value)] if isinstance(value, pd.Series) else list(value.items())
    are_same = all(own.equals(given_column(table, raw, name)) for name, own in parts)
    return [name for name, _ in parts] if are_same else []


def read_again(
    table: Any, pairs: pd.DataFrame, request: Request
) -> tuple[RawTable, Request, list[str]]:
    """Read the table, and fill in the options that were not passed. Name any that are lost."""
    request = request._replace(lags=int("lag" in pairs))
    if "options" not in pairs.attrs:
        return request.read(table, False), request, []
    options = pairs.attrs["options"] | ({} if pairs.attrs["time"] else {"time": False})
    if request.layer is None and hasattr(table, "layers"):
        request = request._replace(layer=options["layer"])
    found = {own: options.get(own) for own in _BY_ROW if getattr(request, own) is None}
    raw = request._replace(**found).read(table, False)
    known = {*raw.names, *(() if raw.annotations is None else raw.annotations)}

    def is_held(value: Any) -> bool:
        is_flag = value is None or isinstance(value, bool)
        return is_flag or known.issuperset(value if isinstance(value, list) else [value])

    lost = [option for option, own in found.items() if not (option in options and is_held(own))]
    found |= {option: None if option == "groups" else False for option in lost}
    return raw, request._replace(**found), lost


def cleared(values: Matrix, design: Design, workers: Workers) -> Matrix:
    """Return what groups and covariates leave of numbers [column, row of the design]."""
    assert design.groups is not None
    if design.covariates:
        raw = RawTable(list(range(len(values))), ["number"] * len(values), values)
        table = Table(raw, Gaussian(), design.groups)
        adjustment = adjust(table, design, Request(), False, workers)[0]
        if adjustment and adjustment.clearing:
            return np.where(np.isnan(values), np.nan, adjustment.clearing.means(values).residuals)
    means = pd.DataFrame(values.T).groupby(design.groups.codes).transform("mean")
    return np.asarray(values - means.to_numpy().T)
