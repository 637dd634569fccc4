"""What a device provides, and the default one."""

import contextlib
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..jit.simd import round_up
from ..products.instructions import INSTRUCTIONS, PANEL
from ..products.multiply import Terms, add_dots, add_panels
from ..products.rounding import Rounded

# Lies on a device. NumPy's functions work on it there, and `np.asarray` brings it back.
Array = Any


class Device(ABC):
    """It must pickle, to go to a cluster."""

    slowness: float  # beside `costs.integer_product`; it plans the bounds, and moves no result
    runs_kernels = True  # or else their `elementwise` functions are called on whole arrays
    widening = 1  # of the sides of a tile, beside those that suit a processor's caches
    most_tiles = math.inf  # in hand at once
    room = math.inf  # bytes, for the tiles in hand

    @property
    def discount(self) -> float:
        """On the `costs` of products and of passes over a tile. All processors plan alike."""
        return min(self.slowness, 1.0)

    def pair_seconds(self, words: float, terms: int) -> float:
        """Estimate what one pair costs in `add_pairs`."""
        slower = terms * costs.integer_product(words) * (self.slowness - 1)
        return float(costs.pair_products(words, terms) + slower)

    def product_error(self, bits: int, rows: int) -> float:
        """Bound the error of its product of two features of length 1. The callers allow for it."""
        return 0.0

    def opened(self, sharers: int = 1) -> "Device":
        """Check that it works in this process, and measure the `room` of one of its `sharers`."""
        return self

    def working(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds the work on each tile."""
        return contextlib.nullcontext()

    def put(self, array: Any) -> Array:
        return array

    def zeros(self, shape: tuple[int, ...], dtype: type = np.float64) -> Array:
        return np.zeros(shape, dtype)

    @abstractmethod
    def add_tile(
        self, x: Rounded, y: Rounded, terms: Terms, is_half: bool, sums: Array, workers: Workers
    ) -> None:
        """Add the squared products to `sums` [x, y]. If `is_half`, only those above the diagonal
        need be right."""

    @abstractmethod
    def add_pairs(
        self, x: Rounded, y: Rounded, terms: Terms, pairs: Array, sums: Array, workers: Workers
    ) -> None:
        """Add to `sums`, which has an item for each of the `pairs` (i, j)."""


class Processor(Device):
    slowness = INSTRUCTIONS.slowness

    def add_tile(
        self, x: Rounded, y: Rounded, terms: Terms, is_half: bool, sums: Array, workers: Workers
    ) -> None:
        def add(panels: slice) -> None:
            add_panels(x, y, terms, is_half, panels.start, panels.stop, sums)

        if 8 * sums.shape[1] <= PANEL:  # a panel would be mostly padding
            pairs, flat = np.divmod(np.arange(sums.size), sums.shape[1]), sums.flatten()
            self.add_pairs(x, y, terms, pairs, flat, workers)
            sums[:] = flat.reshape(sums.shape)
            return
        seconds = len(sums) * PANEL * terms.size * costs.integer_product(x.length)
        workers.split(add, round_up(sums.shape[1], PANEL) // PANEL, seconds + 1e-9)

    def add_pairs(
        self, x: Rounded, y: Rounded, terms: Terms, pairs: Array, sums: Array, workers: Workers
    ) -> None:
        def add(span: slice) -> None:
            add_dots(x, y, terms, pairs[0][span], pairs[1][span], sums[span])

        workers.split(add, len(sums), costs.pair_products(x.length, terms.size))


PROCESSOR = Processor()
