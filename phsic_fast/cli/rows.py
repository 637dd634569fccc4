"""Read a file, and turn the options that say how its rows are related into the library's."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.groups import all_rows
from ..inputs.tables import RawTable, read_table
from ..reading import read_notes
from ..reading.settings import Settings
from ..reading.source import load, named
from ..rows.assumed.amounts import depth_of
from ..rows.depth import DEPTH
from ..rows.options import RowOptions
from .wording import with_flags

_LISTS = ("given", "subject", "space")


class Source(NamedTuple):
    table: Any  # a DataFrame, a `LazyFrame` or cells
    whole: Any  # the cells with every gene
    notes: list[str]

    def column(self, name: str) -> Any:
        if self.whole is None:
            return self.table[name]
        if name in self.table.var_names:
            at, matrix = [self.table.var_names.get_loc(name)], self.table.X
            values = matrix.dense(at).T if isinstance(matrix, RawTable) else matrix[:, at]
            values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
            return pd.Series(values[:, 0], self.table.obs_names, name=name)
        return self.table.obs[name]


def load_table(
    file: str, settings: Settings, needed: Iterable[str], options: dict[str, Any]
) -> Source:
    """The `options` come to name columns of the table."""
    no_given = options.pop("no_given")
    if no_given and options["given"]:
        raise ValueError("--no-given cannot go with --given")
    source = load_source(file, settings, needed, options)
    is_adjusted = options["depth"] and not no_given
    # A few genes say little about depth, so it comes from the whole file.
    is_part = source.whole is not None and len(source.whole.var) > len(source.table.var)
    whole = read_table(source.whole, "table") if is_part and is_adjusted else None
    lacks_genes = whole and set(whole.names) - whole.uncounted - set(source.table.var_names)
    depth = depth_of([whole]) if whole and lacks_genes else None
    if depth:
        columns = {name: source.column(name) for name in options["given"] or ()}
        if depth.is_covariate or depth.size_factors is not None:
            columns[DEPTH] = depth.logs
        else:
            columns[DEPTH] = pd.Categorical(depth.strata(all_rows(len(depth.logs))).labels)
        options["given"] = pd.DataFrame(columns, source.table.obs_names)
    if no_given:
        options["given"] = False
    return source


def load_pair(file: str, settings: Settings, x: str, y: str, options: dict[str, Any]) -> Source:
    """Read only the columns that are needed. The `options` come to hold their values."""
    source = load_source(file, settings, [x, y], options, only=True)
    if options.get("groups"):
        options["groups"] = pd.DataFrame({name: source.column(name) for name in options["groups"]})
    if isinstance(options["time"], str):
        options["time"] = source.column(options["time"])
    rows = RowOptions(subject=options["subject"], space=options["space"])
    rows = rows if options.get("method", "auto") == "auto" else rows.passed()
    pair = {"x": read_table(source.column(x), "x"), "y": read_table(source.column(y), "y")}
    grouped = () if options.get("groups") is None else tuple(options["groups"])
    layout = rows._replace(whole=rows.read(source.table), reserved=grouped).layout(pair)
    for name, part in (("subject", layout.subject), ("space", layout.space)):
        # A layout that the two columns show by themselves is left for the call to find.
        options[name] = part or (None if options[name] is None else False)
    return source


def load_source(
    file: str,
    settings: Settings,
    needed: Iterable[str],
    options: dict[str, Any],
    only: bool = False,
    listed: Iterable[str] = (),
) -> Source:
    """`listed` columns are needed too, and each text may name several with commas."""
    groups, time = list(dict.fromkeys(options.get("groups", ()))), options["time"]
    lists = {name: options[name] for name in _LISTS if options.get(name)}
    needed = [*needed, *groups, *[time] * isinstance(time, str)]
    wanted = (*needed, *listed, *(text for texts in lists.values() for text in texts))
    settings = replace(settings, columns=wanted) if only else settings
    table, whole = load(file, settings, wanted, may_stream=True)
    is_frame = whole is None
    known = {*table} if is_frame else {*table.var_names, *table.obs, *getattr(table, "obsm", ())}
    for name in (name for name in needed if name not in known):
        raise ValueError(f"{name!r} must name one column")
    options |= {name: None for name in ("groups", "given") if name in options}
    options |= {option: list(named(texts, known)) for option, texts in lists.items()}
    options |= {"groups": groups} if groups else {}
    if len(options["space"] or ()) == 1:
        (options["space"],) = options["space"]
    notes = [note for note in read_notes(table) if not (only and note.code == "excluded")]
    return Source(table, whole, list(map(with_flags, notes)))
