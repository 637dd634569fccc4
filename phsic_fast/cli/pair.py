"""The commands for one pair of columns."""

import sys
from typing import Any

import pandas as pd

from ..independence import independence_test
from .reading.settings import Settings
from .reading.source import Source, load
from .terminal import note, show
from .writing import TABLE_FORMATS, check_writable, write_table


def run_test(
    *,
    file: str,
    settings: Settings,
    x: str,
    y: str,
    groups: str | None,
    resamples: int,
    seed: int,
    output: str | None,
    jobs: int | None,
    **options: Any,
) -> None:
    check_writable("-o", output, TABLE_FORMATS, file)
    source = _load_pair(file, settings, [x, y, groups])
    found = independence_test(
        source.column(x),
        source.column(y),
        groups=source.column(groups) if groups else None,
        n_resamples=resamples,
        rng=seed,
        nan_policy="omit",
        n_jobs=jobs,
        **options,
    )
    row = {"x": x, "y": y, "n": found.n, "phsic": found.statistic, "strength": found.strength}
    table = pd.DataFrame([row | {"pvalue": found.pvalue, "log_pvalue": found.log_pvalue}])
    if output or not sys.stdout.isatty():
        write_table(table, output)
    else:
        show("", table, hidden=("log_pvalue",))


def _load_pair(file: str, settings: Settings, names: list[str | None]) -> Source:
    source = load(file, settings, names, only=True)
    for line in source.notes:
        note(line)
    return source
