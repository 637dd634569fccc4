"""`phsic-fast cause`."""

from functools import partial
from typing import Any

import pandas as pd

from .. import causal
from ..text import printable
from .reading.settings import Settings
from .reading.source import load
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
    seed: int,
    output: str | None,
    plot: str | None,
) -> None:
    check_writable("-o", output, TABLE_FORMATS, file)
    check_writable("--plot", plot, PICTURE_FORMATS, file)
    source = load(file, settings, [x, y], only=True)
    fit = getattr(causal, model.replace("-", "_"))
    fit = fit if model == "direction" else partial(fit, rng=seed)
    try:
        found = fit(source.column(x), source.column(y), score=score, nan_policy="omit")
    except ValueError as error:
        raise ValueError(f"{error} (x is {x!r}, and y is {y!r})") from None
    note(*source.notes)

    cause, effect = map(printable, (x, y) if found.evidence >= 0 else (y, x))
    if found.reason:
        print(f"Undecided between {printable(x)} and {printable(y)}: {found.reason}.")
    else:
        print(f"Verdict: {cause} causes {effect}.")
    print(f"Evidence: {abs(found.evidence):.3g} for {cause} -> {effect}, on {found.n:,} rows.")
    print(
        "This assumes that one causes the other, that nothing else causes both, and that\n"
        f"the effect is {_EFFECTS[model]}."
    )
    if output:
        fields = ("direction", "evidence", "score_xy", "score_yx", "n", "reason")
        write_table(
            pd.DataFrame([{"x": x, "y": y} | {name: getattr(found, name) for name in fields}]),
            output,
        )
    if plot:
        from .. import plots

        write_picture(plots.fits(source.column(x), source.column(y)), plot)
