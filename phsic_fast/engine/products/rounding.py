"""Round features to 8 or 16 bits, and measure what that changes."""

import math
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from ..jit.compiler import Indices, Matrix, Vector, WordMatrix, helper, kernel
from ..jit.simd import aligned_zeros, round_up
from ..jit.vectors import zero_strips
from .instructions import INSTRUCTIONS, SHORT_RUN

_LINE = 16  # words in a cache line
_LONGEST_RUN = 46_300.0  # its square, and so a product of two runs, fits in 31 bits
_Bytes = Annotated[NDArray[np.int8], numba.types.Array(numba.types.int8, 2, "C")]
_Shorts = Annotated[NDArray[np.int16], numba.types.Array(numba.types.int16, 2, "C")]


class Rounding(NamedTuple):
    levels: int  # the largest 8-bit value
    dither: Matrix  # each variable adds a row of it before rounding, to so many rows at once

    def from_variable(self, first: int) -> "Rounding":
        return self._replace(dither=np.roll(self.dither, -first, axis=0))


FINEST = Rounding(INSTRUCTIONS.levels, np.zeros((1, 1040)))  # that this processor can multiply


class Rounded(NamedTuple):
    """The features of some variables, end to end, and last a feature of zeros."""

    bits: int
    length: int  # the words of a feature that hold rows
    words: WordMatrix  # [feature, word]
    steps: Vector  # the value of each feature's integer 1
    sums: Vector  # of each feature's integers
    # These have an item for each variable.
    starts: Indices
    ranks: Indices
    errors: Vector  # bounds on ‖EᵀE‖, where E is the change in the variable's features
    scales: Vector  # by which its features are multiplied

    @classmethod
    def empty(cls, ranks: Indices, rows: int, bits: int) -> "Rounded":
        count, length = int(ranks.sum()) + 1, -(-rows * bits // 32)
        words = aligned_zeros((count, round_up(length, _LINE)), np.int32)
        starts, errors, scales = ranks.cumsum() - ranks, np.zeros(len(ranks)), np.ones(len(ranks))
        return cls(bits, length, words, *np.zeros((2, count)), starts, ranks, errors, scales)  # type: ignore[call-arg]

    def fill(self, variables: slice, features: Matrix, rounding: Rounding = FINEST) -> None:
        """Round `features` [feature, row], which are those of some `variables` in turn."""
        part = self.take(variables)
        views = self.words.view(np.int8), self.words.view(np.int16)
        fill_rounded(features, rounding, part, *views)

    def take(self, chosen: Any) -> "Rounded":
        return Rounded(*self[:5], *(field[chosen] for field in self[5:]))

    def shifted(self, lag: int) -> "Rounded":
        """Move each row up by `lag`. It serves only as y, whose `sums` are not used."""
        if not lag:
            return self
        words = aligned_zeros(self.words.shape, np.int32)
        source, target = (array.view(f"i{self.bits // 8}") for array in (self.words, words))
        earlier, later = slice(-abs(lag)), slice(abs(lag), None)
        target[:, earlier if lag > 0 else later] = source[:, later if lag > 0 else earlier]
        return self._replace(words=words)


@kernel
def fill_rounded(
    features: Matrix, rounding: Rounding, out: Rounded, as_bytes: _Bytes, as_shorts: _Shorts
) -> None:
    dither, levels = rounding.dither, rounding.levels if out.bits == 8 else 32_767
    rows, chunk, most = features.shape[1], dither.shape[1], np.int64(0)
    for rank in out.ranks:
        most = max(most, rank)
    errors, gram = zero_strips(most, chunk // 2 + 1).view(np.float32), zero_strips(most, most)
    for v in range(out.ranks.size):
        offsets, unit, squares, trace = dither[v % len(dither)], 0.0, 0.0, 0.0
        for top in range(0, rows, chunk):
            squares = trace = 0.0
            for k in range(out.ranks[v]):
                at = out.starts[v] + k
                feature = features[at - out.starts[0]]
                if top == 0:
                    out.steps[at], out.sums[at] = _step(feature, levels), 0.0
                part, step = feature[top : top + chunk], out.steps[at]
                unit = unit or step  # single precision has little range
                if out.bits == 8:
                    out.sums[at] += _round(part, offsets, step, unit, as_bytes[at][top:], errors[k])
                else:
                    _round(part, offsets, step, unit, as_shorts[at][top:], errors[k])
                for other in range(k + 1):
                    entry = _dot(errors[k][: part.size], errors[other])
                    entry = gram[k, other] = entry + gram[k, other] if top else entry
                    squares += entry * entry * (2 - (other == k))
                trace += entry
        out.errors[v] = (math.sqrt(squares) + (chunk + 5) * 2.0**-24 * trace) * unit * unit


@helper
def _step(feature: Vector, levels: int) -> float:
    peak, longest = 0, 0.0
    for start in range(0, feature.size, 2 * SHORT_RUN):
        run, squares = feature[start : start + 2 * SHORT_RUN], 0.0
        for t in range(run.size):
            peak = max(peak, int(np.float64(abs(run[t])).view(np.int64)))  # integers vectorise
            squares += run[t] * run[t]
        longest = max(longest, squares)
    step = np.int64(peak).view(np.float64) / levels
    return float(max(step, math.sqrt(longest) / _LONGEST_RUN, 1e-300))


@helper
def _round(
    feature: Vector, offsets: Vector, step: float, unit: float, out: Any, errors: Any
) -> int:
    inverse, size, total = 1 / step, step / unit, 0
    for t in range(feature.size):
        value = feature[t] * inverse
        whole = np.rint(value + offsets[t])
        out[t], errors[t] = np.int32(whole), (whole - value) * size
        total += int(np.int32(whole))
    return total


@helper
def _dot(a: Any, b: Any) -> float:
    total = np.float32(0)
    for t in range(a.size):
        total += a[t] * b[t]
    return float(total)
