"""Choose the separator and split lines into rows, parsing no more than their layout needs."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...notes import doubt
from ..cells import bare, is_value

COMMENT = re.compile(r"[#!^](?!N/A|[A-Z/0]+[!?])")
SURE_COMMENT = re.compile(r"[#!]+\s")  # unlike a first cell such as #ff0000
_WORD = re.compile(r'(?:"[^"]*")+|\S+')
_SPACE = re.compile(r'("[^"]*")| ')
_BLANK = ' \t\n\xa0,;|"'


class Row(NamedTuple):
    line: int
    text: str
    sep: str
    width: int  # in fields
    reach: int  # the width without the empty fields at the end

    def fits(self, width: int) -> bool:
        return self.reach <= width <= self.width

    def cells(self, count: int | None = None) -> list[str]:
        """Return the first `count` cells, or by default all up to the last that is filled."""
        count = self.reach if count is None else count
        if '"' in self.text:
            fields = next(csv.reader([self.text], delimiter=self.sep, skipinitialspace=True))
        else:
            fields = self.text.split(self.sep, count)
        return [*map(bare, fields[: min(count, self.reach)]), *[""] * (count - self.reach)]


def split(lines: list[str], sep: str, skipped: int = 0) -> Iterator[Row]:
    """Yield the rows that are not blank. A quoted cell can span lines."""
    if sep == " ":
        sep, lines = "\t", _with_tabs(lines)
    remaining, at = iter(lines), 0
    for line in remaining:
        taken = 1
        if '"' in line and not (SURE_COMMENT.match(line) and line.count('"') % 2):
            source = itertools.chain([line], remaining, ["\n"])
            reader = csv.reader(source, delimiter=sep, skipinitialspace=True)
            try:
                fields = next(reader)
            except csv.Error:
                fields = []
            if not fields or at + reader.line_num > len(lines):
                cause = f"a quote on line {skipped + at + 1} is never closed"
                raise ValueError(f"{cause}; is the file truncated?")
            taken, width = reader.line_num, len(fields)
            while fields and not fields[-1].strip(_BLANK):
                fields.pop()
            line, reach = "".join(lines[at : at + taken]), len(fields)
        else:
            filled, width = len(line.rstrip(_BLANK + sep)), line.count(sep) + 1
            reach = filled and width - line.count(sep, filled)
        if reach:
            yield Row(skipped + at + 1, line, sep, width, reach)
        at += taken


def _with_tabs(lines: list[str]) -> list[str]:
    """A run of spaces is one separator, unless the rows agree only if each space is one."""

    def agree(rows: list[str]) -> bool:
        return len({row.count("\t") for row in rows if not row.isspace()}) == 1

    runs = ["\t".join(_WORD.findall(line)) + "\n" * line.endswith("\n") for line in lines]
    if agree(runs):
        return runs
    singles = [_SPACE.sub(lambda match: match[1] or "\t", line) for line in lines]
    return singles if agree(singles) else runs


def sample(rows: list[Row], count: int) -> list[list[str]]:
    """Return the first cells of rows at even steps: about a hundred rows, or fewer if long."""
    step = len(rows) // max(min(100, 100_000 // count), 4) or 1
    return [row.cells(count) for row in rows[::step]]


def require_table(rows: list[Row], width: int) -> None:
    if not rows:
        raise ValueError("the file has a header but no rows")
    for row in rows:
        if not row.fits(width):
            cause = f"line {row.line} has {row.width} field(s) where the table has {width}"
            raise doubt(f"{cause}, so the file may be truncated", sep=None, skip=None)


def choose_separator(lines: list[str]) -> str:
    """Return that under which the header and the rows agree in their number of fields."""
    filled = (line for line in lines if not line.isspace())
    head = list(itertools.islice(itertools.dropwhile(COMMENT.match, filled), 400)) or lines[:400]
    head = head[: max(8, 10**6 // max(map(len, head), default=1))]
    fits = sorted(((fit, sep) for sep in "\t;,|" if (fit := _fit(head, sep))), reverse=True)
    if not fits:
        return " "
    (best, sep), spaces = fits[0], _fit(_with_tabs(head), "\t")
    rows, is_steady, share = best
    # Text is full of spaces, so they must do better than tie.
    if spaces and spaces[-1] >= share and spaces > (rows, is_steady, share + 0.15):
        return " "
    tied = [other for fit, other in fits[1:] if fit == best]
    if tied := tied or [" "] * (spaces == best and sep in ";|"):
        raise doubt(f"both {sep!r} and {tied[0]!r} could be the separator", sep=None)
    return sep


def _fit(lines: list[str], sep: str) -> tuple[float, bool, float] | None:
    """Return the evidence for a separator, the weightiest first."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    try:
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    except (csv.Error, ValueError):  # a whole long line as one field, or no line
        return None
    widths = list(map(len, rows))
    width = Counter(widths[len(rows) // 3 :]).most_common(1)[0][0]
    if width < 2:
        return None
    runs = (at for at in range(len(rows)) if set(widths[at : at + 3]) == {width})
    start = next(runs, widths.index(width))
    lacks_corner = start > 0 and widths[start - 1] == width - 1
    cells = [bare(cell) for row in rows[start:][-40:] for cell in row[:50]]
    count = len(lines) - (ends[start - 1] if start else 0) + lacks_corner / 2
    is_steady = widths[start:].count(width) >= 0.8 * len(widths[start:])
    in_values = sum(map(len, filter(is_value, cells))) / max(sum(map(len, cells)), 1)
    return count, is_steady, in_values
