"""The columns that a command works on, with diagnostics of what was read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.options import suggestion
from ..notes import Names, Note
from ..rows.assumed.names import may_name_layout
from .contents import Annotated, Diagnostics, Grid, overview, quoted
from .formats.files import read_file
from .settings import Settings, mentioned
from .values.cells import DATE, as_text, bare, is_value, is_void
from .values.columns import is_text, typed
from .values.numbers import PLAIN

_LABEL_COLUMNS = 32  # annotations come first in a file of one variable a row


class Source(NamedTuple):
    table: Any  # a DataFrame, or an `Annotated`
    notes: list[str]
    spare: tuple[Any, ...] = ()  # columns and row names that were not kept, but may relate the rows
    whole: Annotated | None = None  # the matrix of which the table has only some columns
    named: Mapping[str, Sequence[str]] = {}  # by the `lists` of `load`

    def indexed(self) -> "Source":
        """Put the spare columns in the index, where the library looks for a layout."""
        if not self.spare:
            return self
        index = pd.MultiIndex.from_arrays([self.table.index, *self.spare])
        return self._replace(table=self.table.set_axis(index))

    def column(self, name: str) -> Any:
        if isinstance(self.table, pd.DataFrame):
            return self.table[name]
        if name in self.table.var_names:
            values = self.table.X[:, [self.table.var_names.get_loc(name)]]
            values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
            return pd.Series(values[:, 0], self.table.obs_names, name=name)
        return self.table.obs[name]

    def columns(self, names: Iterable[str]) -> pd.DataFrame:
        return pd.DataFrame({name: self.column(name) for name in names})


def load(
    path: str,
    settings: Settings,
    needed: Iterable[str],
    only: bool = False,
    lists: Mapping[str, tuple[str, ...]] | None = None,
) -> Source:
    """Read a file. It must have the `needed` columns; with `only`, no others are kept.

    `lists` are options that name more columns that are needed, perhaps with commas.
    """
    wanted = list(needed)
    content, lists = read_file(path, settings), lists or {}
    if isinstance(content, Annotated):
        known = [*content.var_names, *content.obs.columns, *content.obsm]
        named = {option: _names(texts, known) for option, texts in lists.items()}
        wanted += [name for names in named.values() for name in names if name not in content.obsm]
        return _load_annotated(content, settings, wanted, only)._replace(named=named)

    grid = content
    _take_row_names(grid)
    known = list(grid.frame.columns)
    if settings.transpose:
        _transpose(grid, settings)
    frame = grid.frame
    if grid.about_rows is not None:
        asked = grid.about_rows.columns.isin(
            [*wanted, *mentioned(sum(lists.values(), settings.columns))]
        )
        asked &= ~grid.about_rows.columns.isin(frame.columns)
        frame = pd.concat([frame, grid.about_rows.loc[:, asked]], axis=1) if asked.any() else frame
        known += list(grid.about_rows.columns)
    named = {option: _names(texts, [*known, *frame.columns]) for option, texts in lists.items()}
    wanted += [name for names in named.values() for name in names]
    settings = _with_known_names(settings, [*known, *frame.columns], wanted)
    _require(wanted, [*frame.columns, *([] if grid.about_rows is None else grid.about_rows)])
    kept, every = _chosen(frame.columns, settings, wanted, only), frame.columns
    may_relate = (frame.dtypes != np.float64) | frame.columns.map(may_name_layout).to_numpy(bool)
    left = [frame.iloc[:, int(at)] for at in np.flatnonzero(~kept & may_relate)]
    if grid.about_rows is not None:
        left += [
            column
            for name, column in grid.about_rows.items()
            if may_name_layout(name) and name not in frame
        ]
    spare = _spare([frame.index.to_series(), *left], grid, settings)
    if not kept.all():
        frame = frame.loc[:, kept]

    diagnostics = Diagnostics()
    frame = _with_types(frame, grid, settings, diagnostics).reset_index(drop=True)
    categorical = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "fiumM"]
    summary = overview(frame.shape, categorical, int(frame.isna().to_numpy().sum()), len(kept))
    notes = [Note("overview", "{}", summary), *(Note("layout", "{}", line) for line in grid.notes)]
    notes += [Note("cells", "{}", line) for line in diagnostics.lines()]
    if not (only or kept.all()):
        notes.append(Note("excluded", "Left out on request: {}.", Names(every[~kept])))
    frame.attrs = {"read": notes}
    return Source(frame, list(notes), spare, named=named)


def _spare(columns: list[Any], grid: Grid, settings: Settings) -> tuple[Any, ...]:
    """Return those that plainly hold dates or a layout. Nobody asked, so none may raise."""
    spare = {}
    for at, column in enumerate(columns):
        first, is_layout = column.dropna()[:1].tolist(), may_name_layout(column.name)
        is_dated = first and DATE.match(str(first[0]).strip())
        if is_text(column.dtype) and (is_dated or is_layout):
            with suppress(ValueError):
                forced = replace(settings, numeric=(column.name,) * bool(is_dated))
                column = typed(column, grid, forced, Diagnostics(), str).rename(column.name)
        if is_layout or column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
            spare[column.name or at] = pd.Index(column)
    return tuple(spare.values())


def _take_row_names(grid: Grid) -> None:
    """Move an unnamed first column of distinct labels to the index, and name other blanks."""
    frame = grid.frame
    if frame.shape[1] > 1 and frame.columns[0] in ("", "Unnamed: 0") and not grid.names_rows:
        first = frame.iloc[:, 0]
        if first.is_unique and (first.dtype.kind != "f" or (first % 1 == 0).all()):
            frame, grid.names_rows = frame.iloc[:, 1:].set_axis(first.rename(None)), True
            grid.notes.append("The first column, which has no name, names the rows.")
    if blanks := [at for at, name in enumerate(frame) if name == ""]:
        names = [name or f"column {at + 1 + grid.names_rows}" for at, name in enumerate(frame)]
        texts = {names[at]: frame.iloc[:, at].dropna().astype(str) for at in blanks}
        empty = [name for name, cells in texts.items() if cells.str.strip(" ,;").eq("").all()]
        frame = frame.set_axis(names, axis=1).drop(columns=empty)
    grid.frame = frame


def _names(given: tuple[str, ...], known: Collection[str]) -> tuple[str, ...]:
    """Check the names in an option. One that is no column may be a list, with commas."""
    present = set(known) if given else set()
    lists = ([text] if text in present else text.split(",") for text in given)
    names = tuple(dict.fromkeys(name.strip() for names in lists for name in names))
    _require(names, present)
    return names


def _with_known_names(settings: Settings, known: Collection[str], wanted: list[str]) -> Settings:
    options = ("columns", "exclude", "categorical", "numeric")
    checked: dict[str, Any] = {name: _names(getattr(settings, name), known) for name in options}
    settings = replace(settings, **checked)
    if both := set(wanted) & set(settings.exclude):
        raise ValueError(f"--exclude names {both.pop()!r}, which the command needs")
    if both := set(settings.numeric) & set(settings.categorical):
        raise ValueError(f"--numeric and --categorical both name {both.pop()!r}")
    return settings


def _require(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or f" It has {quoted(list(known))}."
            raise ValueError(f"the file has no column {name!r}.{hint}")


def _chosen(names: Any, settings: Settings, wanted: list[str], only: bool) -> Any:
    kept = ~names.isin(settings.exclude)
    if only or settings.columns:
        kept &= names.isin(wanted if only else [*settings.columns, *wanted])
    if names[kept].has_duplicates:
        repeated = names[kept][names[kept].duplicated()].unique()
        raise ValueError(f"the file has duplicate column names: {quoted(repeated)}")
    return kept


def _with_types(
    frame: pd.DataFrame, grid: Grid, settings: Settings, diagnostics: Diagnostics
) -> pd.DataFrame:
    def place(row: int) -> str:
        if settings.transpose:
            return f"the cell under {frame.index[row]!r}"
        return f"line {grid.lines[row]}" if grid.lines else f"row {row + 1}"

    settings = replace(settings, numeric=(*settings.numeric, *grid.dates_as_text))
    is_open = np.array([is_text(dtype) for dtype in frame.dtypes], bool)
    made = {n: typed(frame[n], grid, settings, diagnostics, place) for n in frame.columns[is_open]}
    if made:
        others = frame.drop(columns=list(made))
        frame = pd.concat([pd.DataFrame(made, frame.index), others], axis=1)[frame.columns]
    codes = [mark.replace(",", ".") for mark in settings.user_marks]
    if marks := [*map(float, filter(PLAIN["."].fullmatch, codes))]:
        frame = frame.mask(frame.isin(marks))
    for name in frame.select_dtypes("category") if settings.na else ():
        frame[name] = frame[name].mask(frame[name].isin(settings.user_marks))
    declared = frame.columns.intersection(list(settings.categorical))
    return frame.astype(dict.fromkeys(declared, "category")) if len(declared) else frame


def _load_annotated(cells: Annotated, settings: Settings, wanted: list[str], only: bool) -> Source:
    if settings.transpose:
        cells = Annotated(cells.X.T, cells.var, cells.obs)
    known = [*cells.var_names, *cells.obs.columns]
    settings = _with_known_names(settings, known, wanted)
    _require(wanted, known)
    if settings.na or set(settings.categorical) - set(cells.obs.columns):
        raise ValueError("--na and --categorical cannot change a matrix of numbers")
    cells = cells._replace(obs=cells.obs.astype(dict.fromkeys(settings.categorical, "category")))
    kept = _chosen(cells.var_names, settings, wanted, only)
    whole = None if kept.all() else cells
    if not kept.all():
        cells = cells._replace(X=cells.X[:, np.flatnonzero(kept)], var=cells.var[kept])
    missing = np.isnan(cells.X.data if hasattr(cells.X, "tocsr") else cells.X).sum()
    summary = Note("overview", "{}", overview(cells.X.shape, [], int(missing), len(kept)))
    return Source(cells._replace(uns={"read": [summary]}), [summary], (), whole)


def _transpose(grid: Grid, settings: Settings) -> None:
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
