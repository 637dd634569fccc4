"""Keep Numba's cache from serving stale or damaged code, and from failing a call."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding

_PACKAGE = Path(__file__).parents[2]
COMPILED_FOLDERS = [_PACKAGE / name for name in ("engine", "null", "regression/loops")]


@functools.cache
def stamp() -> str:
    """Return the suffix that names cache files after all compiled source and the processor.

    Numba checks only a kernel's own file, so it would miss a change to a helper elsewhere;
    and unlike processors that share a folder would race for the same file.
    """
    machine = numba.__version__, sys.implementation.cache_tag, binding.get_host_cpu_name()
    digest = hashlib.sha256(repr(machine).encode())
    digest.update(binding.get_host_cpu_features().flatten().encode())
    for folder in COMPILED_FOLDERS:
        for source in sorted(folder.rglob("*.py")):
            digest.update(source.read_bytes())
    return "_" + digest.hexdigest()[:12]


def compile_with_cache(function: Any, signature: Any, options: dict[str, Any]) -> Any:
    """Return the compiled function, or None if the cache is in the way."""
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return None
    name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"
    folder = Path(dispatcher.stats.cache_path)
    seal = folder / f"{name}.sha256"

    def files() -> list[Path]:
        return sorted(folder.glob(f"{name}-*.nb[ic]"))

    try:
        # Numba would link whatever the files hold, so they count only as they were written.
        if not (seal.exists() and seal.read_bytes() == _digest(files())):
            for path in files():
                path.unlink(missing_ok=True)
        dispatcher.compile(signature)
    except Exception:  # a real fault in the kernel will show again without the cache
        with contextlib.suppress(OSError):
            seal.unlink(missing_ok=True)
        return dispatcher if dispatcher.signatures else None
    if dispatcher.stats.cache_misses:
        with contextlib.suppress(OSError):
            seal.write_bytes(_digest(files()))
    return dispatcher


def _digest(files: Iterable[Path]) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest().encode()
