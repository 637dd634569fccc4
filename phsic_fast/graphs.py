"""The pairs of a screen as a network, with modules."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

from .engine.jit.compiler import Flags, IndexMatrix, Indices, Vector
from .inputs.options import Seed, as_generator
from .runtime.limits import require_memory
from .screening.ranking import SIGNIFICANT
from .screening.topk import places_by_column

_BYTES_AN_EDGE = 1500
_NEIGHBOURS, _RESOLUTION, _REASSIGNMENTS = 15, 0.7, 3
_ALIKE = 0.85  # the mean association between two modules, over that within them
# Two more ways to merge: the least such ratio, and the least share of it that correlation misses.
_CURVE, _SATELLITE = (0.4, 0.75), (0.2, 0.35)


class Modules(NamedTuple):
    """Of each column."""

    numbers: Indices  # from 0 for the largest
    connectivity: Vector  # the sum of its squared associations within its module


def network(pairs: pd.DataFrame, *, rng: Seed = 0) -> "nx.Graph[Any]":
    """Make a graph with a node for each column and an edge for each pair, and find its modules.

    A module is a set of columns that are each other's nearest partners. Only significant pairs
    count towards it, so a column with none stands alone.

    Parameters
    ----------
    pairs : DataFrame
        The result of `screen`, best with `fdr`. A shorter list can lack the pairs that join the
        parts of a large module.
    rng : int or numpy.random.Generator, default 0
        Seeds the search for modules.

    Returns
    -------
    networkx.Graph
        Each node has a "module", numbered from 0 for the largest, and a "connectivity" within it,
        which is highest for its hub. Each edge has the values of its pair that are not missing,
        and its association as "weight". With a lag it also has "x", the column that leads by it.
        A column of `other` that shares its name with one of the table gains " (other)".
    """
    if not (isinstance(pairs, pd.DataFrame) and {"x", "y"} <= set(pairs.columns)):
        raise ValueError("pairs must have the columns x and y, as the result of screen does")
    remedy = "Screen with per_column, which keeps only each column's best partners."
    require_memory(len(pairs) * _BYTES_AN_EDGE, f"A network of {len(pairs):,} pairs", remedy)
    seed, ends = int(as_generator(rng).integers(2**31)), named_ends(pairs)
    values = pairs.drop(columns=["x", "y"]).assign(weight=_weights(pairs))
    if {"lag", "direction"} & set(pairs.columns):  # an edge forgets which end was first
        values["x"] = pairs["x"]
    graph: nx.Graph[Any] = nx.Graph()
    for (x, y), row in zip(ends, values.to_dict("records"), strict=True):
        graph.add_edge(x, y)
        graph[x][y].update(
            (key, value) for key, value in row.items() if value is not None and value == value
        )
    places = {name: at for at, name in enumerate(graph)}
    links = np.array([(places[x], places[y]) for x, y in ends], np.int64).reshape(-1, 2)
    modules = modules_of(pairs, links, len(places), seed)
    for name, column in zip(("module", "connectivity"), modules, strict=True):
        nx.set_node_attributes(graph, dict(zip(places, column.tolist(), strict=True)), name)
    return graph


def named_ends(pairs: pd.DataFrame) -> list[tuple[Hashable, Hashable]]:
    """Return each pair's names, made different where two tables use the same."""
    xs, ys = pairs["x"].tolist(), pairs["y"].tolist()
    if pairs.attrs.get("across") and not set(xs).isdisjoint(ys):
        ys = [f"{name} (other)" for name in ys]
    return list(zip(xs, ys, strict=True))


def modules_of(pairs: pd.DataFrame, links: IndexMatrix, nodes: int, seed: int = 0) -> Modules:
    """`links` has the columns of each pair, as numbers below `nodes`."""
    weights = _weights(pairs).clip(1e-3)
    kept = np.flatnonzero(_are_telling(pairs, links, nodes) & (links[:, 0] != links[:, 1]))
    if not len(kept):
        return Modules(np.arange(nodes), np.zeros(nodes))
    kept = kept[np.argsort(-weights[kept], kind="stable")]
    correlations = pairs["spearman"].to_numpy(float) if "spearman" in pairs else weights
    curved = np.sqrt(np.fmax(weights**2 - correlations**2, 0.0))  # none for a category
    links, weights, curved = links[kept], weights[kept], curved[kept]

    labels, shares = _communities(links, weights, nodes, seed), _matrix(links, weights**2, nodes)
    for _ in range(_REASSIGNMENTS):
        labels = _reassigned(labels, shares)
    labels = _merged(labels, links, weights, curved)

    _, firsts, labels, sizes = np.unique(labels, True, True, True)
    numbers = np.argsort(np.lexsort((firsts, -sizes)))[labels]
    inside = weights**2 * (numbers[links[:, 0]] == numbers[links[:, 1]])
    return Modules(numbers, np.bincount(links.ravel(), inside.repeat(2), nodes).astype(float))


