"""An array on a device gives NumPy's values, in NumPy's types."""

import numpy as np
import pytest

from phsic_fast.engine.devices.choice import as_device


def assigned(array, key, value):
    array[key] = value
    return array


def masked(array, flags):
    np.putmask(array, flags, -1.0)
    return array


# Each takes singles, doubles and integers on the device, and doubles on the processor.
EXPRESSIONS = {
    "weak numbers": lambda s, d, n, h: 1 - s * 0.1 / 3,
    "strong numbers": lambda s, d, n, h: s * np.float64(0.1),
    "integers and numbers": lambda s, d, n, h: 1.4 * n + n / 3,
    "integers and singles": lambda s, d, n, h: n * s,
    "flags": lambda s, d, n, h: ~(s > 0) & (h < 0) | (n == 2) | False,
    "flags as numbers": lambda s, d, n, h: np.float64(0) + (s > 0) + d * (h > 0),
    "a host's array first": lambda s, d, n, h: h[::-1][:1, ::2] - s[:, ::2],
    "in place": lambda s, d, n, h: np.add(s, h, out=s),
    "extremes": lambda s, d, n, h: np.minimum(np.maximum(0.0, d), h).clip(-1),
    "missing": lambda s, d, n, h: np.fmax(np.where(s > 0, np.nan, d), np.maximum(n, 3)),
    "where": lambda s, d, n, h: np.where(s > 0, -np.inf, s) + np.where(d > 0, s, 0),
    "finite": lambda s, d, n, h: np.nan_to_num(np.where(s > 0, np.inf, d), posinf=3.0),
    "bits": lambda s, d, n, h: d.view(np.int64) >> 49,
    "places": lambda s, d, n, h: np.divmod(np.flatnonzero(s > 0), 7)[1],
    "lookup": lambda s, d, n, h: d[n[:1], n].T.ravel()[::3],
    "by a host's places": lambda s, d, n, h: assigned(s, np.ix_([3, 1], [0, 5]), d[:2, :2]),
    "by a number": lambda s, d, n, h: assigned(s, np.diag_indices(5), 1.0),
    "masked": lambda s, d, n, h: masked(s, d > 0),
    "products": lambda s, d, n, h: s @ s.T + np.einsum("pk,pk->p", s, s.take(n[:, 0], 0)),
    "sums": lambda s, d, n, h: s.sum(axis=0, dtype=float) + d.min(axis=0),
    "counts": lambda s, d, n, h: np.count_nonzero(s > 0) + np.count_nonzero(s[:3].T > 0),
    "least": lambda s, d, n, h: np.sort(np.asarray(np.argpartition(d.ravel(), 9)[:9])),
    "order": lambda s, d, n, h: np.partition(d, 4)[:, 4],
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression_equals_numpys(rng, device, name):
    doubles, host = rng.normal(size=(2, 20, 30))
    arrays = rng.normal(size=(20, 30)).astype(np.float32), doubles, rng.integers(20, size=(20, 30))
    found = np.asarray(EXPRESSIONS[name](*map(as_device(device).put, arrays), host))
    expected = np.asarray(EXPRESSIONS[name](*arrays, host))
    assert found.dtype == expected.dtype
    tolerance = 1e-5 if found.dtype == np.float32 else 1e-13
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_a_function_that_it_lacks_does_not_fall_back_on_the_processor(device):
    with pytest.raises(TypeError, match="median"):
        np.median(as_device(device).zeros((3,)))
