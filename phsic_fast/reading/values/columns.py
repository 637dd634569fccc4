"""Decide whether a column holds numbers, dates, times or labels, and read the labels."""

import re
import unicodedata
from collections import Counter, defaultdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool, is_number

from ...inputs.columns import NoVariableError, NumbersAsTextError, read_column
from ...notes import Option, doubt
from ..cells import COMPACT_DATE, DATE, DURATION, SHEET_ERROR, as_text, bare, is_void
from ..contents import Grid, Tally
from ..settings import Settings
from . import numbers, times

_KINDS: list[tuple[str, Any, Any]] = [  # with what finds the cells that do not fit, and the reader
    ("numbers", numbers.strays, numbers.read),
    ("times", lambda cells: cells.only(lambda v: not DURATION.fullmatch(str(v))), times.read_spans),
    ("dates", lambda cells: cells.only(lambda v: not DATE.fullmatch(str(v))), times.read_dates),
]
# A bound, or a number with a remark or a flag.
_NEARLY_NUMBER = re.compile(
    r"([<>≤≥~≈]=? ?|[A-Za-z][a-z]+\.? )-?[\d.,]+( ?[^\W\d]+)?|-?[\d.,]+( ?[-*?†]+| \(.*| [a-z].*)"
)
_CODE = re.compile(r".*\d.*|[A-Z]", re.DOTALL)
_SEVERAL = re.compile(r"(^|[\s;|])-?\d*[.,]\d+[\s,;|]+-?\d*[.,]\d+($|[\s,;|])")
_SLIPS = 1 / 8  # the largest share of a label's rows that another case can have by accident
_GENOTYPE = re.compile(r"((\w)/?\2)+")
_KEEP_CASE = Option("merge_case", False)


