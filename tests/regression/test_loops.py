"""The kernels of the regression against plain NumPy."""

import numpy as np
import pytest

from phsic_fast.regression.axes import axes_of
from phsic_fast.regression.loops.functions import fill_bumps, fill_products
from phsic_fast.regression.loops.projection import dots, gram
from phsic_fast.regression.loops.splits import find_jumps, improve_splits
from phsic_fast.runtime.workers import Workers

from ..helpers import indicators, least_squares_residuals


@pytest.mark.parametrize("m", [1, 7, 1025, 40_000])
def test_products_match_numpy(rng, m):
    for rows in [(0, 3), (1, 1), (5, 7), (13, 2)]:
        a, b = (rng.normal(size=(count, m)) for count in rows)
        np.testing.assert_allclose(dots(a, b, Workers(2)), a @ b.T, atol=1e-10)
        np.testing.assert_allclose(gram(b, Workers(2)), b @ b.T, atol=1e-10)


def test_functions_match_numpy(rng):
    space, centres, out = rng.normal(size=(3, 37)), rng.normal(size=(2, 3)), np.empty((2, 37))
    fill_bumps(space, centres, 0.7, out)
    expected = np.exp(-0.7 * np.square(centres[:, :, None] - space).sum(axis=1))
    np.testing.assert_allclose(out, expected, rtol=1e-13)
    fill_products(space, np.array([[0, 2, 2], [-1, 1, -1]]), out)
    np.testing.assert_allclose(out, [space[0] * space[2] ** 2, space[1]])


def test_jumps_are_found_only_between_unequal_values(rng):
    places = np.arange(300)
    targets = 5.0 * ((places >= 100) & (places < 211)) + rng.normal(size=(2, 300)) / 4
    order, out, widths = rng.permutation(300), np.empty(20, int), np.array([4, 16])
    shuffled = np.ascontiguousarray(targets[:, np.argsort(order)])
    count = find_jumps(shuffled, order, places > 0, np.array([30.0, 30.0]), widths, out)
    assert set(out[:count]) >= {100, 211}
    count = find_jumps(shuffled, order, places % 10 == 0, np.array([30.0, 30.0]), widths, out)
    assert set(out[:count]) >= {100, 210}
    assert not find_jumps(shuffled, order, places > 0, np.array([999.0, 30.0]), widths, out)


@pytest.mark.parametrize("seed", range(8))
def test_the_best_splits_match_a_search(seed):
    rng = np.random.default_rng(seed)
    targets, nodes = rng.normal(size=(60, 2)), rng.integers(3, size=60)
    (axis,) = axes_of(rng.integers(15, size=(1, 60)) * 1.0, [False])
    gains, places = np.zeros(3), np.zeros(3, int)
    improve_splits(targets, axis.order, axis.rises, nodes, gains, places)
    for node in range(3):
        inside, codes = targets[nodes == node].T, axis.codes[nodes == node]

        def gain(limit, inside=inside, codes=codes):
            left = least_squares_residuals(indicators(1 * (codes >= limit)), inside)
            return len(codes) * inside.var(axis=1).sum() - np.square(left).sum()

        limits = [k for k in range(15) if 3 <= (codes >= k).sum() <= len(codes) - 3]
        assert gains[node] == pytest.approx(max(map(gain, limits)))
        assert gains[node] == pytest.approx(gain(axis.codes[axis.order[places[node]]]))
