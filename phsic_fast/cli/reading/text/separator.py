"""Choose the separator under which the header and the rows agree in their number of fields."""

import csv
import itertools
from collections import Counter
from typing import NamedTuple

from ..values.cells import bare, is_value
from .rows import COMMENT, with_tabs


class _Evidence(NamedTuple):
    """The evidence for a separator, the weightiest first."""

    rows: float  # from the first that agrees with those below it
    is_steady: bool
    share: float  # of the text, which lies in cells that are numbers, dates or times


def choose_separator(lines: list[str]) -> str:
    filled = (line for line in lines if not line.isspace())
    head = list(itertools.islice(itertools.dropwhile(COMMENT.match, filled), 400)) or lines[:400]
    head = head[: max(8, 10**6 // max(map(len, head), default=1))]
    fits = sorted(((fit, sep) for sep in "\t;,|" if (fit := _fit(head, sep))), reverse=True)
    if not fits:
        return " "
    (best, sep), spaces = fits[0], _fit(with_tabs(head), "\t")
    # Text is full of spaces, so they must do better than tie.
    if spaces and spaces.share >= best.share and spaces > best._replace(share=best.share + 0.15):
        return " "
    tied = [other for fit, other in fits[1:] if fit == best]
    if tied := tied or [" "] * (spaces == best and sep in ";|"):
        raise ValueError(f"both {sep!r} and {tied[0]!r} could be the separator; pass --sep")
    return sep


def _fit(lines: list[str], sep: str) -> _Evidence | None:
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
    return _Evidence(
        len(lines) - (ends[start - 1] if start else 0) + lacks_corner / 2,
        widths[start:].count(width) >= 0.8 * len(widths[start:]),
        sum(len(cell) for cell in cells if is_value(cell)) / max(sum(map(len, cells)), 1),
    )
