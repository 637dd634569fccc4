"""Counts and proportions are adjusted for each row's total, and other tables are not."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import phsic_fast as pf

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def counts(rng, rows, mean, spread=0.5, genes=60):
    """Only the first two genes share more than the depth."""
    activity = rng.gamma(5, 0.2, (rows, genes))
    activity[:, :2] = rng.gamma(1, 1, (rows, 1))
    levels = mean * np.r_[3, 3, rng.lognormal(0, spread, genes - 2)]
    return 1.0 * rng.poisson(rng.lognormal(0, 0.5, (rows, 1)) * levels * activity)


def shares(values):
    return values / values.sum(axis=1, keepdims=True)


def standard(values):
    return ((values - values.mean(axis=0)) / values.std(axis=0)).astype(np.float32)


def with_bloom(values, rng):
    return np.column_stack([values, values.sum(axis=1) * rng.lognormal(0, 1.5, len(values))])


AMOUNTS = {
    "bulk": lambda rng: counts(rng, 80, 200, 1.5).astype(int),
    "a few samples": lambda rng: counts(rng, 24, 200, 1.5),
    "bulk, with gaps": lambda rng: np.where(
        rng.random((80, 60)) < 0.05, np.nan, counts(rng, 80, 200)
    ),
    "bulk logarithms": lambda rng: np.log2(counts(rng, 80, 200, 1.5) + 1),
    "bulk, standardised": lambda rng: standard(counts(rng, 150, 20)),
    "deep cells": lambda rng: sparse.csr_matrix(counts(rng, 400, 3)),
    "shallow cells": lambda rng: sparse.csr_matrix(counts(rng, 800, 0.4)),
    "their logarithms": lambda rng: np.log1p(counts(rng, 800, 0.4)),
    "normalised": lambda rng: np.log1p(1e4 * shares(counts(rng, 800, 0.4))),
    "and scaled": lambda rng: standard(np.log1p(1e4 * shares(counts(rng, 800, 0.4)))),
    "percentages": lambda rng: 100 * shares(with_bloom(counts(rng, 200, 1e4), rng)),
}


@pytest.mark.parametrize("kind", AMOUNTS)
def test_only_the_planted_pair_is_left(rng, kind):
    table = AMOUNTS[kind](rng)
    found, plain = (pf.screen(table, top=None, given=g).query("y < 60") for g in (None, False))
    assert [note.code for note in found.attrs["assumed"]] == ["depth"]
    assert found.iloc[0][["x", "y"]].tolist() == [0, 1]
    assert (found.qvalue < 0.05).mean() < 0.01
    assert (found.pvalue < 0.05).mean() < 0.08 < (plain.pvalue < 0.05).mean()


def test_few_columns_of_many_rows_are_not_opposed_by_their_own_total(rng):
    found = pf.screen(counts(rng, 5000, 50, genes=32), top=None).query("x > 1")
    assert (found.pvalue < 0.05).mean() < 0.08


MEASUREMENTS = {
    "ratings": lambda f, e: np.clip(np.round(3 + 0.8 * (f + e)), 1, 5),
    "pixels": lambda f, e: np.clip(np.round(60 + 80 * (f + e)), 0, 255),
    "scores": lambda f, e: np.round(100 + 15 * (f + e)),
    "flags": lambda f, e: 1 * (f + e > 1),
    "amounts": lambda f, e: np.exp(f + e).round(2),
    "one module": lambda f, e: np.round(20 * np.exp(0.5 * f * (np.arange(60) < 15) + 0.3 * e)),
}


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_other_tables_keep_their_common_factor(rng, kind):
    table = MEASUREMENTS[kind](rng.normal(size=(300, 1)), rng.normal(size=(300, 60)))
    assert pf.screen(table, top=1).attrs["assumed"] == []


def test_few_samples_lose_little_power(rng):
    is_case, depth = np.arange(12) % 2, rng.lognormal(0, 0.5, (12, 1))
    changes = 3.0 ** (np.outer(is_case, rng.choice([-1, 1], 200)) * (np.arange(200) < 30))
    table = rng.poisson(
        200 * rng.lognormal(0, 1, 200) * changes * rng.gamma(10, 0.1, (12, 200)) * depth
    )
    adjusted, known = (pf.screen(one, target=is_case, fdr=0.05) for one in (table, table / depth))
    assert len(adjusted) >= 0.9 * len(known) > 20


def test_columns_beside_the_counts_are_not_divided(rng):
    about = {"age": rng.integers(20, 80, 80), "sex": rng.integers(2, size=80)}
    about["weight"] = about["age"] + rng.normal(20, 5, 80)
    table = pd.DataFrame(counts(rng, 80, 200, 1.5)).add_prefix("g").assign(**about)
    found = pf.screen(table, top=None).set_index(["x", "y"]).spearman
    assert found["age", "weight"] == pytest.approx(
        table.age.corr(table.weight, "spearman"), abs=0.03
    )
    assert abs(found["age", "sex"]) < 0.3


def test_two_tables_share_one_depth_and_one_layer(rng):
    cells = anndata.AnnData(np.zeros((800, 60)), layers={"raw": counts(rng, 800, 0.4)})
    for sides in ((cells[:, 1:6], cells[:, 6:]), (cells[:, 6:], cells[:, 1:6])):
        found = pf.screen(*sides, layer="raw", top=None)
        assert (len(found), found.attrs["given"]) == (270, ["sequencing depth"])
        assert found.qvalue.min() > 0.01


@pytest.mark.slow
def test_a_covariate_of_noise_keeps_the_findings_in_real_cells(data, rng):
    cells = np.load(data / "related/kang_pbmc.npz")
    options = {}, {"given": rng.normal(size=len(cells["counts"]))}
    plain, given = (
        len(pf.screen(cells["counts"], target=cells["condition"], fdr=0.05, **o)) for o in options
    )
    assert given > 0.9 * plain > 120


def test_any_measure_and_kernel_serve_counts(rng):
    table = counts(rng, 200, 50)
    assert pf.pairwise(table, measure="hsic").attrs["given"] == ["sequencing depth"]
    found = pf.screen(table, kernel=pf.Laplace(), top=None)
    assert (found.qvalue < 0.01).sum() == 1


@pytest.mark.parametrize("mean", [0.3, 50])
def test_a_target_that_only_follows_the_total_has_no_gene(rng, mean):
    table = counts(rng, 1500, mean, genes=120)[:, 2:]
    target = np.log(table.sum(axis=1)) + 0.3 * rng.normal(size=1500)
    assert pf.select(table, target, k=10).qvalue.min() > 0.05
