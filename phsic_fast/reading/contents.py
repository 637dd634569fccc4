"""What a format's reader returns, and the part of it on which a column's type is judged."""

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import pandas as pd

from ..inputs.files.frames import LazyFrame
from ..notes import Note, Option, doubt
from .cells import readings_shown
from .settings import Settings


@dataclass
class Grid:
    """A table whose columns may still need their types. Annotations are levels of its index."""

    frame: pd.DataFrame
    lines: list[int] | None = None  # of the rows, in a text file or a sheet
    is_typed: bool = False  # whether text is known to be no number, date or mark such as NA
    dates_as_text: Collection[str] = ()  # columns that are declared to hold dates
    samples: Sequence[Collection[str]] = ()  # of each column's text, as it was before parsing
    about_columns: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    changes: dict[str, dict[Any, Iterable[str]]] = field(default_factory=dict)  # with examples
    doubts: list[ValueError] = field(default_factory=list)

    @property
    def names_rows(self) -> bool:
        return not isinstance(self.frame.index, pd.RangeIndex) or bool(self.frame.index.name)

    @functools.cached_property
    def shown(self) -> set[str]:
        """The decimal marks and the orders of dates that some column leaves in no doubt."""
        rows = self.frame.iloc[:: len(self.frame) // 1000 + 1].select_dtypes(exclude="number")
        texts = ({cell for cell in column if isinstance(cell, str)} for _, column in rows.items())
        return set().union(*map(readings_shown, (*self.samples, *texts)))

    def note(self, column: object, what: str, *examples: str, see: Option | None = None) -> None:
        what = Note("cells", "{} (see {})", what, see) if see else what
        self.changes.setdefault(what, {})[column] = examples


class StoredGrid(NamedTuple):
    """A table too large to load."""

    grid: Grid  # with its index, and at most its first columns
    frame: LazyFrame
    are_numbers: Any  # which columns surely are


class Annotated:
    """Cells with the attributes by which the library knows AnnData, which needs an extra."""

    def __init__(self, matrix: Any, obs: pd.DataFrame, var: pd.DataFrame, **more: Any) -> None:
        """`more` are any `obsm` and `layers`. A large file's matrix is a `RawTable`."""
        vars(self).update(more)
        self.X, self.obs, self.var, self.uns = matrix, obs, var, dict[str, Any]()
        self.obs_names, self.var_names = obs.index, var.index


class Tally(NamedTuple):
    """The distinct cells of a column."""

    name: object
    values: list[Any]  # text, or numbers that the file declares
    counts: list[int]
    place: Callable[[Any], str]  # says where in the file a value first occurs
    note: Callable[..., None]  # as that of the grid does
    settings: Settings
    grid: Grid

    @property
    def texts(self) -> list[str]:
        return [value for value in self.values if isinstance(value, str)]

    def only(self, is_kept: Callable[[Any], Any]) -> "Tally":
        kept = list(map(is_kept, self.values))
        values, counts = compress(self.values, kept), compress(self.counts, kept)
        return self._replace(values=list(values), counts=list(counts))

    def doubt(self, value: Any, cause: str, **options: Any) -> ValueError:
        return doubt(f"{value!r} in column {self.name!r} ({self.place(value)}) {cause}", **options)
