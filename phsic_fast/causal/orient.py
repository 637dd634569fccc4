"""Add a direction to each row of a screen."""

from typing import Any

import numpy as np
import pandas as pd

from ..inputs.options import as_workers, check_flag
from ..inputs.tables import RawTable, take_out
from ..runtime.blas import one_blas_thread
from ..runtime.progress import Progress
from ..screening.arrange import read_screened
from .direction import direction
from .samples import UnusableError
from .verdicts import Score, measure_of


@one_blas_thread()
def orient(
    table: Any,
    pairs: Any,
    *,
    other: Any = None,
    score: Score = "phsic",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Run `direction` on each pair, in parallel, using the rows where both columns have a value.

    The other arguments are those of `direction` and `screen`.

    Parameters
    ----------
    table : table
        What was screened.
    pairs : DataFrame or list of (x, y)
        The result of `screen`, or any frame whose columns x and y hold names of columns.
    other : table or vector, optional
        The screen's `other`, or its `target` if that was a vector.

    Returns
    -------
    DataFrame
        A copy of `pairs`, with the columns direction, evidence and reason. A pair with a category,
        a constant or too few rows is "undecided", with an evidence of 0.
    """
    measure_of(score)
    if progress is not None:
        check_flag("progress", progress)
    workers = as_workers(n_jobs)
    if not isinstance(pairs, pd.DataFrame):
        pairs = pd.DataFrame(pairs, columns=["x", "y"])
    if not {"x", "y"} <= set(pairs.columns):
        raise ValueError("pairs must have the columns x and y, as the result of screen does")
    left, right = read_screened(table, other)
    sides = zip(_locate(left, pairs["x"]), _locate(right, pairs["y"]), strict=True)

    def run(pair: tuple[tuple[RawTable, int], ...], _: object) -> tuple[str, float, str | None]:
        try:
            found = direction(
                *(raw.select([at]) for raw, at in pair), score=score, nan_policy="omit"
            )
        except UnusableError as error:
            return "undecided", 0.0, str(error)
        return found.direction, found.evidence, found.reason

    rows = []
    with Progress("Orienting pairs", len(pairs), progress) as report:
        for row in workers.map(run, sides):
            rows.append(row)
            report.advance(1)
    return pd.DataFrame(pairs).assign(
        direction=[row[0] for row in rows],
        evidence=np.array([row[1] for row in rows]),
        reason=np.array([row[2] for row in rows], object),
    )


def _locate(table: RawTable, names: Any) -> list[tuple[RawTable, int]]:
    places = {name: (table, at) for at, name in enumerate(table.names)}
    for name in set(names) - set(places):
        places[name] = take_out(table, name, "pairs")[1], 0
    return [places[name] for name in names]
