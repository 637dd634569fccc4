"""What a format's reader returns, and the diagnostics that tell the user what was read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd


@dataclass
class Grid:
    """A table whose columns may still need their types."""

    frame: pd.DataFrame
    names_rows: bool = False  # whether the frame's index does
    lines: list[int] | None = None  # of the rows, in a text file or a sheet
    declares_text: bool = False  # whether a cell of text is known to be no number or date
    declares_missing: bool = False  # whether a missing value needs no mark, such as NA
    dates_as_text: Collection[str] = ()  # columns that are declared to hold dates
    about_rows: pd.DataFrame | None = None  # annotations, which are columns only on request
    about_columns: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)


class Annotated(NamedTuple):
    """A matrix that may be sparse, with the attributes by which the library knows AnnData."""

    X: Any
    obs: pd.DataFrame
    var: pd.DataFrame
    obsm: Mapping[str, Any] = {}
    uns: Mapping[str, Any] = {}

    @property
    def obs_names(self) -> Any:
        return self.obs.index

    @property
    def var_names(self) -> Any:
        return self.var.index


class Diagnostics:
    """Gathers what was done to columns, in one line for each kind of thing."""

    def __init__(self) -> None:
        self._made: dict[str, tuple[list[object], dict[str, None]]] = {}

    def add(self, what: str, column: object, examples: Iterable[str] = ()) -> None:
        columns, seen = self._made.setdefault(what, ([], {}))
        columns.append(column)
        seen.update(dict.fromkeys(examples))

    def lines(self) -> list[str]:
        return [
            f"In {quoted(columns)}, {what}{f': {quoted(list(seen))}' if seen else ''}."
            for what, (columns, seen) in self._made.items()
        ]


def overview(shape: tuple[int, int], categorical: Sequence[Any], missing: int, of: int) -> str:
    rows, columns = shape
    return (
        f"Read {rows:,} rows and {columns:,}{f' of {of:,}' if of > columns else ''} columns: "
        f"{columns - len(categorical):,} numeric, {len(categorical):,} categorical"
        f"{f' ({quoted(categorical)})' if categorical else ''}; {missing:,} missing cells."
    )


def quoted(names: Any) -> str:
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return ", ".join(map(repr, names[:10])) + more
