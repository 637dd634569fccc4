"""`phsic-fast test`, `cause` and `select`."""

import sys
import warnings
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..independence import independence_test, row_model
from ..inputs.variables import read_variable
from ..text import printable
from .compiling import compile_core
from .output import check_outputs, note, show, write_picture, write_table
from .reading.settings import Settings
from .reading.source import load, load_with_time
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
    groups, lags = options.pop("groups"), options["lags"]
    source, time = load_with_time(file, settings, [x, y, *groups], options["time"])
    labels = source.columns(groups) if groups else None
    compile_core(options["n_jobs"])
    options |= {"groups": labels, "time": time, "n_resamples": options.pop("resamples")}
    result = independence_test(source.column(x), source.column(y), nan_policy="omit", **options)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # all said already
        a, b = (read_variable(source.column(name), name, None) for name in (x, y))
        series = row_model(a, b, labels, time, lags, options["method"]).structure
    note(*source.notes, *assumptions(series.source if series else None))
    row = {"x": x, "y": y, "n": result.n, "phsic": result.statistic, "strength": result.strength}
    table = pd.DataFrame([row | {"pvalue": result.pvalue, "log_pvalue": result.log_pvalue}])
    if lags:
        table["lag"] = result.lag
    if output or not sys.stdout.isatty():
        write_table(table, output)
    else:
        show("", table, hidden=("log_pvalue",))


def run_cause(
    *,
    file: str,
    settings: Settings,
    x: str,
    y: str,
    model: str,
    score: Any,
    time: Any,
    rng: int,
    output: str | None,
    plot: str | None,
) -> None:
    from .. import causal  # slow to import, as are plots and select

    check_outputs(file, output, plot)
    if time and model != "direction":
        raise ValueError(f"--time is for the default model; {model} takes the rows as independent")
    source, time = load_with_time(file, settings, [x, y], time)
    fit = getattr(causal, model.replace("-", "_"))
    options = {"time": time} if model == "direction" else {"rng": rng}
    try:
        result = fit(source.column(x), source.column(y), score=score, nan_policy="omit", **options)
    except ValueError as error:
        raise ValueError(f"{with_flags(error)} (x is {x!r}, and y is {y!r})") from None
    note(*source.notes)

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
    source = load(file, settings, targets)
    with warnings.catch_warnings(record=True) as caught:
        features = select(source.table, targets, **options)
    note(*source.notes, *(with_flags(warning.message) for warning in caught))
    if output or not sys.stdout.isatty():
        write_table(features, output)
    else:
        show("\nFeatures in the order of their choice", features)
