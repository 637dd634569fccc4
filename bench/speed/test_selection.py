"""The selector beside HSIC Lasso and mRMR, and what `association` adds to a screen."""

import contextlib
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.feature_selection import f_classif
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import phsic_fast as pf
from phsic_fast.screening import screen as screening

from .. import samples
from ..samples import Array
from ..support.timing import Call
from .conftest import Compare, Record
from .test_resources import peak_megabytes

SETS, K = ("Yale", "ORL", "lymphoma", "digits"), 20


def _load(name: str) -> tuple[Array, Any]:
    if name == "digits":
        return load_digits(return_X_y=True)
    stored = np.load(samples.data_file(f"selection/{name}.npz"))
    return stored["X"].astype(float), stored["y"].ravel()


def _ours(table: Array, labels: Any) -> list[int]:
    return pf.select(table, labels, K).feature.tolist()


def _hsic_lasso(table: Array, labels: Any) -> list[int]:
    from pyHSICLasso import HSICLasso

    model = HSICLasso()
    model.input(table, labels)
    with contextlib.redirect_stdout(io.StringIO()):
        model.classification(K)
    return model.get_index()


def _mrmr(table: Array, labels: Any) -> list[int]:
    """The F statistic over the mean absolute correlation (Ding and Peng 2005)."""
    relevance, z = np.nan_to_num(f_classif(table, labels)[0]), StandardScaler().fit_transform(table)
    chosen, redundancy = [int(relevance.argmax())], 0.0
    while len(chosen) < K:
        redundancy = redundancy + abs(z.T @ z[:, chosen[-1]] / len(z)).clip(0.001)
        merits = relevance / redundancy
        merits[chosen] = -1
        chosen.append(int(merits.argmax()))
    return chosen


def _accuracy(selector: Callable[[Array, Any], list[int]]) -> float:
    scores = []
    for table, labels in map(_load, SETS):
        for fit, held in StratifiedKFold(5, shuffle=True, random_state=0).split(table, labels):
            kept = table[:, selector(table[fit], labels[fit])]
            model = make_pipeline(StandardScaler(), SVC()).fit(kept[fit], labels[fit])
            scores.append(model.score(kept[held], labels[held]))
    return 100 * float(np.mean(scores))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "peer"), [("pyHSICLasso", _hsic_lasso), ("mRMR", _mrmr)])
def test_accuracy(benchmark: Any, name: str, peer: Any) -> None:
    ours, theirs = benchmark.pedantic(_accuracy, (_ours,)), _accuracy(peer)
    label = f"Accuracy of an SVM on {K} selected features, where {name} has {theirs:.0f}%"
    benchmark.extra_info.update(label=label, value=ours, unit="%")
    assert ours >= theirs


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SETS)
def test_against_hsic_lasso(compare: Compare, name: str) -> None:
    ours, theirs = (
        Call(partial(own, *_load(name)), warm_up=partial(own, *_load(name)))
        for own in (_ours, _hsic_lasso)
    )
    compare(f"`select` on {name}", ours, {"pyHSICLasso": theirs}, faster=10)


def test_a_hundred_thousand_features(compare: Compare) -> None:
    table = samples.latent_table(1000, 100_000)
    target = table[:, :30].sum(axis=1)
    ours, theirs = (
        Call(partial(pf.select, table, target, 50)),
        Call(partial(pf.screen, table, target=target)),
    )
    compare("`select`, 50 of 1,000 × 10⁵", ours, {"a target screen": theirs}, within=10)


def test_its_memory(record: Record) -> None:
    code = "t = rng.normal(size=(1000, 100_000)); pf.select(t, t[:, :30].sum(axis=1), 50)"
    record("Peak memory: `select`, 50 of 1,000 × 10⁵", partial(peak_megabytes, code), "MB", 4000)


@pytest.mark.parametrize(
    ("shape", "top", "within"),
    [
        ((1000, 2000), 1000, 1.2),
        ((10**6, 20), 1000, 1.2),
        ((1000, 1000), None, 1.5),
        ((23, 2000), None, 1.5),
    ],
)
def test_what_association_adds(
    compare: Compare, shape: tuple[int, int], top: int | None, within: float
) -> None:
    ours = partial(pf.screen, samples.latent_table(*shape), top=top)

    def without() -> None:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(screening, "associations_of", lambda *_: 0.0)
            ours()

    label = f"A screen of {shape[0]:,} × {shape[1]:,}, `top={top}`"
    compare(
        label, Call(ours, warm_up=ours), {"without `association`": Call(without)}, within=within
    )


def test_stopping_by_itself_on_a_wide_table(compare: Compare) -> None:
    table = np.random.default_rng(0).normal(size=(1000, 100_000))
    target = table[:, :5].sum(axis=1)
    ours = Call(partial(pf.select, table, target, "auto"))
    theirs = Call(partial(pf.screen, table, target=target))
    compare('`select`, `k="auto"`, 1,000 × 10⁵', ours, {"a target screen": theirs}, within=10)
