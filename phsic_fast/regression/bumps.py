"""Gaussian bumps centred on rows: functions for any signal, in any number of coordinates."""

import math

import numpy as np

from ..engine.jit.compiler import Matrix
from .loops.functions import fill_bumps

_GOLDEN = (math.sqrt(5) - 1) / 2
_WIDTH = 2.1  # in gaps between centres


def bumps(space: Matrix, first: int, last: int, resolution: int) -> Matrix:
    """Return the bumps `first` to `last` of a sequence whose centres spread evenly over the rows.

    They are about as wide as the gaps between `resolution` such centres.
    """
    rows = (np.arange(1, max(last, resolution) + 1) * _GOLDEN % 1 * space.shape[1]).astype(int)
    centres = space[:, rows].T
    squares = np.square(centres[:32, None] - centres).sum(axis=2)
    gaps = np.where(squares > 1e-12, squares, np.inf).min(axis=1)
    width = (_WIDTH * np.sqrt(gaps).mean()) ** 2
    out = np.empty((last - first, space.shape[1]))
    fill_bumps(space, centres[first:last].copy(), 1 / width, out)
    return out
