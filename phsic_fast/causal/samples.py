"""Check what a causal model is given, and make it safe for fits and entropies."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import digamma

from ..engine.jit.compiler import Indices
from ..inputs.aligned import NAN_POLICIES, complete_rows, read_aligned, require_one_column
from ..inputs.columns import MEASURED
from ..inputs.options import check_choice
from ..inputs.tables import RawTable
from ..inputs.variables import standardised
from ..notes import warn
from ..regression.nystrom import Array
from ..rows.model import RowModel
from ..rows.options import RowOptions

MIN_ROWS = 12  # half of them must be enough for HSIC
NORMAL_ENTROPY = math.log(2 * math.pi * math.e) / 2  # at unit variance
_FAR = 4.0  # robust standard deviations
_MOST_PARTNERS = 1.1  # that a value has in the other variable, on average, if rows are copies


class UnusableError(ValueError):
    """The data are valid, but no causal model can use them."""


def read_pair(x: Any, y: Any, nan_policy: str) -> tuple[Array, Array]:
    """Return two standardised vectors."""
    sides = read_aligned({"x": x, "y": y})
    for name, side in sides.items():
        require_one_column(side, name)
    a, b = standardised(numbers(sides, nan_policy)).T
    return a.copy(), b.copy()


def read_related(
    x: Any, y: Any, options: RowOptions, nan_policy: str
) -> tuple[Array, Array, RowModel, Indices]:
    """Return the same in the order of a model of the rows, that model, and their rows in it."""
    sides = read_aligned({"x": x, "y": y})
    a, b = read_pair(sides["x"], sides["y"], nan_policy)
    if not (model := options.model(sides)).groups:
        return a, b, model, np.arange(len(a))
    for note in model.notes:
        warn(note)
    x, y = (side.take_rows(model.groups.rows) for side in sides.values())
    return *read_pair(x, y, "omit"), model, complete_rows({"x": x, "y": y}, "omit")


def numbers(tables: Mapping[str, RawTable], nan_policy: str) -> Array:
    """Return aligned tables side by side [row, column], if all columns are numbers that vary."""
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    labels = [t.describe(at, name) for name, t in tables.items() for at in range(len(t.names))]
    kinds = [kind for table in tables.values() for kind in table.kinds]
    for label, kind in zip(labels, kinds, strict=True):
        if kind not in MEASURED:
            raise UnusableError(f"{label} holds categories, and causal models need numbers")
    rows = complete_rows(tables, nan_policy, least=0)
    if len(rows) < MIN_ROWS:
        raise UnusableError(
            f"causal models need at least {MIN_ROWS} complete rows, got {len(rows)}"
        )
    columns = np.concatenate([table.by_column()[:, rows] for table in tables.values()])
    for label, values in zip(labels, columns, strict=True):
        if values.min() == values.max():
            raise UnusableError(f"{label} is constant, so it is neither a cause nor an effect")
    return columns.T


def without_copies(x: Array, y: Array) -> tuple[Indices, Indices]:
    """Return the rows to use, and for each row the place among them of the one that stands for it.

    A figure of a town that is copied to each of its people is one point, and a curve can pass
    through every such point. Rounding also makes equal rows, but pairs each value with several.
    """
    _, firsts, places, counts = np.unique(
        np.column_stack([x, y]), axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    is_one_each = len(firsts) <= _MOST_PARTNERS * max(len(np.unique(x)), len(np.unique(y)))
    if is_one_each and np.median(counts) > 1 and len(firsts) >= MIN_ROWS:
        return firsts, places.ravel()
    return np.arange(len(x)), np.arange(len(x))


def untied(values: Array, other: Array) -> Array:
    """Spread rounded values evenly over their step, as ties would make any entropy infinite."""
    order = np.lexsort((other, values))
    levels, codes, counts = np.unique(values[order], return_inverse=True, return_counts=True)
    spacings = np.diff(levels)
    room = np.minimum(np.r_[spacings[0], spacings], np.r_[spacings, spacings[-1]])
    step = np.median(room.repeat(counts))
    is_rounded = counts.mean() >= 1.2
    widths = np.full(len(levels), step) if is_rounded else room.clip(max=step) * (counts > 1)
    # The same numbers every time, dealt out by rank, so the order of the rows does not matter.
    shifts = np.random.default_rng(0).random(len(values)) - 0.5
    out = np.empty(len(values))
    out[order] = values[order] + shifts * widths[codes]
    return out


def tamed(values: Array) -> Array:
    """Pull far values in, so that a few rows cannot set the scale or bend a fit."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    unit = max(high - low, 1e-300) / 2.56
    scores = (values - middle) / unit
    # The long side of a skewed variable reaches farther.
    far = _FAR * np.maximum(np.where(scores > 0, high - middle, middle - low) / 1.28 / unit, 1.0)
    excess = np.maximum(abs(scores) - far, 0.0)
    return standardised(np.sign(scores) * (np.minimum(abs(scores), far) + np.tanh(excess)))


def entropy(values: Array) -> float:
    """Vasicek's estimate, from the width of a window of sorted values, with its bias removed."""
    m, ordered = len(values), np.sort(values)
    reach, places = max(2, round(math.sqrt(m) / 2)), np.arange(m)
    low, high = np.maximum(places - reach, 0), np.minimum(places + reach, m - 1)
    widths = np.maximum(ordered[high] - ordered[low], 1e-9)
    return float((np.log(widths) - digamma(high - low)).mean() + digamma(m + 1))
