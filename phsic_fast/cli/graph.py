"""`phsic-fast graph`."""

import sys
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from ..causal import Graph, kiko_graph
from ..causal.graph.discover import check_width, why_unusable
from ..inputs.tables import RawTable
from ..reading.settings import Settings
from ..reading.source import named
from ..rows.options import RowOptions
from .output import GRAPH_FORMAT, check_outputs, note, show, write_graph, write_picture, write_table
from .rows import load_source
from .wording import with_flags

Pairs = tuple[tuple[str, str], ...]


def run(
    *,
    file: str,
    settings: Settings,
    forbid: Pairs,
    require: Pairs,
    tier: tuple[str, ...],
    output: str | None,
    plot: str | None,
    **options: Any,
) -> None:
    check_outputs(file, output, plot, [GRAPH_FORMAT])
    needed = (*(name for pair in (*forbid, *require) for name in pair), *tier)
    source = load_source(file, settings, (), options, listed=needed)
    note(*source.notes)
    rows = RowOptions(time=options["time"], subject=options["subject"], space=options["space"])
    table = rows.read(source.table)
    layout = rows._replace(whole=table).layout({"table": table}).names
    check_width(table.without(layout), "the file")
    names = list(map(str, table.names))
    tiers = [named([text], names) for text in tier]
    table = _usable(table, (*named(needed, names), *layout))
    graph = kiko_graph(table, forbidden=forbid, required=require, tiers=tiers, **options)
    note(*map(with_flags, graph.table.attrs["assumed"]))
    note("This assumes no cycles and no hidden common causes.")

    if output and Path(output).suffix.lower() == GRAPH_FORMAT:
        write_graph(_network(graph), output)
    elif output or not sys.stdout.isatty():
        write_table(graph.table, output)
    elif graph.edges:
        show("\nDirect links, causes first", graph.table)
    else:
        print("No link was found.")
    if plot:
        from .. import plots

        write_picture(plots.graph(graph), plot)


def _usable(table: RawTable, needed: tuple[Any, ...]) -> RawTable:
    """Leave out the columns that could have no link, unless an option names them."""
    reasons = {
        name: why_unusable(values[~np.isnan(values)], kind)
        for name, kind, values in zip(table.names, table.kinds, table.by_column(), strict=True)
        if name not in needed
    }
    note(*(f"Left out {name!r}: it {reason}." for name, reason in reasons.items() if reason))
    return table.without([name for name, reason in reasons.items() if reason])


def _network(graph: Graph) -> "nx.DiGraph[Any]":
    network: nx.DiGraph[Any] = nx.DiGraph()
    network.add_nodes_from(graph.order)
    values = graph.table.drop(columns=["x", "y"]).to_dict("records")
    network.add_edges_from((*ends, row) for ends, row in zip(graph.edges, values, strict=True))
    return network
