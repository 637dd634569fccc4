"""A proven bound on what the leading features leave out of <A, B>.

Write A = Aᵣ + R and B = Bᵣ + S, where Aᵣ and Bᵣ keep the leading eigenvalues. All four are
positive semidefinite, so <Aᵣ, Bᵣ> is at most <A, B>, and the rest is <A, S> + <R, Bᵣ>. Since S
is orthogonal to Bᵣ, it meets only the part of A that is orthogonal to Bᵣ too; likewise R. By
Cauchy–Schwarz the rest is at most (‖A‖‖S‖ + ‖R‖‖B‖)·√(1 − c²), with c = <Aᵣ, Bᵣ>/(‖A‖‖B‖).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..batch import Batch
from ..jit.compiler import Matrix, Vector, kernel


class Truncated(NamedTuple):
    norm: Vector  # ‖A‖
    rest: Vector  # ‖R‖
    root: Vector  # √tr A


def truncated(batch: Batch, chosen: Any, ranks: Any) -> Truncated:
    tails, traces = batch.factors.tails, batch.summaries["trace"]
    return Truncated(tails[chosen, 0].clip(1e-150), tails[chosen, ranks], np.sqrt(traces[chosen]))


def slack(x: Truncated, y: Truncated, whole: Any, error: float) -> Any:
    """Bound <A, B> − `whole`: for each x with each y, or side by side if `whole` is a vector.

    `whole` is <Aᵣ, Bᵣ> from features that are each off by at most `error` of their length, so
    its root is off by at most (2 + `error`)·`error`·√(tr A·tr B).
    """
    out = np.empty(whole.shape)
    _fill(x, y, np.atleast_2d(whole), whole.ndim == 2, (2 + error) * error, np.atleast_2d(out))
    return out


@kernel
def _fill(
    x: Truncated, y: Truncated, whole: Matrix, is_tile: bool, error: float, out: Matrix
) -> None:
    for row in range(len(out)):
        for j in range(out.shape[1]):
            i = row if is_tile else j
            off = error * x.root[i] * y.root[j]
            rounding = off * (2 * math.sqrt(whole[row, j]) + off)
            cosine = min(max((whole[row, j] - rounding) / (x.norm[i] * y.norm[j]), 0.0), 1.0)
            rest = x.norm[i] * y.rest[j] + x.rest[i] * y.norm[j]
            out[row, j] = rounding + rest * math.sqrt(1 - cosine * cosine)
