"""The fits behind a causal verdict, and a causal graph in layers."""

import textwrap
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ..causal.fits import fit_both_ways
from ..causal.graph.result import Graph
from ..causal.samples import read_pair
from ..graphs import named_ends
from ..inputs.tables import read_table
from ..text import printable
from .canvas import library, new_figure, scatter

_MOST_NODES = 200
_CELL = np.array([1.8, -1.05])  # inches
_LETTER, _MARGIN = np.array([0.04, 0.075]), 0.13  # half of its width and height; around a name
_BENDS = (0.0, *(sign * size for size in (0.1, 0.2, 0.3, 0.45, 0.6, 0.8) for sign in (1, -1)))
_STABLE = 0.8
_FIGURE_STYLE = {
    "ha": "center",
    "va": "center",
    "size": 7,
    "zorder": 5,
    "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 1},
}
Links = list[tuple[int, int]]


def fits(x: Any, y: Any) -> Any:
    """Draw the regression of each variable on the other, above its residuals.

    The cause is the one whose residuals keep one shape from left to right. These are the fits that
    `causal.direction` makes, in standard units, on the rows where both have a value.
    """

    names = [printable(read_table(data, name).names[0], 36) for data, name in ((x, "x"), (y, "y"))]
    figure = new_figure(9, 7)
    panels = figure.subplots(2, 2, sharex="col").T
    both, ways = fit_both_ways(*read_pair(x, y, "omit")), (names, names[::-1])
    for (upper, lower), fit, (cause, effect) in zip(panels, both, ways, strict=True):
        scatter(upper, fit.cause, fit.effect)
        upper.plot(fit.cause, fit.mean, color="C1")
        low, high = fit.mean - fit.spread, fit.mean + fit.spread
        upper.fill_between(fit.cause, low, high, color="C1", alpha=0.25)
        upper.set_title(f"If {cause} causes {effect}", parse_math=False, size=10)
        upper.set_ylabel(f"{effect}, standardised", parse_math=False)
        scatter(lower, fit.cause, fit.noise)
        lower.axhline(0, color="C1")
        lower.set_xlabel(f"{cause}, standardised", parse_math=False)
        lower.set_ylabel("residual over its typical size")
    return figure


def graph(result: Any) -> Any:
    """Draw a result of `causal.kiko_graph` or `causal.orient`, with causes above their effects.

    A dashed line with no arrow is a pair that is "undecided". A link of `kiko_graph` is paler for a
    lower stability, which it shows if under 80%. It takes up to 200 columns.
    """
    nodes, arrows, lines, stabilities = _links(result)
    if not 0 < len(nodes) <= _MOST_NODES:
        raise ValueError(f"result must have 1 to {_MOST_NODES} columns to draw, got {len(nodes):,}")
    layers = _layers(len(nodes), arrows, lines)
    widest = max(map(len, layers))
    figure = new_figure(max(_CELL[0] * (widest + 1), 4), -_CELL[1] * len(layers) + 0.5)
    reach = (widest + 1) / 2
    axes = figure.add_subplot(xlim=(-reach, reach), ylim=(len(layers) - 0.5, -0.5))
    axes.set_axis_off()
    boxes, box = {}, {"boxstyle": "round,pad=0.4", "facecolor": "#e8f1f8", "edgecolor": "C0"}
    for down, layer in enumerate(layers):
        for across, node in enumerate(layer):
            text = textwrap.fill(printable(nodes[node], 48), 17)
            place = across - (len(layer) - 1) / 2, down
            boxes[node] = axes.text(
                *place, text, ha="center", va="center", size=9, bbox=box, parse_math=False
            )
    spots = np.array([label.get_position() for label in boxes.values()]) * _CELL
    texts = [label.get_text().split("\n") for label in boxes.values()]
    sizes = np.array([(max(map(len, text)), len(text)) for text in texts]) * _LETTER + _MARGIN
    frame = np.sort(np.array([axes.get_xlim(), axes.get_ylim()]).T * _CELL, axis=0)
    for ends in [*arrows, *lines]:
        start, stop = (np.array(boxes[node].get_position()) for node in ends)
        others = ~np.isin(list(boxes), ends)
        bend = _clearest_bend(start * _CELL, stop * _CELL, spots[others], sizes[others], frame)
        is_arrow, stability = ends in arrows, stabilities[ends]
        axes.add_patch(
            library("patches").FancyArrowPatch(
                start,
                stop,
                patchA=boxes[ends[0]].get_bbox_patch(),
                patchB=boxes[ends[1]].get_bbox_patch(),
                arrowstyle="-|>" if is_arrow else "-",
                linestyle="-" if is_arrow else "--",
                color="0.2" if is_arrow else "C1",
                alpha=0.25 + 0.75 * stability,
                connectionstyle=f"arc3,rad={bend}",
                mutation_scale=14,
                zorder=4,
            )
        )
        if stability < _STABLE:
            middle = _arc(start * _CELL, stop * _CELL, bend, np.array([[0.5]]))[0] / _CELL
            axes.annotate(f"{stability:.0%}", middle, **_FIGURE_STYLE)
    keys = ["dashed: direction undecided"] * bool(lines)
    keys += ["%: stability, if low"] * (min(stabilities.values(), default=1) < _STABLE)
    if keys:
        figure.supxlabel("      ".join(keys), size=8, color="0.35")
    return figure


