"""Tell a row of names from a row of data, or say that it cannot be told."""

import math
import re
from collections import Counter, defaultdict
from itertools import filterfalse
from typing import Literal

import numpy as np

from ..cells import UNIT, is_void, kind_of, parts_of_number

_BRACKETED = re.compile(r"[(\[].*[)\]]")


class Body:
    """A sample of the rows below the one in question."""

    def __init__(self, rows: list[list[str]], marks: set[str]) -> None:
        self._rows, self._marks = rows, marks
        columns = zip(*rows, strict=True)
        self.columns = [list(filterfalse(self._is_missing, column)) for column in columns]
        kinds = (Counter(map(kind_of, column)).most_common(1) for column in self.columns)
        self.kinds = [common[0][0] if common else None for common in kinds]

    def _is_missing(self, cell: str) -> bool:
        return cell in self._marks or (is_void(cell) and cell not in "%#$€£°")

    def has_row_names(self) -> bool:
        first = [row[0] for row in self._rows]
        is_measured = any(re.match(r"-?\d*[.,]\d+$|$", cell) for cell in first)
        return len(set(first)) == len(first) and not is_measured

    def _signs(self, row: list[str]) -> dict[str, list[int]]:
        """Sort a row's cells by how they compare with their columns."""
        signs: dict[str, list[int]] = defaultdict(list)
        is_copy = row in self._rows  # as of a header, in files that were joined
        for at, (cell, column, kind) in enumerate(zip(row, self.columns, self.kinds, strict=False)):
            if not kind:
                sign = "other"
            elif self._is_missing(cell):
                sign = "missing"
            elif cell in column and (kind == "word" or (kind_of(cell) == "word" and not is_copy)):
                sign = "repeat"
            elif kind != "word":
                is_code = "0" in shape(cell) and shape(cell) in map(shape, column)
                sign = kind if kind_of(cell) == kind or is_code else "name"
            else:
                is_category = 4 * len(set(column)) <= len(column)
                known = set(column if is_category else map(shape, column))
                is_new = cell not in known and shape(cell) not in known
                sign = "stranger" if is_new and 4 * len(known) <= len(column) else "other"
            signs[sign].append(at)
        return signs

    def weigh(self, row: list[str]) -> Literal["names", "data", "doubt", "no sign"]:
        signs = self._signs(row)
        names, strangers, repeats = (len(signs[sign]) for sign in ("name", "stranger", "repeat"))
        numbers, values = signs["number"], len(signs["number"]) + len(signs["time"])
        has_row_names = not row[0] and self.has_row_names()
        if not values:
            missing = len(signs["missing"]) - has_row_names
            if names or strangers > repeats + missing:
                return "names"
            return "no sign" if not repeats and missing < 1 else "doubt" if strangers else "data"
        if names and names + strangers > values + repeats:
            return "names"
        chance, is_ordered = self._chance_of_numbers(row, numbers)
        if has_row_names and chance < 1 and is_ordered and not repeats:
            return "names"
        if is_ordered and chance < (0.02 if names else 1e-4):
            return "names"
        may_be_names = chance < 1 and (has_row_names or strangers > repeats)
        return "doubt" if names or may_be_names or chance < 0.02 else "data"

    def is_more_header(self, row: list[str]) -> bool:
        signs = self._signs(row)
        if signs["number"] or signs["time"] or signs["repeat"]:
            return False
        return bool(signs["name"]) or len(signs["stranger"]) >= max(len(signs["other"]), 2)

    def holds_units(self, row: list[str]) -> bool:
        words = [row[at] for at in self._signs(row)["name"]]
        return bool(words) and all(UNIT.fullmatch(w) or _BRACKETED.fullmatch(w) for w in words)

    def _chance_of_numbers(self, row: list[str], places: list[int]) -> tuple[float, bool]:
        """Return how often data would look as much like years or doses, and whether it is sorted.

        A chance of 1 means that the numbers repeat, as names do not.
        """
        cells = np.array([[_size(line[at]) for at in places] for line in (row, *self._rows)])
        if not places or len(set(cells[0, :, 0])) < len(places):
            return 1.0, False
        (first, *_), body, decimals = cells[..., 0], cells[1:, :, 0], cells[..., 1]
        low, high = np.fmin.reduce(body), np.fmax.reduce(body)
        is_far = (first < low - (high - low) / 2) | (first > high + (high - low) / 2)
        is_round = (decimals[1:] <= decimals[0]).mean(axis=0) <= 0.05
        steps = np.diff(cells[..., 0], axis=0)
        starts_a_run = (len(body) > 2) & ((steps > 0).all(axis=0) | (steps < 0).all(axis=0))
        odd = np.count_nonzero((is_far | is_round) & ~starts_a_run)
        chance = (len(body) + 1.0) ** -(odd * (2 * odd >= len(places))) / 2

        rises = np.diff(cells[..., 0]) * np.sign(first[-1] - first[0])
        is_sorted = (rises > 0).all(axis=1)
        if len(places) < 2 or not is_sorted[0]:
            return float(chance), False
        by_luck = max(2 / math.factorial(min(len(places), 20)), is_sorted[1:].mean())
        are_years = ((cells[..., 0] > 1800) & (cells[..., 0] < 2200) & (decimals == 0)).all(axis=1)
        is_even = (np.ptp(rises, axis=1) == 0) & (len(places) > 2)
        if any(holds[0] and holds[1:].mean() < 0.3 for holds in (are_years, is_even)):
            by_luck /= 30
        if (first == np.arange(len(first))).all():  # as pandas names columns
            by_luck /= 10 if is_even[0] else 30
        return float(chance * by_luck), True


def shape(cell: str) -> str:
    """Reduce a cell to its runs of digits, capitals, small letters and other signs."""
    return re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", re.sub(r"\d+", "0", cell)))


def _size(cell: str) -> tuple[float, float]:
    """Return a cell's number, and how many characters follow its decimal mark."""
    number = parts_of_number(cell)
    parts = number and re.fullmatch(r"(\d*)[.,]?(\d*)", number["digits"])
    if not (number and parts):
        return math.nan, math.nan
    size = float(f"{parts[1]}.{parts[2]}{number['exponent']}")
    return -size if number["sign"].strip("+") else size, len(parts[2])
