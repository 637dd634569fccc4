"""The primitive: add up the squared products of some features of x with some of y."""

from typing import NamedTuple

import numpy as np

from ..jit.compiler import Indices, SingleMatrix, SingleVector, helper, kernel
from .instructions import (
    BYTE_RUN,
    HEIGHT,
    PANEL,
    SHORT_RUN,
    SIGN_BITS,
    add_byte_block,
    add_byte_dots,
    add_short_block,
    add_short_dots,
)
from .rounding import Rounded


class Terms(NamedTuple):
    """Feature j of y meets the features of x from `low[j]` up to, but not including, `high[j]`."""

    low: Indices
    high: Indices

    @property
    def size(self) -> int:
        return int((self.high - self.low).sum())


@helper
def _feature(side: Rounded, v: int, k: int) -> int:
    """Return where feature k of variable v is; one that does not exist is all zeros."""
    exists = v < side.ranks.size and k < side.ranks[v]
    return int(side.starts[v] + k) if exists else len(side.words) - 1


@helper
def _highest(ranks: Indices) -> int:
    highest = 0
    for k in range(ranks.size):
        highest = max(highest, ranks[k])
    return highest


@kernel
def add_panels(
    x: Rounded,
    y: Rounded,
    terms: Terms,
    is_symmetric: bool,
    first: int,
    last: int,
    sums: SingleMatrix,
) -> None:
    """Pack a feature of PANEL variables of y once, to meet HEIGHT variables of x at a time."""
    is_bytes, width, most = x.bits == 8, x.words.shape[1], 1
    run, flip = (BYTE_RUN, SIGN_BITS) if is_bytes else (SHORT_RUN, 0)
    depth = min(BYTE_RUN, x.length)
    for j in range(terms.low.size if x.length > depth else 0):  # then unfinished sums are kept
        most = max(most, (terms.high[j] - terms.low[j]) * (len(sums) // HEIGHT + 1))
    blocks = np.empty((most, HEIGHT, PANEL), np.float64)
    room = np.empty((depth + 1) * PANEL, np.int32)
    panel = room[-(np.int64(room.ctypes.data) >> 2) % 16 :]  # on a cache line
    starts, y_steps = np.empty(HEIGHT, np.int64), np.empty(PANEL, np.float64)
    for left in range(first * PANEL, last * PANEL, PANEL):
        height = min(len(sums), left + PANEL) if is_symmetric else len(sums)
        for j in range(min(terms.low.size, _highest(y.ranks[left : left + PANEL]))):
            for start in range(0, x.length * (terms.high[j] > terms.low[j]), depth):
                count, slot = min(depth, x.length - start), 0
                for k in range(PANEL):
                    at = _feature(y, left + k, j)
                    y_steps[k] = y.steps[at] * y.scales[min(left + k, y.scales.size - 1)]
                    source = y.words[at][start:]
                    for word in range(count):
                        panel[np.uint64(word * PANEL + k)] = source[word] ^ flip
                for i in range(terms.low[j], terms.high[j]):
                    for top in range(0, height, HEIGHT):
                        if i >= _highest(x.ranks[top : top + HEIGHT]):
                            continue
                        block, slot = blocks[slot], slot + (most > 1)
                        for row in range(HEIGHT):
                            at = _feature(x, top + row, i)
                            starts[row], offset = at * width + start, -128.0 * x.sums[at]
                            for k in range(PANEL * (start == 0)):
                                block[row, k] = offset
                        for done in range(0, count, run):
                            words, part = x.words[0][done:], panel[done * PANEL :]
                            if is_bytes:
                                add_byte_block(words, starts, part, min(run, count - done), block)
                            else:
                                add_short_block(words, starts, part, min(run, count - done), block)
                        for row in range(min(HEIGHT, height - top) * (start + count == x.length)):
                            step = x.steps[_feature(x, top + row, i)] * x.scales[top + row]
                            line = sums[top + row][left : left + PANEL]
                            for k in range(line.size):
                                product = np.float32(block[row, k] * step * y_steps[k])
                                line[k] += product * product


@kernel
def add_dots(
    x: Rounded, y: Rounded, terms: Terms, xs: Indices, ys: Indices, sums: SingleVector
) -> None:
    width = x.words.shape[1]
    starts, dots = np.empty(HEIGHT, np.int64), np.empty(HEIGHT, np.float64)
    # A task has few x's, which stay in cache while each y meets them.
    ends, order = np.zeros(y.ranks.size + 1, np.int64), np.empty(sums.size, np.int64)
    for b in ys:
        ends[b + 1] += 1
    for k in range(y.ranks.size):
        ends[k + 1] += ends[k]
    for pair in range(sums.size):
        order[ends[ys[pair]]] = pair
        ends[ys[pair]] += 1
    for turn in range(order.size):
        pair = int(order[turn])
        a, b, total = xs[pair], ys[pair], 0.0
        for j in range(min(terms.low.size, y.ranks[b])):
            feature, high = y.starts[b] + j, min(terms.high[j], x.ranks[a])
            for low in range(terms.low[j], high, HEIGHT):
                for k in range(HEIGHT):
                    at = x.starts[a] + min(low + k, high - 1)
                    starts[k], dots[k] = at * width, -128.0 * x.sums[at]
                if x.bits == 8:
                    add_byte_dots(x.words, starts, y.words[feature], x.length, dots)
                else:
                    add_short_dots(x.words, starts, y.words[feature], x.length, dots)
                for k in range(min(HEIGHT, high - low)):
                    product = dots[k] * x.steps[x.starts[a] + low + k] * y.steps[feature]
                    total += (product * x.scales[a] * y.scales[b]) ** 2
        sums[pair] += total
