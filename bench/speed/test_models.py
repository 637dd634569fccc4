"""The causal models and the backends."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast import backends, causal

from .. import samples
from ..samples import curved
from ..simulations.mechanisms import fork
from ..support import peers
from ..support.timing import Call
from .conftest import Compare, Record
from .test_resources import peak_megabytes

pytestmark = pytest.mark.filterwarnings("ignore")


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


@pytest.mark.parametrize("given", [1, 2, 5])
def test_conditional(compare: Compare, given: int) -> None:
    ours, theirs = (
        Call(partial(test, *fork(2000, given)))
        for test in (pf.conditional_test, peers.conditional_kci)
    )
    compare(f"`conditional_test`, m = 2,000, given {given}", ours, {"KCI": theirs}, faster=50)


@pytest.mark.parametrize("given", [1, 5])
@pytest.mark.parametrize("rows", [10_000, 100_000])
def test_conditional_grows_linearly(compare: Compare, rows: int, given: int) -> None:
    def mean_of_six(m: int) -> Call:  # the time depends on the signal
        triples = [fork(m, given, seed) for seed in range(6)]
        return Call(lambda: [pf.conditional_test(*triple) for triple in triples], share=6)

    label = f"`conditional_test`, m = {rows:,}, given {given}"
    compare(label, mean_of_six(rows), {f"m = {rows // 10:,}": mean_of_six(rows // 10)}, within=15)


@pytest.mark.parametrize("given", [5, 50])
def test_memory_of_conditional(record: Record, given: int) -> None:
    code = (
        f"z = rng.normal(size=(10**5, {given}))\n"
        "signal = np.sin(2 * z[:, :5]).sum(axis=1) + z[:, 0] * z[:, 1]\n"
        "x, y = signal + rng.normal(size=(2, 10**5))\n"
        "pf.conditional_test(x, y + x, z)"
    )
    label = f"Peak memory: `conditional_test`, m = 100,000, given {given}"
    record(label, partial(peak_megabytes, code), "MB", 1000)
