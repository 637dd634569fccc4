"""Test whether a few curves, chosen independently of the cause, explain an effect."""

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from ..regression.gaussian_process import regress
from ..regression.nystrom import Array
from .verdicts import misfit

_ROUNDS, _LEAST_ROWS = 8, 6
_LEAST_SHARE, _LEAST_NOISE = 0.02, 0.003


def mixture_misfit(cause: Array, effect: Array, theta: Array, count: int) -> float:
    """Fit `count` curves by EM, starting from equal slices of θ.

    If they are right, a row's place in the fitted law of the effect is independent of its cause.
    """
    count = max(min(count, len(cause) // _LEAST_ROWS), 1)
    slices = np.argsort(np.argsort(theta, kind="stable")) * count // len(theta)
    shares = 1.0 * (slices == np.arange(count)[:, None])
    for _ in range(_ROUNDS if count > 1 else 1):
        shares = shares[shares.sum(axis=1) >= min(_LEAST_ROWS / 2, shares.sum(axis=1).max())]
        left = np.array(
            [
                effect - regress(cause, effect, own * (own > _LEAST_SHARE * own.max())).mean
                for own in shares
            ]
        )
        sizes = shares.sum(axis=1, keepdims=True)
        noises = np.sqrt((shares * left * left).sum(axis=1, keepdims=True) / sizes) + _LEAST_NOISE
        shares = softmax(np.log(sizes / noises) - np.square(left / noises) / 2, axis=0)
    places = (sizes * ndtr(left / noises)).sum(axis=0) / sizes.sum()
    return misfit(cause, ndtri(places.clip(1e-9, 1 - 1e-9)))
