"""Fit the weights of `causal.direction` by logistic regression on simulated pairs.

python -m bench.weights
"""

import numpy as np
from scipy import optimize

from phsic_fast.causal.direction import WEIGHTS, fit_both_ways, signs
from phsic_fast.inputs.variables import standardised

from .mechanisms import measured_pair
from .parallel import spread
from .samples import Array


def advantages(seed: int) -> list[Array]:
    forward, backward = fit_both_ways(*map(standardised, measured_pair(seed)))
    return [signs(backward, score) - signs(forward, score) for score in WEIGHTS]


def main() -> None:
    found = np.array(spread(advantages, range(3000))).transpose(1, 0, 2)
    for score, rows in zip(WEIGHTS, found, strict=True):
        best = optimize.minimize(
            lambda w, x: np.logaddexp(0, -x @ w).mean(), np.zeros(4), (rows,)
        ).x
        print(f"{score}: weights {best.round(1)}, right in {(rows @ best > 0).mean():.1%}")


if __name__ == "__main__":
    main()
