"""Screens and matrices given covariates, and of single cells."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import phsic_fast as pf
from bench import given as bench_given
from bench.samples import single_cells
from phsic_fast.formulas import MEASURES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def confounded(rng, rows=400, columns=40):
    """Only v0 and v1 are related once age, dose and site are known."""
    age, dose = rng.normal(size=(2, rows))
    site = rng.integers(3, size=rows)
    noise = rng.normal(size=(rows, columns))
    noise[:, 1] += 0.7 * noise[:, 0] ** 2
    signal = 2 * np.sin(2 * age) + dose * (site - 1) + site
    table = pd.DataFrame(signal[:, None] + noise).add_prefix("v")
    return table.assign(age=age, dose=dose, site=np.array(list("abc"))[site])


COVARIATES = ["age", "dose", "site"]
CHANGES = {
    "plain": lambda t, _: t,
    "gaps": lambda t, rng: t.mask((rng.random(t.shape) < 0.2) | (rng.random((len(t), 1)) < 0.1)),
    "long tails": lambda t, _: np.exp(t),
    "a far outlier": lambda t, rng: t.mask(rng.permuted(np.eye(*t.shape), axis=0) > 0, 1e12),
    "counts": lambda t, _: t.round().clip(0),
    "categories": lambda t, _: (t // 2).astype("category"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_the_planted_pair_is_left(rng, change):
    table = confounded(rng, 800)
    values = CHANGES[change](table.drop(columns=COVARIATES), rng)
    found = pf.screen(values, given=table[COVARIATES], top=None, depth=False)
    assert found.query("qvalue < 0.01")[["x", "y"]].values.tolist() == [["v0", "v1"]]
    assert (found.pvalue < 0.05).mean() < 0.08
    assert abs(found.strength[1:]).max() < 0.05
    assert not abs(found.spearman[1:].mean()) > 0.02
    assert (pf.screen(values, top=5, depth=False).qvalue < 1e-9).all()


def test_a_signal_in_two_columns_of_many_is_fitted(rng):
    table, z = rng.normal(size=(500, 300)), rng.normal(size=(500, 4))
    table[:, [7, 250]] += 2 * np.cos(2 * z[:, [2]])
    table[:, [9, 100]] += z[:, [0]] * z[:, [3]]
    assert pf.screen(table, given=z, top=5).qvalue.min() > 0.01


@pytest.mark.parametrize("by", ["pvalue", "strength", "phsic", "nonmonotone"])
@pytest.mark.parametrize("change", ["plain", "gaps"])
def test_a_pruned_list_equals_the_exhaustive_one(rng, by, change):
    table = confounded(rng, 200, 30)
    values = CHANGES[change](table.drop(columns=COVARIATES), rng)
    short, full = (pf.screen(values, given=table[COVARIATES], by=by, top=n) for n in (9, None))
    pd.testing.assert_frame_equal(short.drop(columns="qvalue"), full.drop(columns="qvalue")[:9])


def test_names_tables_matrices_and_targets_agree(rng):
    table = confounded(rng, columns=5)
    found = pf.screen(table, given=COVARIATES)
    assert found.attrs["given"] == COVARIATES
    pd.testing.assert_frame_equal(pf.screen(table, given=table.columns[-3:]), found)
    pd.testing.assert_frame_equal(pf.screen(table.iloc[:, :5], given=table[COVARIATES]), found)
    for measure in ("strength", "phsic", "n"):
        matrix = pf.pairwise(table, given=COVARIATES, measure=measure).stack()
        np.testing.assert_allclose(matrix[list(zip(found.x, found.y, strict=True))], found[measure])
    for target in ("v1", ["v1", "v2"]):
        best = pf.screen(table, given=COVARIATES, target=target).query("qvalue < 0.001")
        assert best.x.tolist() == ["v0"]


def test_spearman_is_that_of_the_noises(rng):
    z, (a, b) = rng.normal(size=2000), rng.normal(size=(2, 2000))
    (row,) = pf.screen(np.c_[a + 5 * z * z, a + b - 5 * z * z], given=z).itertuples()
    (plain,) = pf.screen(np.c_[a, a + b]).itertuples()
    assert (row.spearman, row.strength) == pytest.approx((plain.spearman, plain.strength), abs=0.02)


def test_categories_with_full_cells_are_crossed_groups(rng):
    table = confounded(rng, columns=3).assign(sex=rng.random(400) < 0.5)
    labels = table.site + table.sex.astype(str)
    expected = pf.screen(table.drop(columns=["site", "sex"]), groups=labels)
    for options in (
        {"groups": ["site", "sex"]},
        {"given": ["site", "sex"]},
        {"groups": "site", "given": "sex"},
    ):
        pd.testing.assert_frame_equal(pf.screen(table, **options), expected)
    test = pf.independence_test(
        table[expected.x[0]], table[expected.y[0]], groups=table[["site", "sex"]], multiscale=True
    )
    assert test.log_pvalue == pytest.approx(expected.log_pvalue[0])


@pytest.mark.parametrize("measure", MEASURES)
def test_a_matrix_pools_its_groups(rng, measure):
    table, groups = rng.normal(size=(90, 3)), np.arange(90) // 50
    table[:47, 2] = table[60, 0] = np.nan
    kernel = pf.Gaussian(1.5)
    found = pf.pairwise(table, groups=groups, measure=measure, kernel=kernel)
    options = {"kernel_x": kernel, "kernel_y": kernel, "nan_policy": "omit"}
    a, b = (pf.dependence(*table[groups == g, :2].T, **options) for g in (0, 1))
    whole = pf.independence_test(*table.T[:2], groups=groups, **options)
    variance = (50**2 * a.null_variance + 39**2 * b.null_variance) / 89**2
    special = {
        "n": 89,
        "strength": whole.strength,
        "null_variance": variance,
        "shsic": whole.statistic - variance**0.5,
    }
    mean = (50 * getattr(a, measure) + 39 * getattr(b, measure)) / 89
    assert found.loc[0, 1] == pytest.approx(special.get(measure, mean))
    assert found.loc[1, 2] == pytest.approx(
        getattr(pf.dependence(*table[50:, 1:].T, **options), measure)
    )


def test_determined_columns_and_missing_covariates_are_reported(rng):
    table = confounded(rng, columns=3)
    table = table.assign(
        months=12 * table.age + 3, north=table.site == "a", a=np.exp(table.age), b=table.age**3
    )
    table.loc[:4, "dose"] = np.nan
    with pytest.warns(UserWarning, match="determined by given|miss a covariate") as caught:
        found = pf.screen(table, given=COVARIATES)
    assert len(caught) == 2
    assert {"months", "north", "a", "b"} == set(found.attrs["left_out"])
    assert (found.attrs["n_dropped_rows"], set(found.n)) == (5, {395})
    assert found.query("qvalue < 0.01")[["x", "y"]].values.tolist() == [["v0", "v1"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": True}, "given must be column names"),
        ({"given": "aeg"}, "Did you mean 'age'"),
        ({"given": "age", "target": "age"}, "target and given both name"),
        ({"given": "site", "groups": "site"}, "groups and given both name"),
        ({"given": np.eye(400)[:, :395]}, "too few to fit the covariates"),
        ({"given": np.full(400, np.nan)}, "at least 6 rows with no missing value"),
        ({"given": np.r_[np.inf, 1:400]}, "infinite value at position 0"),
        ({"layer": "counts"}, "has no layer 'counts'"),
    ],
)
def test_bad_options_name_their_cause(rng, options, message):
    with pytest.raises(ValueError, match=message):
        pf.screen(confounded(rng, columns=3), **options)


@pytest.fixture(scope="module")
def cells():
    counts = single_cells(np.random.default_rng(0), 1200, 100)
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True).clip(1))
    cells = anndata.AnnData(
        sparse.csr_matrix(counts), layers={"log": logs, "scaled": logs / logs.std(axis=0)}
    )
    cells.obs["score"] = np.random.default_rng(1).normal(size=1200)
    return cells


@pytest.mark.parametrize("options", [{}, {"layer": "log"}, {"layer": "scaled"}, {"given": "score"}])
@pytest.mark.slow
def test_single_cells_are_adjusted_for_depth(cells, options):
    found = pf.screen(cells, top=60, **options)
    assert found.attrs["given"][-1] == "sequencing depth"
    assert sorted(found.x[:5]) == ["0", "2", "4", "6", "8"]
    assert (found.qvalue < 0.05).sum() < 25


def test_depth_can_be_left_in_and_a_plain_matrix_is_taken_alike(cells, rng):
    plain = pf.screen(cells, given=False, top=300)
    assert (plain.attrs["given"], plain.qvalue.max() < 0.001) == ([], True)
    np.testing.assert_allclose(*(pf.screen(one, top=300).log_pvalue for one in (cells, cells.X)))
    level = single_cells(rng, 500, 100, spread=0.0)
    assert pf.screen(level).qvalue[0] < 0.001
    assert pf.screen(cells[:, :29], top=1).attrs["given"] == []
    assert pf.pairwise(cells).loc["0", "1"] == pytest.approx(
        pf.screen(cells, top=None).set_index(["x", "y"]).strength["0", "1"]
    )


def test_the_command_line(cells, command, rng, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    for extra in ([], ["--layer", "log"], ["--columns", "0,1,2,3"], ["--given", "score"]):
        status, _, err = command("screen", tmp_path / "cells.h5ad", "--top", 3, *extra)
        assert (status, "sequencing depth" in err or "row's total" in err) == (0, True), err
    assert "Adjusted" not in command("screen", tmp_path / "cells.h5ad", "--no-given", "--top", 3)[2]
    assert "total" not in command("screen", tmp_path / "cells.h5ad", "--no-depth", "--top", 3)[2]
    assert "has no layer 'lgo'" in command("screen", tmp_path / "cells.h5ad", "--layer", "lgo")[2]
    confounded(rng, columns=3).to_csv(tmp_path / "t.csv", index=False)
    _, out, err = command("screen", tmp_path / "t.csv", "--given", "age,dose", "--given", "site")
    assert "Adjusted for age, dose, site." in err
    assert (out.splitlines()[1][:5], len(out.splitlines())) == ("v0,v1", 4)


def test_a_signal_too_intricate_to_fit_gives_no_discoveries(rng):
    z = rng.normal(size=(500, 5))
    signal = np.cos(z @ rng.normal(size=(5, 40)) + rng.uniform(0, 7, 40)).sum(axis=1)
    with pytest.warns(UserWarning, match="too few to fit in full"):
        found = pf.screen(signal[:, None] + rng.normal(size=(500, 40)), given=z)
    assert found.qvalue.min() > 0.05


def test_hidden_factors_are_not_taken_for_misfit(rng):
    z, factor = rng.normal(size=(600, 3)), rng.normal(size=(600, 1))
    table = 2 * np.sin(2 * z[:, :1]) + factor * (np.arange(40) < 20) + rng.normal(size=(600, 40))
    found = pf.screen(table, given=z).query("qvalue < 1e-6")
    assert (len(found), found.y.max()) == (190, 19)


@pytest.mark.parametrize("options", [{"time": True}, {"given": np.arange(2000.0)}])
def test_features_that_would_not_fit_are_refused_before_any_fit(rng, monkeypatch, options):
    monkeypatch.setattr("phsic_fast.runtime.limits._memory", lambda: 1e7)
    monkeypatch.setattr("phsic_fast.rows.fitting.fit_covariates", None)
    with pytest.raises(ValueError, match="related rows or covariates in 200 columns would need"):
        pf.screen(rng.normal(size=(2000, 200)), **options)


def test_a_kernel_is_honoured_or_refused(rng):
    x, z = rng.uniform(0, 100, (2, 400))
    table = pd.DataFrame({"x": x, "y": x / 40 + np.sin(x / 5) + 0.3 * rng.normal(size=400)})
    for bandwidth in (30.0, 300.0):
        given, plain = (pf.screen(table, kernel=pf.Gaussian(bandwidth), given=g) for g in (z, None))
        assert given.phsic[0] == pytest.approx(plain.phsic[0], rel=0.3, abs=1e-9)
    with pytest.raises(ValueError, match="the kernel Laplace cannot measure"):
        pf.screen(table, given=z, kernel=pf.Laplace())


@pytest.mark.slow
def test_fine_scales_do_not_find_a_signal_that_the_fit_has_missed(data):
    assert bench_given._null(("Gaussian process, 10 columns", 500))[1] < 1
