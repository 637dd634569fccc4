"""The columns that were asked for, with notes on what was read."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..inputs.files.frames import LazyFrame
from ..inputs.options import suggestion
from ..inputs.tables import RawTable, read_table
from ..notes import Names, Note, Option
from ..rows.assumed.names import may_name_layout
from ..runtime.limits import is_too_large_to_load
from .cells import as_text, bare, is_value, is_void
from .contents import Annotated, Grid, StoredGrid
from .formats.files import read_file
from .settings import Settings, Texts, mentioned
from .values.columns import look_dated, with_types

_MOST_DOUBTS = 20
_LABEL_COLUMNS = 32  # annotations come first in a file of one variable a row
_OVERVIEW = "Read {:,} rows and {} columns: {:,} numeric, {:,} categorical{}; {:,} missing cells."


def load(
    path: str, settings: Settings, needed: Texts = (), may_stream: bool = False
) -> tuple[Any, Any]:
    """Return a table with the `needed` columns, and for cells also the matrix of every gene."""
    if isinstance(whole := read_file(path, settings, may_stream), Grid):
        return _frame(whole, settings, needed), None
    if isinstance(whole, StoredGrid):
        return _stored_frame(whole, settings, needed), None
    is_ours = isinstance(whole, Annotated)  # or else it is an AnnData
    if settings.transpose:
        whole = Annotated(whole.X.T, whole.var, whole.obs) if is_ours else whole.T
    cells, names, others = whole, whole.var_names, [*whole.obs, *getattr(whole, "obsm", ())]
    kept, settings = _chosen(names, others, settings, needed)
    if settings.na or set(settings.categorical) - set(cells.obs):
        template = "{} and {} cannot change a matrix of numbers"
        raise ValueError(Note("option", template, Option("na"), Option("categorical")))
    for name in settings.categorical:
        cells.obs[name] = cells.obs[name].astype("category")
    if isinstance(cells.X, RawTable):
        matrix = cells.X.select(np.flatnonzero(kept).tolist())
        matrix = matrix if is_too_large_to_load(2 * matrix.source.nbytes) else matrix.loaded()
        cells = Annotated(matrix, cells.obs, cells.var[kept], obsm=cells.obsm, layers=cells.layers)
    elif is_ours and not kept.all():
        cells = Annotated(cells.X[:, np.flatnonzero(kept)], cells.obs, cells.var[kept])
    elif not kept.all():
        cells = cells[:, kept].copy()
    cells.uns["read"] = _overview(len(cells.obs), names, kept, Names(), _missing(cells.X))
    return cells, whole


def _missing(matrix: Any) -> int:
    if isinstance(matrix, RawTable):
        return int(matrix.source.extents.missing.sum())
    return int(np.isnan(matrix.data if hasattr(matrix, "tocsr") else matrix).sum())


def named(given: Iterable[str], known: Collection[str]) -> Texts:
    """Check the names in an option. One that is no column may be a list, with commas."""
    lists = ([text] if text in known else map(str.strip, text.split(",")) for text in given)
    names = tuple(dict.fromkeys(name for names in lists for name in names))
    if unknown := [name for name in names if name not in known]:
        hint = suggestion(unknown[0], known) or f" It has {Names(known)}."
        raise ValueError(f"the file has no column {unknown[0]!r}.{hint}")
    return names


def _chosen(names: Any, others: Any, settings: Settings, needed: Texts) -> tuple[Any, Settings]:
    """Return which of the columns to keep, and the settings with one name in each place."""
    known = dict.fromkeys([*names, *filter(None, others)])
    options = ("columns", "exclude", "categorical", "numeric")
    lists: dict[str, Any] = {option: named(getattr(settings, option), known) for option in options}
    settings, needed = replace(settings, **lists), named(needed, known)
    if both := set(needed) & set(settings.exclude):
        raise ValueError(f"{both.pop()!r} is excluded, but the command needs it")
    if both := set(settings.numeric) & set(settings.categorical):
        raise ValueError(f"{both.pop()!r} cannot be both numeric and categorical")
    kept = ~names.isin(settings.exclude)
    if settings.columns:
        kept &= names.isin([*settings.columns, *needed])
    if len(repeated := names[kept][names[kept].duplicated()].unique()):
        raise ValueError(f"the file has duplicate column names: {Names(repeated)}")
    return kept, settings


def _overview(rows: int, names: Any, kept: Any, labels: Names, missing: int) -> list[Note]:
    left = Names(names[~kept])
    columns = f"{kept.sum():,} of {len(kept):,}" if left else f"{len(kept):,}"
    kinds = kept.sum() - len(labels), len(labels), f" ({labels})" if labels else ""
    overview = Note("overview", _OVERVIEW, rows, columns, *kinds, missing)
    return [overview, Note("excluded", "Left out on request: {}.", left)] if left else [overview]


def _frame(grid: Grid, settings: Settings, needed: Texts) -> Any:
    _name_axes(grid)
    as_stored = list(grid.frame.columns)
    if settings.transpose:
        _transpose(grid, settings)
    if grid.frame.empty:
        raise ValueError("the file has no rows, or no columns")
    index, frame = grid.frame.index, grid.frame.reset_index(drop=True)
    levels, asked = _levels(index, frame.columns, settings, needed)
    frame = pd.concat([frame, asked], axis=1) if len(asked.columns) else frame
    kept, settings = _chosen(frame.columns, [*as_stored, *index.names], settings, needed)

    table = with_types(frame if kept.all() else frame.loc[:, kept], grid, settings)
    notes = _notes(grid, frame.columns, kept, [_census(table)])
    table.index = _index(levels, _relating(frame.loc[:, ~kept]), grid, settings)
    table.attrs = {"read": notes}
    return table


def _stored_frame(stored: StoredGrid, settings: Settings, needed: Texts) -> Any:
    """Do as `_frame` does, a few columns at a time."""
    (grid, whole, are_numbers), first = stored, stored.grid.frame.index
    _name_axes(grid)
    if not grid.frame.index.identical(first):  # the first column names the rows
        whole, are_numbers = whole.only(slice(1, None)), are_numbers[1:]
    levels, asked = _levels(grid.frame.index, whole.columns, settings, needed)
    fetch = functools.partial(_fetch, whole.fetch, asked)
    frame = LazyFrame(whole.columns.append(asked.columns), whole.rows, fetch)
    kept, settings = _chosen(frame.columns, levels.columns, settings, needed)
    are_numbers = np.append(are_numbers, np.zeros(len(asked.columns), bool))
    may_relate = ~kept & ~are_numbers
    may_relate[~kept] |= np.array(list(map(may_name_layout, frame.columns[~kept])), bool)
    left = pd.concat([levels[[]], *map(_relating, frame.only(may_relate).pieces())], axis=1)

    are_numbers &= kept & ~frame.columns.isin(settings.categorical)
    others = frame.only(kept & ~are_numbers).pieces()
    parts = [_census(with_types(piece, grid, settings)) for piece in others]
    frame = replace(frame, fetch=functools.partial(_typed, fetch, grid.is_typed, settings))
    numbers = None
    if whole.numbers and not settings.na:
        numbers = whole.numbers.select(np.flatnonzero(are_numbers).tolist())
    elif are_numbers.any():
        numbers = read_table(frame.only(are_numbers), "the file", lenient=True)
    notes = _notes(grid, frame.columns, kept, [*parts, ([], _missing(numbers) if numbers else 0)])
    index, frame = _index(levels, left, grid, settings), frame.only(kept)
    if is_too_large_to_load(8 * frame.rows * len(frame.columns)):
        return replace(frame, index=index, numbers=numbers, attrs={"read": notes})
    table = frame.fetch(list(frame.columns)).set_axis(index)
    table.attrs = {"read": notes}
    return table


def _fetch(fetch: Any, held: pd.DataFrame, names: list[str]) -> Any:
    if (is_held := pd.Index(names).isin(held.columns)).any():
        return pd.concat([fetch(list(pd.Index(names)[~is_held])), held], axis=1)[names]
    return fetch(names)


def _typed(fetch: Any, is_typed: bool, settings: Settings, names: list[str]) -> Any:
    return with_types(piece := fetch(names), Grid(piece, is_typed=is_typed), settings)


def _levels(
    index: Any, columns: Any, settings: Settings, needed: Texts
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return those of the index, and those that were asked for as columns."""
    levels = index.set_names(range(index.nlevels)).to_frame(index=False)
    levels.columns = pd.Index(index.names, dtype=object)
    asked = mentioned([*needed, *settings.columns]).difference(columns)
    return levels, levels.loc[:, levels.columns.isin(asked)]


