"""Find the table among the lines of a text file: below any title, and above any notes."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from .cells import is_number, is_value, uses_decimal_commas, uses_decimal_points
from .header import is_header
from .settings import Settings, mentioned

_BLANK = ' \t\n\xa0,;|"'
_QUOTED = re.compile(r'"[^"]*"')
_WORD = re.compile(r'"[^"]*"|\S+')
_COMMENT = re.compile(r"[#!](?!N/A)")
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)

T = TypeVar("T")


@dataclass
class Grid:
    """A table as its reader gave it, before its columns have types."""

    frame: pd.DataFrame
    names_rows: bool = False  # whether the frame's index does
    lines: list[int] | None = None  # of the rows, in a text file
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)


class _Row(NamedTuple):
    line: int
    text: str
    width: int  # in fields
    reach: int  # the width without the empty fields at the end


class _Stream(io.RawIOBase):
    """Hands rows to the parser without joining them, which would copy the whole file."""

    def __init__(self, rows: list[_Row]) -> None:
        batches = (rows[start : start + 16] for start in range(0, len(rows), 16))
        self._texts = ("".join(row.text for row in batch).encode() for batch in batches)
        self._current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._current.readinto(buffer):
            return count
        self._current = io.BytesIO(next(self._texts, b""))
        return self._current.readinto(buffer)


def read_grid(lines: list[str], settings: Settings) -> Grid:
    lines = lines[settings.skip :]
    sep = settings.sep or _separator(lines)
    if sep == " ":
        sep, lines = "\t", ["\t".join(_WORD.findall(line)) + "\n" for line in lines]
    rows = list(_rows(lines, sep, settings.skip))
    if not rows:
        raise ValueError("the file is empty")

    def cells(row: _Row) -> list[str]:
        fields = next(csv.reader([row.text], delimiter=sep, skipinitialspace=True))
        return [cell.strip() for cell in fields[: row.reach]]

    usual = Counter(row.width for row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    width = max(row.reach for row in rows if row.width == usual)
    notes = []
    while len(rows) > 1 and _is_title(cells(rows[0]), rows[0], cells(rows[1]), width):
        notes.append(rows.pop(0).line)
    while len(rows) > 2 and _is_footer(cells(rows[-1]), rows[-1], width):
        notes.append(rows.pop().line)

    first = cells(rows[0])
    lacks_corner = rows[0].width == width - 1  # as R writes a table with row names
    first = [""] * lacks_corner + first
    first += [""] * (width - len(first))
    for row in rows[lacks_corner:]:
        if not row.reach <= width <= row.width:
            raise ValueError(
                f"line {row.line} has {row.width} field(s) where the table has {width}; the file "
                "may be truncated, or need --sep or --skip"
            )
    header = settings.header
    if header is None:
        sample = [cells(row) for row in _spread(rows[1:], 100, len(rows[-1].text))]
        header = is_header(first, sample, settings.missing_marks, rows[0].line)
    if lacks_corner and not header:
        raise ValueError(f"line {rows[0].line} has one field too few; pass --skip if it is a title")
    names = first if header else list(map(str, range(width)))
    grid = _parse(rows[header:], sep, names, settings)
    if notes:
        grid.notes.append(f"Skipped as titles or notes: line(s) {_runs(sorted(notes))}.")
    if not header:
        grid.notes.append(f"There is no header, so the columns are named 0 to {width - 1}.")
    elif settings.header is None and any(map(is_number, names)):
        grid.notes.append(f"Line {rows[0].line} is the header, though it holds numbers.")
    return grid


def _separator(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip(_BLANK)]
    middle = filled[len(filled) * 2 // 5 : len(filled) - len(filled) // 4]
    sample = [
        re.sub(r"[^\t;|,]+", "", _QUOTED.sub("", line)) + "."
        for line in _spread(middle, 40, len(filled[-1]) if filled else 1)
        if line.count('"') % 2 == 0
    ]
    if 2 * sample.count(".") >= len(sample):
        return " "
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","]  # a comma beside the others is a decimal mark
    try:
        return sniffer.sniff("\n".join(sample), "\t;|,").delimiter
    except csv.Error:
        raise ValueError(
            "the lines differ in their number of fields; pass the separator with --sep to "
            "find out where, or --skip if the table starts further down"
        ) from None


def _spread(lines: list[T], count: int, length: int) -> list[T]:
    """Take about `count` lines at even steps, or a few if they are very long."""
    return lines[:: len(lines) // (count if length < 20_000 else 8) or 1]


def _rows(lines: list[str], sep: str, skipped: int) -> Iterator[_Row]:
    """Yield the rows that are not blank. A quoted cell can span lines."""
    remaining, at = iter(lines), 0
    for line in remaining:
        if '"' in line and not _COMMENT.match(line):
            reader = csv.reader(
                itertools.chain([line], remaining, ["\n"]), delimiter=sep, skipinitialspace=True
            )
            try:
                fields = next(reader)
            except csv.Error:
                fields = []
            if not fields or at + reader.line_num > len(lines):
                raise ValueError(
                    f"a quote on line {skipped + at + 1} is never closed; is the file truncated?"
                )
            taken, width = reader.line_num, len(fields)
            while fields and not fields[-1].strip(_BLANK):
                fields.pop()
            reach = len(fields)
        else:
            filled, taken, width = len(line.rstrip(_BLANK + sep)), 1, line.count(sep) + 1
            reach = filled and width - line.count(sep, filled)
        if reach:
            yield _Row(skipped + at + 1, "".join(lines[at : at + taken]), width, reach)
        at += taken


def _is_title(cells: list[str], row: _Row, following: list[str], width: int) -> bool:
    if is_number(cells[0]) or width == 1:
        return False
    header_follows = not any(map(is_value, following))
    if row.width == width - 1:  # or it is a header with no corner
        return header_follows or len(following) < width
    if row.width < width or row.reach > width:
        return header_follows or row.reach <= 2 or len(following) < width
    filled = sum(map(bool, cells))
    if filled == 1 and cells[0]:
        return width > 2 or header_follows
    return 2 * filled <= width and header_follows and row.reach < width


def _is_footer(cells: list[str], row: _Row, width: int) -> bool:
    if _TOTAL.fullmatch(cells[0]) or (_COMMENT.match(cells[0]) and row.width != width):
        return True
    is_cut_off = row.width < width and not row.text.endswith("\n") and " " not in cells[0]
    is_short = row.reach == 1 < width or 2 * row.width <= width
    return is_short and not is_cut_off and not any(map(is_value, cells))


def _parse(rows: list[_Row], sep: str, names: list[str], settings: Settings) -> Grid:
    if not rows:
        raise ValueError("the file has a header but no rows")
    declared = mentioned(settings.categorical)
    as_text = [at for at, name in enumerate(names) if name in declared]

    def parse(decimal: str) -> pd.DataFrame:
        return pd.read_csv(
            io.BufferedReader(_Stream(rows)),
            sep=sep,
            header=None,
            names=range(len(names)),
            usecols=range(len(names)),
            dtype=dict.fromkeys(as_text, str) or None,
            decimal=decimal,
            na_values=list(settings.missing_marks),
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        ).copy()  # joins the columns into blocks, which later steps need to be quick

    decimal = settings.decimal
    frame = parse(decimal or ".")
    if decimal is None and uses_decimal_commas(frame.drop(columns=as_text)):
        decimal, frame = ",", parse(",")
    elif decimal is None and uses_decimal_points(frame):
        decimal = "."
    frame.columns = pd.Index(names)
    return Grid(frame, lines=[row.line for row in rows], decimal=decimal)


def _runs(numbers: list[int]) -> str:
    runs = itertools.groupby(enumerate(numbers), lambda item: item[1] - item[0])
    members = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in members)
