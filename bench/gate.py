"""Fail if the library has become slower.

    python -m bench.gate                  against the committed baseline, on any machine
    python -m bench.gate --against REF    against a commit, on this machine
    python -m bench.gate --record         write a new baseline

Any of them takes words, and then runs only the jobs that have one of those in their names.

Times are processor time on one thread, so other load matters little. Each is divided by a frozen
yardstick timed beside it. Kernels are timed inside the calls as well, since one that triples its
work may add only half to the call.
"""

import argparse
import json
import math
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numba
import numpy as np

from .support.jobs import all_jobs

BASELINE = Path(__file__).with_name("baseline.json")
ANY_MACHINE, SAME_MACHINE = 2.0, 1.2
_KERNEL_SHARE = 0.1  # of a call; a smaller kernel is too noisy to judge
_CROWDING = 3  # how many times longer a job may take by the clock, on a busy machine
_WHOLE = "the whole call"

Timings = dict[str, dict[str, float]]


@numba.njit(fastmath=True)
def _vector_work(values: Any) -> float:
    total = 0.0
    for shift in range(3000):
        for i in range(values.size):
            x = values[i] + shift
            total += ((((((x + 1) * x + 2) * x + 3) * x + 4) * x + 5) * x + 6) * x
    return total


@numba.njit
def _scalar_work(values: Any) -> float:
    total, state = 0.0, 1
    for _ in range(300_000):
        state = state * 48271 % 2147483647
        if state & 64:
            total += np.sqrt(values[state & 1023])
    return total


def _python_work(values: Any) -> None:
    for k in range(1500):
        {"value": values[k % 64 : 128].sum()}.get("value")


def _yardstick() -> float:
    """Mix what the library's time is made of: vector loops, branches, and Python."""
    works = (partial(work, np.ones(1024)) for work in (_vector_work, _scalar_work, _python_work))
    return statistics.geometric_mean(min(_timed(work) for _ in range(4)) for work in works)


def _timed(work: Callable[[], object]) -> float:
    """A call that sleeps or waits for a lock uses no processor, so the clock counts too."""
    start, clock = time.process_time(), time.perf_counter()
    work()
    return max(time.process_time() - start, (time.perf_counter() - clock) / _CROWDING)


@contextmanager
def _timing_kernels() -> Iterator[Counter[str]]:
    spent: Counter[str] = Counter()

    def timed(kernel: Any, *args: Any) -> Any:
        start = time.thread_time()
        result = kernel(*args)
        spent[f"{kernel.__module__.split('.')[-1]}.{kernel.__name__}"] += time.thread_time() - start
        return result

    kernels = [
        (module, name, value)
        for path, module in list(sys.modules.items())
        if path.startswith("phsic_fast.")
        for name, value in vars(module).items()
        if hasattr(value, "__wrapped__")
        if getattr(getattr(value, "__code__", None), "co_name", "") == "call"
    ]
    for module, name, kernel in kernels:
        setattr(module, name, partial(timed, kernel))
    try:
        yield spent
    finally:
        for module, name, kernel in kernels:
            setattr(module, name, kernel)


def measure(words: Sequence[str] = (), budget: float = 0.4) -> Timings:
    """Return each job's least time, and its kernels', in yardsticks."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("phsic_fast.runtime.workers.available_cores", lambda: 1),  # noqa: PT008
        warnings.catch_warnings(action="ignore"),
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
    ):
        return {
            name: _in_yardsticks(work, budget)
            for name, work in all_jobs(Path(folder)).items()
            if not words or any(word in name for word in words)
        }


def _in_yardsticks(work: Callable[[], object], budget: float) -> dict[str, float]:
    work()
    before, best, stop, runs = _yardstick(), {}, time.perf_counter() + budget, 0
    with _timing_kernels() as spent:
        while runs < 3 or time.perf_counter() < stop:
            spent.clear()
            for part, seconds in {_WHOLE: _timed(work), **spent}.items():
                best[part] = min(seconds, best.get(part, seconds))
            runs += 1
    unit = min(before, _yardstick())
    return {part: seconds / unit for part, seconds in best.items()}


def slowdowns(found: Timings, baseline: Timings, kernels: bool) -> dict[str, tuple[float, str]]:
    """Return each job's worst ratio to the baseline, with the part that has it.

    A kernel that no longer runs counts as infinitely slow, until the baseline is recorded again.
    """
    return {
        name: max(
            (parts[part] / before, part) if part in parts else (math.inf, f"{part} did not run")
            for part, before in baseline[name].items()
            if part == _WHOLE or kernels
        )
        for name, parts in found.items()
    }


def _least(runs: list[Timings]) -> Timings:
    best: Timings = {}
    for run in runs:
        for name, parts in run.items():
            own = best.setdefault(name, {})
            own.update({part: min(value, own.get(part, value)) for part, value in parts.items()})
    return best


def stored() -> dict[str, Any]:
    return json.loads(BASELINE.read_text(encoding="utf-8"))


def _against_baseline(words: Sequence[str]) -> dict[str, tuple[float, str]]:
    before = stored()
    # A single kernel's speed depends on the instruction set far more than a call's does.
    compare = partial(
        slowdowns, baseline=before["cases"], kernels=before["machine"] == platform.machine()
    )
    runs = [measure(words)]
    for _ in range(3):  # noise only ever adds time, so a doubtful job may try again
        slow = [name for name, (ratio, _) in compare(_least(runs)).items() if ratio > ANY_MACHINE]
        runs += [measure(slow)] if slow else []
    return compare(_least(runs))


def _against_commit(commit: str, words: Sequence[str]) -> dict[str, tuple[float, str]]:
    root = Path(__file__).parent.parent
    script = "import json, sys, bench.gate; print(json.dumps(bench.gate.measure(sys.argv[1:])))"
    runs: list[list[Timings]] = [[], []]
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "phsic_fast"], cwd=root)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for _ in range(4):
            for place, own in zip((root, folder), runs, strict=True):
                environment = os.environ | {"PYTHONPATH": str(root)}  # after the working folder
                out = subprocess.check_output(
                    [sys.executable, "-c", script, *words], cwd=place, env=environment
                )
                own.append(json.loads(out))
    return slowdowns(_least(runs[0]), _least(runs[1]), kernels=False)


def _record(words: Sequence[str]) -> None:
    runs = [measure(words) for _ in range(5)]
    cases = {
        name: {
            part: float(f"{statistics.median(run[name][part] for run in runs):.3g}")
            for part, value in parts.items()
            if value >= _KERNEL_SHARE * parts[_WHOLE]
        }
        for name, parts in runs[0].items()
    }
    if words:
        cases = stored()["cases"] | cases
    text = json.dumps({"machine": platform.machine(), "cases": cases}, indent=1, ensure_ascii=False)
    BASELINE.write_text(text + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--against", metavar="REF")
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    if options.record:
        _record(options.words)
        return
    if options.against:
        found, tolerance = _against_commit(options.against, options.words), SAME_MACHINE
    else:
        found, tolerance = _against_baseline(options.words), ANY_MACHINE
    if not found:
        parser.error(f"no job has any of {options.words} in its name")
    for name, (ratio, part) in found.items():
        print(f"{'SLOWER' if ratio > tolerance else 'ok':7}{ratio:5.2f} × {name}: {part}")
    if max(found.values())[0] > tolerance:
        sys.exit(f"Something takes more than {tolerance} times as long as it did.")


if __name__ == "__main__":
    main()
