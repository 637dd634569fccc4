"""How kernels are compiled, typed and cached."""

import contextlib
import functools
import gc
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, cast, get_type_hints

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.types import containers
from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")

Vector = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C")]
Matrix = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C")]
Stack = Annotated[NDArray[np.float64], types.Array(types.float64, 3, "C")]
ShortStack = Annotated[NDArray[np.int16], types.Array(types.int16, 3, "C")]
FrozenMatrix = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C", readonly=True)]
Flags = Annotated[NDArray[np.bool_], types.Array(types.boolean, 1, "C")]
Indices = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C")]
IndexMatrix = Annotated[NDArray[np.int64], types.Array(types.int64, 2, "C")]

_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean}

# Reassociation lets sums vectorise. The other fast-math flags would delete tests for NaN.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

# A child forked while another thread compiles would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function callable from Python as machine code that releases the GIL.

    It is compiled on first use, for the one signature that its annotations give: Numba's
    cache is unlocked, and two signatures can overwrite each other's code.
    """
    compiled = None

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal compiled
        if compiled is None:
            with global_compiler_lock:
                compiled = compiled or _compile(function)
        return compiled(*args, **kwargs)

    function.__qualname__ += _cache_stamp()
    return call


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that kernels call. It cannot allocate, which makes its slices free."""
    return _internal(function, _nrt=False)


def allocating_helper(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that kernels call and that creates arrays."""
    return _internal(function, _nrt=True)


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A helper's code, which is optimised only once it is linked into a kernel.

    By default Numba optimises and assembles a helper, then does so again inside each caller at
    each level, which adds half to the time to the first result.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _HelperCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()


def _internal(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    options |= {"no_cpython_wrapper": True, "pipeline_class": _HelperCompiler}
    return cast("Callable[P, R]", numba.njit(**_OPTIONS, **options)(function))


def _compile(function: Callable[P, R]) -> Callable[P, R]:
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    if os.environ.get("PHSIC_CACHE") != "0":
        with contextlib.suppress(RuntimeError):  # raised when no cache folder is writable
            dispatcher.enable_caching()
    collecting = gc.isenabled()
    gc.disable()  # the collector would take a tenth of the compile time, and free little
    try:
        dispatcher.compile(signature)
    finally:
        if collecting:
            gc.enable()
    dispatcher.disable_compile()
    return cast("Callable[P, R]", dispatcher)


def _numba_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    if hint in _SCALARS:
        return _SCALARS[hint]
    fields = get_type_hints(hint, include_extras=True).values()
    return containers.BaseTuple.from_types([_numba_type(field) for field in fields], hint)


@functools.cache
def _cache_stamp() -> str:
    """Name cache files after the whole engine and the processor.

    Numba checks only a kernel's own file, so it would miss a change to a helper elsewhere;
    and unlike processors that share a folder would race for the same file.
    """
    digest = hashlib.sha256(f"{numba.__version__} {binding.get_host_cpu_name()}".encode())
    digest.update(binding.get_host_cpu_features().flatten().encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return "_" + digest.hexdigest()[:12]
