"""Find the table among the rows of a file: below any title, and above any notes or totals."""

import itertools
import re
from collections import Counter

from ...notes import doubt
from ..cells import is_value, is_void
from ..settings import MISSING_MARKS, Settings
from .header import Body, shape
from .rows import COMMENT, SURE_COMMENT, Row, require_table, sample

_JUDGED_COLUMNS = 100
_TOTAL = re.compile(
    r"(?i)((grand|overall) )?(tota+l[se]?|sum(me)?|gesamt|average|avg|mean|median)( \(.*\))?[.:]?"
)
_WIDTHS = re.compile(r"(?i)\d*[sdn](\t\d*[sdn])+\s*")  # the row under the names in USGS's RDB
_STATISTIC = re.compile(r"(?i)(min|max)(imum)?|n|count|s\.?[de]m?\.?|st(d|andard)?\.? ?(dev\w*)?")
_Head = tuple[
    list[str], list[Row], int
]  # the names, the rows that hold them, the data's first line


def find_table(rows: list[Row], settings: Settings) -> tuple[list[str], list[Row], list[str]]:
    """Return the names of the columns, the rows of data, and notes on what was skipped."""
    if not rows:
        raise ValueError("the file is empty")
    plain = [row for row in rows if not COMMENT.match(row.text)] or rows
    usual = Counter(row.width for row in plain[len(plain) // 3 :]).most_common(1)[0][0]
    width = max(row.reach for row in plain if row.width == usual)
    plain = [row for row in rows if not SURE_COMMENT.match(row.text)] or rows
    if [bool(_WIDTHS.fullmatch(row.text)) for row in plain[:3]] == [False, True, False]:
        plain = [row for row in plain if not _WIDTHS.fullmatch(row.text)]

    fitting = [row for row in plain if row.fits(width)]
    names, head, first_line = _find_head(rows, fitting, width, settings)
    # Files that were joined end to end repeat their header.
    repeated = head[0].text if head and not any(map(is_value, names)) else None
    body = [row for row in plain if row.line >= first_line and row.text != repeated]
    body = body[: len(body) - _count_foot(body, width)]
    require_table(body, width)

    notes, used = [], {row.line for row in (*head, *body)}
    if skipped := [row.line for row in rows if row.line not in used]:
        notes.append(f"Skipped as titles, notes or totals: line(s) {_runs(skipped)}.")
    if not head:
        notes.append(f"There is no header, so the columns are named 0 to {width - 1}.")
    elif len(head) > 1:
        notes.append(f"The header is lines {_runs([row.line for row in head])}.")
    elif settings.header is None and any(map(is_value, names[:_JUDGED_COLUMNS])):
        notes.append(f"Line {head[0].line} is the header, though it holds numbers.")
    return names, body, notes


def _find_head(rows: list[Row], fitting: list[Row], width: int, settings: Settings) -> _Head:
    judged = min(width, _JUDGED_COLUMNS)

    def below(at: int) -> Body:
        return Body(sample(fitting[at + 1 :], judged), settings.missing_marks)

    def weigh(at: int) -> str:
        return below(at).weigh(fitting[at].cells(judged))

    def is_full(row: Row) -> bool:
        return 2 * sum(map(bool, row.cells())) > width or (width == 2 == row.reach)

    def stands_apart(at: int) -> bool:
        upper, lower, lowest = fitting[at : at + 3]
        is_prose = ", " in upper.text and ", " not in lower.text
        return is_prose or lower.line - upper.line > lowest.line - lower.line

    # Rows that are mostly empty are titles above a header, and data above data.
    top = next((at for at, row in enumerate(fitting[:50]) if is_full(row)), 0)
    while fitting[top + 2 :] and stands_apart(top) and weigh(top + 1) == "names":
        top += 1
    verdict, count = weigh(top), settings.header_rows or 1
    if top and (verdict == "data" or (settings.header is False and verdict != "names")):
        top, verdict = 0, weigh(0)
    first = fitting[top]
    if settings.header is not False and verdict != "names":
        above = rows[: rows.index(first)]
        if head_above := _head_above(above, first, width, below(top), verdict):
            return head_above
        # With no header between them and the data, only a few words are surely a title.
        last = above[-1] if above and not COMMENT.match(above[-1].text) else None
        if last and (last.reach > max(2, width / 2) or is_value(last.cells(1)[0])):
            require_table([last], width)
    is_header = settings.header or (settings.header is None and settings.header_rows)
    if settings.header is None and not is_header and verdict == "doubt":
        raise doubt(f"line {first.line} could be the header or a row of data", header=(True, False))
    if settings.header is False or (not is_header and verdict == "data"):
        return list(map(str, range(width))), [], first.line

    while top and count > 1 and top + count < len(fitting) and weigh(top + count - 1) == "data":
        top -= 1  # the upper row of the header was mostly empty
    # Transposed, a further row of words is one more variable.
    is_open = not (settings.header_rows or settings.transpose)
    while is_open and count < 4 and fitting[top + count + 2 :]:
        if not below(top + count).is_more_header(fitting[top + count].cells(judged)):
            break
        count += 1
    head = fitting[top : top + count]
    cells = [row.cells(width) for row in head]
    if count > (settings.header_rows or 1 + below(top + count - 1).holds_units(cells[-1])):
        word = max(cells[1], key=len)[:40]
        cause = f"line {head[1].line} has {word!r} and could be more of the header, or data"
        raise doubt(cause, header_rows=(count, 1), na=word)
    names = cells[0]
    if len(set(names)) < width:
        names = [" ".join(filter(None, parts)) for parts in zip(*cells, strict=True)]
    return names, head, head[-1].line + 1


def _head_above(rows: list[Row], first: Row, width: int, body: Body, verdict: str) -> _Head | None:
    """Look for names in the last comment, or in a row without a corner, as R writes it."""
    if not (row := next((row for row in reversed(rows) if re.search(r"\w", row.text)), None)):
        return None
    names = row.cells(row.width)
    if COMMENT.match(row.text) and verdict != "doubt":
        names = names if len(names) > 1 else names[0].split()
        names[0] = re.sub(r"^[#!]+\s*(?!\s|of |$)", "", names[0])
        names = names[len(names) > width and not names[0].strip("#!") :]
        if len(set(names)) == len(names) == width:
            return names, [row], first.line
    elif row.width == width - 1 and body.has_row_names():
        return ["", *names], [row], first.line
    return None


def _count_foot(rows: list[Row], width: int) -> int:
    full = sample([row for row in rows if row.fits(width) and row.reach > 1], 1)
    shapes = {shape(cells[0]) for cells in full}
    starts_with_value = 2 * sum(is_value(cells[0]) for cells in full) > len(full)

    def is_label(cell: str) -> bool:
        return not (cell in MISSING_MARKS or is_void(cell) or is_value(cell))

    def role(row: Row) -> str | None:
        cells = row.cells()
        at, label = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
        # Average is also a grade, and Max a name, so those must stand beside numbers alone.
        is_beside_numbers = "total" in label.lower() or not any(map(is_label, cells[at + 1 :]))
        if is_beside_numbers and (_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)):
            alike = (other for other in rows if label in other.text and other is not row)
            if not any(other.cells(at + 1)[at] == label for other in alike):
                return "total" if _TOTAL.fullmatch(label) else "statistic"
        if at or width == 1 or is_value(label) or (row.fits(width) and row.reach > 1):
            return None
        if re.match(r"(?i)(sources?|notes?):|\*+ ?\w", label):
            return "note"
        is_whole = not row.fits(width) and row.text.endswith("\n")
        is_prose = label.count(" ") > 1 or is_whole or starts_with_value
        is_new = shape(label) not in shapes and not any(map(is_value, cells))
        return "note" if is_prose and is_new else None

    roles = list(itertools.takewhile(bool, map(role, reversed(rows[2:]))))
    if "total" not in roles:
        return len(list(itertools.takewhile("note".__eq__, roles)))
    return len(roles) - (roles[-1] == "statistic" and roles.count("statistic") == 1)


def _runs(numbers: list[int]) -> str:
    runs = itertools.groupby(enumerate(numbers), lambda item: item[1] - item[0])
    members = ([number for _, number in run] for _, run in runs)
    spans = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in members]
    return ", ".join(spans[:10]) + " and more" * (len(spans) > 10)
