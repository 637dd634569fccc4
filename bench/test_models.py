"""The causal models and the backends."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast import backends, causal

from . import mechanisms, peers, samples
from .conftest import Compare, Record
from .test_resources import peak_megabytes
from .timing import Call

pytestmark = pytest.mark.filterwarnings("ignore")


def curved(rows: int) -> tuple[samples.Array, samples.Array]:
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return x, np.tanh(2 * x) + 0.3 * noise


def test_anm(compare: Compare) -> None:
    from causallearn.search.FCMBased.ANM.ANM import ANM

    x, y = curved(1000)
    theirs = Call(partial(ANM().cause_or_effect, x[:, None], y[:, None]))
    compare(
        "`anm`, m = 1,000",
        Call(partial(causal.anm, x, y)),
        {"causal-learn's ANM": theirs},
        faster=50,
    )


def test_direction_grows_linearly(compare: Compare) -> None:
    large, small = (Call(partial(causal.direction, *curved(rows))) for rows in (100_000, 10_000))
    compare("`direction`, m = 100,000", large, {"m = 10,000": small}, within=15)


def test_memory_of_direction(record: Record) -> None:
    code = "x = rng.normal(size=10**5); pf.causal.direction(x, np.sin(9 * x) + rng.random(10**5))"
    record("Peak memory: `direction`, m = 100,000", partial(peak_megabytes, code), "MB", 1000)


@pytest.mark.parametrize(
    ("name", "faster"), [("RESIT", 5), ("RCD", None), ("BottomUpParceLiNGAM", None)]
)
def test_lingam(compare: Compare, name: str, faster: float | None) -> None:
    import lingam
    from sklearn.linear_model import LinearRegression

    cells = pd.read_csv(samples.data_file("sachs/sachs.csv")).to_numpy()[:853]
    make = partial(lingam.RESIT, LinearRegression()) if name == "RESIT" else getattr(lingam, name)
    models = {}

    def plain() -> None:
        models["theirs"] = make().fit(cells)

    def accelerated() -> None:
        with backends.accelerate():
            models["ours"] = make().fit(cells)

    compare(
        f"lingam's {name} on Sachs, 853 × 11",
        Call(accelerated),
        {"lingam": Call(plain)},
        faster=faster,
    )
    np.testing.assert_array_equal(*(model.adjacency_matrix_ for model in models.values()))
    assert len({repr(getattr(model, "causal_order_", None)) for model in models.values()}) == 1


def test_score_func(compare: Compare) -> None:
    from sklearn.feature_selection import mutual_info_classif

    stored = np.load(samples.data_file("genes/tcga_brca.npz"))
    data = stored["X"], stored["cluster"]
    theirs = {"`mutual_info_classif`": Call(partial(mutual_info_classif, *data))}
    compare(
        "`score_func` on TCGA",
        Call(partial(backends.score_func, *data, classes=True)),
        theirs,
        faster=10,
    )


@pytest.mark.parametrize("given", [1, 2])
def test_conditional(compare: Compare, given: int) -> None:
    data = mechanisms.conditional_triple(np.random.default_rng(0), 2000, "fork", given)
    ours, theirs = (
        Call(partial(test, *data)) for test in (pf.conditional_test, peers.conditional_kci)
    )
    compare(f"`conditional_test`, m = 2,000, given {given}", ours, {"KCI": theirs}, faster=30)
