"""A p-value cannot be under the chance of the table that two variables' ties form (Fisher 1935)."""

import math

import numpy as np

from ..engine.jit.compiler import IndexMatrix, Indices, Matrix, Vector, helper, kernel
from ..engine.jit.simd import to_bits
from ..engine.summaries import GroupSummaries, Summaries
from ..engine.ties import tie_labels
from ..engine.variable import padded
from ..runtime.workers import Workers, spans
from .score import Sample

_LABEL_CELLS = 1 << 21  # fetched at once


def raise_to_table_chances(
    sample: Sample, chosen: Indices, tails: Vector, workers: Workers
) -> None:
    rows = int(sample.summaries["rows"].max())
    are_many = sample.summaries.shape[1] * rows > _LABEL_CELLS
    for span in spans(len(chosen), max(_LABEL_CELLS // rows, 1) if are_many else len(chosen)):
        part = chosen[span]
        places, local = np.unique(sample.pairs[part], return_inverse=True)
        chances = np.zeros(len(part))
        for group, summaries in enumerate(sample.summaries):
            labels = padded([tie_labels(v, workers) for v in sample.variables(group, places)])
            _add_log_table_chance(labels, summaries[places], local.reshape(-1, 2), chances)
        tails[part] = np.clip(chances, tails[part], 0.0)


@helper
def log_table_ceiling(summaries: GroupSummaries, x: int, y: int) -> float:
    total = 0.0
    for group in range(len(summaries)):
        a, b = summaries[group, x], summaries[group, y]
        if a.norm > 0 and b.norm > 0:
            total += min(a.log_ties + b.log_ties - math.lgamma(a.rows + 1), 0.0)
    return total


@kernel
def _add_log_table_chance(
    labels: Matrix, summaries: Summaries, pairs: IndexMatrix, out: Vector
) -> None:
    """Add log(Πaᵢ!·Πbⱼ! / (m!·Πnᵢⱼ!)) for pairs of rows of `labels`."""
    bits = 4
    while 1 << bits < 1.5 * labels.shape[1]:
        bits += 1
    slots = np.zeros(1 << bits, np.int64)  # a count in the high half, a row in the low half
    for k in range(len(pairs)):
        a, b = summaries[pairs[k, 0]], summaries[pairs[k, 1]]
        if a.norm == 0 or b.norm == 0:
            continue
        out[k] += a.log_ties + b.log_ties - math.lgamma(a.rows + 1)
        if a.log_ties == 0 or b.log_ties == 0:
            continue
        x, y = labels[pairs[k, 0]], labels[pairs[k, 1]]
        for row in range(int(a.rows)):
            mixed = to_bits(x[row] + 0.0) * np.uint64(0x9E3779B97F4A7C15)  # −0 + 0 is +0
            mixed = (mixed ^ mixed >> np.uint64(32)) + to_bits(y[row] + 0.0)
            mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
            slot = np.int64(mixed >> np.uint64(64 - bits))
            while slots[slot]:
                seen = slots[slot] & 0xFFFFFFFF
                if x[seen] == x[row] and y[seen] == y[row]:
                    break
                slot = (slot + 1) & (slots.size - 1)
            slots[slot] = (slots[slot] or row) + (1 << 32)
        joint = 0.0
        for at in range(slots.size):
            if slots[at] >> 32 > 1:
                joint += math.lgamma((slots[at] >> 32) + 1.0)
            slots[at] = 0
        out[k] -= joint
