"""What a format's reader returns."""

from collections.abc import Collection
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
    are_cells: bool = True  # whether the rows are known to be the samples, as in AnnData

    @property
    def obs_names(self) -> Any:
        return self.obs.index

    @property
    def var_names(self) -> Any:
        return self.var.index
