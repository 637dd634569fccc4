"""Read a column of numbers, whatever their decimal mark, grouping and unit."""

import re
from typing import Any

import pandas as pd

from .cells import DIGITS, Tally, is_measure, parts_of_number

LEADING_ZERO = re.compile(r"0\d+")
PLAIN = {
    mark: re.compile(rf"[-+]?(?:[0-9]+\{mark}?[0-9]*|\{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?")
    for mark in ".,"
}
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})*|0") for mark in ".,"}
CHOICES = re.compile(r"1?[1-9](,1?[1-9])?")


def fits(cells: Tally) -> list[bool]:
    parsed = {text: parts_of_number(text) for text in cells.texts if not PLAIN["."].fullmatch(text)}
    numbers = [number for number in parsed.values() if number]
    units = {_unit(number) for number in numbers if is_measure(number)}
    if len(spaced := {number["space"] and _unit(number) for number in numbers}) == 1:
        units |= spaced
    unfit = {text for text, number in parsed.items() if not number or _unit(number) not in units}
    return [value not in unfit for value in cells.values]


def read(cells: Tally) -> Any:
    """Return the numbers, or None if they are labels."""
    texts, is_forced = cells.texts, cells.name in cells.settings.numeric
    if not is_forced and any(map(LEADING_ZERO.fullmatch, texts)):
        return cells.note("codes with leading zeros are labels (--numeric reads numbers)")
    if not is_forced and cells.settings.decimal != "," and _may_be_choices(texts):
        if cells.settings.decimal:
            return cells.note("lists of choices are labels")
        raise cells.doubt(
            next(text for text in texts if "," in text),
            "could be a list of choices or have a decimal comma; pass "
            f"--categorical {cells.name!r}, or --numeric {cells.name!r}",
        )
    if all(map(PLAIN["."].fullmatch, texts)) and not all(map(GROUPED["."].fullmatch, texts)):
        return _exact(cells.values)

    numbers = {text: number for text in texts if (number := parts_of_number(text))}
    units = {_unit(number): text for text, number in numbers.items() if text != "0"}
    if len(units) > 1:
        a, b, *_ = units.values()
        raise ValueError(
            f"column {cells.name!r} mixes the units, as in {a!r} and {b!r} ({cells.place(b)}); "
            f"correct it, or pass --categorical {cells.name!r}"
        )
    if any(units):
        cells.note("the numbers are read without their unit", *units)
    mark = _decimal_mark(numbers, cells)
    return _exact([_plain(numbers[v], mark) if v in numbers else v for v in cells.values])


def _unit(number: re.Match[str]) -> str:
    unit = number["currency"] + number["unit"]
    return unit.removesuffix("s") if len(unit) > 2 else unit


def _may_be_choices(texts: list[str]) -> bool:
    if not all(map(CHOICES.fullmatch, texts)):
        return False
    pairs = [tuple(map(int, text.split(","))) for text in texts if "," in text]
    firsts, seconds = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    is_unordered = firsts == seconds and all(a != b for a, b in pairs)
    return seconds > set() and seconds != {5} and (is_unordered or all(a < b for a, b in pairs))


def _decimal_mark(numbers: dict[str, re.Match[str]], cells: Tally) -> str:
    digits = {text: number["digits"] for text, number in numbers.items()}
    unfit = {
        mark: next((text for text, figures in digits.items() if not form.fullmatch(figures)), None)
        for mark, form in DIGITS.items()
    }
    marks = [mark for mark, text in unfit.items() if text is None]
    if not marks:
        raise ValueError(
            f"column {cells.name!r} mixes decimal marks, as in {unfit[',']!r} and {unfit['.']!r}; "
            f"correct it, or pass --categorical {cells.name!r}"
        )
    marked = [text for text, figures in digits.items() if "." in figures or "," in figures]
    if len(marks) == 1 or not marked:
        return marks[0]
    if cells.settings.decimal:
        return cells.settings.decimal
    if "," in marked[0] and numbers[marked[0]]["currency"] in ("$", "£", "¥", "₹"):
        return "."  # no price has three decimals
    # Where every number has a point, it is the usual one, and the other reading only scales them.
    nonzero = sum(digits.get(value, value) not in ("0", 0) for value in cells.values)
    if "," in marked[0] or len(marked) < nonzero:
        raise cells.doubt(
            marked[0],
            "could have a decimal mark or a thousands separator; pass --decimal . or --decimal ,",
        )
    return "."


def _plain(number: re.Match[str], mark: str) -> str:
    digits = re.sub(rf"[^\w{mark}]", "", number["digits"]).replace(",", ".")
    return "-" * bool((number["sign"] + number["inner"]).strip("+")) + digits + number["exponent"]


def _exact(values: list[Any]) -> Any:
    """Integers stay whole where a float would merge them."""
    floats = list(map(float, values))
    size = max(map(abs, floats))
    if size >= 2**53 and all(str(value).lstrip("+-").isdigit() for value in values):
        integers = pd.Index(list(map(int, values)), dtype=object)
        return integers.astype("Int64") if size < 2**63 else integers
    return pd.Index(floats)