def _arc(start: Any, stop: Any, bend: float, along: Any) -> Any:
    """Return points of matplotlib's arc3."""
    dx, dy = stop - start
    return start + along * (stop - start) + 2 * along * (1 - along) * bend * np.array([dy, -dx])


def _clearest_bend(start: Any, stop: Any, spots: Any, sizes: Any, frame: Any) -> float:
    """Return the least bend that stays in the frame and passes the fewest boxes."""

    def hits(bend: float) -> tuple[bool, int]:
        path = _arc(start, stop, bend, np.linspace(0, 1, 60)[:, None])
        crossed = (abs(path[:, None] - spots) < sizes).all(axis=2).any(axis=0)
        return bool((path != path.clip(*frame)).any()), int(crossed.sum())

    return min(_BENDS, key=hits)


def _links(result: Any) -> tuple[list[Any], Links, Links, dict[tuple[int, int], float]]:
    """Return the nodes' names, and by their numbers the arrows, the lines and their stability."""
    table = result.table if isinstance(result, Graph) else result
    if not (isinstance(table, pd.DataFrame) and {"x", "y", "direction"} <= set(table.columns)):
        raise ValueError("result must come from causal.kiko_graph or causal.orient")
    pairs = named_ends(table)
    names = result.order if isinstance(result, Graph) else (name for ends in pairs for name in ends)
    places = {name: at for at, name in enumerate(dict.fromkeys(names))}
    shares = table["stability"].fillna(1.0) if "stability" in table else np.ones(len(table))
    arrows, lines, stabilities = Links(), Links(), {}
    for (x, y), way, share in zip(pairs, table["direction"], shares, strict=True):
        ends = (places[y], places[x]) if way == "y->x" else (places[x], places[y])
        if x != y:
            (lines if way == "undecided" else arrows).append(ends)
            stabilities[ends] = float(share)
    return list(places), arrows, lines, stabilities


def _layers(count: int, arrows: Links, lines: Links) -> list[list[int]]:
    """Put each node below its causes and near its partners, and unlinked ones last."""
    directed = nx.empty_graph(count, nx.DiGraph)
    directed.add_edges_from(arrows)
    if not nx.is_directed_acyclic_graph(directed):
        raise ValueError("result has a cycle")
    every, depths = nx.Graph([*arrows, *lines]), {}
    for depth, layer in enumerate(nx.topological_generations(directed)):
        depths.update({node: depth for node in layer if directed.degree(node)})
    for part in nx.connected_components(every):  # those with no arrow hang below a partner
        if not (roots := sorted(part & depths.keys())):
            depths[(roots := [max(part, key=every.degree)])[0]] = 0
        for depth, layer in enumerate(nx.bfs_layers(every, roots)):
            for node in layer if depth else ():
                depths[node] = 1 + min(depths[near] for near in every[node] if near in depths)
    parts = {node: at for at, part in enumerate(nx.connected_components(every)) for node in part}
    layers, spots = [], dict[int, float]()
    for depth in sorted(set(depths.values())):

        def pull(node: int) -> tuple[int, float]:
            return parts[node], float(np.mean([spots[n] for n in every[node] if n in spots] or [0]))

        layers.append(layer := sorted((n for n in depths if depths[n] == depth), key=pull))
        spots.update({node: at - len(layer) / 2 for at, node in enumerate(layer)})
    alone = [node for node in range(count) if node not in depths]
    width = max([5, *map(len, layers)])
    return layers + [alone[at : at + width] for at in range(0, len(alone), width)]
