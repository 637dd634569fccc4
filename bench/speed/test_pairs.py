"""One pair of variables."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import phsic_fast as pf

from .. import samples
from ..support import peers
from ..support.timing import Call
from .cases import LONG_PAIRS, PAIRS, PairCase
from .conftest import Compare


def peer_calls(x: samples.Array, y: samples.Array, **tests: object) -> dict[str, Call]:
    return {
        name: Call(partial(test, x, y), warm_up=partial(test, x[:30], y[:30]))
        for name, test in tests.items()
    }


@pytest.mark.parametrize("case", PAIRS, ids=str)
def test_phsic(compare: Compare, case: PairCase) -> None:
    x, y = case.sample()
    ours, numpy = Call(partial(pf.phsic, x, y)), peer_calls(x, y, NumPy=peers.numpy_phsic())
    compare(f"`phsic`, {case}", ours, numpy, faster=case.over_numpy, case=case[:2], call="phsic")


@pytest.mark.parametrize("case", PAIRS, ids=str)
def test_independence_test(compare: Compare, case: PairCase) -> None:
    x, y = case.sample()
    ours, theirs = Call(partial(pf.independence_test, x, y)), peer_calls(x, y, **peers.TESTS)
    label = f"`independence_test`, {case}"
    compare(label, ours, theirs, faster=case.over_peers, case=case[:2], call="independence_test")


@pytest.mark.parametrize("rows", [50, 1000, 30_000, 10**6])
@pytest.mark.parametrize("call", ["phsic", "independence_test"])
def test_against_distance_correlation(compare: Compare, rows: int, call: str) -> None:
    x, y = samples.pair(rows)
    ours, theirs = Call(partial(getattr(pf, call), x, y)), peer_calls(x, y, dcor=peers.dcor)
    label = f"`{call}`, {PairCase(rows)}" if call == "independence_test" else ""
    compare(label, ours, theirs, case=(rows, 1), call=call)


@pytest.mark.parametrize(("call", "within"), [("phsic", 1), ("independence_test", 3)])
def test_a_million_rows(compare: Compare, call: str, within: float) -> None:
    x, y = LONG_PAIRS[0].sample()
    ours, theirs = (
        Call(partial(getattr(pf, call), x, y)),
        peer_calls(x, y, spearmanr=stats.spearmanr),
    )
    compare(f"`{call}`, {LONG_PAIRS[0]}", ours, theirs, within=within)


@pytest.mark.parametrize("case", [*LONG_PAIRS[1:], PairCase(10**7)], ids=str)
@pytest.mark.parametrize("call", ["phsic", "independence_test"])
def test_awkward_or_longer(compare: Compare, case: PairCase, call: str) -> None:
    ours, plain = (Call(partial(getattr(pf, call), *c.sample())) for c in (case, LONG_PAIRS[0]))
    within = 3 if case.rows == 10**6 else 15
    baseline = {"10⁶ normal rows": plain}
    compare(
        f"`{call}`, {case}", ours, baseline, within=within, case=case[:2] * (within > 3), call=call
    )


@pytest.mark.parametrize(
    ("rows", "columns", "faster"),
    [(10, 1, 4), (50, 1, 6), (200, 5, 3), (200, 50, 3), (4000, 5, 15)],
)
def test_against_kci(compare: Compare, rows: int, columns: int, faster: float) -> None:
    x, y = samples.pair(rows, columns)
    ours, theirs = Call(partial(pf.independence_test, x, y)), peer_calls(x, y, KCI=peers.kci)
    compare("", ours, theirs, faster=faster)


def measures_by_blas(x: samples.Array, y: samples.Array) -> list[float]:
    """Return <A, B>, ‖A‖² and ‖B‖², with the default kernel and no array that can be spared."""

    def centred_gram(rows: samples.Array) -> samples.Array:
        rows = rows - rows.mean(axis=0)
        rows /= np.sqrt(np.einsum("ij,ij->j", rows, rows))
        gram = rows @ rows.T
        halves = gram.diagonal() / 2
        gram -= halves
        gram -= halves[:, None]
        below = gram[np.tri(len(gram), k=-1, dtype=bool)]
        below.partition(len(below) // 2)
        gram *= -1 / below[len(below) // 2]
        means = np.exp(gram, out=gram).mean(axis=0)
        gram -= means
        gram -= means[:, None] - means.mean()
        return gram

    a, b = centred_gram(x), centred_gram(y)
    return [np.vdot(a, b), np.vdot(a, a), np.vdot(b, b)]


@pytest.mark.parametrize(("rows", "columns"), [(1000, 512), (2000, 2048)])
def test_embeddings(compare: Compare, rows: int, columns: int) -> None:
    x, y = samples.pair(rows, columns)
    assert measures_by_blas(x, y)[0] / rows**2 == pytest.approx(pf.hsic(x, y), rel=1e-4)
    ours, theirs = Call(partial(pf.dependence, x, y)), peer_calls(x, y, NumPy=measures_by_blas)
    compare(f"`dependence`, {PairCase(rows, columns)}", ours, theirs, faster=2)


def test_two_columns_on_many_rows(compare: Compare) -> None:
    ours, fewer = (Call(partial(pf.independence_test, *samples.pair(m, 2))) for m in (10**5, 10**4))
    compare(f"`independence_test`, {PairCase(10**5, 2)}", ours, {"10,000 rows": fewer}, within=25)


def test_permutations(compare: Compare) -> None:
    x, y = samples.pair(200)
    ours = Call(partial(pf.independence_test, x, y, method="permutation", rng=0))
    theirs = Call(
        partial(peers.hyppo, x, y, auto=False, reps=1000),
        share=1000 / 9999,
        warm_up=partial(peers.hyppo, x, y, auto=False, reps=2),
    )
    compare("9,999 permutations, m = 200", ours, {"hyppo": theirs}, faster=100)


@pytest.mark.parametrize("case", [PairCase(4000, 5), PairCase(20_000, 5), PairCase(10**6)], ids=str)
def test_threads(compare: Compare, case: PairCase) -> None:
    run = partial(pf.phsic, *case.sample())
    compare(f"`phsic`, {case}", Call(run), {"one thread": Call(partial(run, n_jobs=1))})


def test_the_direct_kernel(compare: Compare) -> None:
    """With fixed bandwidths a call is one pass, so this is the cost of a pair of rows."""
    x, y = samples.pair(20_000, 5)
    run = partial(pf.phsic, x, y, kernel_x=pf.Gaussian(3), kernel_y=pf.Gaussian(3), n_jobs=1)
    label = "One pair of rows in the direct kernel, 5 columns a side, one thread"
    compare(label, Call(run, share=20_000 * 19_999 / 2), {})


@pytest.mark.parametrize("variables", [3, 10])
def test_a_joint_test_takes_linear_time(compare: Compare, variables: int) -> None:
    columns = np.random.default_rng(0).normal(size=(variables, 10**5))
    ours, fewer = (Call(partial(pf.joint_test, *columns[:, :m])) for m in (10**5, 10**4))
    compare(f"`joint_test`, 10⁵ × {variables}", ours, {"10,000 rows": fewer}, within=13)
