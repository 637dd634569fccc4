"""Fill the cache before the kernels are called, on several processes."""

import importlib
import pkgutil
import subprocess
import sys
from collections.abc import Sequence

from ...runtime.progress import compiling
from . import cache
from .compiler import KERNELS


def every_kernel() -> list[str]:
    package = __name__.partition(".")[0]
    for folder in cache.COMPILED_FOLDERS:
        prefix = ".".join([package, *folder.relative_to(cache.PACKAGE).parts, ""])
        for module in pkgutil.walk_packages([str(folder)], prefix):
            importlib.import_module(module.name)
    return sorted(KERNELS)


def missing(names: Sequence[str]) -> list[str]:
    return [name for name in names if not cache.has(KERNELS[name].function)]


def compile_shares(shares: Sequence[Sequence[str]]) -> None:
    """Compile the first share here, and each other in a process of its own.

    Whatever such a process fails to leave in the cache is compiled on first use, as usual.
    """
    # The helpers must import this very copy of the package, and nothing from the working folder.
    code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as ahead; ahead.main()"
    quiet = subprocess.DEVNULL
    helpers = [
        subprocess.Popen(
            [sys.executable, "-c", code, *share], stdin=quiet, stdout=quiet, stderr=quiet
        )
        for share in shares[1:]
        if share
    ]
    try:
        for name in shares[0]:
            KERNELS[name].compile()
        for helper in helpers:
            with compiling():
                helper.wait()
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def main() -> None:
    for name in sys.argv[1:]:
        importlib.import_module(name.rpartition(".")[0])
        KERNELS[name].compile()
