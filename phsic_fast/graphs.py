"""The pairs of a screen as a network, with modules."""

from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from .inputs.options import Seed, as_generator
from .runtime.limits import require_memory
from .screening.ranking import SIGNIFICANT
from .screening.topk import places_by_column

_BYTES_AN_EDGE = 1500
_RESOLUTION = 0.6  # at 1, a set of columns that are all related can be cut in two


def network(pairs: pd.DataFrame, *, rng: Seed = 0) -> "nx.Graph[Any]":
    """Make a graph with a node for each column and an edge for each pair, and find its modules.

    A module is a set of columns that are related more to each other than to the rest, by the
    Louvain method. Only significant pairs count towards it, so a column with none stands alone.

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
        Each node has a "module", numbered from 0 for the largest. Each edge has the values of its
        pair that are not missing, and its association as "weight". With a lag it also has "x", the
        column that leads by it. A column of `other` that shares its name with one of the table
        gains " (other)".
    """
    if not (isinstance(pairs, pd.DataFrame) and {"x", "y"} <= set(pairs.columns)):
        raise ValueError("pairs must have the columns x and y, as the result of screen does")
    remedy = "Screen with per_column, which keeps only each column's best partners."
    require_memory(len(pairs) * _BYTES_AN_EDGE, f"A network of {len(pairs):,} pairs", remedy)
    seed, ends = int(as_generator(rng).integers(2**31)), named_ends(pairs)
    weights = pairs["association"].fillna(0.0) if "association" in pairs else np.ones(len(pairs))
    values = pairs.drop(columns=["x", "y"]).assign(weight=weights)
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
    counts = _are_telling(pairs, links, len(places))
    modules = _modules_of(len(places), links[counts], np.asarray(weights)[counts], seed)
    nx.set_node_attributes(graph, dict(zip(places, modules.tolist(), strict=True)), "module")
    return graph


def named_ends(pairs: pd.DataFrame) -> list[tuple[Hashable, Hashable]]:
    """Return each pair's names, made different where two tables use the same."""
    xs, ys = pairs["x"].tolist(), pairs["y"].tolist()
    if pairs.attrs.get("across") and not set(xs).isdisjoint(ys):
        ys = [f"{name} (other)" for name in ys]
    return list(zip(xs, ys, strict=True))


def _are_telling(pairs: pd.DataFrame, links: Any, nodes: int) -> Any:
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
    return is_significant & np.isin(links, sure).all(axis=1)


def _modules_of(nodes: int, links: Any, weights: Any, seed: int) -> Any:
    """Number the modules by falling size. Nodes are numbers, whose sets have a fixed order."""
    graph, shares = nx.empty_graph(nodes), np.square(weights) + 1e-6  # of variance
    graph.add_weighted_edges_from(zip(*links.T.tolist(), shares.tolist(), strict=True))
    communities = nx.community.louvain_communities(graph, resolution=_RESOLUTION, seed=seed)
    modules = np.empty(nodes, np.int64)
    communities.sort(key=lambda members: (-len(members), min(members)))
    for number, members in enumerate(communities):
        modules[list(members)] = number
    return modules
