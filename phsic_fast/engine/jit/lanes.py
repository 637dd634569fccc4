"""A value of 32 single-precision lanes, which kernels can keep in registers."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from .simd import make_intrinsic, multiply_add, splat

WIDTH = 32
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return cgutils.gep_inbounds(builder, builder.bitcast(data, _VECTOR.as_pointer()), args[1])


def _store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    builder.store(args[2], _row(context, builder, signature, args), align=4)


def _arithmetic(operation: Callable[..., Any], *arguments: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return operation(
            builder, *(a if a.type == _VECTOR else splat(builder, a, WIDTH) for a in args)
        )

    return make_intrinsic((_LANES, arguments), generate)


# These two take a contiguous matrix of WIDTH columns, and a row.
load: Callable[[Any, Any], Any] = make_intrinsic(
    (_LANES, [None, types.int64]), lambda *given: given[1].load(_row(*given), align=4)
)
store: Callable[[Any, Any, Any], None] = make_intrinsic(
    (types.void, [None, types.int64, _LANES]), _store
)
filled: Callable[[float], Any] = _arithmetic(lambda _, a: a, types.float32)
plus: Callable[[Any, Any], Any] = _arithmetic(lambda to, a, b: to.fadd(a, b), _LANES, _LANES)
minus: Callable[[Any, Any], Any] = _arithmetic(lambda to, a, b: to.fsub(a, b), _LANES, _LANES)
times: Callable[[Any, Any], Any] = _arithmetic(lambda to, a, b: to.fmul(a, b), _LANES, _LANES)
# a·b + c, where a is lanes or a single-precision number
times_plus: Callable[[Any, Any, Any], Any] = _arithmetic(multiply_add, None, _LANES, _LANES)


def weighing(bundle: int) -> Callable[[Any, Any, Any], tuple[Any, Any, Any]]:
    """Build `f(panel, rows, weights)`, which adds up rows plainly and by each of two weights.

    Each `bundle` of consecutive `rows` shares one row of `weights`. The panel holds single
    precision, or 16-bit integers so small that a bundle cannot overflow.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = zip(signature.args, args, strict=True)
        panel, rows, weights = (context.make_array(of)(context, builder, own) for of, own in given)
        # By halves, since a whole row and its three sums would not fit in AVX2's registers.
        half, index = ir.VectorType(ir.FloatType(), WIDTH // 2), ir.IntType(64)
        stored = ir.VectorType(context.get_data_type(signature.args[0].dtype), WIDTH // 2)
        halves = builder.bitcast(panel.data, ir.ArrayType(stored, 2).as_pointer())
        sums = [cgutils.alloca_once_value(builder, ir.Constant(half, None)) for _ in range(6)]

        def items(array: Any, step: Any, count: int) -> list[Any]:
            first = builder.gep(array.data, [builder.mul(step, index(count))])
            return [builder.load(builder.gep(first, [index(k)])) for k in range(count)]

        with cgutils.for_range(builder, builder.udiv(rows.nitems, index(bundle))) as loop:
            chosen = [builder.zext(row, index) for row in items(rows, loop.index, bundle)]
            factors = items(weights, loop.index, 2)
            for side in range(2):
                places = (builder.gep(halves, [row, index(side)]) for row in chosen)
                add = builder.fadd if stored == half else builder.add
                part = functools.reduce(add, (builder.load(at, align=2) for at in places))
                part = part if stored == half else builder.sitofp(part, half)
                builder.store(builder.fadd(builder.load(sums[side]), part), sums[side])
                for factor, total in zip(factors, sums[2 + side :: 2], strict=True):
                    weight = splat(builder, factor, WIDTH // 2)
                    builder.store(multiply_add(builder, weight, part, builder.load(total)), total)
        every = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), list(range(WIDTH)))
        parts = list(map(builder.load, sums))
        wholes = [builder.shuffle_vector(*parts[k : k + 2], every) for k in (0, 2, 4)]
        return context.make_tuple(builder, signature.return_type, wholes)

    return make_intrinsic((types.UniTuple(_LANES, 3), [None] * 3), generate)  # type: ignore[no-any-return, attr-defined]
