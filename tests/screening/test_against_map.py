"""Columns against coordinates."""

import math

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import phsic_fast as pf
from phsic_fast.null.moran import Pyramid, fill_log_moran_pvalues
from phsic_fast.pairs import against_map


@pytest.mark.parametrize("sites", [40, 600])
def test_equals_the_plain_formula(rng, sites):
    places, rows = (
        np.sort(rng.random((1, sites))),
        np.append(np.arange(sites), np.arange(0, sites, 3)),
    )
    pyramid, features = Pyramid.of(places, rows), rng.exponential(size=(4, len(rows)))
    features += np.sin(30 * places[0, rows]) * np.arange(4)[:, None] / 3
    features -= features.mean(axis=1, keepdims=True)
    boxes, tails, levels = rows, [], len(pyramid.pairs)
    graph = np.eye(pyramid.box_starts[-1])
    graph[*pyramid.edges] = 1
    for level in range(levels):
        weights = np.maximum(graph, graph.T)[np.ix_(boxes, boxes)] - np.eye(len(rows))
        pairs, variances = weights.sum() / 2, features.var(axis=1)
        totals = np.einsum(
            "ks,st,kt->k", features, weights, features
        ) / 2 + pairs * variances / len(rows)
        observed = np.einsum("ks,st,kt->k", features**2, weights, features**2) / 2
        skewness = np.trace(weights @ weights @ weights) / pairs**1.5
        assert 1.29 * skewness <= pyramid.skewnesses[level] <= 1.5 * skewness
        z = totals / np.sqrt(np.maximum(observed, pairs * variances**2))
        share = 1 / 3 / (levels - 1) if level else 2 / 3
        tails.append(stats.pearson3.logsf(z, pyramid.skewnesses[level]) - math.log(share))
        boxes = pyramid.parents[boxes] if level + 1 < levels else None
    fill_log_moran_pvalues(features, pyramid, out := np.empty(4))
    np.testing.assert_allclose(out, np.min(tails, axis=0).clip(max=0), rtol=1e-3, atol=1e-6)


@pytest.fixture(params=[10_000, 0], ids=["with the kernel", "without"])
def _either_way(request, monkeypatch):
    monkeypatch.setattr(against_map, "_KERNEL_ROWS", request.param)


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.slow
def test_patterns_of_every_size_are_found(rng, axes):
    places, table = rng.random((900, axes)), rng.normal(size=(900, 100))
    table[:, 0] += places[:, 0]
    table[:, 1] += 1.5 * np.sin((50 if axes == 2 else 20) * places[:, 1])
    table[:, 2] += 4 * (np.linalg.norm(places - 0.4, axis=1) < 0.13 * axes - 0.14)
    table[:, 3] *= 0.3 + places[:, 0]
    table[:, 50:] = rng.poisson(rng.lognormal(-3, 1, 50), (900, 50))
    table[rng.random(900) < 0.2, 1::2] = np.nan
    places[:5] = np.nan
    pairs = pf.screen(table, target=places, top=None)
    assert set(pairs.x[pairs.qvalue < 0.01]) == {0, 1, 2, 3}
    assert (pairs.pvalue[4:] < 0.05).mean() < 0.1
    test = pf.independence_test(table[:, pairs.x[0]], places, nan_policy="omit")
    assert (pairs.n[0], pairs.strength[0]) == (test.n, pytest.approx(test.strength))
    alone = pf.screen(table, target=places, multiscale=False).set_index("x").log_pvalue
    assert alone[pairs.x[0]] == pytest.approx(test.log_pvalue)
    short = pf.screen(table, target=places, top=5).drop(columns="qvalue")
    pd.testing.assert_frame_equal(short, pairs[:5].drop(columns="qvalue"))


@pytest.mark.usefixtures("_either_way")
def test_depth_and_donors_are_no_pattern(rng):
    places, donor = rng.random((600, 2)), np.arange(600) % 3
    rates = np.exp(np.sin(9 * places[:, :1]) - 1.5 + 0.5 * rng.normal(size=(3, 150))[donor])
    spots = anndata.AnnData(sparse.csr_matrix(rng.poisson(rates), dtype=float))
    spots.obs["donor"], spots.obsm["spatial"] = donor, places + 2 * donor[:, None]
    assert len(pf.screen(spots, target=spots.obsm["spatial"], fdr=0.01)) <= 1
    assert len(pf.screen(spots, target=places, fdr=0.01, given=False, space=False)) > 100


def test_a_covariate_that_varies_over_the_map_is_no_pattern(rng):
    places = rng.random((3000, 2))
    height = np.sin(12 * places[:, 0]) + places[:, 1]
    table = 3 * height[:, None] + 0.3 * rng.normal(size=(3000, 20))
    assert pf.screen(table, target=places, given=height).qvalue.min() > 0.01
