"""What the search shows to the modules that offer functions, and what they offer."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...engine.jit.compiler import Indices, Matrix
from ..axes import Axis
from ..basis import Basis


class State(NamedTuple):
    basis: Basis
    targets: Matrix
    residuals: Matrix  # of the targets, each of variance 1
    whitened: Matrix  # uncorrelated mixtures of those, each of variance 1
    columns: list[Axis]  # the covariates
    axes: list[Axis]  # those, and the axes derived so far
    active: list[Axis]  # the axes that have explained something, the most telling first
    interacting: list[tuple[Axis, ...]]  # the pairs of axes that have a surface in the basis

    @property
    def slight(self) -> float:
        """The surprise of a signal too small to matter beside a product's noise, which is √m."""
        return 0.05 * max(math.sqrt(self.residuals.shape[1]) - 30, 0.0)


class Block(NamedTuple):
    """Functions of which the search may take the first few, or with `loose` the best few."""

    functions: Matrix
    axes: Callable[[Indices], Iterable[Axis]]  # the axes behind the functions taken
    rivals: float  # the log of the number of blocks, or loose functions, that it was picked from
    loose: bool = False
    tuned: int = 0  # parameters that were already fitted to the residuals
    surface: tuple[Axis, ...] = ()  # the axes, if `smooth.surface` can make a longer block
    escorts: Matrix | None = None  # functions that are added whenever some of the block is
    across: Axis | None = None  # the weighted sum of columns along which its functions jump
    is_tree: bool = False
    is_joint: bool = False  # whether its functions depend on several columns at once


class Partition(NamedTuple):
    """Finer cells than the basis has."""

    cells: Indices
    axes: list[Axis]
    rivals: float


Offer = Block | Partition


def always(*axes: Axis) -> Callable[[Indices], Iterable[Axis]]:
    """For a block whose functions all have the same axes."""
    return lambda _: axes


def surprise(squares: ArrayLike, freedom: ArrayLike) -> Matrix:
    """Return about −log of the chance that χ² is this large (Chernoff's bound)."""
    ratio = np.maximum(np.divide(squares, freedom), 1.0)
    return np.asarray(0.5 * np.multiply(freedom, ratio - 1 - np.log(ratio)))


def squares_for(level: float, freedom: int) -> float:
    """Return about the χ² whose `surprise` is at this level."""
    return freedom + 2 * math.sqrt(freedom * level) + 1.5 * level
