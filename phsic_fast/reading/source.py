"""The columns that were asked for, with notes on what was read."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..inputs.options import suggestion
from ..notes import Names, Note, Option
from ..rows.assumed.names import may_name_layout
from .axes import name_axes, transpose
from .cells import is_value
from .contents import Annotated, Grid
from .formats.files import read_file
from .settings import Settings, mentioned
from .values.columns import look_dated, with_types

_MOST_DOUBTS = 20


def load(path: str, settings: Settings, needed: Collection[str] = ()) -> tuple[Any, Any]:
    """Return a table with the `needed` columns, and for cells also the matrix of every gene."""
    content = read_file(path, settings)
    if isinstance(content, Grid):
        return _frame(content, settings, needed), None
    if settings.transpose and isinstance(content, Annotated):
        content = Annotated(content.X.T, content.var, content.obs, {})
    elif settings.transpose:
        content = content.T
    return _cells(content, settings, needed), content


def named(given: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """Check the names in an option. One that is no column may be a list, with commas."""
    lists = ([text] if text in known else map(str.strip, text.split(",")) for text in given)
    names = tuple(dict.fromkeys(name for names in lists for name in names))
    for name in (name for name in names if name not in known):
        hint = suggestion(name, known) or f" It has {Names(known)}."
        raise ValueError(f"the file has no column {name!r}.{hint}")
    return names


def _chosen(
    names: Any, others: Iterable[Any], settings: Settings, needed: Collection[str]
) -> tuple[Any, Settings]:
    """Return which of the columns to keep, and the settings with one name in each place."""
    known = dict.fromkeys([*names, *filter(None, others)])
    options = ("columns", "exclude", "categorical", "numeric")
    lists: dict[str, Any] = {option: named(getattr(settings, option), known) for option in options}
    settings, needed = replace(settings, **lists), named(needed, known)
    for name in set(needed) & set(settings.exclude):
        raise ValueError(Note("option", "{} names {!r}, which is needed", Option("exclude"), name))
    for name in set(settings.numeric) & set(settings.categorical):
        raise ValueError(f"{name!r} cannot be both numeric and categorical")
    kept = ~names.isin(settings.exclude)
    if settings.columns:
        kept &= names.isin([*settings.columns, *needed])
    if len(repeated := names[kept][names[kept].duplicated()].unique()):
        raise ValueError(f"the file has duplicate column names: {Names(repeated)}")
    return kept, settings


def _overview(rows: int, names: Any, kept: Any, labels: Names, missing: int) -> list[Note]:
    columns = f"{kept.sum():,}" + f" of {len(kept):,}" * (not kept.all())
    template = (
        "Read {:,} rows and {} columns: {:,} numeric, {:,} categorical{}; {:,} missing cells."
    )
    kinds = kept.sum() - len(labels), len(labels), f" ({labels})" if labels else ""
    excluded = (
        [] if kept.all() else [Note("excluded", "Left out on request: {}.", Names(names[~kept]))]
    )
    return [Note("overview", template, rows, columns, *kinds, missing), *excluded]


def _cells(cells: Any, settings: Settings, needed: Collection[str]) -> Any:
    every, others = cells.var_names, [*cells.obs, *getattr(cells, "obsm", ())]
    kept, settings = _chosen(every, others, settings, needed)
    if settings.na or set(settings.categorical) - set(cells.obs):
        template = "{} and {} cannot change a matrix of numbers"
        raise ValueError(Note("option", template, Option("na"), Option("categorical")))
    for name in settings.categorical:
        cells.obs[name] = cells.obs[name].astype("category")
    if not kept.all() and isinstance(cells, Annotated):
        cells = cells._replace(X=cells.X[:, np.flatnonzero(kept)], var=cells.var[kept])
    elif not kept.all():
        cells = cells[:, kept].copy()
    missing = np.isnan(cells.X.data if hasattr(cells.X, "tocsr") else cells.X).sum()
    cells.uns["read"] = _overview(len(cells.obs), every, kept, Names(), missing)
    return cells


def _frame(grid: Grid, settings: Settings, needed: Collection[str]) -> Any:
    name_axes(grid)
    as_stored = list(grid.frame.columns)
    if settings.transpose:
        transpose(grid, settings)
    index, frame = grid.frame.index, grid.frame.copy(deep=False)
    frame.index = pd.RangeIndex(len(frame))
    levels = index.set_names(range(index.nlevels)).to_frame(index=False)
    levels.columns = pd.Index(index.names, dtype=object)
    asked = mentioned([*needed, *settings.columns]).difference(frame.columns)
    if asked.intersection(index.names):
        frame = pd.concat([frame, levels.loc[:, levels.columns.isin(asked)]], axis=1)
    kept, settings = _chosen(frame.columns, [*as_stored, *index.names], settings, needed)

    table = with_types(frame if kept.all() else frame.loc[:, kept], grid, settings)
    if doubts := [error.args[0] for error in grid.doubts[:_MOST_DOUBTS]]:
        more = len(grid.doubts) - len(doubts)
        template = ". Also, ".join(["{}"] * len(doubts)) + f"; and {more:,} more" * bool(more)
        raise ValueError(Note("doubt", template, *doubts))
    labels = Names(name for name, dtype in table.dtypes.items() if dtype.kind not in "fiumM")
    notes = _overview(len(table), frame.columns, kept, labels, table.isna().to_numpy().sum())
    notes += [Note("layout", "{}", text) for text in grid.notes]
    for what, columns in grid.changes.items():
        examples = Names(dict.fromkeys(text for texts in columns.values() for text in texts))
        template = "In {}, {}: {}." if examples else "In {}, {}."
        notes.append(Note("cells", template, Names(columns), what, examples))
    table.index = _index(levels, frame.loc[:, ~kept], grid, settings)
    table.attrs = {"read": notes}
    return table


def _index(levels: pd.DataFrame, left: pd.DataFrame, grid: Grid, settings: Settings) -> Any:
    """Add the columns left out that hold dates or a layout: they still relate the rows.

    Nobody asked for these, so one that is in doubt stays as it is.
    """
    kinds = left.dtypes.items()
    is_plain = [may_name_layout(name) or isinstance(kind, pd.PeriodDtype) for name, kind in kinds]
    left = left.loc[:, look_dated(left) | np.array(is_plain, bool)]
    typed = with_types(left, grid, settings).items()
    spare = [one for name, one in typed if one.dtype.kind not in "fiu" or may_name_layout(name)]
    names = grid.frame.index.get_level_values(0)
    are_values = names.dtype.kind == "O" and all(is_value(str(name)) for name in names[:3])
    typed = with_types(levels.iloc[:, 0 if are_values else 1 :], grid, settings).items()
    arrays: Any = [*[names] * (not are_values), *(level for _, level in typed), *spare]
    return pd.MultiIndex.from_arrays(arrays) if arrays[1:] else pd.Index(arrays[0])
