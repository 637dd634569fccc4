"""Pictures of results. Each function returns a matplotlib `Figure`; save it with `savefig`."""

import math
from typing import Any

import numpy as np
import pandas as pd

from .extras import require_extra
from .inputs.columns import MEASURED
from .inputs.groups import read_groups
from .inputs.options import check_count
from .inputs.tables import RawTable, is_name, may_be_name, read_table, take_out
from .screening.arrange import read_screened
from .text import printable

_LABELLED = 60  # the most ticks that can be read


def pairs(
    table: Any,
    result: pd.DataFrame,
    *,
    other: Any = None,
    top: int = 12,
    groups: Any = None,
) -> Any:
    """Draw a scatter panel for each of the first `top` rows of a screen's `result`.

    Parameters
    ----------
    table : table
        What was screened.
    other : table or vector, optional
        The screen's `other`, or its `target` if that was a vector.
    groups : column name or vector of labels, optional
        Colours the points.
    """
    rows = result[: check_count("top", top)]
    if not len(rows):
        raise ValueError("result has no rows to draw")
    left, right = read_screened(table, other, [groups] if may_be_name(groups) else [])
    colours, legend = _colours(table, left, groups)
    across = min(len(rows), 4)
    down = -(-len(rows) // across)
    figure = _new_figure(3.2 * across + 1.6 * bool(legend), 2.9 * down)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, (2, left.rows))
    for place, row in enumerate(rows.to_dict("records"), 1):
        axes = figure.add_subplot(down, across, place)
        axes.locator_params("x", nbins=4)  # long numbers would collide
        points = []
        sides = [
            (table, left, "x", axes.xaxis),
            (table if other is None else other, right, "y", axes.yaxis),
        ]
        for (data, raw, side, axis), shifts in zip(sides, jitter, strict=True):
            values, levels = _column(data, raw, row[side])
            if levels is not None:
                values = values + shifts
                if len(levels) <= 12:
                    _set_ticks(axis, levels, 12)
                    axes.tick_params("x", labelrotation=30 if side == "x" else None)
            points.append(values)
            axis.set_label_text(printable(row[side], 36), parse_math=False, size=9)
        _scatter(axes, *points, c=colours)
        rho = "" if math.isnan(row["spearman"]) else f", Spearman {row['spearman']:.2f}"
        axes.set_title(f"strength {row['strength']:.2f}{rho}", size=9)
    if legend:
        handles = [axes.scatter([], [], color=colour) for colour in legend.values()]
        key = figure.legend(handles, ["."] * len(legend), loc="outside right upper", fontsize=8)
        for text, name in zip(key.get_texts(), legend, strict=True):
            text.set(text=printable(name, 24), parse_math=False)
    return figure


def heatmap(matrix: pd.DataFrame) -> Any:
    """Draw a result of `pairwise`, with similar columns side by side. Grey marks NaN."""
    values = matrix.to_numpy(np.float64)
    down = _clustered(values)
    across = down if matrix.index.equals(matrix.columns) else _clustered(values.T)
    side = 5 + min(max(values.shape), _LABELLED) / 10
    figure = _new_figure(side + 1, side)
    axes = figure.add_subplot(facecolor="0.8")
    image = axes.imshow(values[np.ix_(down, across)], cmap="viridis", aspect="auto")
    figure.colorbar(image, shrink=0.7)
    for axis, names in ((axes.xaxis, matrix.columns[across]), (axes.yaxis, matrix.index[down])):
        _set_ticks(axis, list(names) if len(names) <= _LABELLED else [], 28)
    axes.tick_params("x", labelrotation=90)
    return figure


def qq(result: pd.DataFrame) -> Any:
    """Draw a screen's p-values against those of unrelated pairs, which follow the line.

    `result` must hold the smallest p-values: screen by "pvalue" without `distinct`, or list all.
    """
    observed = -np.sort(result["log_pvalue"].to_numpy()) / math.log(10)
    total = result.attrs.get("n_pairs", len(result))
    if not len(result) or (
        len(result) < total and not result["log_pvalue"].is_monotonic_increasing
    ):
        raise ValueError('result must hold the smallest p-values; screen with by="pvalue"')
    ranks = np.unique(np.geomspace(1, len(observed), 5000).round()).astype(np.int64)
    expected = -np.log10((ranks - 0.5) / total)
    figure = _new_figure(5, 4.5)
    axes = figure.add_subplot(xlabel="expected −log₁₀ p", ylabel="observed −log₁₀ p")
    axes.plot(expected, expected, color="0.5", label="if no pair were related")
    axes.scatter(expected, observed[ranks - 1], s=9, label=f"{len(result):,} of {total:,} pairs")
    axes.legend()
    return figure


