"""How kernels are compiled, typed and cached."""

import functools
import gc
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, cast, get_type_hints

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numpy.typing import NDArray

from ...runtime.progress import compiling
from . import cache
from .shortcuts import find_shortcuts

P = ParamSpec("P")
R = TypeVar("R")

Vector = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C")]
Matrix = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C")]
Stack = Annotated[NDArray[np.float64], types.Array(types.float64, 3, "C")]
SingleVector = Annotated[NDArray[np.float32], types.Array(types.float32, 1, "C")]
SingleMatrix = Annotated[NDArray[np.float32], types.Array(types.float32, 2, "C")]
WordMatrix = Annotated[NDArray[np.int32], types.Array(types.int32, 2, "C")]
FrozenMatrix = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C", readonly=True)]
Flags = Annotated[NDArray[np.bool_], types.Array(types.boolean, 1, "C")]
Indices = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C")]
IndexMatrix = Annotated[NDArray[np.int64], types.Array(types.int64, 2, "C")]

_numba: Any = numba  # its stubs omit some public names
_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean}

# Reassociation lets sums vectorise. The other fast-math flags would delete tests for NaN.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
SHORTCUTS = find_shortcuts()

# A child forked while another thread compiles would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=SHORTCUTS.lock.acquire,
        after_in_parent=SHORTCUTS.lock.release,
        after_in_child=SHORTCUTS.lock.release,
    )


class LazyKernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.compiled: Any = None

    def compile(self) -> Any:
        with SHORTCUTS.lock, SHORTCUTS.hurried():
            self.compiled = self.compiled or _compile(self.function)
        return self.compiled


KERNELS: dict[str, LazyKernel] = {}  # those of the modules imported so far


def kernel_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}"


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function callable from Python as machine code that releases the GIL.

    It is compiled on first use, for the one signature that its annotations give: Numba's
    cache is unlocked, and two signatures can overwrite each other's code.
    """
    entry = KERNELS[kernel_name(function)] = LazyKernel(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        return (entry.compiled or entry.compile())(*args, **kwargs)  # type: ignore[no-any-return]

    function.__qualname__ += cache.stamp(Path(function.__code__.co_filename))
    return call


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that kernels call. It cannot allocate, which makes its slices free."""
    return _internal(function, SHORTCUTS.without_allocation)


def allocating_helper(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that kernels call and that creates or returns arrays."""
    return _internal(function, SHORTCUTS.with_allocation)


def elementwise(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a helper of numbers that Python may also call on whole arrays, such as a GPU's.

    It must use NumPy's functions, and those of `scalars.py` in place of branches and casts.
    """
    options = _OPTIONS | SHORTCUTS.helper | SHORTCUTS.without_allocation | {"forceinline": True}
    return cast("Callable[P, R]", _numba.extending.register_jitable(**options)(function))


def as_helper(compiled: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call a kernel."""
    return allocating_helper(compiled.__wrapped__)  # type: ignore[attr-defined]


def frozen(matrix: Matrix) -> FrozenMatrix:
    """Return a read-only view, so that one signature serves a user's matrix of either kind."""
    view = matrix.view()
    view.flags.writeable = False
    return view


def has_instructions(name: str) -> bool:
    """Say whether the processor that Numba compiles for has a feature, such as "avx512f"."""
    chosen = _numba.config.CPU_FEATURES
    features = binding.get_host_cpu_features().flatten() if chosen is None else chosen
    return f"+{name}" in features.split(",")


def _internal(function: Callable[P, R], options: dict[str, Any]) -> Callable[P, R]:
    return cast("Callable[P, R]", numba.njit(**_OPTIONS, **SHORTCUTS.helper, **options)(function))


def _compile(function: Callable[P, R]) -> Callable[P, R]:
    if _numba.config.DISABLE_JIT:
        raise RuntimeError("the kernels exist only as compiled code; unset NUMBA_DISABLE_JIT")
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    options: dict[str, Any] = _OPTIONS | SHORTCUTS.kernel | {"nogil": True}
    collecting = gc.isenabled()
    gc.disable()  # the collector would take a tenth of the compile time, and free little
    try:
        dispatcher = cache.compile_with_cache(function, signature, options)
        if dispatcher is None:
            with compiling(is_kept=False):
                dispatcher = numba.njit(signature, **options)(function)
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
    fields = [_numba_type(field) for field in get_type_hints(hint, include_extras=True).values()]
    if len(set(fields)) == 1:
        return _numba.types.NamedUniTuple(fields[0], len(fields), hint)
    return _numba.types.NamedTuple(fields, hint)
