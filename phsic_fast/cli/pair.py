"""`phsic-fast test`."""

import sys
import warnings
from typing import Any

import pandas as pd

from ..independence import independence_test, series_of
from ..inputs.variables import read_variable
from .compiling import compile_core
from .reading.settings import Settings
from .reading.source import load_with_time
from .terminal import note, show
from .wording import assumptions
from .writing import TABLE_FORMATS, check_writable, write_table


def run(
    *,
    file: str,
    settings: Settings,
    x: str,
    y: str,
    groups: tuple[str, ...],
    time: Any,
    resamples: int,
    seed: int,
    output: str | None,
    jobs: int | None,
    **options: Any,
) -> None:
    check_writable("-o", output, TABLE_FORMATS, file)
    source, time = load_with_time(file, settings, [x, y, *groups], time)
    labels = pd.DataFrame({name: source.column(name) for name in groups}) if groups else None
    compile_core(jobs)
    result = independence_test(
        source.column(x),
        source.column(y),
        groups=labels,
        time=time,
        n_resamples=resamples,
        rng=seed,
        nan_policy="omit",
        n_jobs=jobs,
        **options,
    )
    sides = (read_variable(source.column(name), name, None) for name in (x, y))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # all said already
        series = series_of(
            next(sides), next(sides), labels, time, options["lags"], options["method"]
        )
    note(*source.notes, *assumptions(series.source if series else None))
    row = {"x": x, "y": y, "n": result.n, "phsic": result.statistic, "strength": result.strength}
    table = pd.DataFrame([row | {"pvalue": result.pvalue, "log_pvalue": result.log_pvalue}])
    if options["lags"]:
        table["lag"] = result.lag
    if output or not sys.stdout.isatty():
        write_table(table, output)
    else:
        show("", table, hidden=("log_pvalue",))
