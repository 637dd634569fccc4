"""Check a Gram matrix that the user supplies, without copying it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.variable import Variable
from ..kernels import Precomputed
from ..runtime.workers import spans

_TOLERANCE = 1e-5  # passes a matrix that was computed in single precision
_SAMPLED_ROWS = 128


def read_gram(data: Any, name: str) -> NDArray[np.float64]:
    """Return the matrix. A row with NaN on the diagonal is a missing sample."""
    matrix = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
    if matrix.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers under Precomputed, got {matrix.dtype}")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square under Precomputed, got the shape {matrix.shape}")
    matrix = np.ascontiguousarray(matrix.T if matrix.flags.f_contiguous else matrix, np.float64)

    present = np.flatnonzero(~np.isnan(matrix.diagonal()))
    roots = np.sqrt(abs(matrix.diagonal()[present]))
    slack = _TOLERANCE * roots.max(initial=0.0) ** 2
    indefinite = ValueError(
        f"{name} must be positive semidefinite under Precomputed; is it a matrix of distances?"
    )
    cuts = spans(len(present), 256)
    for k, down in enumerate(cuts):
        for across in cuts[: k + 1]:
            whole = len(present) == len(matrix)
            at = (down, across) if whole else np.ix_(present[down], present[across])
            lower, upper = matrix[at], matrix.T[at]
            if not (np.isfinite(lower).all() and np.isfinite(upper).all()):
                raise ValueError(f"{name} has a missing (NaN) or infinite entry")
            if abs(lower - upper).max() > slack:
                raise ValueError(f"{name} must be symmetric under Precomputed")
            if (abs(lower) - np.outer(roots[down], roots[across])).max() > slack:
                raise indefinite
    # A full test would cost O(m³); a submatrix shows any gross failure.
    sample = present[:: -(-len(present) // _SAMPLED_ROWS) or 1]
    if len(sample) and np.linalg.eigvalsh(matrix[np.ix_(sample, sample)])[0] < -slack * len(sample):
        raise indefinite
    return matrix


def precomputed_variable(matrix: NDArray[np.float64], rows: NDArray[np.int64]) -> Variable:
    kernel = Precomputed()
    unit = kernel.scaling(matrix, matrix.diagonal()[rows].max()).unit
    return Variable(kernel.form, matrix, unit=unit, order=rows)
