"""All pairs at once: a matrix with related columns side by side, and p-values against chance."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.limits import require_memory
from ..text import printable
from .canvas import library, new_figure, set_ticks

_LABELLED = 60  # the most ticks that can be read
_MODULE_LEVEL, _LEAST_MODULE = 0.2, 4  # of the colour scale, which its pairs reach on average
_COMPARED = 256  # columns, by which the rows of a matrix that is not square are clustered


def heatmap(matrix: pd.DataFrame, *, modules: Mapping[Hashable, int] | None = None) -> Any:
    """Draw a result of `pairwise`, with similar columns side by side. Grey marks NaN.

    The colours ignore the diagonal and the highest few values, so that weak structure shows.
    Past 60 columns, the labels are those of modules, each named after its most central column.

    Parameters
    ----------
    modules : mapping, optional
        A number for each column's module, as from `dict(graph.nodes("module"))` of a `network`.
    """
    if not (isinstance(matrix, pd.DataFrame) and matrix.size):
        raise ValueError("matrix must be a DataFrame with rows and columns, as from pairwise")
    require_memory(48.0 * matrix.size, "This heatmap", "Draw fewer columns.")
    values, label = matrix.to_numpy(np.float64, copy=True), matrix.attrs.get("measure", "value")
    if label == "pvalue":
        values, label = -np.log10(values.clip(1e-300)), "−log₁₀ p"
    is_square = matrix.index.equals(matrix.columns)
    others = values[~np.eye(len(values), dtype=bool)] if is_square else values
    positive = others[np.isfinite(others) & (others > 0)]
    top = np.quantile(positive, 0.995) if len(positive) else 1.0
    shares = np.nan_to_num(values / top).clip(0, 1)
    down = _arranged(shares, matrix.index, modules, is_square)
    across = down if is_square else _arranged(shares.T, matrix.columns, modules, False)

    width, height = (
        2.6 + min(max(2.0, count / 3), 4 + min(count, _LABELLED) / 18)
        for count in values.shape[::-1]
    )
    figure = new_figure(width + 1, height)
    axes = figure.add_subplot(facecolor="0.8")
    shades = library("colors").PowerNorm(1.0 if label in ("association", "n") else 0.5, 0.0, top)
    shown = values[np.ix_(down[0], across[0])].clip(0, top)
    image = axes.imshow(shown, norm=shades, cmap="magma_r", aspect="auto")
    is_clipped = (others > 1.01 * top).any()
    bar = figure.colorbar(image, shrink=0.7, extend="max" if is_clipped else "neither")
    bar.set_label(printable(label), parse_math=False)
    sides = [(axes.xaxis, across, axes.axvline), (axes.yaxis, down, axes.axhline)]
    for axis, (_, ticks, borders), line in sides:
        set_ticks(axis, list(ticks.values()), 36, ticks)
        for at, text in zip(ticks, axis.get_ticklabels(), strict=True):
            text.set_fontweight("bold" if isinstance(at, float) else "normal")  # a module
        for border in borders:
            line(border - 0.5, color="#3a6ea5", linewidth=0.5)
    axes.tick_params("x", labelrotation=90)
    return figure


def _arranged(
    shares: Any, names: Any, modules: Mapping[Hashable, int] | None, is_square: bool
) -> tuple[Any, dict[float, Any], list[int]]:
    """Return the order of the rows, their ticks, and where modules begin and end."""
    order, codes = _clustered(shares, is_square)
    if modules is not None:
        codes = np.array([modules.get(name, np.inf) for name in names])
        order = order[np.argsort(codes[order], kind="stable")]
    starts = np.flatnonzero(np.append(True, codes[order][1:] != codes[order][:-1])).tolist()
    runs = [
        (start, stop)
        for start, stop in zip(starts, [*starts[1:], len(order)], strict=True)
        if stop - start >= max(2 if modules else _LEAST_MODULE, len(order) / _LABELLED)
        if codes[order[start]] < np.inf
    ]
    borders = sorted({end for run in runs for end in run} - {0, len(order)})
    if len(order) <= _LABELLED:
        return order, dict(enumerate(names[order])), borders if modules else []
    step, ticks = -(-len(order) // _LABELLED), {}
    for start, stop in runs:
        members = order[start:stop]
        hub = members[
            (shares[np.ix_(members, members)] if is_square else shares[members])
            .sum(axis=1)
            .argmax()
        ]
        number = f"{int(codes[hub])}: " if modules else ""
        label = f"{number}{printable(names[hub], 22)} + {len(members) - 1:,}"
        ticks[(start + stop - 1) / 2] = label
    for at in range(step // 2, len(order), 2 * step):
        if all(abs(at - (start + stop - 1) / 2) >= 2.5 * step for start, stop in runs):
            ticks[at] = names[order[at]]
    return order, ticks, borders


def _clustered(shares: Any, is_square: bool) -> tuple[Any, Any]:
    """Return an order of the rows, and a code for the module of each."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    if len(shares) < 3 or (not is_square and len(shares) > 20 * _COMPARED):
        order = np.lexsort((-shares.max(axis=1), shares.argmax(axis=1)))
        return order, np.arange(len(shares))
    if not is_square:
        telling = np.argsort(-shares.var(axis=0), kind="stable")[:_COMPARED]
        tree = hierarchy.linkage(shares[:, telling], "average")
        return hierarchy.leaves_list(tree), np.arange(len(shares))
    tree = hierarchy.linkage(1 - squareform(np.sqrt(shares), checks=False), "average")
    return hierarchy.leaves_list(tree), hierarchy.fcluster(tree, 1 - _MODULE_LEVEL**0.5, "distance")


def qq(result: pd.DataFrame) -> Any:
    """Draw a screen's p-values against those of unrelated pairs, which follow the line.

    `result` must hold the smallest p-values: list all, or screen by "pvalue" without
    `distinct` or `per_column`.
    """
    observed = -np.sort(result["log_pvalue"].to_numpy()) / math.log(10)
    total = result.attrs.get("n_pairs", len(result))
    is_first = result["log_pvalue"].is_monotonic_increasing and not result.attrs.get("thinned")
    if not len(result) or (len(result) < total and not is_first):
        raise ValueError(
            "result must hold the smallest p-values; screen without by, distinct and per_column"
        )
    ranks = np.unique(np.geomspace(1, len(observed), 5000).round()).astype(np.int64)
    expected = -np.log10((ranks - 0.5) / total)
    figure = new_figure(5, 4.5)
    axes = figure.add_subplot(xlabel="expected −log₁₀ p", ylabel="observed −log₁₀ p")
    axes.plot(expected, expected, color="0.5", label="if no pair were related")
    axes.scatter(expected, observed[ranks - 1], s=9, label=f"{len(result):,} of {total:,} pairs")
    axes.legend()
    return figure
