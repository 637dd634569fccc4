"""Decide whether a column holds numbers, dates, times or labels, and read the labels."""

import contextlib
import datetime
import re
import unicodedata
from collections import Counter, defaultdict
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from ...inputs.columns import NoVariableError, NumbersAsTextError, read_column
from ...notes import Note, Option, doubt
from ..cells import COMPACT_DATE, DATE, SHEET_ERROR, as_text, bare, is_void
from ..contents import Grid
from ..settings import Settings
from . import numbers, times
from .tally import Tally

_KINDS = (
    ("numbers", numbers.fits, numbers.read),
    ("times", times.fit_durations, times.read_durations),
    ("dates", times.fit_dates, times.read_dates),
)
# A bound, or a number with a remark or a flag.
_NEARLY_NUMBER = re.compile(
    r"([<>≤≥~≈]=? ?|[A-Za-z][a-z]+\.? )-?[\d.,]+( ?[^\W\d]+)?|-?[\d.,]+( ?[-*?†]+| \(.*| [a-z].*)"
)
_CODE = re.compile(r".*\d.*|[A-Z]", re.DOTALL)
_SEVERAL = re.compile(r"(^|[\s;|])-?\d*[.,]\d+[\s,;|]+-?\d*[.,]\d+($|[\s,;|])")
_SLIPS = 1 / 8  # the largest share of a label's rows that another case can have by accident
_GENOTYPE = re.compile(r"((\w)/?\2)+")
_CASES = "labels that differ only in case are one ({} parts them)"


