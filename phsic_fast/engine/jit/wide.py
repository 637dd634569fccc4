"""Vectors of doubles as values in compiled code, for loops that LLVM would leave scalar.

Arithmetic, comparisons, `np.sqrt`, `np.minimum`, `np.maximum` and `select` work lane by lane, and
mix with numbers. So an `elementwise` function takes them too. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .scalars import select
from .simd import make_intrinsic, splat

Lanes = Any
WIDTH = 16  # two registers or more, so that one sum need not wait for its last step

_extending: Any = numba.extending
_DOUBLES, _FLAGS = (ir.VectorType(kind, WIDTH) for kind in (ir.DoubleType(), ir.IntType(1)))


class _VectorType(types.Type):
    def __init__(self, name: str, layout: Any) -> None:
        self.layout = layout
        super().__init__(name)


@_extending.register_model(_VectorType)
class _VectorModel(_extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.layout)


_LANES, _MASK = _VectorType("lanes", _DOUBLES), _VectorType("mask", _FLAGS)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _VectorType):
        return value
    return splat(builder, context.cast(builder, value, kind, types.float64), WIDTH)


def _define(function: Any, arity: int, result: Any, generate: Callable[..., Any]) -> None:
    """Give a function a meaning for when any of its arguments is a vector."""

    def typed(*kinds: Any) -> Any:
        return result if any(isinstance(kind, _VectorType) for kind in kinds) else None

    def lowered(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = zip(signature.args, args, strict=True)
        return generate(builder, *(_as_vector(context, builder, *one) for one in given))

    typers = lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c)
    _extending.type_callable(function)(lambda _: typers[arity - 1])
    for first in range(arity):
        kinds = *[types.Number] * first, _VectorType, *[types.Any] * (arity - first - 1)
        _extending.lower_builtin(function, *kinds)(lowered)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _extreme(sign: str) -> Callable[..., Any]:
    """It gives b if either is NaN, as the processor's own instruction does."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _root(builder: Any, value: Any) -> Any:
    kind, name = ir.FunctionType(_DOUBLES, [_DOUBLES]), f"llvm.sqrt.v{WIDTH}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


for _name, _step in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), 2, _LANES, getattr(ir.IRBuilder, _step))
for _name, _sign in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), 2, _MASK, _comparison(_sign))
_define(operator.neg, 1, _LANES, ir.IRBuilder.fneg)
_define(operator.and_, 2, _MASK, ir.IRBuilder.and_)
_define(np.minimum, 2, _LANES, _extreme("<"))
_define(np.maximum, 2, _LANES, _extreme(">"))
_define(np.sqrt, 1, _LANES, _root)
_define(select, 3, _LANES, ir.IRBuilder.select)


def _place(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), WIDTH)
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values = builder.load(_place(context, builder, signature, args), align=4)
    return values if values.type == _DOUBLES else builder.fpext(values, _DOUBLES)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    values = _as_vector(context, builder, signature.args[2], args[2])
    builder.store(values, _place(context, builder, signature, args), align=8)


def _accumulate(context: Any, builder: Any, signature: Any, args: Any) -> None:
    at = args[0], builder.mul(args[1], args[1].type(WIDTH))
    added = _as_vector(context, builder, signature.args[2], args[2])
    total = builder.fadd(_load(context, builder, signature, at), added)
    builder.store(total, _place(context, builder, signature, at), align=8)


def _bits(_: Any, builder: Any, __: Any, args: Any) -> Any:
    return builder.zext(builder.bitcast(args[0], ir.IntType(WIDTH)), ir.IntType(64))


# load(array, at) and store(array, at, lanes) count `at` from the start of a contiguous array.
load: Callable[[Any, int], Lanes] = make_intrinsic((_LANES, [None, types.int64]), _load)
store: Callable[[Any, int, Lanes], None] = make_intrinsic(
    (types.void, [None, types.int64, None]), _store
)
# accumulate(lines, k, lanes) adds to row k of a matrix of WIDTH columns.
accumulate: Callable[[Any, int, Lanes], None] = make_intrinsic(
    (types.void, [None, types.int64, None]), _accumulate
)
filled: Callable[[float], Lanes] = make_intrinsic(
    (_LANES, [types.float64]), lambda _, builder, __, args: splat(builder, args[0], WIDTH)
)
lane_numbers: Callable[[], Lanes] = make_intrinsic(
    (_LANES, []), lambda *_: _DOUBLES(list(map(float, range(WIDTH))))
)
# Bit k of the result says whether a comparison holds in lane k.
as_bits: Callable[[Any], int] = make_intrinsic((types.int64, [_MASK]), _bits)
