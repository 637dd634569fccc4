"""What the user said about a file."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..notes import Note, Option
from .cells import PLAIN

MISSING_MARKS = ("", "NA", "NaN", "nan", "NaT", "N/A", "n/a", "null", "NULL", "?", "#N/A", "<NA>")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "\\s+": " "}
_RULES: dict[str, tuple[str, Any]] = {
    "sep": ("one character, 'tab' or 'space'", lambda sep: len(sep) == 1 and sep not in '\r\n"'),
    "decimal": ("'.' or ','", lambda mark: mark in (".", ",")),
    "skip": ("0 or more", lambda lines: lines >= 0),
    "header_rows": ("1 or more", lambda rows: rows >= 1),
    "latest_year": ("from 1800 to 2200", lambda year: 1800 <= year <= 2200),
    "short_times": ("'hours' or 'minutes'", lambda unit: unit in ("hours", "minutes")),
}
Texts = tuple[str, ...]


def mentioned(given: Iterable[str]) -> set[str]:
    """Return every name that an option could mean, before the file's columns are known."""
    return {name for text in given for name in (text, *map(str.strip, text.split(",")))}


@dataclass(frozen=True)
class Settings:
    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip: int = 0
    header: bool | None = None
    header_rows: int | None = None
    na: Texts = ()
    not_na: Texts = ()
    merge_case: bool | None = None
    dayfirst: bool | None = None
    yearfirst: bool = False
    latest_year: int | None = None
    short_times: str | None = None
    sheet: str | None = None
    layer: str | None = None
    transpose: bool = False
    columns: Texts = ()
    exclude: Texts = ()
    categorical: Texts = ()
    numeric: Texts = ()

    @classmethod
    def checked(cls, **options: Any) -> "Settings":
        kinds, fields = cls.__annotations__, dict[str, Any]()
        for name, value in options.items():
            if name not in kinds:
                raise TypeError(f"read has no option {name!r}; it has {', '.join(kinds)}")
            if kinds[name] == Texts:
                is_several = isinstance(value, Iterable) and not isinstance(value, str)
                values = value if is_several else [value] * (value is not None)
                value = tuple(str(one).strip() for one in values)
            elif not isinstance(value, kinds[name]):
                raise TypeError(f"{name} must be of the type {kinds[name]}, got {value!r}")
            fields[name] = value = _SEPARATORS.get(value, value) if name == "sep" else value
            if name in _RULES and value is not None and not _RULES[name][1](value):
                raise ValueError(Note("option", "{} must be {}", Option(name), _RULES[name][0]))
        return cls(**fields)

    def unmarked(self, values: Any) -> Any:
        """Blank the user's own marks in a column or a table, as text and as numbers."""
        codes = filter(PLAIN["."].fullmatch, (mark.replace(",", ".") for mark in self.na))
        return values.mask(values.isin([*self.na, *map(float, codes)])) if self.na else values

    @property
    def missing_marks(self) -> set[str]:
        return {*MISSING_MARKS, *self.na}
