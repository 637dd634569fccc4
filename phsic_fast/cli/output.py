"""Lay results out for a person, or write them whole or not at all, with names that stay text."""

import csv
import json
import math
import os
import re
import shutil
import sys
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ..extras import require_extra
from ..runtime.files import PAGE_FORMATS, replacing, require_writable
from ..text import format_pvalue, printable

_HIDDEN = ("phsic", "strength", "log_pvalue")
_TABLE_FORMATS = (".csv", ".tsv", ".parquet", ".json")
GRAPH_FORMAT = ".graphml"
_PICTURE_FORMATS = (".png", ".svg", ".pdf")
_10X_NAMES = ("barcodes.tsv", "features.tsv", "genes.tsv")


def note(*lines: object) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def show(title: str, table: pd.DataFrame, hidden: tuple[str, ...] = _HIDDEN) -> None:
    columns = {
        str(name): [_cell(value, str(name)) for value in column]
        for name, column in table.items()
        if name not in hidden
    }
    if "pvalue" in columns:
        columns["pvalue"] = list(map(format_pvalue, table["log_pvalue"]))
    is_name = {name: table[name].dtype.kind not in "fiu" for name in columns}
    taken = sum(max(map(len, [name, *columns[name]])) + 2 for name in columns if not is_name[name])
    room = (shutil.get_terminal_size().columns - taken) // max(sum(is_name.values()), 1) - 2
    padded = []
    for name, cells in columns.items():
        cells = [name, *(printable(cell, max(room, 16)) for cell in cells)]
        widest = max(map(_width, cells))
        pads = [(cell, " " * (widest - _width(cell))) for cell in cells]
        padded.append([cell + pad if is_name[name] else pad + cell for cell, pad in pads])
    print(title, *("  ".join(row).rstrip() for row in zip(*padded, strict=True)), sep="\n")


def _cell(value: Any, name: str) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    if name == "qvalue":
        return format_pvalue(math.log(max(value, 1e-310)))
    return f"{value:.3g}" if name.endswith("hsic") else f"{value:.3f}"


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in text
    )


def check_outputs(
    source: str, output: str | None, plot: str | None = None, more_formats: Collection[str] = ()
) -> None:
    """Fail now, rather than after the work."""
    if output is not None:
        _check_writable("-o", output, (*_TABLE_FORMATS, *more_formats), source)
    if plot is not None:
        _check_writable("--plot", plot, _PICTURE_FORMATS, source)


def _check_writable(option: str, path: str, formats: Collection[str], source: str) -> None:
    target, suffix = Path(path).resolve(), Path(path).suffix.lower()
    with suppress(OSError):  # the target may not exist yet
        read = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        if os.path.samestat(read, target.stat()):
            raise ValueError(f"{option} names the input file, which is never overwritten")
    if target.parent == Path(source).resolve() and target.name.endswith(_10X_NAMES):
        raise ValueError(f"{option} names a file of the input folder, which is never overwritten")
    if suffix not in formats:
        raise ValueError(f"{option} must end in one of {', '.join(formats)}, got {path!r}")
    if suffix == ".parquet":
        require_extra("pyarrow", "parquet", "Writing Parquet")
    if suffix in _PICTURE_FORMATS:
        require_extra("matplotlib", "plot", "Plotting")
    if suffix in PAGE_FORMATS:
        require_extra("bokeh", "plot", "A report")
    require_writable(path)


def write_table(table: pd.DataFrame, path: str | None) -> None:
    """Write to `path` in the format of its extension, or else CSV to standard output."""
    if path is None:
        _write_inert(table, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    suffix = Path(path).suffix.lower()
    with replacing(path) as temporary:
        if suffix == ".parquet":
            table.to_parquet(temporary, index=False)
        elif suffix == ".json":  # pandas would keep only 15 digits
            finite = table.replace([float("inf"), -float("inf")], None)
            records = finite.astype(object).where(finite.notna(), None).to_dict("records")
            temporary.write_text(json.dumps(records) + "\n", encoding="utf-8")
        else:
            _write_inert(table, temporary, "\t" if suffix == ".tsv" else ",")


def write_graph(graph: Any, path: str) -> None:
    """Write a graph of networkx, which this changes."""
    import networkx as nx

    names: dict[Any, str] = {}
    taken: set[str] = set()
    for node in sorted(graph, key=lambda node: printable(node) != node):
        name = printable(node)  # XML cannot hold control characters
        while name in taken:
            name += "′"
        taken.add(names.setdefault(node, name))
    nx.set_node_attributes(graph, names, "label")
    for *_, values in graph.edges(data=True):
        values.update({"x": names[values["x"]]} if "x" in values else {})
        for key in [key for key, value in values.items() if value in (math.inf, -math.inf)]:
            del values[key]  # readers spell it in different ways
    with replacing(path) as temporary:
        nx.write_graphml(nx.relabel_nodes(graph, names), temporary, named_key_ids=True)


def write_picture(figure: Any, path: str) -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary, format=Path(path).suffix[1:].lower(), dpi=120)


def _write_inert(table: pd.DataFrame, target: Any, sep: str) -> None:
    """Defuse names that a spreadsheet would run as formulas, or a terminal as commands."""
    # A spreadsheet may split at another separator than ours, and so start a cell within a name.
    others = ";" if sep == "," else ";,"
    formula = re.compile(rf'(^|[{others}])(?=[\s"]*[-=+@＝＋－＠])')
    texts, is_split = {}, False
    for label, column in table.items():
        if column.dtype.kind not in "fiub":
            names = {
                name: formula.sub(r"\1'", printable(name)) for name in column.dropna().unique()
            }
            texts[str(label)] = column.map(names)
            is_split |= any(";" in text for text in names.values())
    quoting: Any = csv.QUOTE_NONNUMERIC if is_split else csv.QUOTE_MINIMAL
    table.assign(**texts).to_csv(target, sep=sep, index=False, quoting=quoting)
