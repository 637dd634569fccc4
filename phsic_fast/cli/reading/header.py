"""Tell a row of names from a row of data, or say that it cannot be told."""

import itertools
import math

import numpy as np

from .cells import is_value

_SAMPLED_COLUMNS = 200


def is_header(first: list[str], body: list[list[str]], missing: set[str], line: int) -> bool:
    """Compare the first row with a sample of the others, column by column."""
    names = repeats = strangers = gaps = 0
    numeric = []
    for at, cell in enumerate(first[:_SAMPLED_COLUMNS]):
        column = [row[at] for row in body if at < len(row) and row[at] not in missing]
        if cell in missing:
            gaps += bool(column) and (at > 0 or bool(cell))
        elif 2 * sum(map(is_value, column)) >= len(column) > 0:
            if is_value(cell):
                numeric.append(at)
            else:
                names += 1
        elif cell in column:
            repeats += 1
        elif 4 * len(set(column)) <= len(column):  # it is none of the column's few categories
            strangers += 1

    if not numeric:
        if names or not (repeats or gaps) or strangers > repeats + gaps:
            return True
        if not strangers:
            return False
    elif names > len(numeric) + repeats:
        return True
    else:
        labels = _are_labels([first[at] for at in numeric], _numbers(body, numeric))
        has_row_names = not first[0] and all(row[0] for row in body)
        if labels or (labels is None and (has_row_names or names)):
            return True
        if labels is False and not names and (repeats >= strangers or strangers < len(numeric) / 4):
            return False
    raise ValueError(
        f"line {line} could be the header or a row of data; pass --header or --no-header"
    )


def _are_labels(cells: list[str], body: np.typing.NDArray[np.float64]) -> bool | None:
    """Say whether numbers label the columns, as times or years do; None means perhaps."""
    first = _numbers([cells], list(range(len(cells))))[0]
    if len(set(first)) < len(first) or np.isnan(first).all():
        return False
    steps = np.diff(first)
    rises_alone = len(first) > 2 and (steps > 0).all() and not (np.diff(body) > 0).all(1).any()
    if (first % 1 > 0).any():
        return None if rises_alone and len(first) >= 6 else False
    chance_whole = math.prod(((body % 1 == 0).sum(axis=0) + 1) / (len(body) + 1))
    is_even = len(first) > 1 and len(set(steps)) == 1 and steps[0] > 0
    if len(first) >= 5 and rises_alone and (chance_whole < 1e-4 or is_even):
        return True
    unlike_body = chance_whole < 0.01 or (rises_alone and (is_even or len(first) >= 5))
    return None if unlike_body else False


def _numbers(rows: list[list[str]], columns: list[int]) -> np.typing.NDArray[np.float64]:
    out = np.full((len(rows), len(columns)), np.nan)
    for (i, row), (j, at) in itertools.product(enumerate(rows), enumerate(columns)):
        try:
            out[i, j] = float(row[at].replace(",", "."))
        except (IndexError, ValueError):
            continue
    return np.where(np.isfinite(out), out, np.nan)
