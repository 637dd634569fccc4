"""What a format's reader returns."""

import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from .cells import readings_shown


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


class Annotated(NamedTuple):
    """A matrix that may be sparse, with the attributes by which the library knows AnnData."""

    X: Any
    obs: pd.DataFrame
    var: pd.DataFrame
    uns: dict[str, Any]

    @property
    def obs_names(self) -> Any:
        return self.obs.index

    @property
    def var_names(self) -> Any:
        return self.var.index
