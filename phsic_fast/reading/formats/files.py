"""Choose the reader for a file."""

import re
from pathlib import Path
from typing import Any

from ...notes import Note, Option
from ...runtime.limits import require_file_size
from ..settings import Settings
from ..text.layout import find_table
from ..text.parse import parse
from ..text.rows import choose_separator, split
from . import arff, arrays, genomics, labelled, records, workbooks
from .opening import COMPRESSED, read_lines

_BINARY = {
    **dict.fromkeys((".parquet", ".pq"), arrays.read_parquet),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), arrays.read_arrow),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), workbooks.read_sheet),
    **dict.fromkeys(labelled.PACKAGES, labelled.read_package),
    ".npy": arrays.read_npy,
    ".h5ad": arrays.read_h5ad,
}


def read_file(path: str, settings: Settings) -> Any:
    """Return a `Grid`, or cells. The path "-" is standard input."""
    file = Path(path.lower())
    if settings.layer is not None and file.suffix != ".h5ad":
        raise ValueError(Note("option", "{} is for .h5ad files", Option("layer")))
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
    if suffix == ".arff":
        return arff.read_arff(lines, settings)
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'[\s\[]*\{\s*"', start):
        return records.read_json(lines)
    if not settings.skip and (grid := genomics.read_expression(lines, start, suffix, settings)):
        return grid
    rows = split(lines, settings.sep or choose_separator(lines), settings.skip)
    names, body, notes = find_table(list(rows), settings)
    grid = parse(names, body, settings)
    grid.notes = notes
    return grid