def _weights(pairs: pd.DataFrame) -> Vector:
    if "association" not in pairs:
        return np.ones(len(pairs))
    return pairs["association"].fillna(0.0).to_numpy(float)


def _are_telling(pairs: pd.DataFrame, links: IndexMatrix, nodes: int) -> Flags:
    """Keep the significant pairs of columns that are surely related to something.

    Among many true pairs, 5% of false ones could tie every unrelated column to some module.
    """
    if not {"pvalue", "qvalue"} <= set(pairs.columns):
        return np.ones(len(pairs), bool)
    is_significant = pairs["qvalue"].to_numpy() <= SIGNIFICANT
    level = SIGNIFICANT * nodes / 2 / max(pairs.attrs.get("n_pairs", len(pairs)), 1)
    # Simes' test of each column, over its own pairs.
    pvalues = pairs["pvalue"].to_numpy()
    order = np.flatnonzero(is_significant)[np.argsort(pvalues[is_significant], kind="stable")]
    sure = links[order][pvalues[order, None] <= level * (places_by_column(links[order]) + 1)]
    return np.asarray(is_significant & np.isin(links, sure).all(axis=1))


def _matrix(links: IndexMatrix, values: Vector, size: int) -> Any:
    """Sum the values of each link, both ways."""
    one_way = sparse.csr_array((values, (links[:, 0], links[:, 1])), (size, size))
    return one_way + one_way.T


def _communities(links: IndexMatrix, weights: Vector, nodes: int, seed: int) -> Indices:
    """Run the Louvain method on each column's nearest partners, weighted by shared neighbours.

    The links come strongest first. With all of them, a table's main trend would be one module.
    """
    is_near = places_by_column(links) < _NEIGHBOURS
    ends = links[is_near], links[:, ::-1][is_near]
    near = sparse.csr_array((np.ones(len(ends[0])), ends), (nodes, nodes)) + sparse.eye_array(nodes)
    kept = is_near.any(axis=1)
    x, y = links[kept].T
    strengths = weights[kept] ** 2 * is_near[kept].sum(axis=1) * (near[x] * near[y]).sum(axis=1)
    graph = nx.empty_graph(nodes)  # of numbers, whose sets have a fixed order
    graph.add_weighted_edges_from(zip(x.tolist(), y.tolist(), strengths.tolist(), strict=True))
    labels = np.empty(nodes, np.int64)
    for members in nx.community.louvain_communities(graph, resolution=_RESOLUTION, seed=seed):
        labels[list(members)] = min(members)
    return labels


def _reassigned(labels: Indices, shares: Any) -> Indices:
    """Move each column to the module that it follows best, as WGCNA does by its eigengenes."""
    every, sizes = np.arange(len(labels)), np.bincount(labels)
    means = shares @ sparse.csr_array((1 / sizes[labels], (every, labels)))
    cohesion = np.bincount(labels, means[every, labels]) / sizes.clip(1)
    scores = means @ sparse.diags_array(np.where(cohesion > 0, cohesion, np.inf) ** -0.5)
    return np.where(scores.sum(axis=1) > 0, np.ravel(scores.argmax(axis=1)), labels)


def _merged(labels: Indices, links: IndexMatrix, weights: Vector, curved: Vector) -> Indices:
    """Join the modules that one factor drives.

    Nearest partners part a large module, above all by shape: columns that follow a factor have
    only each other among theirs, and so have those that follow its square. A curve ties two such
    parts less closely than a line would, so it needs less, and least if a part has no other tie.
    """
    while True:
        sizes, ends = np.bincount(labels), labels[links]
        sums, curves = (_matrix(ends, values, len(sizes)) for values in (weights, curved))
        within = sums.diagonal() / (sizes * (sizes - 1)).clip(1)
        x, y = (side := sums.tocoo()).coords
        between = np.flatnonzero((x != y) & (within[x] > 0) & (within[y] > 0))
        if not len(between):
            return labels
        x, y, total = x[between], y[between], side.data[between]
        ratios = total / (sizes[x] * sizes[y] * np.sqrt(within[x] * within[y]))
        missed = curves[x, y] / total
        is_curve = (ratios >= _CURVE[0]) & (missed >= _CURVE[1])
        is_satellite = (ratios >= _SATELLITE[0]) & (missed >= _SATELLITE[1])
        is_satellite &= ratios >= 2 / 3 * np.bincount(x, ratios * (ratios >= _SATELLITE[0] / 2))[x]
        joined = np.flatnonzero((ratios >= _ALIKE) | is_curve | is_satellite)
        if not len(joined):
            return labels
        targets, used = np.arange(len(sizes)), set[int]()
        for at in joined[np.argsort(-ratios[joined], kind="stable")]:
            if used.isdisjoint((x[at], y[at])):  # the others are judged again once these are one
                targets[x[at]] = y[at]
            used.update((x[at], y[at]))
        labels = targets[labels]
