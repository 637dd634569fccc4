"""Figures, axes and ticks on which users' names stay text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..extras import require_extra
from ..text import printable
from .columns import Column
from .scales import CRAMPED, CRAMPED_BESIDE, log_scales


def library(module: str) -> Any:
    return require_extra(f"matplotlib.{module}", "plot", "Plotting")


def new_figure(width: float, height: float) -> Any:
    return library("figure").Figure((width, height), layout="constrained")


def scatter(axes: Any, x: Any, y: Any, **style: Any) -> Any:
    size = min(16, max(1, 4000 / len(x)))
    axes.tick_params(labelsize=8)
    return axes.scatter(x, y, s=size, alpha=0.7, linewidths=0, rasterized=len(x) > 300, **style)


def set_label(axis: Any, name: object, *notes: str, **style: Any) -> None:
    note = ", ".join(filter(None, notes))
    lines = textwrap.wrap(printable(name, 56), 30) + [f"({note})"] * bool(note)
    axis.set_label_text("\n".join(lines), parse_math=False, size=9, **style)


def set_ticks(
    axis: Any, names: Sequence[Any], width: int, at: Iterable[float] | None = None
) -> None:
    labels = [printable(name, width) for name in names]
    places = list(range(len(names)) if at is None else at)
    axis.set_ticks(places, labels, parse_math=False, size=7.5)


def fit_axis(
    axes: Any, side: str, column: Column, beside: Column | None = None, **style: Any
) -> Any:
    """Label the axis "x" or "y" for a column's values, and return its transform.

    A logarithmic scale on only one of two skewed columns would bend a straight line.
    """
    is_led = beside and not beside.are_dates and _roomier_scale(beside.values, CRAMPED)
    axis, ticker, notes = getattr(axes, f"{side}axis"), library("ticker"), [column.note]
    axes.tick_params(side, labelsize=8)
    if column.levels is not None:
        set_ticks(axis, column.levels if len(column.levels) <= 12 else [], 12)
    elif column.are_dates:
        dates = library("dates")
        axis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=6))
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif scale := _roomier_scale(column.values, CRAMPED_BESIDE if is_led else CRAMPED):
        getattr(axes, f"set_{side}scale")(scale.pop("name"), **scale)
        axis.get_major_locator().set_params(numticks=5)
        axis.set_minor_locator(ticker.NullLocator())
        axis.set_major_formatter(lambda value, _: _short(value))
        notes.append("log scale")
    else:
        axis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
        if 1e4 < abs(column.values).max() < min(1e15, 20 * np.ptp(column.values)):
            axis.set_major_formatter(lambda value, _: _short(value))
    set_label(axis, column.name, *notes, **style)
    return axis.get_transform()


def _roomier_scale(values: Any, cramped: float) -> dict[str, Any] | None:
    (unit,), (bulk,) = log_scales(np.sort(values)[None])
    if not unit or bulk > cramped:
        return None
    return {"name": "log"} if values.min() > unit / 1000 else {"name": "symlog", "linthresh": unit}


def _short(value: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:g}{letter}"
    return f"{value:g}"
