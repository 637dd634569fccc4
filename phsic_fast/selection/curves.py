"""A few functions of each column, whose products are a low-rank kernel."""

from typing import Any, NamedTuple

import numpy as np

from ..engine.features.maps import first_features
from ..engine.jit.compiler import Flags, Indices, Matrix, SingleMatrix, Vector
from ..engine.scalar.gaussian import Scalars
from ..kernels import Gaussian

_KERNEL, _BANDWIDTH = Gaussian(), 1.5  # in median distances; a wider one favours steady trends
_MOST_LEVELS = 32
FUNCTIONS = 4  # of a number: roughly a line, a bowl, an S and a W


class Curves(NamedTuple):
    """Each column's functions are centred and orthogonal, 0 where missing, and at most 1 long."""

    functions: SingleMatrix  # [function, row], column after column
    owners: Indices
    design_effects: Vector  # on each one's product with the target; 1 for independent rows
    are_fitted: Flags  # to the target, which doubles the variance of that product

    @classmethod
    def join(cls, parts: list["Curves"]) -> "Curves":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def curves_of(values: Matrix, are_nominal: Flags, columns: Indices, outputs: Matrix) -> Curves:
    """`columns` number the rows of `values`, in ascending order. `outputs` are the target's."""
    functions = of_numbers(values[~are_nominal]).reshape(-1, values.shape[1])
    parts = [(functions, columns[~are_nominal].repeat(FUNCTIONS))]
    fitted = []
    for at in np.flatnonzero(are_nominal):
        are_few = len(np.unique(values[at])) <= _MOST_LEVELS
        of_levels = contrasts(values[at]) if are_few else _level_means(values[at], outputs)
        fitted += [columns[at]] * (not are_few)
        parts.append((of_levels.astype(np.float32), np.full(len(of_levels), columns[at])))
    functions, owners = map(np.concatenate, zip(*parts, strict=True))
    kept = np.flatnonzero(functions.any(axis=1))
    kept = kept[np.argsort(owners[kept], kind="stable")]
    return Curves(functions[kept], owners[kept], np.ones(len(kept)), np.isin(owners[kept], fitted))


def contrasts(codes: Any) -> Matrix:
    """Return orthonormal contrasts of a category's levels; each level counts alike."""
    is_present = ~np.isnan(codes)
    levels, sizes = np.unique(codes[is_present], return_counts=True)
    order = np.argsort(-sizes, kind="stable")[:-1]
    indicators = (codes == levels[order, None]) - sizes[order, None] / sizes.sum()
    return np.ascontiguousarray(np.linalg.qr((indicators * is_present).T)[0].T)


def _level_means(codes: Vector, outputs: Matrix) -> Matrix:
    """Return what the other rows of each level say of the outputs, as a few orthonormal functions.

    Contrasts of so many levels would fit any target, and cost a function each.
    """
    is_present = ~np.isnan(codes)
    _, places, sizes = np.unique(codes[is_present], return_inverse=True, return_counts=True)
    known = outputs[:, is_present] - outputs[:, is_present].mean(axis=1, keepdims=True)
    others = np.array([np.bincount(places, one)[places] - one for one in known]) / sizes[places]
    others -= others.mean(axis=1, keepdims=True)
    _, lengths, functions = np.linalg.svd(others, full_matrices=False)
    means = np.zeros((np.count_nonzero(lengths[:FUNCTIONS] > 1e-6 * lengths[0]), len(codes)))
    means[:, is_present] = functions[: len(means)]
    return means


def of_numbers(values: Matrix) -> Any:
    """Return [column, function, row]: the kernel's first features, of which the longest is 1."""
    out = np.zeros((len(values), FUNCTIONS, values.shape[1]), np.float32)
    if len(values):
        peaks = np.fmax.reduce(abs(values), axis=1).tolist()
        factors = [[_KERNEL.scaling(*column).factor] for column in zip(values, peaks, strict=True)]
        scales, by_median = np.full(len(values), 1 / _BANDWIDTH), np.ones(len(values), bool)
        features = first_features(Scalars(values * factors, scales, by_median), FUNCTIONS)
        longest = np.linalg.norm(features[:, 0], axis=1).clip(1e-150)
        np.divide(features, longest[:, None, None], out=out[:, : features.shape[1]])
    return out
