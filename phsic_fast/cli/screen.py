"""`phsic-fast screen`."""

import logging
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import pandas as pd

from ..extras import require_extra
from ..inputs.tables import read_table
from ..screening.depth import depth_of
from ..screening.design import DEPTH
from ..screening.matrix import pairwise
from ..screening.screen import screen
from .compiling import compile_core
from .leading import show_leading
from .reading.settings import Settings
from .reading.source import Source, load
from .terminal import note, show
from .wording import assumptions, with_flags
from .writing import PICTURE_FORMATS, TABLE_FORMATS, check_writable, write_picture, write_table

_LISTED, _SHOWN, _MAPPED = 1000, 15, 60
_CONNECT_SECONDS = 10


def run(
    *,
    file: str,
    settings: Settings,
    top: str | None,
    by: Any,
    output: str | None,
    plot: str | None,
    plot_kind: str,
    jobs: int | None,
    scheduler: str | None,
    no_given: bool,
    **options: Any,
) -> None:
    if top not in (None, "all") and not (top.isdecimal() and int(top) > 0):
        raise ValueError(f"--top must be a positive whole number or 'all', got {top!r}")
    count = None if top == "all" else int(top or _LISTED)
    check_writable("-o", output, TABLE_FORMATS, file)
    check_writable("--plot", plot, PICTURE_FORMATS, file)
    if plot and plot_kind == "qq" and (by not in (None, "pvalue") or options["distinct"]):
        raise ValueError("--plot-kind qq needs the smallest p-values: drop --by and --distinct")

    targets = list(dict.fromkeys(options["target"]))
    options["target"] = targets if targets[1:] else next(iter(targets), None)
    if plot and plot_kind != "qq" and targets[1:]:
        raise ValueError("with a target of several columns, --plot can draw only --plot-kind qq")

    with _connect(scheduler) as client:
        source = _load(file, settings, targets, no_given, options)
        if client is None:
            compile_core(jobs)
        options |= {"client": client, "n_jobs": jobs}
        with warnings.catch_warnings(record=True) as caught:
            is_led = by is None and not output and sys.stdout.isatty()
            listed = count and max(count, _LISTED * is_led)  # the lists are drawn from more
            found = screen(source.table, top=listed, by=by or "pvalue", **options)
        note(*source.notes, *(with_flags(warning.message) for warning in caught))
        note(*assumptions(found.attrs["time"], found.attrs["given"]))
        if DEPTH in found.attrs["given"]:
            note("These look like single cells; --no-given leaves their depth in.")
        note(f"Tested {found.attrs['n_pairs']:,} pair(s).")

        if output or not sys.stdout.isatty():
            write_table(found, output)
        else:
            shown = count if top else _SHOWN
            if by:
                show(
                    f"\nPairs by {by}",
                    found[:shown],
                    tuple({"phsic", "strength", "log_pvalue"} - {by}),
                )
            else:
                again = partial(_screen_by, source.table, max(count or 0, _LISTED), options)
                show_leading(found, None if options["lags"] else again, shown)
    if plot:
        write_picture(_draw(plot_kind, source, found[:count], options["groups"]), plot)


def _load(
    file: str, settings: Settings, targets: list[str], no_given: bool, options: dict[str, Any]
) -> Source:
    """Read the file, and turn the `options` that name its columns into the library's."""
    if no_given and options["given"]:
        raise ValueError("--no-given cannot go with --given")
    groups, time = list(dict.fromkeys(options["groups"])), options["time"]
    needed = [*targets, *groups, time if isinstance(time, str) else None]
    source = load(file, settings, needed, lists=options["given"]).dated()
    given: Any = False if no_given else list(source.named) or None
    # A few genes say little about depth, so it comes from the whole file.
    if (
        source.whole
        and not no_given
        and (depth := depth_of(read_table(source.whole, "table"))) is not None
    ):
        columns = {name: source.column(name) for name in source.named}
        given = pd.DataFrame(columns | {DEPTH: depth}, source.table.obs_names)
        source = source._replace(table=source.table._replace(are_cells=False))
    options |= {"groups": groups or None, "given": given}
    return source


def _screen_by(table: Any, top: int, options: dict[str, Any], by: Any) -> pd.DataFrame:
    return screen(table, top=top, by=by, **options)


def _draw(kind: str, source: Source, found: pd.DataFrame, groups: list[str] | None) -> Any:
    from .. import plots

    if kind == "qq":
        return plots.qq(found)
    names = pd.unique(found[["x", "y"]].to_numpy().ravel())[:_MAPPED]
    table = pd.DataFrame({name: source.column(name) for name in names})
    if kind == "heatmap":
        return plots.heatmap(pairwise(table))
    return plots.pairs(table, found, groups=source.column(groups[0]) if groups else None)


def _connect(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    distributed = require_extra("distributed", "dask", "--scheduler")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks as it fails
    try:
        client: AbstractContextManager[Any] = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError):
        raise ConnectionError(f"cannot reach a Dask scheduler at {address!r}") from None
    return client
