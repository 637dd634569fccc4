"""Averages over near rows."""

import numpy as np

from phsic_fast.regression.neighbours import Neighbours
from phsic_fast.runtime.workers import Workers


def test_neighbours_match_a_search(rng):
    space, functions = rng.normal(size=(2, 200)), rng.normal(size=(3, 200))
    distances = np.linalg.norm(space[:, :, None] - space[:, None], axis=0)
    # The fifth neighbour only marks where ties fall out.
    expected = functions[:, distances.argsort(axis=1)[:, 1:5]].mean(axis=2)
    agrees = np.isclose(Neighbours(space, Workers(1)).mean(functions), expected)
    assert agrees.mean() > 0.95
