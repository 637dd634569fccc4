"""A sheet of a workbook, whose cells keep their types."""

import re
import zipfile
from typing import Any

import pandas as pd

from ...extras import require_extra
from ...inputs.options import suggestion
from ...notes import doubt
from ...runtime.limits import require_file_size
from ..cells import as_text, is_value
from ..contents import Grid
from ..settings import Settings
from ..text.layout import find_table
from ..text.rows import split
from .opening import damage

_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_AS_TEXT = "\u200b"  # before a text cell that would pass for a number


def read_sheet(path: str, settings: Settings) -> Grid:
    cells = _cells(path, settings.sheet)
    # A sheet with no number or date in it was pasted from text, and declares nothing.
    is_typed = any(not isinstance(cell, str) for row in cells for cell in row)
    # A sheet has titles and notes just as text does, so its layout is found from how it looks.
    lines = [",".join(_shown(cell, is_typed) for cell in row) + "\n" for row in cells]
    rows = list(split(lines[settings.skip :], ",", settings.skip))
    names, body, notes = find_table(rows, settings)
    values = [[None if c == "" else c for c in cells[row.line - 1][: len(names)]] for row in body]
    frame = pd.DataFrame(values, dtype=object).infer_objects()
    frame.columns = pd.Index([name.replace(_AS_TEXT, "") for name in names])
    return Grid(frame, [row.line for row in body], notes=notes)


def _shown(cell: Any, is_typed: bool) -> str:
    if not isinstance(cell, str):
        text = as_text(cell).removesuffix(" 00:00:00")
    elif is_value(text := " ".join(cell.splitlines()).replace('"', '""')) and is_typed:
        text = _AS_TEXT + text
    return f'"{text}"' if "," in text or '"' in text else text


def _cells(path: str, sheet: str | None) -> list[list[Any]]:
    calamine = require_extra("python_calamine", "excel", "Reading Excel")
    if zipfile.is_zipfile(path):
        with damage("Excel"), zipfile.ZipFile(path) as archive:
            require_file_size(sum(_unpacked_size(archive, one) for one in archive.infolist()))
    with damage("Excel"), calamine.CalamineWorkbook.from_path(path) as book:
        worksheet = calamine.SheetTypeEnum.WorkSheet
        names = [tab.name for tab in book.sheets_metadata if tab.typ == worksheet]
        merges = not path.lower().endswith(".ods")  # the library cannot find those
        asked = [name for name in names if sheet in (None, name)]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in asked}
    filled = [name for name, tab in sheets.items() if tab.height]
    if sheet is not None and not sheets:
        raise ValueError(f"the workbook has no sheet {sheet!r}.{suggestion(sheet, names)}")
    if len(filled) > 1:
        raise doubt(f"the workbook has the sheets {filled}", sheet=None)
    if not filled:
        return []
    with damage("Excel"):
        chosen = sheets[filled[0]]
        cells: list[list[Any]] = chosen.to_python(skip_empty_area=False)
    # A cell that is merged down a column holds for each of its rows.
    for (top, left), (bottom, right) in chosen.merged_cell_ranges if merges else ():
        for row in cells[top + 1 : bottom + 1] if left == right < len(cells[0]) else ():
            row[left] = cells[top][left]
    return [row[chosen.start[1] :] for row in cells]


def _unpacked_size(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """One far cell makes a sheet as large as the rectangle up to it."""
    with archive.open(member) as stream:
        letters, rows = [*_LAST_CELL.findall(stream.read(4096)), (b"", 0)][0]
    columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters)))
    return int(max(member.file_size, 8 * columns * int(rows)))
