"""How likely some columns are as smooth functions of one hidden value, plus independent noises.

The hidden value is standard normal, and is integrated out by Laplace's approximation.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import hermite_e
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree

from ..inputs.variables import standardised
from ..regression.nystrom import Array

_DEGREES = (1, 3, 5)
_STEPS, _NEIGHBOURS, _LEAST_VARIANCE = 60, 12, 1e-12


class _Curve(NamedTuple):
    coefficients: Array  # [degree, column]
    variances: Array
    hidden: Array


def curve_nlls(columns: Array, starts: list[Array]) -> Array:
    """Return each row's negative log likelihood, with its share of a BIC penalty.

    `columns` are standardised, and `starts` are guesses at the hidden values.
    """
    m, count = columns.shape
    fits = [(np.square(columns) + math.log(2 * math.pi)).sum(axis=1) / 2]  # unrelated columns
    for start in starts if count > 1 else []:
        for degree in _DEGREES:
            if 4 * degree < m:
                fits.append(_fit(columns, start, degree) + count * degree * math.log(m) / (2 * m))
    return np.asarray(min(fits, key=np.sum))


def first_guesses(columns: Array) -> list[Array]:
    """Order the rows by their first principal component, and by their place along the curve."""
    m = len(columns)
    guesses = [columns @ np.linalg.eigh(columns.T @ columns)[1][:, -1]]
    lengths, nearest = KDTree(columns).query(columns, min(_NEIGHBOURS, m))
    places = np.arange(m, dtype=np.int32)  # older SciPy takes no wider index
    rows, chain = places.repeat(nearest.shape[1]), places[np.argsort(guesses[0])]
    # Long links down the component join any pieces, and cost too much to serve as short cuts.
    links = 100 * np.linalg.norm(np.diff(columns[chain], axis=0), axis=1)
    near: Any = csr_array((np.ravel(lengths) ** 2 + 1e-12, (rows, places[nearest.ravel()])), (m, m))
    far = csr_array((links**2 + 1e-12, (chain[:-1], chain[1:])), (m, m))
    graph = near + far - far.multiply(near > 0)
    along = -guesses[0]
    for _ in range(2):  # the row farthest from any row is an end
        along = csgraph.dijkstra(graph, directed=False, indices=[int(along.argmax())])[0]
    guesses.append(np.argsort(np.argsort(along)).astype(np.float64))
    return [standardised(guess) for guess in guesses]


def _fit(columns: Array, start: Array, degree: int) -> Array:
    basis = hermite_e.hermevander(start, degree)
    coefficients: Any = np.linalg.lstsq(basis, columns)[0]
    variances = np.square(columns - basis @ coefficients).mean(axis=0) + _LEAST_VARIANCE
    curve, nlls = _settle(columns, _Curve(coefficients, variances, start))
    damping = 1e-4
    for _ in range(_STEPS):
        trial, trial_nlls = _settle(columns, _step(columns, curve, damping))
        gain = nlls.mean() - trial_nlls.mean()
        if gain > 0:
            curve, nlls = trial, trial_nlls
        damping *= 0.2 if gain > 0 else 10
        if 0 < gain < 2e-4 or damping > 1e3:
            break
    return nlls


def _local(columns: Array, curve: _Curve) -> tuple[Array, Array, Array, Array, Array]:
    """Return the basis, its slope, the residuals, the tangents and the hidden precisions."""
    basis: Any = hermite_e.hermevander(curve.hidden, len(curve.coefficients) - 1)
    slopes = np.roll(basis, 1, axis=1) * np.arange(basis.shape[1])
    tangents = slopes @ curve.coefficients
    precision = 1 + np.square(tangents) @ (1 / curve.variances)
    return basis, slopes, columns - basis @ curve.coefficients, tangents, precision


def _settle(columns: Array, curve: _Curve) -> tuple[_Curve, Array]:
    """Update the hidden values and the noise levels, and return each row's −log likelihood."""
    for step in range(4):
        *_, residuals, tangents, precision = _local(columns, curve)
        if step == 2:
            spread = np.square(residuals) + np.square(tangents) / precision[:, None]
            curve = curve._replace(variances=spread.mean(axis=0) + _LEAST_VARIANCE)
        else:
            move = ((residuals * tangents) @ (1 / curve.variances) - curve.hidden) / precision
            curve = curve._replace(hidden=curve.hidden + move.clip(-0.3, 0.3))
    *_, residuals, _, precision = _local(columns, curve)
    misfit = np.square(residuals) @ (1 / curve.variances) + np.square(curve.hidden)
    return curve, (misfit + np.log(precision) + np.log(2 * np.pi * curve.variances).sum()) / 2


def _step(columns: Array, curve: _Curve, damping: float) -> _Curve:
    """Take a Gauss–Newton step in the coefficients, letting each hidden value follow."""
    basis, slopes, residuals, tangents, precision = _local(columns, curve)
    pulls = tangents / curve.variances
    coupling = (basis[:, :, None] * pulls[:, None]).reshape(len(basis), -1)
    plain = np.kron(basis.T @ basis, np.diag(1 / curve.variances))
    slack = (residuals * pulls).sum(axis=1) - curve.hidden
    descent = basis.T @ (residuals / curve.variances) - slopes.T @ (pulls / precision[:, None])
    ridge = (damping + 1e-10) * np.diag(plain.diagonal() + 1e-9)
    curvature = plain - (coupling.T / precision) @ coupling + ridge
    change = np.linalg.solve(curvature, descent.ravel() - coupling.T @ (slack / precision))
    hidden = curve.hidden + ((slack - coupling @ change) / precision).clip(-0.5, 0.5)
    return _Curve(curve.coefficients + change.reshape(descent.shape), curve.variances, hidden)