def fits(x: Any, y: Any) -> Any:
    """Draw the regression of each variable on the other, above its residuals.

    The cause is the one whose residuals keep one shape from left to right. These are the fits that
    `causal.direction` makes, in standard units, on the rows where both have a value.
    """
    from .causal.direction import fit_both_ways
    from .causal.samples import read_pair

    names = [printable(read_table(data, name).names[0], 36) for data, name in ((x, "x"), (y, "y"))]
    figure = _new_figure(9, 7)
    panels = figure.subplots(2, 2, sharex="col").T
    for (upper, lower), fit, (cause, effect) in zip(
        panels, fit_both_ways(*read_pair(x, y, "omit")), (names, names[::-1]), strict=True
    ):
        _scatter(upper, fit.cause, fit.effect)
        upper.plot(fit.cause, fit.mean, color="C1")
        upper.fill_between(
            fit.cause, fit.mean - fit.spread, fit.mean + fit.spread, color="C1", alpha=0.25
        )
        upper.set_title(f"If {cause} causes {effect}", parse_math=False, size=10)
        upper.set_ylabel(f"{effect}, standardised", parse_math=False)
        _scatter(lower, fit.cause, (fit.effect - fit.mean) / fit.spread)
        lower.axhline(0, color="C1")
        lower.set_xlabel(f"{cause}, standardised", parse_math=False)
        lower.set_ylabel("residual over its typical size")
    return figure


def _new_figure(width: float, height: float) -> Any:
    figure = require_extra("matplotlib.figure", "plot", "Plotting")
    return figure.Figure((width, height), layout="constrained")


def _scatter(axes: Any, x: Any, y: Any, **style: Any) -> None:
    size = min(16, max(1, 4000 / len(x)))
    axes.scatter(x, y, s=size, alpha=0.7, linewidths=0, rasterized=len(x) > 2000, **style)
    axes.tick_params(labelsize=8)


def _column(data: Any, raw: RawTable, name: Any) -> tuple[Any, list[Any] | None]:
    """Return a column's values, and the names of its categories if it has them."""
    column = raw if len(raw.names) == 1 else take_out(raw, name, "result")[1]
    values = column.dense(slice(None))[0]
    if column.kinds[0] in MEASURED:
        return values, None
    return _coded(values, _labels(data, raw, name, values))


def _labels(data: Any, raw: RawTable, name: Any, values: Any) -> Any:
    """Return a column as the user gave it."""
    if raw.annotations is not None:
        return values if name in raw.names else raw.annotations[name]
    if hasattr(data, "columns") or isinstance(data, dict):
        return data[name]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return data[:, name]
    return values if len(raw.names) > 1 else data


def _coded(values: Any, labels: Any) -> tuple[Any, list[Any]]:
    present = np.flatnonzero(~np.isnan(values))
    _, firsts, codes = np.unique(values[present], return_index=True, return_inverse=True)
    coded = np.full(len(values), np.nan)
    coded[present] = codes
    return coded, list(np.asarray(labels, object)[present[firsts]])


def _colours(table: Any, raw: RawTable, groups: Any) -> tuple[Any, dict[Any, Any]]:
    if groups is None:
        return "C0", {}
    if is_name(raw, groups):
        values, names = _column(table, raw, groups)
        codes, names = (
            _coded(values, _labels(table, raw, groups, values))
            if names is None
            else (values, names)
        )
    else:
        codes, names = _coded(read_groups(groups, {"table": raw}), groups)
    maps = require_extra("matplotlib", "plot", "Plotting").colormaps
    palette = maps["tab10" if len(names) <= 10 else "tab20"]
    colours = palette(np.nan_to_num(codes).astype(np.int64) % palette.N)
    colours[np.isnan(codes)] = (0.8, 0.8, 0.8, 1.0)
    shown = names if len(names) <= palette.N else names[: palette.N]
    return colours, {name: palette(code) for code, name in enumerate(shown)}


def _set_ticks(axis: Any, names: list[Any], width: int) -> None:
    labels = [printable(name, width) for name in names]
    axis.set_ticks(range(len(names)), labels, parse_math=False, size=7)


def _clustered(values: Any) -> Any:
    from scipy.cluster import hierarchy

    if len(values) < 3:
        return np.arange(len(values))
    return hierarchy.leaves_list(hierarchy.linkage(np.nan_to_num(values), "average"))
