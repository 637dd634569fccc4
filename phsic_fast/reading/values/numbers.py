"""Read a column of numbers, whatever their decimal mark, grouping and unit."""

import re
from typing import Any

import pandas as pd

from ...notes import Option
from ..cells import CHOICES, DIGITS, GROUPED, LEADING_ZERO, PLAIN, is_measure, parts_of_number
from ..contents import Tally


def strays(cells: Tally) -> Tally:
    parsed = {text: parts_of_number(text) for text in cells.texts if not PLAIN["."].fullmatch(text)}
    numbers = [number for number in parsed.values() if number]
    units = {_unit(number) for number in numbers if is_measure(number)}
    if len(spaced := {number["space"] and _unit(number) for number in numbers}) == 1:
        units |= spaced
    unfit = {text for text, number in parsed.items() if not number or _unit(number) not in units}
    return cells.only(lambda value: value in unfit)


def read(cells: Tally) -> Any:
    """Return the numbers, or None if they are labels."""
    texts, is_forced = cells.texts, cells.name in cells.settings.numeric
    if not is_forced and any(map(LEADING_ZERO.fullmatch, texts)):
        return cells.note("codes with leading zeros are labels", see=Option("numeric"))
    if not is_forced and cells.settings.decimal != "," and _may_be_choices(texts):
        if cells.settings.decimal or cells.grid.shown & {".", ","} == {"."}:
            return cells.note("lists of choices are labels")
        cause = "could be a list of choices or have a decimal comma"
        raise cells.doubt(max(texts, key=len), cause, categorical=cells.name, numeric=cells.name)
    if all(map(PLAIN["."].fullmatch, texts)) and not all(map(GROUPED["."].fullmatch, texts)):
        return _exact(cells.values)

    numbers = {text: number for text in texts if (number := parts_of_number(text))}
    units = {_unit(number): text for text, number in numbers.items() if text != "0"}
    if len(units) > 1:
        a, b, *_ = units.values()
        raise cells.doubt(b, f"mixes the units, beside {a!r}", categorical=cells.name)
    if any(units):
        cells.note("the numbers are read without their unit", *units)
    if spread := [text for text, number in numbers.items() if number[0] != text]:
        cells.note("the numbers are read without their error or interval", spread[0])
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
    unfit = {mark: [t for t in digits if not DIGITS[mark].fullmatch(digits[t])] for mark in ".,"}
    if not (marks := [mark for mark in unfit if not unfit[mark]]):
        cause = f"mixes decimal marks, beside {unfit[','][0]!r}"
        raise cells.doubt(unfit["."][0], cause, categorical=cells.name)
    marked = [text for text, figures in digits.items() if "." in figures or "," in figures]
    if len(marks) == 1 or not marked:
        return marks[0]
    if cells.settings.decimal:
        return cells.settings.decimal
    if "," in marked[0] and numbers[marked[0]]["currency"] in ("$", "£", "¥", "₹"):
        return "."  # no price has three decimals
    if len(shown := cells.grid.shown & {".", ","}) == 1:
        cells.note(f"the decimal mark is {min(shown)!r}, as in other columns", marked[0])
        return min(shown)
    # Where every number has a point, it is the usual one, and the other reading only scales them.
    nonzero = sum(digits.get(value, value) not in ("0", 0) for value in cells.values)
    if "," in marked[0] or len(marked) < nonzero:
        cause = "could have a decimal mark or a thousands separator"
        raise cells.doubt(marked[0], cause, decimal=(".", ","))
    return "."


def _plain(number: re.Match[str], mark: str) -> str:
    digits = re.sub(rf"[^\w{mark}]", "", number["digits"]).replace(",", ".")
    return "-" * bool((number["sign"] + number["inner"]).strip("+")) + digits + number["exponent"]


def _exact(values: list[Any]) -> Any:
    """Integers stay whole, and beside missing values too where a float would merge them."""
    if not all(str(value).lstrip("+-").isdecimal() for value in values):
        return pd.Index(list(map(float, values)))
    integers = pd.Index(list(map(int, values)), dtype=object)
    size = max(map(abs, integers))
    return integers if size >= 2**63 else integers.astype("Int64" if size >= 2**53 else "int64")