def _census(table: pd.DataFrame) -> tuple[list[Any], int]:
    """Return the columns of labels, and the number of missing cells."""
    labels = [name for name, dtype in table.dtypes.items() if dtype.kind not in "fiumM"]
    return labels, table.isna().to_numpy().sum()


def _notes(grid: Grid, names: Any, kept: Any, parts: list[tuple[list[Any], int]]) -> list[Note]:
    """Take a census of each part of the table, and raise any doubts."""
    if doubts := [error.args[0] for error in grid.doubts[:_MOST_DOUBTS]]:
        more = [f"{len(grid.doubts) - len(doubts):,} more"] * (len(grid.doubts) > len(doubts))
        raise ValueError(Note("doubt", ". Also, ".join(["{}"] * len(doubts) + more), *doubts))
    labels = Names(name for own, _ in parts for name in own)
    notes = _overview(len(grid.frame), names, kept, labels, sum(count for _, count in parts))
    notes += [Note("layout", "{}", text) for text in grid.notes]
    for what, columns in grid.changes.items():
        examples = Names(dict.fromkeys(text for texts in columns.values() for text in texts))
        template = "In {}, {}: {}." if examples else "In {}, {}."
        notes.append(Note("cells", template, Names(columns), what, examples))
    return notes


def _relating(left: pd.DataFrame) -> Any:
    """Columns left out still relate the rows, if they hold dates or a layout."""
    kinds = left.dtypes.items()
    is_plain = [may_name_layout(name) or isinstance(kind, pd.PeriodDtype) for name, kind in kinds]
    return left.loc[:, look_dated(left) | np.array(is_plain, bool)]


def _index(levels: pd.DataFrame, spare: pd.DataFrame, grid: Grid, settings: Settings) -> Any:
    """Nobody asked for the `spare` columns, so none may raise."""
    names = grid.frame.index.get_level_values(0)
    as_given = [] if names.dtype.kind == "O" and is_value(str(names[0])) else [names]
    parts = [with_types(part, grid, settings) for part in (levels.iloc[:, len(as_given) :], spare)]
    arrays = [*as_given, *(column for part in parts for _, column in part.items())]
    return pd.MultiIndex.from_arrays(arrays) if arrays[1:] else pd.Index(arrays[0])


def _name_axes(grid: Grid) -> None:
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


def _transpose(grid: Grid, settings: Settings) -> None:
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
