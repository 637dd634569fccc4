"""The vector exponential and the eigen-solver, against NumPy and SciPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigh_tridiagonal

from phsic_fast.engine.jit.simd import EXP_BLOCK, STRIP, exponentiate, round_up
from phsic_fast.engine.jit.tridiagonal import diagonalise, rotate_to_diagonal, tridiagonalise

from ...helpers import rngs


@numba.njit
def exponentiate_in_place(values, count, rate, shift):
    exponentiate(values, count, rate, shift)


@numba.njit
def diagonalise_in_place(diagonal, beside, first_row):
    diagonalise(diagonal, beside, first_row, diagonal.size)


@numba.njit
def decompose_in_place(matrix, n):
    tridiagonalise(matrix, n)
    rotate_to_diagonal(matrix[n], matrix[n + 1], matrix, n)


def exponentials(values, rate, shift):
    out = np.r_[values, np.zeros(2 * EXP_BLOCK)]
    exponentiate_in_place(out, len(values), rate, shift)
    assert not out[len(values) + EXP_BLOCK :].any()
    return out[: len(values)]


@pytest.mark.parametrize("rate", [1e-9, 1.0, 3e7])
def test_the_exponential_is_right_to_rounding(rng, rate):
    powers = np.r_[0, 10.0 ** rng.uniform(-200, 0, 500), rng.uniform(0, 130, 5001)]
    entries = exponentials(powers / rate, rate, 0.0)
    assert (abs(entries / np.exp(-powers) - 1) <= 1e-15 * (2 + powers)).all()
    np.testing.assert_allclose(exponentials(powers / rate, rate, 1.0), np.expm1(-powers), 1e-13)


def test_the_exponential_of_far_values_is_tiny_but_never_subnormal():
    entries = exponentials(np.array([150.0, 1e10, 1e300, np.inf]), 1.0, 0.0)
    assert ((entries**3 > 1e-300) & (entries < 1e-60)).all()


@given(
    rng=rngs, n=st.integers(1, 24), coupling=st.sampled_from([1.0, 1e-8, 0.0]), ties=st.booleans()
)
def test_the_eigen_solver_matches_lapack(rng, n, coupling, ties):
    diagonal = rng.random(n).round(1 if ties else 16)
    beside = coupling * rng.random(n) * (rng.random(n) < 0.9)
    values, vectors = eigh_tridiagonal(diagonal, beside[:-1]) if n > 1 else (diagonal, np.eye(1))
    eigenvalues, first_row = diagonal.copy(), np.empty(n)
    diagonalise_in_place(eigenvalues, beside.copy(), first_row)
    np.testing.assert_allclose(eigenvalues, values, atol=1e-14)
    # Single vectors are not unique where values tie, but the quadrature rule that they make is.
    powers = np.vander(values, 6).T
    np.testing.assert_allclose(powers @ first_row**2, powers @ vectors[0] ** 2, 1e-12, 1e-13)


@pytest.mark.parametrize("n", [1, 2, 16, 17, 70])
@pytest.mark.parametrize("density", [0.0, 0.1, 1.0])
def test_a_full_matrix_is_the_product_of_its_eigenvectors(rng, n, density):
    root = rng.normal(size=(n, n)) * (rng.random((n, n)) < density) * 0.6 ** np.arange(n)
    gram, matrix = root.T @ root / n, np.zeros((n + 4, round_up(2 * n, STRIP)))
    matrix[:n, : 2 * n] = np.hstack([gram, np.eye(n)])
    decompose_in_place(matrix, n)
    vectors = matrix[:n, n : 2 * n]
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(n), atol=1e-13)
    np.testing.assert_allclose(vectors @ gram @ vectors.T, np.diag(matrix[n, :n]), atol=1e-14)
