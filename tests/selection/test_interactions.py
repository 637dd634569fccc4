"""Interactions, and k="auto"."""

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf


def picks(table, target, k="auto", **options):
    return sorted(pf.select(table, target, k, **options).feature)


@pytest.mark.parametrize("k", [2, "auto"])
def test_the_sign_of_a_product_among_300_columns(rng, k):
    table = rng.normal(size=(1000, 300))
    chosen = pf.select(table, np.sign(table[:, 17] * table[:, 230]), k)
    assert chosen.feature.tolist() == [17, 230]
    assert 0.3 < chosen.weight.sum() < 1
    assert chosen.qvalue.min() > 0.05


@pytest.mark.parametrize("k", [3, "auto"])
@pytest.mark.parametrize("kind", ["numbers", "gaps", "categories", "groups"])
def test_an_interaction_beneath_a_main_effect(rng, kind, k):
    table, noise = pd.DataFrame(rng.normal(size=(600, 30))), rng.normal(size=600)
    target, options = 5 * table[0] + 0.3 * noise, {}
    if kind == "categories":
        table[[4, 9]] = rng.integers(3, size=(600, 2))
        target += 2 * ((table[4] + table[9]) % 3)
        table = table.astype({4: "category", 9: "category"})
    else:
        target += 1.5 * table[4] * table[9]
    if kind == "gaps":
        table = table.mask(rng.random(table.shape) < 0.03)
    if kind == "groups":
        options["groups"] = rng.integers(5, size=600)
        target += options["groups"]
    assert picks(table, target, k, **options) == [0, 4, 9]


def test_half_of_a_pair_is_no_pick(rng):
    table = rng.normal(size=(600, 20))
    target = 2 * np.sign(table[:, 1] * table[:, 2]) + table[:, 5]
    assert (picks(table, target, 1), picks(table, target, 2)) == ([5], [1, 2])


def test_auto_leaves_out_copies_and_proxies(rng):
    a, b, bowl, noise, *others = rng.normal(size=(30, 2000))
    table = np.column_stack([a, b, bowl, a, b + others.pop(), *others])
    assert picks(table, 3 * a + b + bowl**2 + noise / 2) == [0, 1, 2]
    assert picks(table, a) == [0]


def test_auto_finds_a_wave_and_a_rare_class(rng):
    table = rng.normal(size=(600, 30))
    assert picks(table, table[:, 0] + np.sin(8 * table[:, 1])) == [0, 1]
    is_rare = np.isin(np.arange(600), rng.choice(600, 6))
    table[:, 7] += 9 * is_rare
    assert picks(table, is_rare) == [7]


def test_a_trend_is_no_partner_of_a_pick(rng):
    wrong = 0
    for walks in rng.normal(size=(12, 300, 21)).cumsum(axis=1):
        table, trend = walks[:, 1:], walks[:, 0] / walks[:, 0].std()
        table[:, 0] = rng.normal(size=300)
        wrong += picks(table, table[:, 0] + trend) != [0]
    assert wrong <= 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["normal", "sparse", "subjects"])
def test_auto_picks_nothing_from_noise(rng, kind):
    subject, count = np.arange(150) // 5, 0
    for table in rng.normal(size=(200, 150, 31)):
        table = {"sparse": (table - 1.3).clip(0), "subjects": table[subject]}.get(kind, table)
        options = {"subject": subject} if kind == "subjects" else {}
        count += bool(picks(table[:, 1:], table[:, 0], **options))
    assert count <= 10


def test_no_pick_is_an_empty_result(rng):
    table, target = rng.normal(size=(100, 8)), rng.normal(size=100)
    chosen = pf.select(table, target, "auto")
    assert (len(chosen), list(chosen)) == (0, ["feature", "weight", "association", "qvalue"])
    assert not pf.Selector("auto").fit(table, target).get_support().any()
    kept = pf.Selector("auto").fit_transform(table, table[:, 2] * table[:, 5])
    np.testing.assert_array_equal(kept, table[:, [2, 5]])
