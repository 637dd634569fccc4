"""Choose the reader for a file."""

from collections.abc import Callable
from pathlib import Path

from ...runtime.limits import require_file_size
from ..contents import Annotated, Grid
from ..settings import Settings
from ..text.layout import find_table
from ..text.parse import parse
from ..text.rows import choose_separator, split
from . import arff, arrays, genomics, labelled, workbooks
from .opening import COMPRESSED, read_lines

_BINARY: dict[str, Callable[[str], Grid | Annotated]] = {
    **dict.fromkeys((".parquet", ".pq"), arrays.read_parquet),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), arrays.read_feather),
    **dict.fromkeys(labelled.PACKAGES, labelled.read_package),
    ".npy": arrays.read_npy,
}


def read_file(path: str, settings: Settings) -> Grid | Annotated:
    """The path "-" is standard input."""
    file = Path(path.lower())
    if settings.layer is not None and file.suffix != ".h5ad":
        raise ValueError("--layer is for .h5ad files")
    if path != "-":
        if Path(path).is_dir():
            return arrays.read_10x(Path(path))
        require_file_size(Path(path).stat().st_size)
    if file.suffix == ".h5ad":
        return arrays.read_h5ad(path, settings.layer)
    if file.suffix in _BINARY:
        return _BINARY[file.suffix](path)
    if file.suffix in workbooks.SUFFIXES:
        return workbooks.read_sheet(path, settings)
    suffix = Path(file.stem).suffix if file.suffix in COMPRESSED else file.suffix
    if suffix == ".mtx":
        return arrays.read_matrix_market(path)
    lines = read_lines(path, settings.encoding)
    if suffix == ".arff":
        return arff.read_arff(lines, settings)
    if not settings.skip and (grid := genomics.read_expression(lines, suffix, settings)):
        return grid

    lines = lines[settings.skip :]
    rows = split(lines, settings.sep or choose_separator(lines), settings.skip)
    names, body, notes = find_table(list(rows), settings)
    return Grid(parse(names, body, settings), lines=[row.line for row in body], notes=notes)
