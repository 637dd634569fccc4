"""`phsic-fast select`."""

import sys
import warnings

from ..selection.select import select
from .reading.settings import Settings
from .reading.source import load
from .terminal import note, show
from .writing import TABLE_FORMATS, check_writable, write_table


def run(
    *,
    file: str,
    settings: Settings,
    target: tuple[str, ...],
    k: int,
    classes: bool | None,
    output: str | None,
    jobs: int | None,
) -> None:
    check_writable("-o", output, TABLE_FORMATS, file)
    targets = list(dict.fromkeys(target))
    source = load(file, settings, targets)
    with warnings.catch_warnings(record=True) as caught:
        features = select(source.table, targets, k, classes=classes, n_jobs=jobs)
    note(*source.notes, *(warning.message for warning in caught))
    if output or not sys.stdout.isatty():
        write_table(features, output)
    else:
        show("\nFeatures in the order of their choice", features)
