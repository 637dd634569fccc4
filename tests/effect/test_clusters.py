"""Copies and related rows are no evidence in `association`."""

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast.effect.clusters import Clusters, DesignEffects
from phsic_fast.effect.copies import copied_values
from phsic_fast.effect.explained import LINE
from phsic_fast.effect.ranking import rank
from phsic_fast.runtime.workers import Workers

WHO = np.arange(600) // 10
UNRELATED = {"time": False, "subject": False}


def each(rng):
    return rng.normal(size=60)[WHO]


def held(rng):
    return rng.normal(size=601)[(rng.random(600) < 0.1).cumsum()]


COPIED = {
    "a join": each,
    "a resample": lambda rng: rng.normal(size=80)[rng.integers(80, size=600)],
    "held readings": held,
    "rounded": lambda rng: each(rng).round(2),
    "beside zeros and blanks": lambda rng: np.where(WHO < 5, np.nan, each(rng).clip(0)),
}
SEPARATE = {
    "answers": lambda rng: rng.integers(5, size=600),
    "ages": lambda rng: rng.integers(20, 80, 600),
    "a design": lambda rng: 1.5**WHO,
    "rounded": lambda rng: rng.normal(size=600).round(2),
    "logs of counts": lambda rng: np.log1p(rng.negative_binomial(1, 0.02, 600)),
    "capped": lambda rng: rng.normal(size=600).clip(-0.5, 1),
}


@pytest.mark.parametrize("kind", [*COPIED.values(), *SEPARATE.values()])
def test_copies_are_told_from_ties(rng, kind):
    values = np.array([kind(rng) for _ in range(20)], float)
    share = copied_values(values, np.ones(20, bool))[0].mean()
    assert share == pytest.approx(float(kind in COPIED.values()), abs=0.1)


def test_design_effects_are_the_mean_gain_when_subjects_change_places(rng):
    x, y = each(rng) + 0.3 * rng.normal(size=600), each(rng) + 0.5 * rng.normal(size=600)
    ranked = rank(np.array([x, y]), np.zeros(2, bool), [slice(0, 600)])
    clusters = Clusters(np.array([0, 600]), [WHO[None]])
    effects = DesignEffects(ranked, ranked, clusters, np.array([[0, 1]]), Workers(1))
    scores = ranked.responses[1, ::2].reshape(60, 10)
    moved = np.array([rng.permutation(rng.permuted(scores, axis=1)).ravel() for _ in range(2000)])
    moved = moved[:, ranked.orders[0]] / scores.std(ddof=1)
    expected = {LINE: np.square(moved @ ranked.lines[0]).mean() / np.square(ranked.lines[0]).sum()}
    for fit in (0, 2, 5):
        stops = 1 + np.flatnonzero(ranked.cuts[0] >> fit & 1)
        squares = np.square(np.add.reduceat(moved, np.r_[0, stops[:-1]], axis=1)).mean(axis=0)
        expected[fit] = (squares / np.diff(stops, prepend=0)).sum() / (len(stops) - 1)
    found = effects.of(np.arange(1), 0)[0, list(expected), 0]
    assert found == pytest.approx(list(expected.values()), rel=0.08)


@pytest.mark.parametrize(
    "options", [{}, {"given": np.sin(np.arange(600) ** 2)}, {"groups": WHO % 2}]
)
def test_only_some_columns_repeat(rng, options):
    makers = [each, each, held, lambda r: each(r) + 0.4 * r.normal(size=600)]
    table = pd.DataFrame({at: makers[at % 4](rng) for at in range(12)})
    table[12] = pd.Categorical(rng.integers(12, size=60)[WHO])
    table[13] = table[0] ** 2 + 0.2 * each(rng)
    pairs = pf.screen(table, top=None, by="association", **UNRELATED, **options)
    with_copies = pairs[pairs.x.isin([0, 1, 4, 5, 8, 9])]
    assert (pairs.x[0], pairs.y[0], pairs.association[0] > 0.6) == (0, 13, True)
    assert with_copies.association.quantile(0.9) < 0.35


def test_copies_keep_a_real_association(rng):
    x, noise = rng.normal(size=(2, 100))
    y, rows = x + noise, rng.permutation(1000) % 100
    once, copied = pf.association(x, y), pf.association(x[rows], y[rows])
    assert vars(copied) == pytest.approx(vars(once), abs=0.05)


def test_coarse_answers_and_designs_keep_theirs(rng):
    answers = rng.integers(5, size=2000)
    echoes = np.where(rng.random(2000) < 0.15, answers, rng.integers(5, size=2000))
    assert pf.association(answers, echoes).value > 0.1
    assert pf.association(WHO, each(rng) + 0.5 * rng.normal(size=600)).value > 0.8


def test_scores_and_wide_targets_after_resampling(rng):
    table, rows = rng.normal(size=(80, 20)), rng.integers(80, size=800)
    table[:, 1] = rng.integers(30, size=80)
    target = (table[:, :1] + 0.5 * rng.normal(size=(80, 2)))[rows]
    wide = pf.screen(table[rows], target=target).sort_values("x").association
    for scores in (pf.backends.score_func(table[rows], target[:, 0])[0], wide.to_numpy()):
        assert (scores[0] > 0.75, np.median(scores) < 0.15, scores[1:].max() < 0.45) == (True,) * 3


@pytest.mark.parametrize("option", ["subject", "time", "space"])
def test_declared_rows(rng, option):
    places = rng.random((600, 2))
    waves = np.cos(places @ rng.normal(0, 15, (2, 200)) + rng.uniform(0, 7, 200)) / 10
    rows, draw = {
        "subject": (WHO, lambda: each(rng) + 0.1 * rng.normal(size=600)),
        "time": (True, lambda: np.convolve(rng.normal(size=629), np.ones(30) / 30**0.5, "valid")),
        "space": (places, lambda: waves @ rng.normal(size=200)),
    }[option]
    table = np.column_stack([draw() for _ in range(12)])
    table[:, 1] = table[:, 0] + 0.5 * table[:, 1]
    declared, plain = (
        pf.pairwise(table, measure="association", **options).to_numpy()
        for options in ({option: rows}, UNRELATED)
    )
    assert declared[2:, :2].mean() < min(0.2, plain[2:, :2].mean() / 1.3)
    assert declared[0, 1] == pytest.approx(plain[0, 1], abs=0.04)
    assert declared[0, 5] == pytest.approx(pf.association(*table.T[[0, 5]], **{option: rows}).value)


def test_a_season_of_the_time_itself_is_no_chance(rng):
    days = np.arange(1000.0)
    sales = np.sin(days / 15) + 0.2 * rng.normal(size=1000)
    assert pf.association(days, sales, time=days).value > 0.9
