"""The compiler and its cache, on any machine."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import phsic_fast as pf
from phsic_fast.engine.jit import ahead, cache, compiler
from phsic_fast.runtime.progress import Progress, compiling

from ...helpers import run_python

# One small kernel with a helper, so that each process compiles for only a moment.
TAIL = """
from phsic_fast.null.gamma import log_gamma_pvalue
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
@pytest.mark.slow
def test_a_damaged_cache_is_mended(tmp_path, suffix, damage):
    run_python(TAIL, **cached_in(tmp_path))
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert float(run_python(TAIL, **cached_in(tmp_path))) == pytest.approx(-3)
    said = run_python(TAIL, **cached_in(tmp_path, NUMBA_DEBUG_CACHE="1"))
    assert "data loaded" in said
    assert "data saved" not in said


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.slow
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
    code = "from phsic_fast.engine.jit.compiler import SHORTCUTS; print(SHORTCUTS.helper)"
    assert run_python(f"import numba; {change}; {code}") == "{}\n"


def test_the_users_own_compiler_is_left_as_it_was():
    from numba.core.compiler import Compiler
    from numba.core.types import BaseFunction

    before = Compiler.define_pipelines, BaseFunction.get_call_type
    with pytest.raises(KeyError), compiler.SHORTCUTS.hurried():
        raise KeyError
    assert (Compiler.define_pipelines, BaseFunction.get_call_type) == before


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_install_with_nowhere_to_cache(tmp_path):
    copy = tmp_path / "phsic_fast"
    shutil.copytree(Path(pf.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in each folder's place blocks even the superuser.
    for package in copy.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    blocked = str(copy / "py.typed" / "cache")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    code = "import phsic_fast as pf; print(pf.__file__, pf.phsic(range(9), range(9)))"
    found = run_python(code, cwd=tmp_path, env=os.environ | places).rsplit(maxsplit=1)
    assert Path(found[0]).parent.samefile(copy)
    assert float(found[1]) == pf.phsic(range(9), range(9))
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_cache_stamp_covers_every_module_whose_names_a_kernel_can_see():
    modules = {sys.modules[name.rpartition(".")[0]] for name in ahead.every_kernel()}
    assert len(modules) > 20
    for module in modules:
        stamped = cache.sources_of(Path(module.__file__))
        homes = {getattr(value, "__module__", None) for value in vars(module).values()}
        ours = {home for home in homes if str(home).startswith("phsic_fast.")}
        assert {Path(sys.modules[home].__file__) for home in ours} <= stamped
    package = Path(pf.__file__).parent
    stamped = cache.sources_of(package / "engine/shared_rows.py")
    assert {package / "engine/variable.py", package / "engine/costs.py"} <= stamped
    assert package / "measures.py" not in stamped


@pytest.mark.slow
def test_no_kernel_leaves_its_arrays():
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PHSIC_CACHE": "0"}
    code = """
        import numpy as np, phsic_fast as pf
        from phsic_fast.regression.loops.functions import fill_products
        rng = np.random.default_rng(0)
        for m in (7, 65, 331, 700):
            x, y = rng.standard_cauchy((2, m, 3)).round(1)
            for a, b in ((x[:, 0], y[:, 0]), (x, y)):
                pf.independence_test(a, b)
                pf.independence_test(a, b, method="permutation", n_resamples=5)
            pf.independence_test(*rng.normal(size=(2, m, 131)))
        pf.independence_test(*rng.normal(size=(2, 701, 3)))
        for m, columns in ((9, 70), (400, 500)):
            table = rng.normal(size=(m, columns)).round(1)
            table[0, 0] = np.nan
            pf.screen(table, top=3)
            pf.screen(table[1:, :40], target=[1, 2])
        walks = table[:, :80].cumsum(axis=0)
        walks[:, 0] = np.where(np.arange(400) % 9, table[:, 0], np.nan)
        pf.screen(walks, top=3, lags=2, groups=np.arange(400) // 150)
        pf.association(walks[:, 0], (walks[:, 1] // 9).astype(int).astype(str), nan_policy="omit")
        strong = rng.normal(size=(2100, 300)) + rng.standard_cauchy((2100, 1))
        pf.screen(strong.round(1), top=3)
        pf.independence_test(strong[:, 0].repeat(3), rng.random((6300, 2)))
        pf.conditional_test(*table.T[1:3], table[:, 3:6])
        try:
            fill_products(np.ones((1, 4)), np.array([[5]]), np.ones((1, 4)))
        except IndexError:
            print("bounds were checked")
    """
    assert run_python(code, env=checked) == "bounds were checked\n"


@pytest.mark.slow
def test_a_terminal_is_told_once_and_the_compile_command_fills_the_cache(tmp_path):
    code = """
        import io, sys
        from phsic_fast.cli.main import main
        from phsic_fast.engine import summaries
        from phsic_fast.engine.jit import ahead, compiler

        class Terminal(io.StringIO):
            def isatty(self):
                return True

        assert len(ahead.every_kernel()) > 45
        small = list(map(compiler.kernel_name, [summaries.call_set_norm, summaries.call_normalise]))
        ahead.every_kernel, sys.stderr = lambda: small, Terminal()
        main(["compile", "--jobs", "2"])
        summaries.call_normalise(summaries.new_summary(9, 1.0))
        print(compiler.KERNELS[small[1]].compiled.stats.cache_misses.total(), sys.stderr.getvalue())
    """
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (run_python(code, env=environment) for _ in range(2))
    assert "2 were not before.\n0 phsic_fast is compiling" in cold
    assert cold.count("this happens once") == 1
    assert warm.endswith("0 were not before.\n0 \n")


def test_the_compile_command_needs_a_cache(command, monkeypatch):
    monkeypatch.setenv("PHSIC_CACHE", "0")
    status, _, err = command("compile")
    assert (status, "no cache to fill" in err) == (1, True)


def test_compiling_does_not_count_towards_the_time_left(capsys):
    with Progress("Testing", 100, True) as report:
        with compiling():
            time.sleep(0.3)
        report.advance(1)  # which would leave 30 seconds
    assert re.search(r"1%, 00:0\d left", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("setup", "helpers"),
    [("", 1), ("workers = Workers(1)", 0), ("sys.frozen = 1", 0), ("sys.executable = 'gis'", 0)],
)
@pytest.mark.slow
def test_a_head_start_compiles_the_last_kernel_elsewhere(tmp_path, setup, helpers):
    code = f"""
        import sys, psutil
        from phsic_fast.engine import summaries
        from phsic_fast.engine.jit import ahead, cache
        from phsic_fast.runtime.workers import Workers

        likely, workers = [summaries.call_set_norm, summaries.call_normalise], Workers(2)
        {setup}
        with ahead.HeadStart(likely, workers):
            likely[0](summaries.new_summary(9, 1.0), 1.0)
            print(len(psutil.wait_procs(psutil.Process().children())[0]), end=" ")
        print(int(cache.has(likely[1].__wrapped__)), cache.ON_MISS)
    """
    found = run_python(code, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert found == f"{helpers} {helpers} []\n"
