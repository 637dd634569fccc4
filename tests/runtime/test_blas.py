"""BLAS starts no threads of its own during a call."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import threadpoolctl

import phsic_fast as pf
from phsic_fast import causal
from phsic_fast.runtime import blas
from phsic_fast.runtime.blas import one_blas_thread
from phsic_fast.runtime.workers import Workers


def blas_threads():
    pools = threadpoolctl.threadpool_info()
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


@pytest.mark.parametrize(
    "call",
    [
        lambda t: pf.screen(t, n_jobs=1),
        pf.pairwise,
        lambda t: pf.independence_test(t[:, :2], t[:, 2:]),
        lambda t: pf.phsic(t[:, :2], t[:, 2:]),
        lambda t: pf.conditional_test(*t.T[:3]),
        lambda t: causal.direction(*t.T[:2]),
        lambda t: causal.kiko_graph(t[:, :2]),
    ],
)
def test_blas_keeps_to_one_thread_during_a_call(rng, monkeypatch, call):
    def spied(original):
        return lambda *a, **k: seen.update(blas_threads()) or original(*a, **k)

    table, seen = rng.normal(size=(700, 4)), set()
    for name in ("map", "split"):
        monkeypatch.setattr(Workers, name, spied(getattr(Workers, name)))
    with threadpoolctl.threadpool_limits(3, "blas"):
        if blas_threads() != {3}:
            pytest.skip("this BLAS has no threads to limit")
        call(table)
        assert (seen, blas_threads()) == ({1}, {3})


def test_overlapping_limits_restore_blas():
    before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert blas_threads() <= {1}
    second.__exit__(None, None, None)
    assert blas_threads() == before


@pytest.fixture
def elsewhere():
    """Call on another thread, which stays alive."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda call, *arguments: pool.submit(call, *arguments).result()


@pytest.fixture
def three_threads():
    """Leave no thread in control of the count, as in a fresh process."""
    before = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpoolctl.threadpool_limits, 3, "blas").result()
    if blas_threads() != {3}:
        pytest.skip("this BLAS has no threads that the process shares")
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpoolctl.threadpool_limits, before).result()


def test_the_last_thread_to_leave_restores_blas(three_threads, elsewhere):
    first, second = one_blas_thread(), one_blas_thread()
    first.__enter__(), elsewhere(second.__enter__), first.__exit__(None, None, None)
    assert blas_threads() == {1}
    elsewhere(second.__exit__, None, None, None)
    assert blas_threads() == {3}


def test_a_call_leaves_other_threads_their_limits(rng, three_threads, elsewhere):
    def limited():
        with threadpoolctl.threadpool_limits(2, "blas"):
            return blas_threads()

    pf.screen(rng.normal(size=(50, 3)))
    assert (elsewhere(limited), blas_threads()) == ({2}, {3})


def test_a_call_is_limited_under_the_limit_of_another_thread(three_threads, elsewhere):
    with threadpoolctl.threadpool_limits(2, "blas"):
        assert (elsewhere(one_blas_thread()(blas_threads)), blas_threads()) == ({1}, {2})


def test_a_count_for_each_thread_is_limited_in_each(monkeypatch, elsewhere):
    class Library(threading.local):
        count = 8

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    def on_each_thread(*_):
        both.wait(10)
        return library.count

    library, both, other = Library(), threading.Barrier(2), one_blas_thread()
    monkeypatch.setattr(blas, "_libraries", lambda _: {False: [], True: [library]})
    elsewhere(other.__enter__)
    with one_blas_thread():
        assert list(Workers(2).map(on_each_thread, range(2))) == [1, 1]
    assert (library.count, elsewhere(library.get_num_threads)) == (8, 1)
    elsewhere(other.__exit__, None, None, None)
    assert elsewhere(library.get_num_threads) == 8
