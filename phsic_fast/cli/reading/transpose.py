"""Turn a file's rows into its variables."""

import numpy as np
import pandas as pd

from .contents import Grid
from .diagnostics import quoted
from .settings import Settings, mentioned
from .values.cells import bare, is_value, is_void
from .values.columns import is_text
from .values.labels import as_text

_LABEL_COLUMNS = 32  # annotations come first in a file of one variable a row


def transpose(grid: Grid, settings: Settings) -> None:
    """The first column that holds labels gives the names, unless the rows have them already."""
    frame = grid.frame.loc[:, ~grid.frame.columns.isin(mentioned(settings.exclude))]
    declared = frame.columns.isin(mentioned(settings.categorical))
    leading = range(min(frame.shape[1], _LABEL_COLUMNS))
    labels = [at for at in leading if _holds_labels(frame, at, grid, settings)]
    labels = sorted({*labels, *np.flatnonzero(declared).tolist()})
    names, corner = frame.index.to_series(), frame.index.name
    if labels and not grid.names_rows:
        names, corner = frame.iloc[:, labels[0]], frame.columns[labels[0]]
        grid.notes.append(f"Transposed, with the names in {corner!r}.")
    if spare := labels[not grid.names_rows :]:
        grid.notes.append(f"Left out before transposing, as text: {quoted(frame.columns[spare])}.")
    frame = frame.iloc[:, np.delete(np.arange(frame.shape[1]), labels)].T
    frame.columns = pd.Index([bare(as_text(name)) for name in names])

    about = pd.DataFrame(index=frame.index)
    if grid.about_columns is not None:
        about = grid.about_columns[~grid.about_columns.index.duplicated()].reindex(frame.index)
    if corner is not None:  # the corner names the old header, as in "time"
        about[str(corner)] = frame.index
    grid.frame, grid.about_rows, grid.lines = frame, about, None


def _holds_labels(frame: pd.DataFrame, at: int, grid: Grid, settings: Settings) -> bool:
    column = frame.iloc[:, at].dropna()
    is_first = at == 0 and not grid.names_rows
    if is_text(column.dtype) or isinstance(column.dtype, pd.CategoricalDtype):
        cells = [bare(str(cell)) for cell in column[:1000]]
        cells = [cell for cell in cells if cell not in settings.missing_marks and not is_void(cell)]
        is_ids = is_first and all(map(str.isdigit, cells)) and column.is_unique
        return is_ids or 2 * sum(map(is_value, cells)) < len(cells)
    if not is_first or column.dtype.kind not in "iu" or not column.is_unique:
        return False
    # Whole numbers that never repeat are identifiers, unless the other columns are like that too.
    others = frame.iloc[:, 1:9]
    return not any(other.dtype.kind in "iu" and other.is_unique for _, other in others.items())
