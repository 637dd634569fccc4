"""The inner loops, written as portable LLVM vectors: matrix products and the exponential.

Numba leaves `exp` scalar, and BLAS would start threads of its own inside ours.
"""

import itertools
import math
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from .compiler import has_instructions

LANES = 8  # doubles in a cache line
STRIP = 32  # `add_rows` works on whole strips of this many columns
EXP_BLOCK = 16  # `exponentiate` works on whole blocks: leave this much room after the data

Count = TypeVar("Count", int, NDArray[np.int64])

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def round_up(count: Count, multiple: int = LANES) -> Count:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> NDArray[Any]:
    """Start on a cache line. NumPy does not, and every other vector load would span two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def make_intrinsic(signature: Any, generate: Callable[..., Any]) -> Any:
    """Wrap a code generator. In `signature`, None stands for an array of any type."""
    result, arguments = signature

    def typed(_: Any, *given: Any) -> Any:
        kinds = [
            seen if kind is None else kind for kind, seen in zip(arguments, given, strict=True)
        ]
        return result(*kinds), generate

    # Numba reads the number of arguments from the typing function.
    names = [Parameter(f"a{k}", Parameter.POSITIONAL_OR_KEYWORD) for k in range(len(arguments) + 1)]
    typed.__signature__ = Signature(names)  # type: ignore[attr-defined]
    return intrinsic(typed)


def _mask_loop(width: int) -> Callable[[NDArray[np.float64], float], np.uint64]:
    """Build `f(values, limit)`, whose bit k < `width` says whether values[k] < limit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        block = builder.bitcast(data, ir.VectorType(ir.DoubleType(), width).as_pointer())
        limit = splat(builder, args[1], width)
        below = builder.fcmp_ordered("<", builder.load(block, align=8), limit)
        return builder.zext(builder.bitcast(below, ir.IntType(width)), _I64)

    return make_intrinsic((types.uint64, [None, types.float64]), generate)  # type: ignore[no-any-return]


mask_below, mask_16_below = _mask_loop(64), _mask_loop(16)
to_bits: Callable[[float], np.uint64] = make_intrinsic(
    (types.uint64, [types.float64]), lambda _, builder, __, args: builder.bitcast(args[0], _I64)
)
count_bits: Callable[[np.uint64], int] = make_intrinsic(
    (types.int64, [types.uint64]), lambda _, builder, __, args: builder.ctpop(args[0])
)


def _line_loop(*, keep: bool) -> Callable[[NDArray[Any], NDArray[Any]], None]:
    """Build `f(target, source)` on their first LANES doubles, too few for LLVM to vectorise."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        line = ir.VectorType(ir.DoubleType(), LANES).as_pointer()
        target, source = (
            builder.bitcast(context.make_array(kind)(context, builder, array).data, line)
            for kind, array in zip(signature.args, args, strict=True)
        )
        value = builder.load(source, align=8)
        value = builder.fadd(value, builder.load(target, align=8)) if keep else value
        builder.store(value, target, align=8)

    return make_intrinsic((types.void, [None] * 2), generate)  # type: ignore[no-any-return]


copy_line, add_line = _line_loop(keep=False), _line_loop(keep=True)


def splat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, lanes), None))


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _add_squared_difference(builder: Any, a: Any, b: Any, c: Any) -> Any:
    difference = builder.fsub(a, b)
    return multiply_add(builder, difference, difference, c)


def _matrix_loop(
    step: Callable[..., Any], *, keep: bool, width: int = LANES, in_pairs: bool = False
) -> Callable[[NDArray[Any], NDArray[Any], NDArray[Any], Any], None]:
    """Build `f(out, a, b, depth)`, which folds `step(a[i, k], b[k, j])` into `out[i, j]`.

    `a` and `b` are matrices, or stacks of panels indexed `[i // LANES, k, i % LANES]`, where a
    panel is one cache line wide. The sides of `out` are multiples of `width`, or twice that
    `in_pairs`, and the rows of `out` and `b` are contiguous. `out` and `a` may both be single rows.
    In place of `depth`, a vector of indices names the row of `b` for each k.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kinds = signature.args
        arrays = [context.make_array(kinds[n])(context, builder, args[n]) for n in range(3)]
        is_tall, is_listed = has_instructions("avx512f"), isinstance(kinds[3], types.Array)
        # Eight accumulators hide the latency of two multiply-add units.
        height = 1 if kinds[0].ndim == 1 else 8 if is_tall else 4
        vector = ir.VectorType(context.get_data_type(kinds[0].dtype), width)
        # With 32 registers, two vectors of b share each number that is loaded from a.
        offsets = [_I64(k * width) for k in range(1 + (in_pairs and is_tall))]

        def address(n: int, *index: Any) -> Any:
            index = index[-kinds[n].ndim :]
            return cgutils.get_item_pointer(context, builder, kinds[n], arrays[n], index)

        def operand(n: int, i: Any, row: int, k: Any) -> Any:
            if kinds[n].ndim == 3:
                lane = builder.add(builder.urem(i, _I64(LANES)), _I64(row))
                return address(n, builder.udiv(i, _I64(LANES)), k, lane)
            return address(n, builder.add(i, _I64(row)), k) if n == 1 else address(n, k, i)

        def load(pointer: Any) -> Any:
            return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=4)

        rows, columns = [_I64(1), *cgutils.unpack_tuple(builder, arrays[0].shape)][-2:]
        listed: Any = context.make_array(kinds[3])(context, builder, args[3]) if is_listed else None
        depth = (
            listed.nitems if is_listed else context.cast(builder, args[3], kinds[3], types.int64)
        )
        sums = [[cgutils.alloca_once(builder, vector) for _ in offsets] for _ in range(height)]
        stride = _I64(width * len(offsets))
        with (
            cgutils.for_range_slice(builder, _I64(0), columns, stride) as (j, _),
            cgutils.for_range_slice(builder, _I64(0), rows, _I64(height)) as (i, _),
        ):
            lefts = [builder.add(j, offset) for offset in offsets]
            for total in itertools.chain(*sums):
                builder.store(ir.Constant(vector, None), total)
            with cgutils.for_range(builder, depth) as loop:
                k = (
                    builder.load(builder.gep(listed.data, [loop.index]))
                    if is_listed
                    else loop.index
                )
                lines = [load(operand(2, left, 0, k)) for left in lefts]
                for row, totals in enumerate(sums):
                    factor = splat(builder, builder.load(operand(1, i, row, loop.index)), width)
                    for line, total in zip(lines, totals, strict=True):
                        builder.store(step(builder, factor, line, builder.load(total)), total)
            for row, totals in enumerate(sums):
                for left, total in zip(lefts, totals, strict=True):
                    target, value = address(0, builder.add(i, _I64(row)), left), builder.load(total)
                    value = builder.fadd(value, load(target)) if keep else value
                    builder.store(value, builder.bitcast(target, vector.as_pointer()), align=4)

    return make_intrinsic((types.void, [None] * 4), generate)  # type: ignore[no-any-return]


