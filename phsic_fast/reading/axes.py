"""Name the rows and the columns, and swap them on request."""

import numpy as np
import pandas as pd

from ..notes import Names
from .cells import as_text, bare, is_value, is_void
from .contents import Grid
from .settings import Settings, mentioned

_LABEL_COLUMNS = 32  # annotations come first in a file of one variable a row


def name_axes(grid: Grid) -> None:
    """Move an unnamed first column of distinct labels to the index, and name other blanks."""
    frame = grid.frame
    if frame.shape[1] > 1 and frame.columns[0] in ("", "Unnamed: 0") and not grid.names_rows:
        first = frame.iloc[:, 0]
        if first.is_unique and (first.dtype.kind != "f" or (first % 1 == 0).all()):
            frame = grid.frame = frame.iloc[:, 1:].set_axis(first.rename(None))
            grid.notes.append("The first column, which has no name, names the rows.")
    if blanks := [at for at, name in enumerate(frame) if name == ""]:
        names = [name or f"column {at + 1 + grid.names_rows}" for at, name in enumerate(frame)]
        texts = {names[at]: frame.iloc[:, at].dropna().astype(str) for at in blanks}
        empty = [name for name, cells in texts.items() if cells.str.strip(" ,;").eq("").all()]
        grid.frame = frame.set_axis(names, axis=1).drop(columns=empty)


def transpose(grid: Grid, settings: Settings) -> None:
    """The first column that holds labels gives the names, unless the rows have them already."""
    frame = grid.frame.loc[:, ~grid.frame.columns.isin(mentioned(settings.exclude))]
    are_labels = frame.columns.isin(mentioned(settings.categorical))
    for at in range(min(frame.shape[1], _LABEL_COLUMNS)):
        are_labels[at] |= _holds_labels(frame, at, at == 0 and not grid.names_rows, settings)
    labels, names = np.flatnonzero(are_labels).tolist(), frame.index.get_level_values(0)
    if labels and not grid.names_rows:
        names = pd.Index(frame.iloc[:, labels.pop(0)])
        grid.notes.append(f"Transposed, with the names in {names.name!r}.")
    if labels:
        grid.notes.append(f"Left out before transposing, as text: {Names(frame.columns[labels])}.")
    frame = frame.loc[:, ~are_labels].T
    frame.columns = pd.Index([bare(as_text(name)) for name in names])
    frame.index = frame.index.rename(names.name)  # the corner names the old header, as in "time"
    if (about := grid.about_columns) is not None:
        about = about[~about.index.duplicated()].reindex(frame.index)
        frame.index = about.set_index(list(about), append=True).index
    grid.frame, grid.lines = frame, None


def _holds_labels(frame: pd.DataFrame, at: int, may_be_ids: bool, settings: Settings) -> bool:
    column = frame.iloc[:, at].dropna()
    if column.dtype.kind in "OU":
        cells = [bare(str(cell)) for cell in column.iloc[:1000]]
        cells = [cell for cell in cells if cell not in settings.missing_marks and not is_void(cell)]
        is_ids = may_be_ids and all(map(str.isdigit, cells)) and column.is_unique
        return is_ids or 2 * sum(map(is_value, cells)) < len(cells)
    # Whole numbers that never repeat are identifiers, unless the other columns are like that too.
    columns = [column, *(other for _, other in frame.iloc[:, 1:9].items())] if may_be_ids else []
    return [k for k, one in enumerate(columns) if one.dtype.kind in "iu" and one.is_unique] == [0]
