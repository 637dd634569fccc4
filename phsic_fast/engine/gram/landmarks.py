"""Guess the spectrum of a Gram matrix from a few of its columns (Williams and Seeger 2001)."""

import numpy as np

from ..jit.compiler import Indices, Matrix, Vector
from ..variable import Variable
from .entries import FARTHEST


def guess_spectrum(
    variable: Variable, scale: float, landmarks: Indices, count: int, mixtures: Matrix
) -> tuple[Matrix, Vector]:
    """Return A's first `count` eigenvectors and some probes, as rows; and its later eigenvalues.

    Each probe is a mixture of the later eigenvectors, weighted by their eigenvalues.
    """
    columns = _columns(variable, scale, landmarks)
    columns -= columns.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(columns[landmarks] - columns[landmarks].mean(axis=0))
    whitening = vectors / np.sqrt(np.where(values > max(1e-10 * values[-1], 0), values, np.inf))
    columns -= columns.mean(axis=0)
    values, vectors = np.linalg.eigh(whitening.T @ (columns.T @ columns) @ whitening)
    values, recipes = values[::-1].clip(0), whitening @ vectors[:, ::-1]
    # An eigenvector's sign is arbitrary, so tie it to the data.
    recipes *= np.where(columns[landmarks[0]] @ recipes < 0, -1.0, 1.0)
    later = values[count:]
    probes = recipes[:, count:] @ (np.sqrt(later) * mixtures).T
    return np.hstack([recipes[:, :count], probes]).T @ columns.T, later


def _columns(variable: Variable, scale: float, landmarks: Indices) -> Matrix:
    if variable.order is not None:
        return np.asarray(scale * variable.data[np.ix_(variable.order, variable.order[landmarks])])
    points = variable.data.reshape(variable.rows, -1)
    if variable.form.profile is None:
        return np.asarray(points @ points[landmarks].T)
    with np.errstate(all="ignore"):
        points = ((points - np.median(points[landmarks], axis=0)) * scale).clip(-FARTHEST, FARTHEST)
        lengths, ones = np.einsum("ij,ij->i", points, points), np.ones(len(points))
        left = np.column_stack([points, lengths, ones])
        squares = left @ np.column_stack([-2 * points, ones, lengths])[landmarks].T
        squares[landmarks, np.arange(len(landmarks))] = 0.0
        distances = np.sqrt(np.fmax(squares, 0.0, out=squares), out=squares)
        return np.asarray(variable.form.profile(np.fmin(distances, FARTHEST, out=distances)))
