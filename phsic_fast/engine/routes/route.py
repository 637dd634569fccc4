"""What a route is asked, and what it answers."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...runtime.workers import Workers
from ..batch import Batch, Shape
from ..devices.device import PROCESSOR, Device
from ..jit.compiler import IndexMatrix, Matrix, Stack, Vector
from ..scalar.gaussian import Scalars
from ..summaries import SUMMARY, Summaries, Summary
from ..variable import Variable

TOLERANCE = 1e-10  # of ‖A₀‖‖B₀‖, which every route meets unless its job allows more


class Job(NamedTuple):
    rows: int
    x: Shape
    y: Shape
    pairs: int = 1
    tolerance: float = TOLERANCE
    device: Device = PROCESSOR

    def is_between_scalars(self, code: int) -> bool:
        return all(side.form.code == code and side.columns == 1 for side in (self.x, self.y))


class Tile(NamedTuple):
    """Every variable of `x` with every one of `y`."""

    x: Batch
    y: Batch
    is_symmetric: bool = False  # x and y are the same, so below the diagonal nothing need be right
    with_diagonals: bool = False
    tolerance: float = TOLERANCE
    device: Device = PROCESSOR

    @property
    def job(self) -> Job:
        x, y = self.x, self.y
        return Job(x.rows, x.shape, y.shape, x.size * y.size, self.tolerance, self.device)

    @property
    def term_tolerance(self) -> float:
        """For each product of two features."""
        return self.tolerance / 1000


class Crossed(NamedTuple):
    summaries: Summaries  # of each pair's x, then its y
    terms: Matrix  # each pair's <A₀, B₀>, and its diag A₀ · diag B₀


OnePair = tuple[Summary, Summary, float, float]  # both summaries and both terms
Permuted = Callable[[IndexMatrix, Workers], Vector]  # <A₀, B₀> for each order of y's rows


class Route(ABC):
    @abstractmethod
    def seconds(self, job: Job) -> float:
        """Estimate the core-seconds, which are infinite where the route does not apply."""


class AloneRoute(Route):
    """For pairs that share no variable."""

    def cross_alone(self, sides: list[Variable], for_pvalues: bool, workers: Workers) -> Crossed:
        """`sides` holds each pair's x, then its y. A route defines this method or a later one."""
        if len(sides) == 2:
            return self.cross_pair(sides[0], sides[1], for_pvalues, workers)
        crossed = Crossed(np.empty(len(sides), SUMMARY), np.empty((len(sides) // 2, 2)))
        for at in range(0, len(sides), 2):
            workers.check()
            one = self.cross_pair(sides[at], sides[at + 1], for_pvalues, workers)
            crossed.summaries[at : at + 2], crossed.terms[at // 2] = one
        return crossed

    def cross_pair(self, x: Variable, y: Variable, for_pvalues: bool, workers: Workers) -> Crossed:
        a, b, *terms = self.cross_one(x, y, for_pvalues, workers)
        varies = a["norm"] and b["norm"]
        return Crossed(np.array([a, b], SUMMARY), np.array([terms if varies else [0.0, 0.0]]))

    def cross_one(self, x: Variable, y: Variable, for_pvalues: bool, workers: Workers) -> OnePair:
        raise NotImplementedError


class ScalarsRoute(AloneRoute):
    """For Gaussian scalars, all in one call."""

    @abstractmethod
    def cross_scalars(self, scalars: Scalars, for_pvalues: bool, workers: Workers) -> Crossed: ...

    def cross_alone(self, sides: list[Variable], for_pvalues: bool, workers: Workers) -> Crossed:
        return self.cross_scalars(Scalars.of(sides), for_pvalues, workers)


class SharedRoute(Route):
    """For batches. It returns <A₀, B₀>, and under that the diagonals' term if the tile asks."""

    def cross_tile(self, tile: Tile, workers: Workers) -> Stack:
        """Return [term, x, y]. A route defines this method or the next."""
        out = np.zeros((1 + tile.with_diagonals, tile.x.size, tile.y.size))
        i, j = np.indices(out.shape[1:]).reshape(2, -1)
        if tile.is_symmetric:
            i, j = np.triu_indices(tile.x.size, 0 if tile.with_diagonals else 1)
            np.fill_diagonal(out[0], np.square(tile.x.summaries["norm"]))
        out[:, i, j] = self.cross_selected(tile, np.column_stack([i, j]), workers)[: len(out)]
        return out

    def cross_selected(self, tile: Tile, pairs: IndexMatrix, workers: Workers) -> Matrix:
        """Return [term, pair], for some places in the tile."""
        return self.cross_tile(tile, workers)[:, pairs[:, 0], pairs[:, 1]]


class PermutedRoute(Route):
    """For one pair under many orders; `seconds` is for one order."""

    @abstractmethod
    def prepare(self, x: Variable, y: Variable, workers: Workers) -> Permuted: ...


@functools.lru_cache(16)
def adjacent_pairs(count: int) -> IndexMatrix:
    """Pair variable 0 with 1, 2 with 3, and so on."""
    return np.arange(count).reshape(-1, 2)


def in_halves(pairs: IndexMatrix, work: Callable[[IndexMatrix], Any]) -> Any:
    """Halving along the side with more variables keeps each half's variables few."""
    order = np.argsort(max(pairs.T[:2], key=lambda end: len(np.unique(end))), kind="stable")
    results = np.concatenate([work(pairs[half]) for half in np.array_split(order, 2)], axis=-1)
    return results[..., np.argsort(order)]


def narrowed_to(tile: Tile, pairs: IndexMatrix) -> tuple[Tile, IndexMatrix]:
    """Keep only the variables that some pairs use."""
    (xs, i), (ys, j) = (np.unique(side, return_inverse=True) for side in pairs.T)
    narrowed = tile._replace(x=tile.x.take(xs), y=tile.y.take(ys), is_symmetric=False)
    return narrowed, np.column_stack([i, j])