def look_dated(frame: pd.DataFrame) -> Any:
    """Say which columns hold dates, by one cell of each."""
    rows = frame.iloc[:: len(frame) // 20 + 1].to_numpy(object)
    firsts = (as_text(cell).strip() for cell in rows[pd.notna(rows).argmax(0), range(len(rows.T))])
    return np.array([DATE.match(text) or COMPACT_DATE.fullmatch(text) for text in firsts], bool)


def with_types(frame: Any, grid: Grid, settings: Settings) -> Any:
    """A column that is in doubt stays as it is, and adds to the grid's `doubts`."""
    frame, kinds = settings.unmarked(frame), np.array([kind.name for kind in frame.dtypes], str)
    is_open = np.isin(kinds, ("object", "str", "string"))
    is_open |= (kinds == "category") & frame.columns.isin(settings.numeric)
    is_open |= np.isin(kinds, ("int64", "float64")) & look_dated(frame) & (not grid.is_typed)
    if parts := [_typed(column, grid, settings) for _, column in frame.loc[:, is_open].items()]:
        others = [] if is_open.all() else [frame.loc[:, ~is_open]]
        joined = pd.concat([*others, *parts], axis=1).copy()  # in few blocks
        places = np.argsort(np.argsort(is_open, kind="stable"))
        frame = joined.iloc[:, places].set_axis(frame.columns, axis=1)
    declared = frame.columns.intersection(list(settings.categorical))
    return frame.astype(dict.fromkeys(declared, "category")) if len(declared) else frame


def _typed(column: Any, grid: Grid, settings: Settings) -> Any:
    def place(value: Any) -> str:
        row = int(np.argmax(codes == merged[value]))
        if settings.transpose:
            return f"under {grid.frame.index.get_level_values(0)[row]!r}"
        return f"line {grid.lines[row]}" if grid.lines else f"row {row + 1}"

    try:
        places, distinct = pd.factorize(column.to_numpy(object))
    except TypeError:  # lists or records, which a screen leaves out
        return column
    # Stored dates and times print in forms that leave no doubt.
    tidy = (v if is_number(v) and not is_bool(v) else bare(str(v)) for v in distinct)
    name, merged = column.name, dict[Any, int]()
    codes = np.array([merged.setdefault(value, len(merged)) for value in tidy] + [-1])[places]
    counts = np.bincount(codes + 1, minlength=len(merged) + 1)[1:].tolist()
    every = Tally(name, list(merged), counts, place, partial(grid.note, name), settings, grid)
    try:
        cells, values = _read(every, grid.is_typed and all(isinstance(v, str) for v in distinct))
    except ValueError as error:
        grid.doubts.append(error)
        return column
    typed = pd.Series(values, [merged[value] for value in cells.values], values.dtype, name)
    return settings.unmarked(typed.reindex(codes).set_axis(column.index))


def _read(every: Tally, is_stored_text: bool) -> tuple[Tally, Any]:
    """Return the cells that are not missing, and a value for each."""
    name, settings = every.name, every.settings
    is_forced = name in settings.numeric or name in every.grid.dates_as_text
    is_labels, is_declared = is_stored_text and not is_forced, name in settings.categorical
    marks = {*settings.na, ""} if is_labels else settings.missing_marks
    if not (cells := every.only(lambda value: value not in marks)).values:
        return cells, pd.Index([], dtype=float)
    voids = set() if is_declared or is_labels else set(filter(is_void, cells.texts))
    filled = cells.only(lambda value: value not in voids)
    is_scale = len(filled.values) < min(max(len(voids), 1), 2)  # such as 0, + and ++
    if not (is_declared or is_labels or is_scale) and (values := _values(filled)) is not None:
        cells = filled
    elif is_forced:
        raise cells.doubt(cells.values[0], "is no number or date", exclude=name)
    else:
        marks, voids = marks - set(settings.not_na), set(filter(SHEET_ERROR.fullmatch, cells.texts))
        cells = every.only(lambda value: value not in marks and value not in voids)
        if "NA" in marks - set(settings.na) and "NA" in every.values:
            _ask_about_na(cells)
        if not is_declared:
            _require_labels(cells, is_labels)
        values = _labels(cells)
    if voids:
        cells.note("these marks are missing values", *sorted(voids))
    return cells, values


def _values(cells: Tally) -> Any:
    """Return None if the cells are labels."""
    is_forced = cells.name in cells.settings.numeric
    if not (is_forced or cells.grid.is_typed) and (dates := times.read_compact(cells)) is not None:
        return dates
    rows, some = sum(cells.counts), cells.values[:: len(cells.values) // 1000 + 1]
    for kind, strays_of, read in _KINDS:
        if strays_of(cells._replace(values=some)).values == some:
            continue
        if not (strays := strays_of(cells)).values:
            return read(cells)
        others = strays.only(lambda value: not _NEARLY_NUMBER.fullmatch(str(value)))
        others = others if kind == "numbers" else strays
        codes = others.only(lambda value: _CODE.fullmatch(str(value)))
        if len(codes.values) > 1 and 50 * sum(codes.counts) >= rows and not is_forced:
            return cells.note("codes that mix text and numbers are labels")
        if 2 * len(others.values) < len(cells.values) or 2 * sum(others.counts) <= rows:
            first, marks = strays.values[0], strays.values[:5]
            cause = f"column {cells.name!r} holds {kind}, but {cells.place(first)} has {first!r}"
            cells.grid.doubts.append(doubt(cause, na=marks, categorical=cells.name))
            fitting = set(cells.values) - set(strays.values)
            read(cells.only(fitting.__contains__))  # for any doubts of its own
            return pd.Index(cells.values, dtype=object)
    return None


def _require_labels(cells: Tally, is_stored: bool) -> None:
    """Refuse several numbers in a cell, and stored text that the library takes for numbers."""
    sample, name = cells.texts[:1000], cells.name
    if not is_stored and 2 * len(several := list(filter(_SEVERAL.search, sample))) > len(sample):
        raise cells.doubt(several[0], "holds several numbers", sep="space", categorical=name)
    try:
        if is_stored:
            read_column(np.repeat(np.array(cells.values, object), cells.counts), "")
    except NoVariableError:
        pass
    except NumbersAsTextError:
        cause = f"column {name!r} stores numbers as text, such as {cells.values[0]!r}"
        raise doubt(cause, numeric=name, categorical=name) from None


def _ask_about_na(cells: Tally) -> None:
    """The column also has NA, which could be Namibia or North America."""
    codes = [text for text in cells.texts if re.fullmatch("[A-Z]{2}|EMEA|APAC|LATAM", text)]
    if len(codes) >= min(2, len(cells.values)) > 0 and 2 * len(codes) >= len(cells.values):
        cause = f"could be a code like {codes[0]!r}, or missing"
        cells.grid.doubts.append(cells.doubt("NA", cause, not_na="NA", na="NA"))


def _labels(cells: Tally) -> Any:
    texts, merges = list(map(as_text, cells.values)), cells.settings.merge_case
    if {text.lower() for text in texts} <= {"true", "false"}:
        return pd.array([text.lower() == "true" for text in texts], "boolean")
    labels = [unicodedata.normalize("NFKC", text) for text in texts]
    labels = labels if len(set(labels)) < len(set(texts)) else texts
    if changed := sorted(set(texts) - set(labels)):
        cells.note("labels that differ only in Unicode form are one", *changed)
    # Labels that seldom repeat are ids or free text, in which a clash of case is chance.
    if merges is False or (merges is None and 4 * len(labels) > 3 * sum(cells.counts)):
        return pd.Index(labels, dtype=object)
    groups, usual = defaultdict[str, Counter[str]](Counter), dict[str, str]()
    for label, count in zip(labels, cells.counts, strict=True):
        groups[label.casefold()][label] += count
    for folded, counts in groups.items():
        (common, most), *others = counts.most_common()
        are_slips = most >= (1 - _SLIPS) * counts.total() and not _GENOTYPE.fullmatch(folded)
        if others and not (merges or (are_slips and len(groups) > 1)):
            cause = f"{common!r} and {others[0][0]!r} in column {cells.name!r} differ only in case"
            raise doubt(cause, merge_case=(True, False))
        usual |= {label: common for label, _ in others}
    if usual:
        cells.note("labels that differ only in case are one", *usual, see=_KEEP_CASE)
    return pd.Index([usual.get(label, label) for label in labels], dtype=object)