set_product = _matrix_loop(multiply_add, keep=False)
add_product = _matrix_loop(multiply_add, keep=True)
add_rows = _matrix_loop(multiply_add, keep=True, width=STRIP)  # out += Σ a[k]·b[k]
set_wide_product = _matrix_loop(multiply_add, keep=False, in_pairs=True)
add_wide_product = _matrix_loop(multiply_add, keep=True, in_pairs=True)
set_single_product = _matrix_loop(multiply_add, keep=False, width=2 * LANES)
set_squared_distances = _matrix_loop(_add_squared_difference, keep=False)


def _exp2_coefficients() -> list[float]:
    """(2ᶠ − 1)/f on [−½, ½] to 4e-16, from its Taylor series by Chebyshev economisation."""
    taylor = [math.log(2) ** (k + 1) / math.factorial(k + 1) / 2**k for k in range(20)]
    chebyshev = np.polynomial.chebyshev
    short = chebyshev.cheb2poly(chebyshev.poly2cheb(taylor)[:11])
    return [float(value) * 2**k for k, value in enumerate(short)]


def _generate_exponentiate(context: Any, builder: Any, signature: Any, args: Any) -> None:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    doubles, integers = ir.VectorType(ir.DoubleType(), EXP_BLOCK), ir.VectorType(_I64, EXP_BLOCK)

    def constant(value: float) -> Any:
        return ir.Constant(doubles, [value] * EXP_BLOCK)

    def horner(coefficients: list[float], point: Any) -> Any:
        total = constant(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = multiply_add(builder, total, point, constant(coefficient))
        return total

    rate = builder.fmul(splat(builder, args[2], EXP_BLOCK), constant(-math.log2(math.e)))
    shift = splat(builder, args[3], EXP_BLOCK)
    floor = constant(-200.0)  # its cube is still a normal number, so nothing slows down
    rounder = constant(1.5 * 2**52 + 1023)  # adding it leaves a biased exponent in the low bits
    coefficients = _exp2_coefficients()
    with cgutils.for_range_slice(builder, _I64(0), args[1], _I64(EXP_BLOCK)) as (start, _):
        block = builder.bitcast(builder.gep(data, [start]), doubles.as_pointer())
        power = builder.fmul(builder.load(block, align=8), rate)
        power = builder.select(builder.fcmp_ordered(">", power, floor), power, floor)
        rounded = builder.fadd(power, rounder)
        fraction = builder.fsub(power, builder.fsub(rounded, rounder))
        bits = builder.shl(
            builder.bitcast(rounded, integers), ir.Constant(integers, [52] * EXP_BLOCK)
        )
        whole = builder.bitcast(bits, doubles)
        square = builder.fmul(fraction, fraction)
        series = multiply_add(
            builder, horner(coefficients[1::2], square), fraction, horner(coefficients[::2], square)
        )
        result = multiply_add(
            builder, builder.fmul(whole, fraction), series, builder.fsub(whole, shift)
        )
        builder.store(result, block, align=8)


# exponentiate(values, count, rate, shift) turns each of the first `count` values v into
# exp(−rate·v) − shift. With a shift of 1 it keeps full relative accuracy, like expm1.
exponentiate: Callable[[NDArray[np.float64], int, float, float], None] = make_intrinsic(
    (types.void, [None, types.int64, types.float64, types.float64]), _generate_exponentiate
)
