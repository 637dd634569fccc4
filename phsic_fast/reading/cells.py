"""What a cell of text looks like."""

import re
from collections.abc import Collection
from typing import Literal

# A sign, a currency before the digits and a unit after them, as spreadsheets show numbers.
NUMBER = re.compile(
    r"(?P<sign>[-+−–(]?)(?P<currency>[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|) ?(?P<inner>[-−(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?\.?|(?i:inf(?:inity)?\b))(?P<exponent>[eE][-+]?\d+|)"
    r"(?P<space>\s?)(?P<unit>[%‰$€£¥₹°]|°?[^\W\d_]{1,12}[23]?(?:/[^\W\d_]{1,6}[23]?)?|)\)?"
)
# What follows a number as its error or its interval: ± 0.4, (8.7-10.3), [95% CI 1 to 2], (12%).
_SPREAD = re.compile(
    r"(\s?[^\s\d±+]{0,8})\s?(±|\+/?-)\s?[$€£]?[\d.,]+([eE][-+]?\d+)?(?=\1)"
    r"|(?<=\S)\s?[(\[](?=.*(\d|NA))(NA|CI|IQR|S[DE]|to|[-−–+±%$€£:=;.,\s\deE])+[)\]]$"
)
PLAIN = {m: re.compile(rf"(?ai)[-+]?(\d++\{m}?\d*|\{m}\d+)(e[-+]?\d+)?") for m in ".,"}
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})*|0") for mark in ".,"}
LEADING_ZERO, CHOICES = re.compile(r"0\d+"), re.compile(r"1?[1-9](,1?[1-9])?")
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
DURATION = re.compile(
    rf"(-?\d+ days?,? ?\+?)?-?\d+:[0-5]\d(:[0-5]\d)?([.,]\d+)?|-?\d+ days|(?i:{TIME.pattern})"
)
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ry|ber)|ch|il|[eyt]|ust)?"
DATE = re.compile(
    r"([a-z]{3,9},? )?(\d{1,4}([-/.]) ?\d\d?\3 ?\d{1,4}|\d{4}[-/]\d\d|\d\d?/\d{4}"
    rf"|(\d{{1,4}}[a-z]{{0,2}}[-/. ]*{MONTH}|{MONTH}[-/. ])[-/., ]*\d[\w, /-]{{0,9}})"
    r"([T ,:]+(at )?\d\d?:\d\d.{0,24})?",
    re.IGNORECASE,
)
COMPACT_DATE = re.compile(r"((19|20)\d\d|9999)(0[1-9]|1[0-2])(\d\d){0,4}")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|(?<!-)\d\d)\b")
SHEET_ERROR = re.compile(r"#[A-ZÀ-Ý¡¿][A-ZÀ-Ý/0_ ]*[!?]|#N[/.]?[ABDV]|Err:\d+")
_WRAPPED = re.compile(r"'(.*)'|=\"(.*)\"")


def bare(cell: str) -> str:
    """Remove padding, and the quotes that are left after a CSV parser's."""
    cell = cell.strip()
    wrapped = cell.endswith(("'", '"')) and _WRAPPED.fullmatch(cell)
    return (wrapped[1] or wrapped[2] or "").strip() if wrapped else cell


def parts_of_number(cell: str) -> re.Match[str] | None:
    if not (number := NUMBER.fullmatch(cell)) and len(cell) < 100 and NUMBER.match(cell):
        number = NUMBER.fullmatch(_SPREAD.sub("", cell))
    if not number or ("(" in number[0]) != (")" in number[0]):
        return None
    return number if any(form.fullmatch(number["digits"]) for form in DIGITS.values()) else None


def readings_shown(cells: Collection[str]) -> set[str]:
    """Return the decimal mark and the order of dates, "dm" or "md", that a column must have."""
    digits = [number["digits"] for number in map(parts_of_number, cells) if number]
    marks = {mark for mark, form in DIGITS.items() if all(map(form.fullmatch, digits))}
    are_numbers = 2 * len(digits) > len(cells) and not all(map(CHOICES.fullmatch, digits))
    days = [(int(day[1]), int(day[3])) for day in map(_DAY_AND_MONTH.match, cells) if day]
    orders = {"dm" if a > b else "md" for a, b in days if min(a, b) <= 12 < max(a, b) <= 31}
    return orders | (marks if are_numbers and len(marks) == 1 else set())


def is_measure(number: re.Match[str]) -> bool:
    """Tell 61kg or 2.5x from a code such as 12B."""
    return bool(UNIT.fullmatch(number["unit"])) or not number["digits"].isdigit()


def kind_of(cell: str) -> Literal["number", "time", "word"]:
    if (number := parts_of_number(cell)) and is_measure(number):
        return "number"
    return "time" if DATE.fullmatch(cell) or DURATION.fullmatch(cell) else "word"


def is_value(cell: str) -> bool:
    return kind_of(cell) != "word"


def is_void(cell: str) -> bool:
    """Say whether a cell would mark a missing value among numbers."""
    return bool(re.fullmatch(r"(?!.*∞)[\W_]+", cell) or SHEET_ERROR.fullmatch(cell))


def as_text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
