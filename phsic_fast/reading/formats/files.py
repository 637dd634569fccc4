"""Choose the reader for a file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...notes import Note, Option
from ...runtime.limits import require_file_size
from ..settings import Settings
from ..text.layout import find_table
from ..text.parse import parse
from ..text.rows import choose_separator, split
from . import arff, arrays, genomics, labelled, large, records, workbooks
from .opening import COMPRESSED, read_lines

_BINARY = {
    **dict.fromkeys((".parquet", ".pq"), arrays.read_parquet),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), arrays.read_arrow),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), workbooks.read_sheet),
    **dict.fromkeys(labelled.PACKAGES, labelled.read_package),
    ".npy": arrays.read_npy,
    ".h5ad": arrays.read_h5ad,
}
_TEXTS = [  # known by their names, or by how they start
    ((".arff",), r"(?i)@relation\s", arff.read_arff),
    ((".json", ".jsonl", ".ndjson"), r'[\s\[]*\{\s*"', records.read_json),
    ((".gct",), r'"?#1\.[23][\s"]+\d+\t\d', genomics.read_gct),
    ((), r'"?!Series_', genomics.read_series),
    ((), rf"(#....+?\n?)?{genomics.COUNTS_HEADER}", genomics.read_counts),
]


def read_file(path: str, settings: Settings, may_stream: bool = False) -> Any:
    """Return a `Grid`, a `StoredGrid` or cells. The path "-" is standard input."""
    file = Path(path.lower())
    if settings.layer is not None and file.suffix != ".h5ad":
        raise ValueError(Note("option", "{} is for .h5ad files", Option("layer")))
    if may_stream and (stored := large.open_large(path, settings)):
        return stored
    if path != "-":
        if Path(path).is_dir():
            return arrays.read_10x(Path(path))
        require_file_size(Path(path).stat().st_size)
    if file.suffix in _BINARY:
        return _BINARY[file.suffix](path, settings)
    suffix = Path(file.stem).suffix if file.suffix in COMPRESSED else file.suffix
    if suffix == ".mtx":
        return arrays.read_matrix_market(path)
    lines = read_lines(path, settings.encoding)[settings.skip :]
    start = "".join(line[:100] for line in lines[:3])
    for suffixes, pattern, read in _TEXTS:
        if suffix in suffixes or (not settings.skip and re.match(pattern, start)):
            return read(lines, settings)
    rows = split(lines, settings.sep or choose_separator(lines), settings.skip)
    names, body, notes = find_table(list(rows), settings)
    return replace(parse(names, body, settings), notes=notes)
