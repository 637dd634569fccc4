"""Vectors in compiled code, against NumPy."""

import numba
import numpy as np
import pytest

from phsic_fast.engine.jit.lanes import WIDTH, as_bits, in_lanes, load, store
from phsic_fast.engine.jit.scalars import select

RECORD = np.dtype([("a", "f4"), ("b", "f4")])


def formula(a, b):
    return select((a > b) & (b >= -1), np.sqrt(np.maximum(a, 0.0)) / 2, np.minimum(1 - a * b, -b))


compiled = numba.njit(formula)


def test_formulas_work_lane_by_lane(rng):
    @numba.njit
    def run(a, b, out):
        store(out, 1, compiled(load(a, 2), load(b, 0)))
        return as_bits(load(a, 2) < 0)

    a, b = rng.normal(size=WIDTH + 2), rng.normal(size=WIDTH).astype(np.float32)
    bits = run(a, b, out := np.zeros(WIDTH + 2))
    np.testing.assert_allclose(out, [0, *formula(a[2:], b), 0], rtol=1e-14)
    assert [bits >> k & 1 for k in range(WIDTH)] == (a[2:] < 0).tolist()


@numba.njit
def _add_row(records, matrix):
    fields = in_lanes(records)
    fields.a += fields.b * in_lanes(matrix)[1]


@pytest.mark.parametrize("count", [2, WIDTH - 1, WIDTH, WIDTH + 3])
def test_a_view_touches_only_its_own_items(rng, count):
    whole = rng.normal(size=(WIDTH + 5, 6)).astype(np.float32).view(RECORD)
    matrix, expected, used = rng.normal(size=(WIDTH + 5, 4)).T, whole.copy(), min(count, WIDTH)
    expected["a"][:used, 1] += expected["b"][:used, 1] * matrix[1, :used]
    _add_row(whole[:count, 1], matrix[::1, :count][:2])
    np.testing.assert_allclose(whole.view(np.float32), expected.view(np.float32), rtol=1e-6)