def look_dated(frame: pd.DataFrame) -> Any:
    """Say which columns hold dates, by one cell of each."""
    rows = frame.iloc[:: len(frame) // 20 + 1].to_numpy(object)
    firsts = (as_text(cell).strip() for cell in rows[pd.notna(rows).argmax(0), range(len(rows.T))])
    return np.array([DATE.match(text) or COMPACT_DATE.fullmatch(text) for text in firsts], bool)


def with_types(frame: pd.DataFrame, grid: Grid, settings: Settings) -> Any:
    """A column that is in doubt stays as it is, and adds to the grid's `doubts`."""
    frame = _unmarked(frame, settings)
    kinds = np.array([str(dtype) for dtype in frame.dtypes], str)
    is_open = np.isin(kinds, ("object", "str", "string"))
    is_open |= (kinds == "category") & frame.columns.isin(settings.numeric)
    is_open |= np.isin(kinds, ("int64", "float64")) & look_dated(frame) & (not grid.is_typed)
    made = []
    for _, column in frame.loc[:, is_open].items():
        try:
            made.append(_unmarked(_typed(column, grid, settings), settings))
        except ValueError as error:
            grid.doubts.append(error)
            made.append(column)
    if made:
        places = np.argsort(np.argsort(is_open, kind="stable"))
        others = [] if is_open.all() else [frame.loc[:, ~is_open]]
        joined = pd.concat([*others, *made], axis=1).copy()  # in few blocks
        frame = joined.iloc[:, places].set_axis(frame.columns, axis=1)
    declared = frame.columns.intersection(list(settings.categorical))
    return frame.astype(dict.fromkeys(declared, "category")) if len(declared) else frame


def _unmarked(values: Any, settings: Settings) -> Any:
    return values.mask(values.isin(settings.missing_codes)) if settings.na else values


def _typed(column: "pd.Series[Any]", grid: Grid, settings: Settings) -> Any:
    def place(value: Any) -> str:
        row = int(np.argmax(codes == merged.get(value, 0)))
        if settings.transpose:
            return f"under {grid.frame.index.get_level_values(0)[row]!r}"
        return f"line {grid.lines[row]}" if grid.lines else f"row {row + 1}"

    try:
        places, distinct = pd.factorize(column.to_numpy(object))
    except TypeError:  # lists or records, which a screen leaves out
        return column
    merged: dict[Any, int] = {}
    codes = np.array([merged.setdefault(_tidy(v), len(merged)) for v in distinct] + [-1])[places]
    counts = np.bincount(codes + 1, minlength=len(merged) + 1)[1:].tolist()
    cells, values = _read(Tally(column.name, list(merged), counts, place, settings, grid))
    kept = np.full(len(merged) + 1, -1)
    kept[[merged[value] for value in cells.values]] = range(len(cells.values))
    return pd.Series(values, dtype=values.dtype).reindex(kept[codes]).set_axis(column.index)


def _tidy(value: Any) -> Any:
    if isinstance(value, str):
        return bare(value)
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    return value


def _read(every: Tally) -> tuple[Tally, Any]:
    """Return the cells that are not missing, and a value for each."""
    name, settings = every.name, every.settings
    is_forced = name in settings.numeric or name in every.grid.dates_as_text
    is_labels = every.grid.is_typed and not is_forced and len(every.texts) == len(every.values)
    marks = {*settings.na, ""} if is_labels else settings.missing_marks
    cells = every.only([value not in marks for value in every.values])
    if not cells.values:
        return cells, pd.Index([], dtype=float)
    if name not in settings.categorical and not is_labels and (parsed := _read_values(cells)):
        return parsed
    if is_forced:
        raise cells.doubt(cells.values[0], "is no number or date", exclude=name)

    marks -= set(settings.not_na)
    errors = [text for text in cells.texts if SHEET_ERROR.fullmatch(text)]
    cells = every.only([value not in marks and value not in errors for value in every.values])
    if errors:
        cells.note("these marks are missing values", *errors)
    if "NA" in marks - set(settings.na) and "NA" in every.values:
        _require_no_code_na(cells)
    if name not in settings.categorical:
        (_require_no_numerals if is_labels else _require_single_values)(cells)
    return cells, _read_labels(cells)


def _read_values(present: Tally) -> tuple[Tally, Any] | None:
    voids = {text for text in present.texts if is_void(text)}
    cells = present.only([value not in voids for value in present.values])
    if len(cells.values) < min(max(len(voids), 1), 2):  # a scale such as 0, + and ++
        return None
    values = None if cells.texts else _declared(cells.values)
    if values is None and not (cells.grid.is_typed or cells.name in cells.settings.numeric):
        values = times.read_compact(cells)
    if values is None:
        mixed = [v if _is_number(v) else str(v) for v in cells.values]
        values = _read_text(cells._replace(values=mixed))
    if voids and values is not None:
        cells.note("these marks are missing values", *sorted(voids))
    return None if values is None else (cells, values)


def _is_number(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def _declared(values: list[Any]) -> Any:
    if all(isinstance(value, datetime.date) for value in values):
        return pd.Index(np.array(values, "datetime64[us]"))
    if all(isinstance(value, datetime.timedelta) for value in values):
        return pd.to_timedelta(values)
    return None


def _read_text(cells: Tally) -> Any:
    for kind, fits, read in _KINDS:
        if not any(fits(cells._replace(values=cells.values[:: len(cells.values) // 1000 + 1]))):
            continue
        fit = fits(cells)
        if all(fit):
            return read(cells)
        strays = cells.only([not is_fit for is_fit in fit])
        near = [kind == "numbers" and bool(_NEARLY_NUMBER.fullmatch(str(v))) for v in strays.values]
        others = strays.only([not is_near for is_near in near])
        rows = sum(cells.counts)
        codes = others.only([bool(_CODE.fullmatch(str(value))) for value in others.values])
        is_forced = cells.name in cells.settings.numeric
        if len(codes.values) > 1 and 50 * sum(codes.counts) >= rows and not is_forced:
            return cells.note("codes that mix text and numbers are labels")
        if 2 * len(others.values) < len(fit) or 2 * sum(others.counts) <= rows:
            stray, place = strays.values[0], cells.place(strays.values[0])
            cause = f"column {cells.name!r} holds {kind}, but {place} has {stray!r}"
            marks = strays.values[:5] if strays.values[1:] else stray
            cells.grid.doubts.append(doubt(cause, na=marks, categorical=cells.name))
            read(cells.only(fit))  # which may have doubts of its own
            return pd.Index(cells.values, dtype=object)
    return None


def _require_no_numerals(cells: Tally) -> None:
    """Stored text is labels, but for what the library too would take for numbers."""
    try:
        with contextlib.suppress(NoVariableError):
            read_column(np.repeat(np.array(cells.values, object), cells.counts), "")
    except NumbersAsTextError:
        cause = f"column {cells.name!r} stores numbers as text, such as {cells.values[0]!r}"
        raise doubt(cause, numeric=cells.name, categorical=cells.name) from None


def _require_single_values(cells: Tally) -> None:
    sample = cells.texts[:1000]
    if 2 * len(several := list(filter(_SEVERAL.search, sample))) > len(sample):
        raise cells.doubt(several[0], "holds several numbers", sep="space", categorical=cells.name)


def _read_labels(cells: Tally) -> Any:
    texts = [as_text(value) for value in cells.values]
    if {text.lower() for text in texts} <= {"true", "false"}:
        return pd.array([text.lower() == "true" for text in texts], "boolean")
    labels = [unicodedata.normalize("NFC", text) for text in texts]
    if len(set(labels)) < len(set(texts)):
        changed = (label for label, text in zip(labels, texts, strict=True) if label != text)
        cells.note("labels that differ only in Unicode form are one", *changed)
    usual = _usual_cases(labels, cells)
    return pd.Index([usual.get(label, label) for label in labels], dtype=object)


def _require_no_code_na(cells: Tally) -> None:
    """Ask about NA, which the column also has, if it could be Namibia or North America."""
    codes = [text for text in cells.texts if re.fullmatch("[A-Z]{2}|EMEA|APAC|LATAM", text)]
    if len(codes) >= min(2, len(cells.values)) > 0 and 2 * len(codes) >= len(cells.values):
        cause = f"could be a code like {codes[0]!r}, or missing"
        cells.grid.doubts.append(cells.doubt("NA", cause, not_na="NA", na="NA"))


def _usual_cases(labels: list[str], cells: Tally) -> dict[str, str]:
    """Map each slip of case to its label."""
    merges = cells.settings.merge_case
    # Labels that seldom repeat are ids or free text, in which a clash of case is chance.
    if merges is False or (merges is None and 4 * len(labels) > 3 * sum(cells.counts)):
        return {}
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in zip(labels, cells.counts, strict=True):
        groups[label.casefold()][label] += count
    usual: dict[str, str] = {}
    for folded, counts in groups.items():
        (common, most), *others = counts.most_common()
        are_slips = most >= (1 - _SLIPS) * counts.total() and not _GENOTYPE.fullmatch(folded)
        if others and not (merges or (are_slips and len(groups) > 1)):
            cause = f"{common!r} and {others[0][0]!r} in column {cells.name!r} differ only in case"
            raise doubt(cause, merge_case=(True, False))
        usual |= {label: common for label, _ in others}
    if usual:
        cells.note(Note("cells", _CASES, Option("merge_case", False)), *usual)
    return usual
