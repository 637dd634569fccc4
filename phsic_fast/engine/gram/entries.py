"""Turn distances into the entries of a radial kernel."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..jit.compiler import helper
from ..jit.simd import exponentiate
from ..variable import GAUSSIAN, PROFILED, Form

FARTHEST = 1e150  # in bandwidths; its square is still finite
_DOUBLES = types.CPointer(types.float64)  # type: ignore[attr-defined]
_LOOP = types.void(_DOUBLES, types.int64, types.float64, types.float64)


class Entries(NamedTuple):
    """A `Form`, as compiled code takes it."""

    code: int
    loop: int  # the address of a PROFILED kernel's own loop


def entries_of(form: Form) -> Entries:
    return Entries(form.code, _compile_loop(form.profile).address if form.code == PROFILED else 0)


@functools.cache
def _compile_loop(profile: Callable[[float], float]) -> Any:
    entry = numba.njit(error_model="numpy")(profile)

    def loop(values: Any, count: int, scale: float, shift: float) -> None:
        for k in range(count):
            values[k] = entry(min(values[k] * scale, FARTHEST)) - shift

    return numba.cfunc(_LOOP, error_model="numpy")(loop)


def _type_call(_: Any, address: Any, values: Any, count: Any, scale: Any, shift: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        given = [context.make_array(values)(context, builder, args[1]).data, *args[2:]]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in given])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), given)

    return types.void(types.int64, values, *_LOOP.args[1:]), generate


_call_loop: Any = intrinsic(_type_call)


@helper
def apply_profile(
    entries: Entries, values: Any, count: int, are_squared: bool, scale: float, shift: float
) -> None:
    """Replace the first `count` distances by their entries minus `shift`; see `EXP_BLOCK`."""
    flat, is_gaussian = values.flat, entries.code == GAUSSIAN
    if are_squared and not is_gaussian:
        for k in range(count):
            flat[k] = math.sqrt(flat[k])
    elif is_gaussian and not are_squared:
        for k in range(count):
            flat[k] = flat[k] * flat[k]
    if entries.code == PROFILED:
        _call_loop(entries.loop, values, count, scale, shift)
    else:
        exponentiate(values, count, min(scale * scale, 1e300) if is_gaussian else scale, shift)
