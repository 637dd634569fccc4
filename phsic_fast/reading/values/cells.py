"""A column's distinct cells, and what one cell of text looks like."""

import re
from collections.abc import Callable
from itertools import compress
from typing import Any, Literal, NamedTuple

from ..contents import Diagnostics
from ..settings import Settings

# A sign, a currency before the digits and a unit after them, as spreadsheets show numbers.
NUMBER = re.compile(
    r"(?P<sign>[-+−–(]?)(?P<currency>[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|) ?(?P<inner>[-−(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?\.?|(?i:inf(?:inity)?))(?P<exponent>[eE][-+]?\d+|)"
    r"(?P<space>\s?)(?P<unit>[%‰$€£¥₹°]|°?[^\W\d_]{1,12}[23]?(?:/[^\W\d_]{1,6}[23]?)?|)\)?"
)
DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(,\d\d)*([{other}'’\s]\d{{3}})+)(\{mark}\d*)?|[iI].*")
    for mark, other in (".,", ",.")
}
UNIT = re.compile(
    r"[%‰$€£¥₹]|[°º][CFK]?|℃|[kcmnµμu]?m[23²³]?|[kmµμun]?g|[mdcµμu]l|[mdµμu]?L|[mµμun]?s|min|h|hrs?"
    r"|lbs?|oz|ft|in|mi|[kMG]?Hz|[kMGT]i?B|[kM]?Wh?|[mk]V|mA|[hkM]?Pa|k?cal|kJ|[mµμun]M|mol|dB|bpm"
    r"|rpm|mph|pp[mb]|mmHg|psi|bar|days?|yrs?|years?|[a-zµμ]+/\w+|"
)
TIME = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]\.?m\.?)?", re.IGNORECASE)
DURATION = re.compile(r"(-?\d+ days?,? ?\+?)?-?\d+:[0-5]\d(:[0-5]\d)?([.,]\d+)?|-?\d+ days")
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ry|ber)|ch|il|[eyt]|ust)?"
DATE = re.compile(
    r"([a-z]{3,9},? )?(\d{1,4}([-/.]) ?\d\d?\3 ?\d{1,4}|\d{4}[-/]\d\d|\d\d?/\d{4}"
    rf"|(\d{{1,4}}[a-z]{{0,2}}[-/. ]*{MONTH}|{MONTH}[-/. ])[-/., ]*\d[\w, /-]{{0,9}})"
    r"([T ,:]+(at )?\d\d?:\d\d.{0,24})?",
    re.IGNORECASE,
)
SHEET_ERROR = re.compile(r"#[A-ZÀ-Ý¡¿][A-ZÀ-Ý/0_ ]*[!?]|#N[/.]?[ABDV]|Err:\d+")
PUNCTUATION = re.compile(r"(?!.*∞)[\W_]+")
_WRAPPED = re.compile(r"'(.*)'|=\"(.*)\"")


class Tally(NamedTuple):
    """The distinct cells of a column, without its missing ones."""

    name: object
    values: list[Any]  # text, or numbers that the file declares
    counts: list[int]
    place: Callable[[Any], str]  # says where in the file a value first occurs
    settings: Settings
    diagnostics: Diagnostics

    @property
    def texts(self) -> list[str]:
        return [value for value in self.values if isinstance(value, str)]

    def only(self, kept: list[bool]) -> "Tally":
        values, counts = compress(self.values, kept), compress(self.counts, kept)
        return self._replace(values=list(values), counts=list(counts))

    def note(self, what: str, *examples: str) -> None:
        self.diagnostics.add(what, self.name, examples)

    def doubt(self, value: str, cause: str) -> ValueError:
        return ValueError(f"{value!r} in column {self.name!r} ({self.place(value)}) {cause}")


def bare(cell: str) -> str:
    """Remove padding, and the quotes that are left after a CSV parser's."""
    cell = cell.strip()
    wrapped = cell.endswith(("'", '"')) and _WRAPPED.fullmatch(cell)
    return (wrapped[1] or wrapped[2] or "").strip() if wrapped else cell


def parts_of_number(cell: str) -> re.Match[str] | None:
    number = NUMBER.fullmatch(cell)
    is_valid = number and any(form.fullmatch(number["digits"]) for form in DIGITS.values())
    return number if is_valid and ("(" in cell) == (")" in cell) else None


def is_measure(number: re.Match[str]) -> bool:
    """Tell 61kg or 2.5x from a code such as 12B."""
    return bool(UNIT.fullmatch(number["unit"])) or not number["digits"].isdigit()


def kind_of(cell: str) -> Literal["number", "time", "word"]:
    if (number := parts_of_number(cell)) and is_measure(number):
        return "number"
    return "time" if any(form.fullmatch(cell) for form in (DATE, TIME, DURATION)) else "word"


def is_value(cell: str) -> bool:
    return kind_of(cell) != "word"


def is_void(cell: str) -> bool:
    """Say whether a cell would mark a missing value among numbers."""
    return bool(PUNCTUATION.fullmatch(cell) or SHEET_ERROR.fullmatch(cell))


def as_text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
