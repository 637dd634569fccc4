"""`phsic-fast test`, `cause` and `select`."""

import sys
import warnings
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..independence import independence_test, row_model
from ..inputs.variables import read_variable
from ..reading.settings import Settings
from ..rows.options import RowOptions
from ..text import printable
from .compiling import compile_core
from .output import check_outputs, note, show, write_picture, write_table
from .rows import Source, load_pair, load_table
from .wording import assumptions, with_flags

if TYPE_CHECKING:
    from ..causal.verdicts import CausalResult

_EFFECTS = {
    "direction": "a function of the cause, plus noise whose size may depend on the cause",
    "anm": "a function of the cause, plus independent noise",
    "anm-mm": "one of several functions of the cause, chosen independently of it, plus noise",
    "kiko": "a function of the cause, plus independent noise",
}


def run_test(
    *, file: str, settings: Settings, x: str, y: str, output: str | None, **options: Any
) -> None:
    check_outputs(file, output)
    source, lags = load_pair(file, settings, x, y, options), options["lags"]
    compile_core(options["n_jobs"])
    options["n_resamples"] = options.pop("resamples")
    result = independence_test(source.column(x), source.column(y), nan_policy="omit", **options)
    note(*source.notes, *_assumptions(source, x, y, options))
    row = {"x": x, "y": y, "n": result.n, "phsic": result.statistic, "strength": result.strength}
    table = pd.DataFrame([row | {"pvalue": result.pvalue, "log_pvalue": result.log_pvalue}])
    if lags:
        table["lag"] = result.lag
    if output or not sys.stdout.isatty():
        write_table(table, output)
    else:
        show("", table, hidden=("log_pvalue",))


def _assumptions(source: Source, x: str, y: str, options: dict[str, Any]) -> list[str]:
    rows = RowOptions(**{name: options[name] for name in RowOptions._fields if name in options})
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # all said already
        a, b = (read_variable(source.column(name), name, None) for name in (x, y))
        return assumptions(row_model(a, b, rows, options.get("method", "auto")).attrs)


def run_cause(
    *,
    file: str,
    settings: Settings,
    x: str,
    y: str,
    model: str,
    score: Any,
    rng: int,
    output: str | None,
    plot: str | None,
    **related: Any,
) -> None:
    from .. import causal  # slow to import, as are plots and select

    check_outputs(file, output, plot)
    if model != "direction" and (passed := [name for name, value in related.items() if value]):
        raise ValueError(
            f"--{passed[0]} is for the default model; {model} takes the rows as independent"
        )
    source = load_pair(file, settings, x, y, related)
    fit = getattr(causal, model.replace("-", "_"))
    options = related if model == "direction" else {"rng": rng}
    try:
        result = fit(source.column(x), source.column(y), score=score, nan_policy="omit", **options)
    except ValueError as error:
        raise ValueError(f"{with_flags(error)} (x is {x!r}, and y is {y!r})") from None
    note(*source.notes, *(_assumptions(source, x, y, related) if model == "direction" else ()))

    print(*_verdict(result, printable(x), printable(y), model), sep="\n")
    if output:
        fields = ("direction", "evidence", "score_xy", "score_yx", "n", "reason", "fit_pvalue")
        row = {"x": x, "y": y} | {name: getattr(result, name) for name in fields}
        write_table(pd.DataFrame([row]), output)
    if plot:
        from .. import plots

        write_picture(plots.fits(source.column(x), source.column(y)), plot)


def _verdict(result: "CausalResult", x: str, y: str, model: str) -> list[str]:
    from ..causal.verdicts import LEVEL

    cause, effect = (x, y) if result.evidence >= 0 else (y, x)
    assumption = (
        "This assumes that one causes the other, that nothing else causes both, and that\n"
        f"the effect is {_EFFECTS[model]}."
    )
    if result.reason:
        verdict = f"Undecided between {x} and {y}, on {result.n:,} rows: {result.reason}."
        guess = f"A forced choice would be {cause} -> {effect}, which is little more than a guess."
        return [verdict, guess, assumption] if result.evidence else [verdict, assumption]
    pvalue = f"p = {result.fit_pvalue:.2g}" if result.fit_pvalue > 1e-300 else "p < 1e-300"
    lead, fit = "A lead, not a proof", f"The winning model fits ({pvalue})."
    if result.model:
        how = "fits" if result.fit_pvalue >= LEVEL else "nearly fits"
        name = result.model.capitalize()
        fit = f"{name} {how} that way ({pvalue}), and is rejected the other way."
    elif result.fit_pvalue < LEVEL:
        lead = "A weak lead"
        fit = f"The winning model does not fit ({pvalue}), so its lead says little."
    return [f"{lead}: {result.n:,} rows suggest that {cause} causes {effect}.", fit, assumption]


def run_select(
    *, file: str, settings: Settings, target: tuple[str, ...], output: str | None, **options: Any
) -> None:
    from ..selection.select import select

    check_outputs(file, output)
    targets = list(dict.fromkeys(target))
    source = load_table(file, settings, targets, options)
    with warnings.catch_warnings(record=True) as caught:
        features = select(source.table, targets, **options)
    note(*source.notes, *(with_flags(warning.message) for warning in caught))
    note(*assumptions(features.attrs))
    if output or not sys.stdout.isatty():
        write_table(features, output)
    else:
        show("\nFeatures in the order of their choice", features)
