"""A summary is a record of all that measures and p-values need from one variable."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numba
import numpy as np
from numpy.typing import NDArray

from .jit.compiler import helper, kernel

LEADING = 7

# d is the diagonal of A₀.
SUMMARY = np.dtype(
    [
        ("rows", float),
        ("scale", float),  # 1/σ
        ("unit", float),  # see `Variable`
        ("trace", float),  # tr A
        ("norm", float),  # ‖A₀‖; zero when every pairing scores the same
        ("nodes", float),  # of a Gaussian scalar, for estimates of cost
        # The rest serve p-values alone, and are zero unless those were asked for.
        ("log_ties", float),  # log Πaᵢ!, over the groups of equal values
        # Invariants of the permutation null, for A₀ scaled to unit norm.
        ("diagonal_squares", float),  # Σd²
        ("trace_cubed", float),  # tr A₀³
        ("entry_cubes", float),  # the sum of the entries' cubes
        ("diagonal_cubes", float),  # Σd³
        ("diagonal_rows", float),  # d · diag A₀²
        ("diagonal_form", float),  # dᵀA₀d
        # The largest eigenvalues of A/‖A₀‖, then one value that, repeated `rest_count` times,
        # stands for all the others: it has their sum of squares and their sum of cubes.
        ("spectrum", float, LEADING + 1),
        ("rest_count", float),
    ],
    align=True,
)

_RECORD = numba.from_dtype(SUMMARY)
Summary = Annotated[Any, _RECORD]
Summaries = Annotated[NDArray[Any], numba.types.Array(_RECORD, 1, "C")]
GroupSummaries = Annotated[NDArray[Any], numba.types.Array(_RECORD, 2, "C")]  # [group, variable]


def joined(parts: Sequence[Summaries]) -> Summaries:
    return np.concatenate(parts, dtype=SUMMARY)  # NumPy is slow to find a type for records


def new_summary(rows: int, scale: float, unit: float = 1.0) -> Summary:
    summary = np.zeros(1, SUMMARY)[0]
    summary["rows"], summary["scale"], summary["unit"] = rows, scale, unit
    return summary


def whole_norms(summaries: Summaries) -> Any:
    """Return ‖A‖."""
    level = summaries["trace"] / np.sqrt((summaries["rows"] - 1).clip(1))
    return np.hypot(summaries["norm"], level)


def identity_part(x: Any, y: Any) -> Any:
    """Return <A, B> − <A₀, B₀>, from summaries."""
    return x["trace"] / np.maximum(x["rows"] - 1, 1) * y["trace"]


@helper
def set_norm(summary: Summary, squared_norm: float) -> bool:
    """Store ‖A₀‖ once the trace is in place, and say whether it is more than rounding."""
    whole = squared_norm + summary.trace**2 / (summary.rows - 1)
    varies = squared_norm > max(1e-24 * whole, 1e-200)
    summary.norm = math.sqrt(squared_norm) if varies else 0.0
    return bool(varies)


@helper
def normalise(summary: Summary) -> None:
    """Scale raw invariants and leading eigenvalues by the norm, and fill in the rest."""
    norm, spectrum = summary.norm, summary.spectrum
    cube = norm * norm * norm
    summary.diagonal_squares /= norm * norm
    summary.trace_cubed = min(max(summary.trace_cubed / cube, -1.0), 1.0)
    summary.entry_cubes /= cube
    summary.diagonal_cubes /= cube
    summary.diagonal_rows /= cube
    summary.diagonal_form /= cube

    dof = summary.rows - 1
    level = summary.trace / dof / norm
    squares = 1 + dof * level * level
    cubes = summary.trace_cubed + 3 * level + dof * level * level * level
    for k in range(LEADING):
        value = spectrum[k] = max(spectrum[k], 0.0) / norm
        squares -= value * value
        cubes -= value * value * value
    if squares > 1e-12:
        rest = spectrum[LEADING] = min(max(cubes / squares, 1e-4 * spectrum[0]), spectrum[0])
        summary.rest_count = squares / (rest * rest)


@kernel
def call_set_norm(summary: Summary, squared_norm: float) -> None:
    set_norm(summary, squared_norm)


@kernel
def call_normalise(summary: Summary) -> None:
    normalise(summary)
