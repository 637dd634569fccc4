"""The vector exponential and the eigen-solver, against NumPy and SciPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigh_tridiagonal

from phsic_fast.engine.jit.simd import EXP_BLOCK, exponentiate
from phsic_fast.engine.jit.tridiagonal import diagonalise

from ...helpers import rngs


@numba.njit
def exponentiate_in_place(values, count, rate, shift):
    exponentiate(values, count, rate, shift)


@numba.njit
def diagonalise_in_place(diagonal, beside, first_row):
    diagonalise(diagonal, beside, first_row, diagonal.size)


def exponentials(values, rate, shift):
    out = np.r_[values, np.zeros(2 * EXP_BLOCK)]
    exponentiate_in_place(out, len(values), rate, shift)
    assert not out[len(values) + EXP_BLOCK :].any()
    return out[: len(values)]


@pytest.mark.parametrize("rate", [1e-9, 1.0, 3e7])
def test_the_exponential_is_right_to_rounding(rng, rate):
    powers = np.r_[0, 10.0 ** rng.uniform(-200, 0, 500), rng.uniform(0, 130, 5001)]
    found = exponentials(powers / rate, rate, 0.0)
    assert (abs(found / np.exp(-powers) - 1) <= 1e-15 * (2 + powers)).all()
    np.testing.assert_allclose(exponentials(powers / rate, rate, 1.0), np.expm1(-powers), 1e-13)


def test_the_exponential_of_far_values_is_tiny_but_never_subnormal():
    found = exponentials(np.array([150.0, 1e10, 1e300, np.inf]), 1.0, 0.0)
    assert ((found**3 > 1e-300) & (found < 1e-60)).all()


@given(
    rng=rngs, n=st.integers(1, 24), coupling=st.sampled_from([1.0, 1e-8, 0.0]), ties=st.booleans()
)
def test_the_eigen_solver_matches_lapack(rng, n, coupling, ties):
    diagonal = rng.random(n).round(1 if ties else 16)
    beside = coupling * rng.random(n) * (rng.random(n) < 0.9)
    values, vectors = eigh_tridiagonal(diagonal, beside[:-1]) if n > 1 else (diagonal, np.eye(1))
    found, first_row = diagonal.copy(), np.empty(n)
    diagonalise_in_place(found, beside.copy(), first_row)
    np.testing.assert_allclose(found, values, atol=1e-14)
    # Single vectors are not unique where values tie, but the quadrature rule that they make is.
    powers = np.vander(values, 6).T
    np.testing.assert_allclose(powers @ first_row**2, powers @ vectors[0] ** 2, 1e-12, 1e-13)
