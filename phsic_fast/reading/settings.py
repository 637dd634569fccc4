"""What the user said about a file."""

from dataclasses import dataclass

MISSING_MARKS = ("", "NA", "NaN", "nan", "NaT", "N/A", "n/a", "null", "NULL", "?", "#N/A", "<NA>")


def mentioned(given: tuple[str, ...]) -> set[str]:
    """Return every name that an option could mean, before the file's columns are known."""
    return {*given, *(name.strip() for text in given for name in text.split(","))}


@dataclass(frozen=True)
class Settings:
    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip: int = 0
    header: bool | None = None
    header_rows: int | None = None
    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()
    merge_case: bool | None = None
    dayfirst: bool | None = None
    yearfirst: bool = False
    latest_year: int | None = None
    short_times: str | None = None
    sheet: str | None = None
    layer: str | None = None
    transpose: bool = False
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()

    @property
    def user_marks(self) -> set[str]:
        return {mark.strip() for mark in self.na}

    @property
    def missing_marks(self) -> set[str]:
        return {*MISSING_MARKS, *self.user_marks}
