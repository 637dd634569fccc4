"""`phsic-fast screen`."""

import logging
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pandas as pd

from ..extras import require_extra
from ..screening.matrix import pairwise
from ..screening.screen import screen
from .compiling import compile_core
from .reading.settings import Settings
from .reading.source import Source, load
from .terminal import SIGNIFICANT, note, show, significant_nonmonotone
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
        source = load(file, settings, [*targets, options["groups"]])
        if client is None:
            compile_core(jobs)
        options |= {"client": client, "n_jobs": jobs}
        with warnings.catch_warnings(record=True) as caught:
            found = screen(source.table, top=count, by=by or "pvalue", **options)
        note(*source.notes, *(warning.message for warning in caught))
        note(f"Tested {found.attrs['n_pairs']:,} pair(s).")

        if output or not sys.stdout.isatty():
            write_table(found, output)
        else:
            shown = count if top else _SHOWN
            show(f"\nTop pairs by {by}" if by else "\nStrongest pairs", found[:shown])
            if by is None and not targets[1:]:
                _show_nonmonotone(source, shown, options)
    if plot:
        write_picture(_draw(plot_kind, source, found, options["groups"]), plot)


def _show_nonmonotone(source: Source, count: int | None, options: dict[str, Any]) -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # all said already
        ranked = screen(source.table, by="nonmonotone", top=max(count or 0, _LISTED), **options)
    curved = significant_nonmonotone(ranked)[:count]
    if len(curved):
        show(f"\nSignificant pairs (q < {SIGNIFICANT}) that are most non-monotone", curved)
    else:
        print(f"\nNone of the most non-monotone pairs is significant (q < {SIGNIFICANT}).")


def _draw(kind: str, source: Source, found: pd.DataFrame, groups: str | None) -> Any:
    from .. import plots

    if kind == "qq":
        return plots.qq(found)
    names = pd.unique(found[["x", "y"]].to_numpy().ravel())[:_MAPPED]
    table = pd.DataFrame({name: source.column(name) for name in names})
    if kind == "heatmap":
        return plots.heatmap(pairwise(table))
    return plots.pairs(table, found, groups=source.column(groups) if groups else None)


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
