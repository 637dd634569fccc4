"""Memory, start-up and interruption, each in a process of its own."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import phsic_fast as pf

from .. import samples
from ..support.timing import Call
from .conftest import Compare, Record

PRELUDE = "import numpy as np, phsic_fast as pf; rng = np.random.default_rng(0)\n"
FIRST_CALLS = {
    "`independence_test`, m = 1,000": "pf.independence_test(*rng.normal(size=(2, 1000)))",
    "`independence_test`, 5 columns": "pf.independence_test(*rng.normal(size=(2, 1000, 5)))",
    "`screen`, 300 × 300": "pf.screen(rng.normal(size=(300, 300)))",
}


def python(code: str, **environment: str) -> str:
    command = [sys.executable, "-c", PRELUDE + code]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def peak_megabytes(code: str) -> float:
    status = python(f"{code}\nprint(open('/proc/self/status').read())")
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


@pytest.mark.parametrize("kernel", ["Gaussian", "Laplace", "Linear", "Delta"])
def test_memory_of_a_test(record: Record, kernel: str) -> None:
    code = (
        "x, y = rng.normal(size=(2, 25_000, 2)).round(1)\n"
        f"pf.independence_test(x, y, kernel_x=pf.{kernel}(), kernel_y=pf.{kernel}())"
    )
    label = f"Peak memory: `independence_test`, 25,000 × 2, {kernel}"
    record(label, partial(peak_megabytes, code), "MB", 500)


def test_memory_of_ten_million_rows(record: Record) -> None:
    code = "pf.independence_test(*rng.normal(size=(2, 10**7)))"
    record("Peak memory: `independence_test`, m = 10⁷", partial(peak_megabytes, code), "MB", 2000)


def test_memory_of_a_screen(record: Record) -> None:
    code = "from bench import samples; pf.screen(samples.latent_table(1000, 20_000))"
    record("Peak memory: `screen`, 1,000 × 20,000", partial(peak_megabytes, code), "MB", 1000)


def test_memory_of_a_screen_with_gaps(record: Record) -> None:
    code = "from bench.samples import *; pf.screen(with_gaps(latent_table(1000, 20_000), 0.01))"
    label = "Peak memory: `screen`, 1,000 × 20,000, 1% missing"
    record(label, partial(peak_megabytes, code), "MB", 4000)


def test_the_demo_with_an_empty_cache(compare: Compare, tmp_path: Path) -> None:
    def demo(is_cold: bool) -> None:
        folder = tempfile.mkdtemp(dir=tmp_path) if is_cold else str(tmp_path / "filled")
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        subprocess.check_output([sys.executable, "-m", "phsic_fast", "demo"], env=environment)

    warm = Call(partial(demo, False), warm_up=partial(demo, False))
    compare("`phsic-fast demo`, empty cache", Call(partial(demo, True)), {"filled": warm}, within=4)


@pytest.mark.parametrize("name", FIRST_CALLS)
@pytest.mark.parametrize(("cache", "most"), [("empty", 15), ("filled", 2)])
def test_first_result(record: Record, tmp_path: Path, name: str, cache: str, most: float) -> None:
    def run() -> float:
        start = time.perf_counter()
        python(FIRST_CALLS[name], NUMBA_CACHE_DIR=str(tmp_path))
        return time.perf_counter() - start

    if cache == "filled":
        run()
    record(f"First result, {cache} cache: {name}", run, "s", most)


@pytest.mark.parametrize(
    ("name", "work"),
    [
        ("a test of 200,000 × 3", "pf.independence_test(*rng.normal(size=(2, 200_000 // k, 3)))"),
        ("a screen of 1,000 × 10,000", "pf.screen(rng.normal(size=(1000, 10_000 // k)))"),
    ],
)
def test_interruption(record: Record, name: str, work: str) -> None:
    def run() -> float:
        code = f"{PRELUDE}for k in (10, 1):\n print(flush=True); {work}"
        with subprocess.Popen(
            [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            process.stdout.readline(), process.stdout.readline()
            time.sleep(7)
            assert process.poll() is None
            start = time.perf_counter()
            process.send_signal(signal.SIGINT)
        return time.perf_counter() - start

    record(f"From Ctrl-C to exit: {name}", run, "s", 2)


def test_reading_a_wide_file(compare: Compare, tmp_path: Path) -> None:
    path = str(tmp_path / "wide.csv")
    pd.DataFrame(samples.noise_table(1000, 20_000)).add_prefix("g").to_csv(path, index=False)
    ours, theirs = Call(partial(pf.read, path)), Call(partial(pd.read_csv, path))
    compare("Reading a 1,000 × 20,000 CSV", ours, {"`pandas.read_csv`": theirs}, within=1.5)
