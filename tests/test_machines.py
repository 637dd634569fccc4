"""The library on any machine: its compiler, its cache, BLAS, and limits on memory."""

import os
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
import threadpoolctl

import phsic_fast as pf
from phsic_fast import causal
from phsic_fast.engine import limits
from phsic_fast.engine.blas import one_blas_thread
from phsic_fast.engine.workers import Workers, available_cores

from .helpers import run_python

# One small kernel with a helper, so that each process compiles for only a moment.
TAIL = """
from phsic_fast.engine.pvalues import log_gamma_pvalue
print(log_gamma_pvalue(3.0, 1.0, 1.0))
"""


def cached_in(folder, **more):
    return {"env": os.environ | {"NUMBA_CACHE_DIR": str(folder)} | more}


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbc", lambda data: data[: len(data) // 2]),
        ("nbi", lambda data: b""),
        ("nbc", lambda data: data[:1000] + bytes(1000) + data[2000:]),
    ],
    ids=["cut to half", "emptied", "overwritten"],
)
def test_a_damaged_cache_is_mended(tmp_path, suffix, damage):
    run_python(TAIL, **cached_in(tmp_path))
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert float(run_python(TAIL, **cached_in(tmp_path))) == pytest.approx(-3)
    said = run_python(TAIL, **cached_in(tmp_path, NUMBA_DEBUG_CACHE="1"))
    assert "data loaded" in said
    assert "data saved" not in said


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_cache_that_cannot_be_written(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    for _ in range(2):
        assert float(run_python(limit + TAIL, **cached_in(tmp_path))) == pytest.approx(-3)
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize(
    "change",
    ["numba.__version__ = '9.0.0'", "del numba.core.codegen.CPUCodeLibrary._optimize_functions"],
    ids=["another release", "a private method gone"],
)
def test_shortcuts_are_dropped_where_they_are_not_known_to_work(change):
    code = "from phsic_fast.engine.compiler import SHORTCUTS; print(SHORTCUTS.helper)"
    assert run_python(f"import numba; {change}; {code}") == "{}\n"


def test_the_plain_compiler_gives_the_same_answers():
    calls = """
import numpy as np, phsic_fast as pf
table = np.random.default_rng(0).normal(size=(300, 40))
print(pf.independence_test(*table.T[:2]).pvalue, pf.phsic(table[:, :2], table[:, 1:4]))
print(*pf.screen(table, top=3).pvalue, pf.conditional_test(*table.T[:3]).pvalue)
"""
    plain = run_python(
        "import numba; numba.__version__ = '9.0.0'" + calls, env=os.environ | {"PHSIC_CACHE": "0"}
    )
    np.testing.assert_allclose(
        *(np.array(said.split(), float) for said in (plain, run_python(calls))), rtol=1e-7
    )


def test_a_disabled_compiler_is_named_in_one_line():
    done = subprocess.run(
        [sys.executable, "-m", "phsic_fast", "demo"],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("unset NUMBA_DISABLE_JIT")
    assert "Traceback" not in done.stderr


def blas_threads():
    return {
        own["num_threads"] for own in threadpoolctl.threadpool_info() if own["user_api"] == "blas"
    }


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
    table, seen, original = rng.normal(size=(600, 4)), set(), Workers.map
    monkeypatch.setattr(
        Workers, "map", lambda *a, **k: seen.update(blas_threads()) or original(*a, **k)
    )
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


def test_cores_follow_joblib_and_numba(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 7)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    assert available_cores() == 7
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    assert available_cores() == 3


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("4:memory:/", "memory/memory.limit_in_bytes"),
        ("4:memory:/slurm/job", "memory/slurm/memory.limit_in_bytes"),
        ("0::/", "memory.max"),
        ("0::/batch/job/task", "batch/job/memory.max"),
    ],
)
def test_a_control_group_limits_memory(monkeypatch, tmp_path, line, file):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("500000000\n")
    (tmp_path / "own").write_text(line + "\n")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    with pytest.raises(ValueError, match=r"0\.8 GB of memory, and this machine has 0\.5 GB"):
        pf.pairwise(np.zeros((6, 10_000)))


def test_memory_is_known_without_sysconf_or_control_groups(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "sysconf", raising=False)
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    with pytest.raises(ValueError, match="GB of memory"):
        limits.require_memory(1e15, "A petabyte", "")


@pytest.mark.parametrize("suffix", ["parquet", "h5ad", "xlsx"])
def test_a_small_file_that_unpacks_past_the_limit(command, monkeypatch, tmp_path, suffix):
    path, cells = tmp_path / f"zeros.{suffix}", np.zeros((2000, 8 if suffix == "xlsx" else 80))
    if suffix == "h5ad":
        anndata.AnnData(cells).write_h5ad(path, compression="gzip")
    else:
        getattr(
            pd.DataFrame(cells).rename(columns=str),
            "to_parquet" if suffix == "parquet" else "to_excel",
        )(path)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 300_000)
    assert path.stat().st_size < 300_000
    status, _, err = command("screen", path)
    assert (status, "past the limit" in err) == (1, True)


def test_an_h5ad_file_is_read_quietly_and_its_duplicates_are_named(command, rng, tmp_path):
    cells = anndata.AnnData(rng.normal(size=(30, 4)))
    cells.var_names = ["a", "b", "twice", "twice"]
    cells.write_h5ad(tmp_path / "cells.h5ad")
    status, _, err = command("test", tmp_path / "cells.h5ad", "a", "b")
    assert (status, len(err.splitlines())) == (0, 1)
    for arguments in (("screen",), ("test", "a", "twice")):
        status, _, err = command(arguments[0], tmp_path / "cells.h5ad", *arguments[1:])
        assert (status, err) == (1, "phsic-fast: the file has duplicate column names: 'twice'\n")
