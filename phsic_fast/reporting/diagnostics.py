"""What a screen read, left out and assumed, in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..inputs.columns import MEASURED
from ..inputs.tables import may_be_name
from ..kernels import Delta, Linear
from ..notes import Spelling, note_in, worded
from ..rows.depth import DEPTH
from ..rows.options import RELATED
from ..screening.screen import Result
from ..text import first_few, printable

_MOST_NAMES = 30
_LEFT_OUT = ("left_out", "dropped_rows", "skipped_pairs")  # the codes of such notes


def diagnostics_of(run: Result, warnings: Sequence[str], spell: Spelling) -> dict[str, Any]:
    attrs = run.pairs.attrs
    reading = [worded(note, spell) for note in attrs["read"] if note.code != "excluded"]
    reasons = defaultdict(list)
    for name, reason in attrs["left_out"].items():
        reasons[reason].append(name)
    if excluded := excluded_names(run):
        reasons["excluded on request"] = excluded
    left_out = [
        f"{reason[0].upper()}{reason[1:]}: {quoted(names)}." for reason, names in reasons.items()
    ]
    left_out += [note for note in run.notes if note.code in _LEFT_OUT[1:]]
    others = [one for one in warnings if getattr(note_in(one), "code", None) not in _LEFT_OUT]
    return {
        "read": [*reading, _used(run)],
        "left_out": left_out,
        "assumed": _assumed(run, spell),
        "warnings": [worded(warning, spell) for warning in others],
    }


def excluded_names(run: Result) -> list[Any]:
    notes = run.pairs.attrs["read"]
    return [name for note in notes if note.code == "excluded" for name in note.fields[0]]


def quoted(names: Sequence[Any], most: int = _MOST_NAMES) -> str:
    return first_few(names, most, lambda name: f"“{printable(name, 80)}”")


def _used(run: Result) -> str:
    table, shared = run.arranged.table, "each pair uses the rows that have both values"
    raw = table.raw.select(list(range(table.size - bool(run.arranged.target))))
    numbers, size = sum(kind in MEASURED for kind in raw.kinds), len(raw.names)
    missing = int(raw.source.extents.missing.sum())
    kinds = f"{numbers:,} of numbers or dates, and {size - numbers:,} of categories"
    kinds = "all of numbers or dates" if numbers == size else kinds
    text = f"Screened {table.rows:,} rows of {size:,} columns: {kinds}."
    if not missing:
        return f"{text} None misses a value."
    share = 100 * missing / (table.rows * size)
    return f"{text} They miss {missing:,} values ({share:.2g}%); {shared}."


def _assumed(run: Result, spell: Spelling) -> list[str]:
    attrs, options, groups = run.pairs.attrs, run.options, run.options.rows.groups
    lines = [worded(note, spell) for note in attrs["assumed"]]
    if not any(attrs[name] for name in RELATED):
        lines.append(
            "The rows are independent of each other: they have no time order, subjects or places."
        )
    if options.rows.lags:
        lines.append(
            f"Each pair was tried at shifts of up to {options.rows.lags} row(s), either way."
        )
    given = [name for name in attrs["given"] if name != DEPTH]
    if given:
        lines.append(f"Every pair is adjusted for {quoted(given)}, and so are its figures.")
    if groups is not None:
        names = groups if isinstance(groups, list) and len(groups) < 6 else [groups]
        are_names = all(map(may_be_name, names)) and not isinstance(groups, tuple)
        label = f" of {quoted(names)}" if are_names else ""
        lines.append(f"Rows are compared only within their group{label}.")
    if not attrs["given"] and groups is None:
        lines.append(
            "No covariate or grouping is allowed for, so a third column may explain a pair."
        )
    if run.arranged.split is not None:
        partners = run.arranged.table.names[run.arranged.split :]
        lines.append(f"Columns were paired only with {quoted(partners, 5)}.")
    kernels = run.arranged.table.kernels
    if run.arranged.multiscale and not all(isinstance(one, Linear | Delta) for one in kernels):
        lines.append("Finer scales were tried too, to find waves and small patches.")
    if options.kernel is not None and options.kernel in kernels:
        what = "What the covariates leave of numbers was" if given else "Numbers were"
        lines.append(f"{what} compared with the kernel {options.kernel!r}.")
    return lines
