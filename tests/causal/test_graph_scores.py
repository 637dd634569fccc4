"""The scores and the search behind `kiko_graph`, against plain NumPy."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

from bench.simulations.networks import mixed_network
from phsic_fast.causal.graph.cells import Cells
from phsic_fast.causal.graph.families import Families, Sample, bits
from phsic_fast.causal.graph.knowledge import Knowledge
from phsic_fast.causal.graph.order import best_order
from phsic_fast.inputs.tables import read_table


def sample_of(table):
    return Sample.of(read_table(table, "table"), np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(4))
def test_sums_are_least_squares(seed):
    table = mixed_network(seed, 200, 5)[0].assign(y=np.random.default_rng(seed).normal(size=200))
    sample = sample_of(table).take_rows(np.arange(150))
    model, target = Families(sample).additive, sample.functions[5][0]

    def fit(terms):
        blocks = [sample.functions[at][int(not sample.is_category[at]) :] for at, _ in terms]
        parts = [block if term[1] else block[:1] for block, term in zip(blocks, terms, strict=True)]
        design = np.vstack([np.ones(150), *parts]).T
        return design @ np.linalg.lstsq(design, target)[0]

    chosen = frozenset({(0, True), (1, True)})
    np.testing.assert_allclose(model.fitted(5, chosen)[0], fit(chosen) - target.mean(), atol=1e-5)
    for term, gain in zip(model.terms, model.gains(5, chosen), strict=True):
        if term[0] in (2, 3, 4):
            drop = model.rough_cost(5, chosen) - model.rough_cost(5, chosen | {term})
            assert gain == pytest.approx(drop, abs=1e-3)
            if not term[1]:
                ratio = np.var(target - fit(chosen)) / np.var(target - fit(chosen | {term}))
                assert gain == pytest.approx(75 * np.log(ratio) - np.log(150) / 2, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_cells_have_the_dirichlet_likelihood(seed):
    sample = sample_of(mixed_network(seed, 200, 4, categories=1)[0])
    model, codes = Cells(sample.values, sample.is_category), sample.values.astype(int)

    def sequential(parents):
        """Predict each row from those before it."""
        levels = codes.max(axis=1) + 1
        counts = np.full(levels[[*parents, 0]], 5 / levels[[*parents, 0]].prod())
        cost = 0.0
        for row in codes.T:
            cell = counts[tuple(row[parents])]
            cost -= math.log(cell[row[0]] / cell.sum())
            cell[row[0]] += 1
        return cost

    one = frozenset({(1, True)})
    assert model.cost(0, one) == pytest.approx(sequential([1]) - sequential([]))
    assert model.cost(0, one) == pytest.approx(model.cost(1, frozenset({(0, True)})))
    expected = [sequential([1]) - sequential([1, other]) for other in (2, 3)]
    np.testing.assert_allclose(model.gains(0, one)[2:], expected)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tiers", [None, [[3], [0, 1]]])
def test_the_order_is_the_best_of_all(seed, tiers):
    families = Families(sample_of(mixed_network(seed, 200, 4)[0]))
    found = best_order(
        families, Knowledge([*range(4)], None, None, tiers), np.random.default_rng(0)
    )
    costs = {
        order: sum(families.cost(column, bits(order[:at])) for at, column in enumerate(order))
        for order in itertools.permutations(range(4))
        if not tiers or order.index(3) < min(order.index(0), order.index(1))
    }
    assert costs[tuple(found)] == pytest.approx(min(costs.values()), abs=1e-3)


def test_missing_values_are_filled_from_their_rows(rng):
    a, e = rng.normal(size=(2, 400))
    whole = pd.DataFrame({"a": a, "b": a**2 + 0.1 * e, "k": np.where(a > 0.5, "p", "q")})
    holes = rng.random((400, 3)) < [0, 0.2, 0.2]
    filled, true = sample_of(whole.mask(holes)).values, sample_of(whole).values
    np.testing.assert_array_equal(filled[~holes.T], true[~holes.T])
    assert np.median(abs(filled[1] - true[1])[holes[:, 1]]) < 0.2
    assert np.mean((filled[2] == true[2])[holes[:, 2]]) > 0.85
