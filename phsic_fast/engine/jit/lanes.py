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
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global

from .compiler import helper
from .scalars import select
from .simd import make_intrinsic, splat

Lanes = Any
Lines = Any  # a view from `in_lanes`
WIDTH = 16  # two registers or more, so that one sum need not wait for its last step

_extending: Any = numba.extending
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_DOUBLES, _SINGLES, _FLAGS = (
    ir.VectorType(kind, WIDTH) for kind in (ir.DoubleType(), ir.FloatType(), ir.IntType(1))
)


class _VectorType(types.Type):
    def __init__(self, name: str, layout: Any) -> None:
        self.layout = layout
        super().__init__(name)

    def unify(self, _: Any, other: Any) -> Any:
        return self if isinstance(other, types.Number) else None


class _ViewType(types.Type):
    def __init__(self, array: Any) -> None:
        self.array = array
        super().__init__(f"in_lanes({array})")


_LANES, _MASK = _VectorType("lanes", _DOUBLES), _VectorType("mask", _FLAGS)
_models = _extending.models
_extending.register_model(_VectorType)(
    lambda to, kind: _models.PrimitiveModel(to, kind, kind.layout)
)
_extending.register_model(_ViewType)(
    lambda to, kind: _models.PrimitiveModel(to, kind, to.lookup(kind.array).get_value_type())
)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _VectorType):
        return value
    return splat(builder, context.cast(builder, value, kind, types.float64), WIDTH)


_extending.lower_cast(types.Number, _VectorType)(
    lambda context, builder, kind, _, value: _as_vector(context, builder, kind, value)
)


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


def _places(context: Any, builder: Any, view: Any, value: Any, key: Any) -> list[Any]:
    """Return the address of a whole vector, or else of each lane."""
    kind, array = view.array, context.make_array(view.array)(context, builder, value)
    if kind.ndim == 2 and kind.layout == "C":
        return [builder.gep(builder.bitcast(array.data, _DOUBLES.as_pointer()), [key])]
    last = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], _I64(1))
    places = []
    for lane in map(_I64, range(WIDTH)):
        at = builder.select(builder.icmp_signed("<", lane, last), lane, last)
        index = [key, at][-kind.ndim :]
        place = cgutils.get_item_pointer(context, builder, kind, array, index)
        if kind.ndim == 1:
            field = kind.dtype.offset(key), context.get_data_type(kind.dtype.typeof(key))
            place = cgutils.get_record_member(builder, place, *field)
        places.append(place)
    return places


def _read(context: Any, builder: Any, view: Any, value: Any, key: Any) -> Any:
    parts = [builder.load(place, align=4) for place in _places(context, builder, view, value, key)]
    if len(parts) == 1:
        return parts[0]
    vector = ir.VectorType(parts[0].type, WIDTH)(None)
    for lane, part in enumerate(parts):
        vector = builder.insert_element(vector, part, _I32(lane))
    return builder.fpext(vector, _DOUBLES)


def _write(context: Any, builder: Any, signature: Any, args: Any, key: Any) -> None:
    vector = _as_vector(context, builder, signature.args[-1], args[-1])
    places = _places(context, builder, signature.args[0], args[0], key)
    if len(places) == 1:
        builder.store(vector, places[0], align=8)
        return
    is_single = signature.args[0].array.ndim == 1
    vector = builder.fptrunc(vector, _SINGLES) if is_single else vector
    for lane, place in enumerate(places):
        builder.store(builder.extract_element(vector, _I32(lane)), place, align=4)


def _item_template(result: Any) -> Any:
    def generic(_: Any, kinds: Any, __: Any) -> Any:
        return (
            result(kinds[0], types.int64, *kinds[2:]) if isinstance(kinds[0], _ViewType) else None
        )

    return type("_Item", (AbstractTemplate,), {"generic": generic})


@_extending.infer_getattr
class _Field(AttributeTemplate):  # type: ignore[misc]
    key = _ViewType

    def generic_resolve(self, view: Any, name: str) -> Any:
        return _LANES if name in getattr(view.array.dtype, "fields", ()) else None


infer_global(operator.getitem)(_item_template(_LANES))
infer_global(operator.setitem)(_item_template(types.void))
_extending.lower_getattr_generic(_ViewType)(_read)
_extending.lower_setattr_generic(_ViewType)(_write)
_extending.lower_builtin(operator.getitem, _ViewType, types.int64)(
    lambda context, builder, signature, args: _read(context, builder, signature.args[0], *args)
)
_extending.lower_builtin(operator.setitem, _ViewType, types.int64, types.Any)(
    lambda context, builder, signature, args: _write(context, builder, signature, args, args[1])
)


@_extending.intrinsic  # type: ignore[untyped-decorator]
def in_lanes(_: Any, array: Any) -> Any:
    """View a matrix of doubles as a vector for each row, or records of singles as one a field.

    A contiguous matrix must have WIDTH columns. Otherwise the first WIDTH count, and the last one
    fills any lanes beyond it. The view does not keep its array alive.
    """
    return _ViewType(array)(array), lambda _, __, ___, args: args[0]


def _vector_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), WIDTH)
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values = builder.load(_vector_at(context, builder, signature, args), align=4)
    return builder.fpext(values, _DOUBLES)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    values = _as_vector(context, builder, signature.args[2], args[2])
    is_single = signature.args[0].dtype == types.float32
    values = builder.fptrunc(values, _SINGLES) if is_single else values
    builder.store(values, _vector_at(context, builder, signature, args), align=4)


def _total(_: Any, builder: Any, __: Any, args: Any) -> Any:
    value = args[0]
    while half := value.type.count // 2:
        value = add_shuffles(builder, value, value, range(half), range(half, 2 * half))
    return builder.extract_element(value, _I32(0))


def add_shuffles(builder: Any, a: Any, b: Any, *orders: range) -> Any:
    masks = (ir.Constant(ir.VectorType(_I32, len(order)), list(order)) for order in orders)
    return builder.fadd(*(builder.shuffle_vector(a, b, mask) for mask in masks))


def _bits(_: Any, builder: Any, __: Any, args: Any) -> Any:
    return builder.zext(builder.bitcast(args[0], ir.IntType(WIDTH)), _I64)


# load(array, at) and store(array, at, lanes) count `at` from the start of a contiguous array of
# doubles or singles.
load: Callable[[Any, int], Lanes] = make_intrinsic((_LANES, [None, types.int64]), _load)
store: Callable[[Any, int, Lanes], None] = make_intrinsic(
    (types.void, [None, types.int64, None]), _store
)
filled: Callable[[float], Lanes] = make_intrinsic(
    (_LANES, [types.float64]), lambda _, builder, __, args: splat(builder, args[0], WIDTH)
)
lane_numbers: Callable[[], Lanes] = make_intrinsic(
    (_LANES, []), lambda *_: _DOUBLES(list(map(float, range(WIDTH))))
)
total: Callable[[Lanes], float] = make_intrinsic((types.float64, [None]), _total)
# Bit k of the result says whether a comparison holds in lane k.
as_bits: Callable[[Any], int] = make_intrinsic((types.int64, [_MASK]), _bits)


@helper
def clear(array: Any) -> None:
    """Zero a contiguous array of whole vectors."""
    for at in range(0, array.size, WIDTH):
        store(array, at, 0.0)
