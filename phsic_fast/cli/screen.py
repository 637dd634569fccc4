"""`phsic-fast screen`."""

import logging
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from ..extras import require_extra
from ..notes import Option
from ..reading.settings import Settings
from ..rows.options import RELATED
from ..runtime.files import PAGE_FORMATS
from ..screening.matrix import strengths_around
from ..screening.options import Options
from ..screening.ranking import SIGNIFICANT
from ..screening.screen import missed_by_correlation, screen
from .compiling import compile_core
from .output import GRAPH_FORMAT, check_outputs, note, show, write_graph, write_picture, write_table
from .rows import Source, load_table
from .wording import assumptions, command_line, with_flags

_SELECTED, _SHOWN = 1000, 15
_CONNECT_SECONDS = 10
_SEARCHED_CELLS = 2e9  # pairs times rows, up to which every pair's association is worth the wait


def run(
    *,
    file: str,
    settings: Settings,
    top: str | None,
    by: Any,
    output: str | None,
    plot: str | None,
    plot_kind: str,
    scheduler: str | None,
    **options: Any,
) -> None:
    options["top"] = count = _count(top, options)
    check_outputs(file, output, plot, (*PAGE_FORMATS, GRAPH_FORMAT))
    is_thinned = by not in (None, "pvalue") or options["distinct"] or options["per_column"]
    if plot and plot_kind == "qq" and is_thinned:
        raise ValueError(
            "--plot-kind qq needs the smallest p-values: drop --by, --distinct and --per-column"
        )
    targets = list(dict.fromkeys(options["target"]))
    options["target"] = targets if targets[1:] else next(iter(targets), None)
    suffix, is_shown = Path(output or "").suffix.lower(), not output and sys.stdout.isatty()
    if is_shown and count and not by:  # the lists are drawn from more
        options["top"] = max(count, _SELECTED)

    with _connect(scheduler) as client:
        source = load_table(file, settings, targets, options)
        if client is None:
            compile_core(options["n_jobs"])
        options |= {"client": client, "by": by or "pvalue"}
        with warnings.catch_warnings(record=True) as caught:
            if output and suffix in PAGE_FORMATS:
                pairs = _report(source, options, file, output)
            else:
                pairs = screen(source.table, **options)
        note(*source.notes, *(with_flags(warning.message) for warning in caught))
        note(*assumptions(pairs.attrs))
        note(*[_significance(pairs, options)] * (suffix not in PAGE_FORMATS))
        note(f"Tested {pairs.attrs['n_pairs']:,} pair(s).")

        if is_shown:
            _show(pairs, source, options, bool(by), count if top else _SHOWN)
        elif output and suffix == GRAPH_FORMAT:
            from ..graphs import network

            write_graph(network(pairs), output)
        elif suffix not in PAGE_FORMATS:
            write_table(pairs, output)
    if plot and pairs.empty:
        note(f"No pair is listed, so {plot} was not drawn.")
    elif plot:
        write_picture(_draw(plot_kind, source, pairs[:count], options), plot)


def _count(top: str | None, options: dict[str, Any]) -> int | None:
    if options["fdr"] or options["per_column"]:
        if top is not None:
            raise ValueError("--fdr and --per-column take the place of --top; pass only one")
        return None
    if top not in (None, "all") and not (top.isdecimal() and int(top) > 0):
        raise ValueError(f"--top must be a positive whole number or 'all', got {top!r}")
    return None if top == "all" else int(top or _SELECTED)


def _report(source: Source, options: dict[str, Any], file: str, output: str) -> pd.DataFrame:
    from ..reporting.page import write_report

    subject = "this table" if file == "-" else Path(file).absolute().name
    table, call = source.table, command_line()
    return write_report(table, None, options, output, call, subject, Option.as_flag)


def _significance(pairs: pd.DataFrame, options: dict[str, Any]) -> str:
    level = options["fdr"] or SIGNIFICANT
    count = int((pairs.qvalue <= level).sum())
    is_thinned = options["per_column"] or options["distinct"]
    if len(pairs) == pairs.attrs["n_pairs"] or (options["fdr"] and not is_thinned):
        return f"{count:,} pair(s) are significant at a false discovery rate of {level:g}."
    return f"{count:,} listed pair(s) are significant; --fdr {level:g} alone lists all that are."


def _show(
    pairs: pd.DataFrame, source: Source, options: dict[str, Any], is_ranked: bool, count: int | None
) -> None:
    if pairs.empty:
        print("No pair is listed.")
    elif is_ranked or options["fdr"] or options["per_column"]:
        hidden = tuple({"phsic", "strength", "log_pvalue"} - {options["by"]})
        cut = ""
        if count and not options["top"] and len(pairs) > count:
            cut = f", the first {count} of {len(pairs):,} (-o saves all)"
        show(f"\nPairs by {options['by']}{cut}", pairs[:count], hidden)
    else:
        _show_leading(pairs, source, options, count)


def _draw(kind: str, source: Source, pairs: pd.DataFrame, options: dict[str, Any]) -> Any:
    from .. import plots

    if kind == "qq":
        return plots.qq(pairs)
    shared = {name: options[name] for name in ("groups", "given", *RELATED)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?!Glyph)", UserWarning)  # all said already
        if kind == "pairs":
            return plots.pairs(source.table, pairs, **shared)
        return plots.heatmap(strengths_around(source.table, pairs, Options.checked(**options)))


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


def _show_leading(
    result: pd.DataFrame, source: Source, options: dict[str, Any], count: int | None
) -> None:
    """`result` is ranked by p-value. Screen again by other rankings, if that may add pairs."""
    is_whole = len(result) == result.attrs["n_pairs"] or not (result.qvalue < SIGNIFICANT).all()
    parts = [result]
    again: dict[str, Any] = options | {"top": options["top"] or _SELECTED}
    del again["by"]
    if not (is_whole or options["lags"]):
        is_whole = result.attrs["n_pairs"] * result.n.max() <= _SEARCHED_CELLS
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # all said already
            if is_whole:
                parts.append(screen(source.table, by="association", **again))
            if result.spearman.notna().any():
                parts.append(screen(source.table, by="nonmonotone", **again))
    pairs = pd.concat(parts).sort_values("qvalue", kind="stable").drop_duplicates(["x", "y"])
    pairs = pairs[pairs.qvalue < SIGNIFICANT]
    pairs = pairs.sort_values("association", ascending=False, kind="stable")
    if pairs.empty:
        title = f"\nNo pair is significant (q < {SIGNIFICANT}). These have the smallest p-values"
        show(title, result[:count])
        return
    among = "" if is_whole else " among those with the smallest p-values"
    first = pairs[:count]
    show(f"\nSignificant pairs (q < {SIGNIFICANT}){among}, by association", first)
    if len(missed := missed_by_correlation(pairs[len(first) :])):
        show("\nMore that correlation misses, by association less |spearman|", missed[:count])
