"""Keep Numba's cache from serving stale or damaged code, and from failing a call."""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numba
from llvmlite import binding

from ...runtime.progress import compiling

PACKAGE = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
ON_MISS: list[Callable[[Any], None]] = []  # each is told of a function that must be compiled


@functools.cache
def stamp(source: Path) -> str:
    """Return the suffix that names a module's cache files after its code and the processor.

    Numba checks only a kernel's own file, so it would miss a change to a helper or a constant
    elsewhere; and unlike processors that share a folder would race for the same file.
    """
    digest = hashlib.sha256(_machine())
    for path in sorted(sources_of(source)):
        digest.update(_text(path).encode())
    return "_" + digest.hexdigest()[:12]


def sources_of(source: Path) -> set[Path]:
    """Return a module's file, and those of this package that it imports, however indirectly."""
    seen, waiting = {source}, [source]
    while waiting:
        waiting += (fresh := _imports(waiting.pop()) - seen)
        seen |= fresh
    return seen


@functools.cache
def _imports(source: Path) -> set[Path]:
    paths = set()
    for dots, module, names in _IMPORT.findall(_text(source)):
        base = source.parents[len(dots) - 1].joinpath(*module.split("."))
        is_package = base.is_dir()
        stems = [base / name for name in re.findall(r"\w+", names)] if is_package else [base]
        paths |= {path for stem in stems if (path := stem.with_suffix(".py")).is_file()}
    return paths


@functools.cache
def _text(source: Path) -> str:
    return source.read_text("utf-8") if source.is_file() else ""


@functools.cache
def _machine() -> bytes:
    host = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    chosen = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    return repr((numba.__version__, sys.implementation.cache_tag, host, chosen)).encode()


def folder_of(function: Any) -> Path | None:
    """Return where a function's code is cached, or None if nowhere."""
    dispatcher = _dispatcher(function, {})
    return dispatcher and Path(dispatcher.stats.cache_path)


def has(function: Any) -> bool:
    folder = folder_of(function)
    return folder is not None and _Entry.of(function, folder).is_sealed()


def compile_with_cache(function: Any, signature: Any, options: dict[str, Any]) -> Any:
    """Return the compiled function, or None if the cache is in the way."""
    if (dispatcher := _dispatcher(function, options)) is None:
        return None
    entry = _Entry.of(function, Path(dispatcher.stats.cache_path))
    for listener in ON_MISS.copy() if not entry.seal.exists() else ():
        listener(function)
    try:
        if entry.is_sealed():
            dispatcher.compile(signature)
        else:
            for path in entry.files():
                path.unlink(missing_ok=True)
            with compiling():
                dispatcher.compile(signature)
    except Exception:  # a real fault in the kernel will show again without the cache
        with contextlib.suppress(OSError):
            entry.seal.unlink(missing_ok=True)
        return dispatcher if dispatcher.signatures else None
    if dispatcher.stats.cache_misses:
        with contextlib.suppress(OSError):
            entry.seal.write_bytes(_digest(entry.files()))
    return dispatcher


def _dispatcher(function: Any, options: dict[str, Any]) -> Any:
    if os.environ.get("PHSIC_CACHE") == "0" or numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return None
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return None


class _Entry(NamedTuple):
    """Numba would link whatever its files hold, so they count only as they were written."""

    seal: Path

    @classmethod
    def of(cls, function: Any, folder: Path) -> "_Entry":
        return cls(
            folder / f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}.sha256"
        )

    def files(self) -> list[Path]:
        return sorted(self.seal.parent.glob(f"{self.seal.stem}-*.nb[ic]"))

    def is_sealed(self) -> bool:
        try:
            return self.seal.read_bytes() == _digest(self.files())
        except OSError:
            return False


def _digest(files: Iterable[Path]) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest().encode()
