"""Fit the weights of `causal.direction` by logistic regression on simulated pairs.

python -m bench.weights
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import optimize

from phsic_fast.causal.direction import WEIGHTS, signs
from phsic_fast.causal.fits import fit_both_ways
from phsic_fast.inputs.variables import standardised

from .samples import Array
from .simulations import mechanisms
from .support.parallel import spread

COUNTS = {
    mechanisms.measured_pair: 1200,
    mechanisms.field_pair: 1500,
    mechanisms.process_pair: 1000,
    mechanisms.wavy_pair: 150,
    **{partial(mechanisms.line_pair, noise): 50 for noise in mechanisms.NOISES},
}
FIRST_SEED = 10_000  # `bench.causal` judges on those from 0


def advantages(job: tuple[Callable[[int], tuple[Array, Array]], int]) -> list[Array]:
    forward, backward = fit_both_ways(*map(standardised, job[0](job[1])))
    return [signs(backward, score) - signs(forward, score) for score in WEIGHTS]


def main() -> None:
    jobs = [(make, FIRST_SEED + seed) for make, count in COUNTS.items() for seed in range(count)]
    found = np.array(spread(advantages, jobs)).transpose(1, 0, 2)
    for score, rows in zip(WEIGHTS, found, strict=True):
        best = optimize.minimize(
            lambda w, x: np.logaddexp(0, -x @ w).mean(), np.zeros(rows.shape[1]), (rows,)
        ).x
        print(f"{score}: weights {best.round(2)}, right in {(rows @ best > 0).mean():.1%}")


if __name__ == "__main__":
    main()
