"""Fill the cache before the kernels are called, on several processes."""

import contextlib
import gc
import importlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...runtime.progress import compiling
from ...runtime.workers import Workers
from . import cache
from .compiler import KERNELS, kernel_name


def every_kernel() -> list[str]:
    package = __name__.partition(".")[0]
    for source in cache.PACKAGE.rglob("*.py"):
        if "\n@kernel\n" in source.read_text("utf-8"):
            parts = source.relative_to(cache.PACKAGE).with_suffix("").parts
            importlib.import_module(".".join([package, *parts]))
    return sorted(KERNELS)


def missing(names: Sequence[str]) -> list[str]:
    return [name for name in names if not cache.has(KERNELS[name].function)]


def compile_shares(shares: Sequence[Sequence[str]]) -> None:
    """Compile the first share here, and each other in a process of its own.

    Whatever such a process fails to leave in the cache is compiled on first use, as usual.
    """
    helpers = [helper for share in shares[1:] if (helper := _start(share))]
    try:
        _compile_for_good(shares[0])
        for helper in helpers:
            with compiling():
                helper.wait()
    finally:
        for helper in helpers:
            _stop(helper)


def _compile_for_good(names: Sequence[str]) -> None:
    """The compiler keeps most of what it makes, so the collector would search that for nothing."""
    for name in names:
        KERNELS[name].compile()
        gc.freeze()


class HeadStart:
    """Once a call has to compile, a second process works back from its last likely kernel."""

    __slots__ = ("_helper", "_is_tried", "_likely", "_workers")

    def __init__(self, likely: Sequence[Callable[..., Any]], workers: Workers) -> None:
        self._likely, self._workers, self._is_tried = likely, workers, False
        self._helper: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> None:
        cache.ON_MISS.append(self)

    def __call__(self, function: Any) -> None:
        names, name = list(map(kernel_name, self._likely)), kernel_name(function)
        if name not in names:
            return
        later = missing(names[: names.index(name) : -1])
        if not self._is_tried and self._workers.threads > 1:
            self._is_tried, self._helper = True, _start(later)
        elif self._helper and not later:  # the two have met, and the helper began this one first
            with compiling():
                while self._helper.poll() is None and not cache.has(function):
                    time.sleep(0.02)

    def __exit__(self, *_: object) -> None:
        cache.ON_MISS.remove(self)
        if self._helper:
            _stop(self._helper)


def _start(names: Sequence[str]) -> subprocess.Popen[bytes] | None:
    # Where Python is embedded or frozen, the executable is somebody's application.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if not (names and is_python) or hasattr(sys, "frozen"):
        return None
    # A helper must import this very copy of the package, and nothing from the working folder.
    path = [os.fspath(entry) for entry in sys.path]
    code = f"import sys; sys.path[:] = {path!r}; import {__name__} as ahead; ahead.main()"
    quiet = subprocess.DEVNULL
    with contextlib.suppress(OSError):
        return subprocess.Popen(
            [sys.executable, "-c", code, *names], stdin=quiet, stdout=quiet, stderr=quiet
        )
    return None


def _stop(helper: subprocess.Popen[bytes]) -> None:
    helper.kill()
    helper.wait()


def main() -> None:
    for name in sys.argv[1:]:
        importlib.import_module(name.rpartition(".")[0])
    _compile_for_good(sys.argv[1:])
    os._exit(0)  # the caller is waiting, and tidying up would take half a second
