"""`phsic-fast cause`."""

from functools import partial
from typing import Any

import pandas as pd

from .. import causal
from ..causal.verdicts import LEVEL, CausalResult
from ..text import printable
from .reading.settings import Settings
from .reading.source import load_with_time
from .terminal import note
from .writing import PICTURE_FORMATS, TABLE_FORMATS, check_writable, write_picture, write_table

_EFFECTS = {
    "direction": "a function of the cause, plus noise whose size may depend on the cause",
    "anm": "a function of the cause, plus independent noise",
    "anm-mm": "one of several functions of the cause, chosen independently of it, plus noise",
    "kiko": "a function of the cause, plus independent noise",
}


def run(
    *,
    file: str,
    settings: Settings,
    x: str,
    y: str,
    model: str,
    score: Any,
    time: Any,
    seed: int,
    output: str | None,
    plot: str | None,
) -> None:
    check_writable("-o", output, TABLE_FORMATS, file)
    check_writable("--plot", plot, PICTURE_FORMATS, file)
    if time and model != "direction":
        raise ValueError(f"--time is for the default model; {model} takes the rows as independent")
    source, time = load_with_time(file, settings, [x, y], time)
    fit = getattr(causal, model.replace("-", "_"))
    fit = partial(fit, time=time) if model == "direction" else partial(fit, rng=seed)
    try:
        result = fit(source.column(x), source.column(y), score=score, nan_policy="omit")
    except ValueError as error:
        raise ValueError(f"{error} (x is {x!r}, and y is {y!r})") from None
    note(*source.notes)

    print(*_verdict(result, printable(x), printable(y), model), sep="\n")
    if output:
        fields = ("direction", "evidence", "score_xy", "score_yx", "n", "reason", "fit_pvalue")
        write_table(
            pd.DataFrame([{"x": x, "y": y} | {name: getattr(result, name) for name in fields}]),
            output,
        )
    if plot:
        from .. import plots

        write_picture(plots.fits(source.column(x), source.column(y)), plot)


def _verdict(result: CausalResult, x: str, y: str, model: str) -> list[str]:
    cause, effect = (x, y) if result.evidence >= 0 else (y, x)
    assumption = (
        "This assumes that one causes the other, that nothing else causes both, and that\n"
        f"the effect is {_EFFECTS[model]}."
    )
    if result.reason:
        return [
            f"Undecided between {x} and {y}, on {result.n:,} rows: {result.reason}.",
            *[f"A forced choice would be {cause} -> {effect}, which is little more than a guess."]
            * bool(result.evidence),
            assumption,
        ]
    pvalue = f"p = {result.fit_pvalue:.2g}" if result.fit_pvalue > 1e-300 else "p < 1e-300"
    lead, fit = "A lead, not a proof", f"The winning model fits ({pvalue})."
    if result.model:
        how = "fits" if result.fit_pvalue >= LEVEL else "nearly fits"
        fit = (
            f"{result.model.capitalize()} {how} that way ({pvalue}), and is rejected the other way."
        )
    elif result.fit_pvalue < LEVEL:
        lead = "A weak lead"
        fit = f"The winning model does not fit ({pvalue}), so its lead says little."
    return [f"{lead}: {result.n:,} rows suggest that {cause} causes {effect}.", fit, assumption]
