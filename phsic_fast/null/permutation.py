"""The permutation test: rows are paired at random within each group."""

import itertools
import math

import numpy as np

from ..engine import summary as s
from ..engine.compiler import IndexMatrix
from ..engine.limits import require_affordable
from ..engine.pair import Pair
from ..engine.permuted import permuter
from ..engine.workers import TASK_SECONDS, Workers, spans

_ROUNDING = 1e-10  # of ‖A₀‖‖B₀‖: a pairing this close to the observed one ties with it
_MAX_BATCH = 1000


def count_exceedances(
    groups: list[Pair],
    n_resamples: int,
    rng: np.random.Generator,
    workers: Workers,
    enough: float = math.inf,
) -> tuple[int, int]:
    """Return how many other pairings score at least as high, and how many were tried.

    All pairings are tried if there are no more than `n_resamples`. Sampling stops early once
    `enough` have scored as high.
    """
    groups = [pair for pair in groups if pair.varies]
    if not groups:
        return n_resamples, n_resamples
    ways = [permuter(pair) for pair in groups]
    seconds = sum(way.seconds + 1e-8 * pair.rows for way, pair in zip(ways, groups, strict=True))
    require_affordable(
        n_resamples * seconds,
        workers,
        f"{n_resamples:,} permutations",
        'Lower n_resamples, or use method="auto".',
    )
    bar = sum(
        (pair.cross - _ROUNDING * pair.summaries[:, s.NORM].prod()) / pair.rows for pair in groups
    )

    def count(orders: list[IndexMatrix], workers: Workers) -> int:
        scores = sum(
            way.cross(o, workers) / o.shape[1] for way, o in zip(ways, orders, strict=True)
        )
        return int(np.count_nonzero(scores >= bar))

    rows = groups[0].rows
    if len(groups) == 1 and rows < 10 and math.factorial(rows) <= n_resamples + 1:
        others = np.array(list(itertools.permutations(range(rows)))[1:])
        return count([others], workers), len(others)

    # Batches have their own generators and a fixed size, so threads do not change the result.
    seed = rng.integers(2**63, size=2).tolist()

    def count_batch(batch: slice, workers: Workers) -> tuple[int, int]:
        generator, size = np.random.default_rng([*seed, batch.start]), batch.stop - batch.start
        orders = [np.tile(np.arange(pair.rows), (size, 1)) for pair in groups]
        for order in orders:
            generator.permuted(order, axis=1, out=order)
        return count(orders, workers), batch.stop

    size = min(max(int(TASK_SECONDS / seconds), 4), _MAX_BATCH)
    found = tried = 0
    for more, tried in workers.map(count_batch, spans(n_resamples, size), n_resamples * seconds):  # noqa: B007
        found += more
        if found >= enough:
            break
    return found, tried
