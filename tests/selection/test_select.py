"""Feature selection, alone and inside scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import phsic_fast as pf
from phsic_fast.runtime.workers import Workers
from phsic_fast.selection.curves import curves_of
from phsic_fast.selection.forward import Fit


@pytest.fixture
def table(rng):
    """The target needs a, b, bowl and kind. The others are copies or noise."""
    a, b, bowl, noise = rng.normal(size=(4, 500))
    kind = rng.integers(4, size=500)
    others = pd.DataFrame(rng.normal(size=(500, 60))).add_prefix("noise")
    copies = {"a2": 3 * a + 0.3 * rng.normal(size=500), "a3": a, "a4": np.exp(a)}
    return others.assign(
        a=a,
        b=b,
        bowl=bowl,
        kind=np.array(list("wxyz"))[kind],
        **copies,
        y=3 * a + b + bowl**2 + 2 * (kind % 2) + noise / 2,
    )


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("form", ["numbers", "classes", "outputs"])
def test_it_picks_what_is_relevant_once(table, rng, form, gaps):
    y = table.pop("y")
    target = {"numbers": y, "classes": pd.qcut(y, 5, labels=False), "outputs": np.c_[y, y > 1]}[
        form
    ]
    is_blank = np.repeat(rng.random((500, 1)) < gaps, table.shape[1], axis=1)
    chosen = pf.select(table.mask(is_blank), target, 4)
    assert chosen.feature[0] in ("a", "a2", "a3")
    assert set(chosen.feature[1:]) == {"b", "bowl", "kind"}
    assert chosen.weight.is_monotonic_decreasing
    assert 0 < chosen.weight.sum() < 1.2


def test_its_figures_are_those_of_a_screen(table):
    chosen, every = pf.select(table, "y", 6), pf.screen(table, target="y").set_index("x")
    assert list(chosen) == ["feature", "weight", "association", "qvalue"]
    np.testing.assert_allclose(
        chosen[["association", "qvalue"]], every.loc[chosen.feature, ["association", "qvalue"]]
    )


def test_each_step_equals_a_plain_ridge_fit(rng):
    values = rng.normal(size=(12, 80))
    target = (values[:5] ** [[1], [1], [2], [1], [3]]).sum(axis=0, keepdims=True)
    target = (target - target.mean()) / np.linalg.norm(target - target.mean())
    curves, chosen = curves_of(values, np.zeros(12, bool), np.arange(12), values), []
    blocks = curves.functions.reshape(12, 4, 80).astype(float)
    for _ in range(5):
        gram = sum((blocks[c].T @ blocks[c] for c in chosen), np.zeros((80, 80)))
        leaves = np.linalg.inv(np.eye(80) + gram / 0.3)
        left, lengths = target[0] @ leaves, np.einsum("cki,ij,ckj->ck", blocks, leaves, blocks)
        gains = ((np.square(blocks @ left) - lengths * (left @ left) / 79) / (1 + lengths)).sum(
            axis=1
        )
        units = blocks / np.linalg.norm(blocks, axis=2, keepdims=True)
        likeness = [np.square(blocks @ units[c].T).sum(axis=(1, 2)) / 1.38 for c in chosen]
        chosen.append(int((gains * (1 - np.max([0 * gains, *likeness], axis=0) ** 2)).argmax()))
    fit = Fit(curves, target, 0.3, Workers(1))
    assert [fit.take(int(fit.merits().argmax()))[0] for _ in range(5)] == chosen


def test_sparse_input_and_a_shortlist_give_the_same(rng, monkeypatch):
    counts = rng.poisson(0.3, (300, 200))
    y = counts[:, [5, 50, 150]].sum(axis=1) + rng.random(300) > 1.5
    expected = pf.select(counts, y, 3)
    assert sorted(expected.feature) == [5, 50, 150]
    monkeypatch.setattr("phsic_fast.selection.select._KEPT_CELLS", 1)
    pd.testing.assert_frame_equal(
        pf.select(sparse.csr_array(counts), y, 3, n_jobs=1), expected, rtol=1e-4
    )


def test_an_outlier_a_rare_class_and_ids(rng):
    y, X = np.arange(400) < 8, rng.normal(size=(400, 30))
    X[:, 7] += 9 * y
    X[100, 7] = -1e300
    table = pd.DataFrame(X).assign(
        id=[f"r{i}" for i in range(400)], town=rng.integers(90, size=400).astype(str)
    )
    with pytest.warns(UserWarning, match="'id' .all-distinct text"):
        assert pf.select(table, y, 1).feature[0] == 7


def test_what_cannot_be_selected_says_why(table):
    with pytest.warns(UserWarning, match="k is 9, but only 2 column"):
        assert len(pf.select(table[["a", "b", "y"]], "y", 9)) == 2
    for data, target, k, message in [
        (table, np.ones(500, int), 2, "target has only one class"),
        (table, np.full(500, 0.5), 2, "target is constant"),
        (table, "z", 2, "target names the column 'z'"),
        (table, "y", "all", 'k must be a positive whole number or "auto"'),
        (table, "y", 0, "k must be a positive whole number"),
        (table.assign(b=np.inf * table.b), "y", 2, "column 'b' of table has an infinite value"),
        (np.ones((500, 3)), table.y, 2, "no usable column"),
        (table, [f"r{i}" for i in range(500)], 2, "500 classes in 500 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            pf.select(data, target, k)


@parametrize_with_checks([pf.Selector(k=2)])
@pytest.mark.filterwarnings("ignore:k is")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_keeps_names_and_text(table):
    y = table.pop("y") > 2
    kept = pf.Selector(4).set_output(transform="pandas").fit_transform(table, y)
    pd.testing.assert_frame_equal(kept, table[list(kept)])
    assert set(kept) == set(pf.select(table, y, 4).feature) >= {"kind"}
    numbers = table.drop(columns="kind")
    model = make_pipeline(pf.Selector(2), LogisticRegression()).fit(numbers, y)
    assert model.score(numbers, y) > 0.75
    assert set(model[:-1].get_feature_names_out()) < set(numbers)


def test_the_command(table, command, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    status, out, _ = command("select", tmp_path / "t.csv", "--target", "y", "-k", 4)
    assert (status, [line.split(",")[0] for line in out.splitlines()[1:]]) == (
        0,
        pf.select(table, "y", 4).feature.tolist(),
    )


def test_a_named_target_keeps_its_long_ids(rng):
    codes = np.arange(90) % 3
    table = pd.DataFrame({"a": (codes == 1) + 0.1 * rng.normal(size=90), "b": rng.normal(size=90)})
    ids = np.array([0, 2**60, 2**60 + 1])[codes]
    for classes in (None, True):
        expected = pf.select(table, codes, 2, classes=classes)
        pd.testing.assert_frame_equal(
            pf.select(table.assign(id=ids), "id", 2, classes=classes), expected
        )


def test_offsets_and_constant_outputs_change_no_choice(rng):
    table = pd.DataFrame(rng.integers(9, size=(90, 4)).astype(float), columns=list("abcy"))
    table["y"] += 0.3 * rng.random(90) + 2 * table.b - table.c
    expected = pf.select(table, "y", 3)[["feature", "weight"]]
    chosen = pf.select(table.assign(b=table.b + 1e14, same=1.0), ["y", "same"], 3)
    pd.testing.assert_frame_equal(chosen[["feature", "weight"]], expected)


def test_an_infinite_value_is_placed_in_the_users_rows(rng):
    table, target = rng.normal(size=(40, 3)), rng.normal(size=40)
    table[30, 1], target[:5] = np.inf, np.nan
    with pytest.raises(ValueError, match="30"):
        pf.select(table, target, 1)


@pytest.mark.parametrize("levels", [40, 600])
def test_a_category_of_many_levels_is_picked_only_if_it_tells(rng, levels):
    district, other = rng.integers(levels, size=(2, 3000))
    table = pd.DataFrame(rng.normal(size=(3000, 6))).add_prefix("f")
    y = 1.3 * rng.normal(size=levels)[district] + 0.5 * table.iloc[:, :3].sum(axis=1)
    table = table.assign(district=pd.Categorical(district), other=pd.Categorical(other))
    picks = pf.select(table, y, k=4).feature.tolist()
    assert (picks[0], sorted(picks[1:])) == ("district", ["f0", "f1", "f2"])


def test_rows_sorted_by_class_keep_their_markers(data):
    stored = np.load(data / "selection" / "lymphoma.npz")
    table, labels = stored["X"][:, :1000].astype(float), stored["y"].ravel()
    as_series, plain = (pf.select(table, labels, 10, time=time) for time in (True, False))
    assert len(set(as_series.feature) & set(plain.feature)) >= 3
