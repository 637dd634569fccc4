"""The columns that a command works on, with an account of what was read."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...inputs.options import suggestion
from .cells import as_number, is_text, is_value, typed
from .files import read_file
from .layout import Grid
from .settings import Settings, mentioned

_LABEL_COLUMNS = 32  # annotations come first in a file of one variable a row


class Source(NamedTuple):
    table: Any  # a DataFrame or an AnnData
    notes: list[str]

    def column(self, name: str) -> Any:
        if isinstance(self.table, pd.DataFrame):
            return self.table[name]
        if name in self.table.var_names:
            values = self.table.X[:, [self.table.var_names.get_loc(name)]]
            values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
            return pd.Series(values[:, 0], self.table.obs_names, name=name)
        return self.table.obs[name]


def load(path: str, settings: Settings, needed: Iterable[str | None], only: bool = False) -> Source:
    """Read a file. It must have the `needed` columns; with `only`, no others are kept."""
    wanted = [name for name in needed if name is not None]
    content = read_file(path, settings)
    if not isinstance(content, Grid):
        chosen = replace(settings, columns=tuple(wanted)) if only else settings
        return _load_annotated(content.T if settings.transpose else content, chosen, wanted)

    grid, lines = content, content.lines
    _take_row_names(grid)
    known = [
        *grid.frame.columns,
        *(_transpose(grid, settings, wanted) if settings.transpose else ()),
    ]
    frame, settings = grid.frame, _with_known_names(settings, known, wanted)
    _require(wanted, frame.columns)
    kept = _chosen(
        frame.columns, replace(settings, columns=tuple(wanted)) if only else settings, wanted
    )
    if not kept.all():
        frame = frame.loc[:, kept]
    _require_unique(frame.columns)

    def place(row: int) -> str:
        if settings.transpose:
            return f"the cell under {frame.index[row]!r}"
        return f"line {lines[row]}" if lines else f"row {row + 1}"

    frame = _with_types(frame, grid.decimal, settings, place).reset_index(drop=True)
    categorical = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "fiumM"]
    account = _account(frame.shape, categorical, int(frame.isna().to_numpy().sum()), len(kept))
    return Source(frame, [account, *grid.notes])


def _take_row_names(grid: Grid) -> None:
    """Move an unnamed first column of distinct labels to the index, and name other blanks."""
    frame = grid.frame
    if frame.shape[1] > 1 and frame.columns[0] in ("", "Unnamed: 0"):
        first = frame.iloc[:, 0]
        if first.is_unique and first.dtype.kind != "f":
            frame, grid.names_rows = frame.iloc[:, 1:].set_axis(first.rename(None)), True
            grid.notes.append("The first column, which has no name, names the rows.")
    blanks = [at for at, name in enumerate(frame) if name == ""]
    if blanks:
        names = [name or f"column {at + 1 + grid.names_rows}" for at, name in enumerate(frame)]
        empty = [at for at in blanks if frame.iloc[:, at].isna().all()]
        frame = frame.set_axis(names, axis=1).drop(columns=[names[at] for at in empty])
    grid.frame = frame


def _transpose(grid: Grid, settings: Settings, wanted: list[str]) -> list[str]:
    """Turn rows into columns, named by the first column that holds labels; return their names."""
    frame = grid.frame.loc[:, ~grid.frame.columns.isin(mentioned(settings.exclude))]
    declared = frame.columns.isin(mentioned(settings.categorical))
    leading = [at for at in range(min(frame.shape[1], _LABEL_COLUMNS)) if _holds_labels(frame, at)]
    labels = sorted({*leading, *np.flatnonzero(declared).tolist()})
    names, corner = frame.index.to_series(), frame.index.name
    if labels and not grid.names_rows:
        names, corner = frame.iloc[:, labels[0]], frame.columns[labels[0]]
        grid.notes.append(f"Transposed, with the names in {corner!r}.")
    if spare := labels[not grid.names_rows :]:
        grid.notes.append(f"Left out before transposing, as text: {_listed(frame.columns[spare])}.")
    frame = frame.iloc[:, np.delete(np.arange(frame.shape[1]), labels)].T
    frame.columns = pd.Index([str(name).strip() for name in names])
    if corner in wanted and corner not in frame:  # the corner names the old header, as in "time"
        frame = pd.concat([frame, frame.index.to_series(name=corner)], axis=1)
    grid.frame = frame
    return list(frame.columns)


def _holds_labels(frame: pd.DataFrame, at: int) -> bool:
    column = frame.iloc[:, at].dropna()
    dtype = column.dtype
    if is_text(dtype):
        return 2 * sum(is_value(str(cell).strip()) for cell in column[:1000]) < len(column[:1000])
    if at > 0 or dtype.kind not in "iu" or not column.is_unique:
        return False
    # Whole numbers that never repeat are identifiers, unless the other columns are like that too.
    others = frame.iloc[:, 1:9]
    return not any(own.dtype.kind in "iu" and own.is_unique for _, own in others.items())


def _with_known_names(settings: Settings, known: Collection[str], wanted: list[str]) -> Settings:
    """Check the names in options. One that is no column may be a list, with commas."""
    present = set(known)

    def split(given: tuple[str, ...]) -> tuple[str, ...]:
        lists = ([text] if text in present else text.split(",") for text in given)
        names = tuple(name.strip() for names in lists for name in names)
        _require(names, present)
        return names

    settings = replace(
        settings,
        columns=split(settings.columns),
        exclude=split(settings.exclude),
        categorical=split(settings.categorical),
    )
    if both := set(wanted) & set(settings.exclude):
        raise ValueError(f"--exclude names {both.pop()!r}, which the command needs")
    return settings


def _require(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or f" It has {_listed(list(known))}."
            raise ValueError(f"the file has no column {name!r}.{hint}")


def _require_unique(names: Any) -> None:
    if names.has_duplicates:
        repeated = names[names.duplicated()].unique()
        raise ValueError(f"the file has duplicate column names: {_listed(repeated)}")


def _chosen(names: Any, settings: Settings, wanted: list[str]) -> Any:
    kept = ~names.isin(settings.exclude)
    return kept & names.isin([*settings.columns, *wanted]) if settings.columns else kept


def _with_types(
    frame: pd.DataFrame, decimal: str | None, settings: Settings, place: Callable[[int], str]
) -> pd.DataFrame:
    is_text_column = np.array([is_text(dtype) for dtype in frame.dtypes], bool)
    made = {
        name: typed(frame[name], decimal, settings, place) for name in frame.columns[is_text_column]
    }
    if made:
        others = frame.loc[:, ~is_text_column]
        frame = pd.concat([others, pd.DataFrame(made, frame.index)], axis=1)[frame.columns]
    if marks := {as_number(mark, ".") for mark in settings.na} - {None}:
        frame = frame.mask(frame.isin(list(marks)))
    declared = frame.columns.intersection(list(settings.categorical))
    return frame.astype(dict.fromkeys(declared, "category")) if len(declared) else frame


def _load_annotated(cells: Any, settings: Settings, wanted: list[str]) -> Source:
    if cells.X is None:
        raise ValueError("the file has no matrix X")
    known = [*cells.var_names, *cells.obs.columns]
    settings = _with_known_names(settings, known, wanted)
    _require(wanted, known)
    if settings.na or set(settings.categorical) - set(cells.obs.columns):
        raise ValueError("--na and --categorical cannot change the matrix of an .h5ad file")
    cells.obs = cells.obs.astype(dict.fromkeys(settings.categorical, "category"))
    kept = _chosen(cells.var_names, settings, wanted)
    _require_unique(cells.var_names[kept])
    cells = cells if kept.all() else cells[:, kept].copy()
    missing = np.isnan(cells.X.data if hasattr(cells.X, "tocsr") else cells.X).sum()
    return Source(cells, [_account(cells.shape, [], int(missing), len(kept))])


def _account(shape: tuple[int, int], categorical: list[Any], missing: int, of: int) -> str:
    rows, columns = shape
    return (
        f"Read {rows:,} rows and {columns:,}{f' of {of:,}' if of > columns else ''} columns: "
        f"{columns - len(categorical):,} numeric, {len(categorical):,} categorical"
        f"{f' ({_listed(categorical)})' if categorical else ''}; {missing:,} missing cells."
    )


def _listed(names: Any) -> str:
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return ", ".join(map(repr, names[:10])) + more
