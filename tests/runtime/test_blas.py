"""BLAS starts no threads of its own during a call."""

import pytest
import threadpoolctl

import phsic_fast as pf
from phsic_fast import causal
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
        lambda t: causal.kiko_graph(t[:100, :3]),
    ],
)
def test_blas_keeps_to_one_thread_during_a_call(rng, monkeypatch, call):
    def spied(original):
        return lambda *a, **k: seen.update(blas_threads()) or original(*a, **k)

    table, seen = rng.normal(size=(600, 4)), set()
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
