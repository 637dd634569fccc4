"""Every exact route against the reference, on any job that it says it can do, however slowly."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.engine import planner
from phsic_fast.engine.batch import Shape, batch_of
from phsic_fast.engine.routes import halves
from phsic_fast.engine.routes.route import Job, Tile
from phsic_fast.engine.summarise import with_fixed_scales
from phsic_fast.inputs.variables import to_variable
from phsic_fast.runtime.workers import Workers

from ..helpers import KINDS, kinds, rngs

WORKERS = Workers(2)
SIDES = [
    (pf.Gaussian(), 1),
    (pf.Delta(), 1),
    (pf.Laplace(), 1),
    (pf.Linear(), 1),
    (pf.Gaussian(), 2),
    (pf.Gaussian(), 3),
    (pf.Laplace(), 17),
    (pf.Gaussian(), 130),
    (pf.Linear(), 2),
    (pf.Linear(), 70),
    (pf.Precomputed(), 1),
]
rows = st.integers(6, 320)


def named(routes):
    return pytest.mark.parametrize("route", routes, ids=lambda route: type(route).__name__)


def sides_for(route, sides):
    """Draw two sides to which the route applies."""

    def shape(kernel, columns):
        return Shape(kernel.form, columns, features=9 if (kernel, columns) in SIDES[:2] else None)

    pairs = [(x, y) for x in sides for y in sides]
    costs = [route.seconds(Job(100, shape(*x), shape(*y))) for x, y in pairs]
    return st.sampled_from(
        [pair for pair, cost in zip(pairs, costs, strict=True) if cost < math.inf]
    )


def draw(rng, kind, m, kernel, columns):
    """Return a variable and its A₀, in the engine's units."""
    values = np.column_stack([KINDS[kind](rng, m) for _ in range(columns)]).squeeze()
    if kernel == pf.Precomputed():
        values = reference.gram(values)
    elif kernel == pf.Delta():
        values = values.argsort() % 3 * 1.0
    variable = to_variable(values, kernel, abs(values).max())
    gram = (
        reference.gram(variable.data, kernel)
        if kernel == pf.Linear()
        else reference.gram(values, kernel) / variable.unit
    )
    return variable, reference.trace_free(reference.centre(gram))


def assert_terms(terms, a, b):
    expected = [np.vdot(a, b), a.diagonal() @ b.diagonal()][: len(terms)]
    np.testing.assert_allclose(
        terms, expected, 0, 1e-9 * np.linalg.norm(a) * np.linalg.norm(b) + 1e-25
    )


@named(planner.ALONE)
@given(data=st.data(), rng=rngs, kind=kinds, m=rows, for_pvalues=st.booleans())
def test_routes_for_a_pair_alone(route, data, rng, kind, m, for_pvalues):
    (x, a), (y, b) = (draw(rng, kind, m, *side) for side in data.draw(sides_for(route, SIDES)))
    summaries, terms = route.cross_alone([x, y], for_pvalues, WORKERS)
    assert_terms(terms[0], a, b)
    np.testing.assert_allclose(summaries["norm"], list(map(np.linalg.norm, (a, b))), 1e-9)


@named([route for route in planner.SHARED if not isinstance(route, planner.IntegerTile)])
@given(data=st.data(), rng=rngs, kind=kinds, m=rows, is_symmetric=st.booleans())
def test_routes_for_batches(route, data, rng, kind, m, is_symmetric):
    def batch(side):
        variables, matrices = zip(*(draw(rng, kind, m, *side) for _ in range(3)), strict=True)
        return batch_of(list(variables), WORKERS), matrices

    sides = data.draw(sides_for(route, SIDES[:4]))
    (x, a), (y, b) = [batch(sides[0])] * 2 if is_symmetric else map(batch, sides)
    if route.seconds(Job(m, x.shape, y.shape)) == math.inf:
        return  # the rank is too high for features
    pairs = np.column_stack(np.triu_indices(3))
    tile = Tile(x, y, is_symmetric, with_diagonals=True)
    whole, selected = route.cross_tile(tile, WORKERS), route.cross_selected(tile, pairs, WORKERS)
    for at, (i, j) in enumerate(pairs):
        if x.summaries["norm"][i] and y.summaries["norm"][j]:
            assert_terms(selected[:, at], a[i], b[j])
            assert_terms(whole[: len(selected), i, j], a[i], b[j])


@named(planner.PERMUTED)
@given(data=st.data(), rng=rngs, kind=kinds, m=rows)
def test_routes_for_permutations(route, data, rng, kind, m):
    (x, a), (y, b) = (draw(rng, kind, m, *side) for side in data.draw(sides_for(route, SIDES)))
    x, y = with_fixed_scales([x, y], WORKERS)
    needs_features = isinstance(route, planner.PermutedFeatures)
    if needs_features and None in (batch_of([side], WORKERS).shape.features for side in (x, y)):
        return
    if a.any() and b.any():  # no permutation is tried otherwise
        orders = np.array([rng.permutation(m) for _ in range(2)])
        for cross, order in zip(route.prepare(x, y, WORKERS)(orders, WORKERS), orders, strict=True):
            assert_terms([cross], a, b[np.ix_(order, order)])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_selected_pairs_in_which_variables_recur_go_by_halves(rng, monkeypatch, kind):
    calls, original = [], halves.cross_features
    monkeypatch.setattr(halves, "cross_features", lambda *a: calls.append(1) or original(*a))
    sides = [
        [draw(rng, name, 700, pf.Gaussian(), 1) for _ in range(n)]
        for name, n in ((kind, 30), ("normal", 2))
    ]
    tile = Tile(*(batch_of([variable for variable, _ in side], WORKERS, None) for side in sides))
    pairs = np.indices((30, 2)).reshape(2, -1).T.copy()
    crosses = planner.SharedExpansion().cross_selected(tile, pairs, WORKERS)[0]
    for (i, j), cross in zip(pairs, crosses, strict=True):
        a, b = sides[0][i][1], sides[1][j][1]
        norms = np.linalg.norm(a) * np.linalg.norm(b)
        assert cross == pytest.approx(np.vdot(a, b), abs=1e-11 * norms)
    assert calls
