"""A few functions of each column, whose products are a low-rank kernel."""

from typing import Any, NamedTuple

import numpy as np

from ..effect.ranking import rank
from ..engine.jit.compiler import Flags, Indices, Matrix, SingleMatrix

_WEIGHTS = np.array([1.0, 0.5, 0.3, 0.2])  # of a line, a bowl, an S and a W
_CLIPPED, _FAR = 4.0, 12.0  # deviations: a farther value would flatten the others, so ranks serve
_MOST_LEVELS = 32
FUNCTIONS = len(_WEIGHTS)


class Curves(NamedTuple):
    """Each column's functions are centred and orthogonal, 0 where missing, and at most 1 long."""

    functions: SingleMatrix  # [function, row], column after column
    owners: Indices

    @classmethod
    def join(cls, parts: list["Curves"]) -> "Curves":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def curves_of(values: Matrix, are_nominal: Flags, columns: Indices) -> Curves:
    """`columns` number the rows of `values`, in ascending order."""
    functions = _of_numbers(values[~are_nominal]).reshape(-1, values.shape[1])
    parts = [Curves(functions, columns[~are_nominal].repeat(FUNCTIONS))]
    for at in np.flatnonzero(are_nominal):
        of_levels = contrasts(values[at], _MOST_LEVELS).astype(np.float32)
        parts.append(Curves(of_levels, np.full(len(of_levels), columns[at])))
    functions, owners = Curves.join(parts)
    kept = np.flatnonzero(functions.any(axis=1))
    kept = kept[np.argsort(owners[kept], kind="stable")]
    return Curves(functions[kept], owners[kept])


def contrasts(codes: Any, most: int) -> Matrix:
    """Return orthonormal contrasts of a category's commonest levels; each level counts alike."""
    is_present = ~np.isnan(codes)
    levels, sizes = np.unique(codes[is_present], return_counts=True)
    order = np.argsort(-sizes, kind="stable")[: min(most, len(levels) - 1)]
    indicators = (codes == levels[order, None]) - sizes[order, None] / sizes.sum()
    return np.ascontiguousarray(np.linalg.qr((indicators * is_present).T)[0].T)


def _of_numbers(values: Matrix) -> Any:
    is_present = ~np.isnan(values)
    rows = is_present.sum(axis=1, keepdims=True).clip(1)

    def standard(values: Matrix) -> Any:
        values = np.where(is_present, values, 0.0)
        values = np.ldexp(values, -np.frexp(abs(values).max(axis=1, keepdims=True))[1])
        values -= np.take_along_axis(values, is_present.argmax(axis=1)[:, None], 1) * is_present
        values = (values - values.sum(axis=1, keepdims=True) / rows) * is_present
        return values / np.sqrt(_dots(values, values) / rows).clip(1e-300)

    z = standard(values)
    is_far = abs(z).max(axis=1) > np.minimum(_FAR, 0.8 * np.sqrt(rows[:, 0]))
    if is_far.any():
        values = values.copy()
        ranked = rank(values[is_far], ~is_far[is_far], [slice(0, z.shape[1])])
        values[is_far] = ranked.responses[:, ::2]
        z = standard(values)
    z = z.clip(-_CLIPPED, _CLIPPED)
    made, bump = np.empty((FUNCTIONS, *z.shape)), np.exp(-z * z / 2) * is_present
    for k, function in enumerate(made):
        function[:] = z if k == 0 else bump
        bump = bump * z if k else bump
        before = _dots(function, function)
        function -= function.sum(axis=1, keepdims=True) / rows * is_present
        for earlier in made[:k]:
            function -= _dots(function, earlier) * earlier
        length = _dots(function, function)
        function *= (length > 1e-8 * before) / np.sqrt(length.clip(1e-300))
    return (made * _WEIGHTS[:, None, None]).swapaxes(0, 1).astype(np.float32, order="C")


def _dots(a: Matrix, b: Matrix) -> Matrix:
    return np.asarray(np.einsum("ij,ij->i", a, b)[:, None])
