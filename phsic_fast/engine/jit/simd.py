"""The inner loops, written as portable LLVM vectors: matrix products and the exponential.

Numba leaves `exp` scalar, and BLAS would start threads of its own inside ours.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from .compiler import has_instructions

LANES = 8  # doubles in a cache line
SHORT_LANES = 32  # 16-bit integers in one
EXP_BLOCK = 16  # `exponentiate` works on whole blocks: leave this much room after the data

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def round_up(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> NDArray[Any]:
    """Start on a cache line. NumPy does not, and every other vector load would span two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _intrinsic(signature: Any, generate: Callable[..., Any]) -> Any:
    """Wrap a code generator. In `signature`, None stands for an array of any type."""
    result, arguments = signature

    def typed(_: Any, *given: Any) -> Any:
        kinds = [own if kind is None else kind for kind, own in zip(arguments, given, strict=True)]
        return result(*kinds), generate

    # Numba reads the number of arguments from the typing function.
    return intrinsic(
        [
            lambda context, a: typed(context, a),
            lambda context, a, b: typed(context, a, b),
            lambda context, a, b, c: typed(context, a, b, c),
            lambda context, a, b, c, d: typed(context, a, b, c, d),
        ][len(arguments) - 1]
    )


def _generate_mask_below(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    block = builder.bitcast(data, ir.VectorType(ir.DoubleType(), 64).as_pointer())
    below = builder.fcmp_ordered("<", builder.load(block, align=8), _splat(builder, args[1], 64))
    return builder.bitcast(below, _I64)


to_bits: Callable[[float], np.uint64] = _intrinsic(
    (types.uint64, [types.float64]), lambda _, builder, __, args: builder.bitcast(args[0], _I64)
)
count_bits: Callable[[np.uint64], int] = _intrinsic(
    (types.int64, [types.uint64]), lambda _, builder, __, args: builder.ctpop(args[0])
)
# Bit k of mask_below(values, limit) says whether values[k] < limit, for 64 values.
mask_below: Callable[[NDArray[np.float64], float], np.uint64] = _intrinsic(
    (types.uint64, [None, types.float64]), _generate_mask_below
)


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, lanes), None))


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _add_squared_difference(builder: Any, a: Any, b: Any, c: Any) -> Any:
    difference = builder.fsub(a, b)
    return _multiply_add(builder, difference, difference, c)


def _matrix_loop(
    step: Callable[..., Any], *, keep: bool
) -> Callable[[NDArray[Any], NDArray[Any], NDArray[Any], int], None]:
    """Build `f(out, a, b, depth)`, which folds `step(a[i, k], b[k, j])` into `out[i, j]`.

    `a` and `b` are matrices, or stacks of panels indexed `[i // LANES, k, i % LANES]`, where a
    panel is one cache line wide. The sides of `out` are multiples of that width, and the rows
    of `out` and `b` are contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kinds = signature.args
        arrays = [context.make_array(kinds[n])(context, builder, args[n]) for n in range(3)]
        vector = ir.VectorType(ir.DoubleType(), LANES)
        # Eight accumulators hide the latency of two multiply-add units.
        height = 8 if has_instructions("avx512f") else 4

        def address(n: int, *index: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[n], arrays[n], index)

        def operand(n: int, i: Any, row: int, k: Any) -> Any:
            if kinds[n].ndim == 3:
                lane = builder.add(builder.urem(i, _I64(LANES)), _I64(row))
                return address(n, builder.udiv(i, _I64(LANES)), k, lane)
            return address(n, builder.add(i, _I64(row)), k) if n == 1 else address(n, k, i)

        def as_vector(pointer: Any) -> Any:
            return builder.bitcast(pointer, vector.as_pointer())

        rows, columns = cgutils.unpack_tuple(builder, arrays[0].shape)
        sums = [cgutils.alloca_once(builder, vector) for _ in range(height)]
        with (
            cgutils.for_range_slice(builder, _I64(0), columns, _I64(LANES)) as (j, _),
            cgutils.for_range_slice(builder, _I64(0), rows, _I64(height)) as (i, _),
        ):
            for total in sums:
                builder.store(ir.Constant(vector, None), total)
            with cgutils.for_range(builder, args[3]) as loop:
                right = builder.load(as_vector(operand(2, j, 0, loop.index)), align=8)
                for row, total in enumerate(sums):
                    left = _splat(builder, builder.load(operand(1, i, row, loop.index)), LANES)
                    builder.store(step(builder, left, right, builder.load(total)), total)
            for row, total in enumerate(sums):
                target = as_vector(address(0, builder.add(i, _I64(row)), j))
                value = builder.load(total)
                if keep:
                    value = builder.fadd(value, builder.load(target, align=8))
                builder.store(value, target, align=8)

    return _intrinsic((types.void, [None, None, None, types.int64]), generate)  # type: ignore[no-any-return]


set_product = _matrix_loop(_multiply_add, keep=False)
add_product = _matrix_loop(_multiply_add, keep=True)
set_squared_distances = _matrix_loop(_add_squared_difference, keep=False)


def _generate_short_dots(context: Any, builder: Any, signature: Any, args: Any) -> None:
    # x86 multiplies and adds neighbouring pairs in one step; Arm widens each product as it adds.
    in_pairs = binding.get_process_triple().startswith("x86")
    lanes = (32 if has_instructions("avx512bw") else 16) if in_pairs else 8
    shorts, wide = ir.VectorType(ir.IntType(16), lanes), ir.VectorType(_I32, lanes)

    def add_neighbours(a: Any, b: Any, count: int) -> Any:
        masks = (
            ir.Constant(ir.VectorType(_I32, count), list(range(k, 2 * count, 2))) for k in (0, 1)
        )
        return builder.add(*(builder.shuffle_vector(a, b, mask) for mask in masks))

    rows = []
    for kind, value, places in zip(
        signature.args[1], cgutils.unpack_tuple(builder, args[1]), args[2:], strict=True
    ):
        matrix = context.make_array(kind)(context, builder, value)
        depth = builder.extract_value(matrix.shape, 1)
        rows.append(
            [
                builder.gep(matrix.data, [builder.mul(at, depth)])
                for at in cgutils.unpack_tuple(builder, places)
            ]
        )

    zero = ir.Constant(ir.VectorType(_I32, lanes // 2 if in_pairs else lanes), None)
    sums = [cgutils.alloca_once_value(builder, zero) for _ in range(8)]
    with cgutils.for_range_slice(builder, _I64(0), depth, _I64(lanes)) as (k, _):
        loaded = [
            [
                builder.sext(
                    builder.load(
                        builder.bitcast(builder.gep(row, [k]), shorts.as_pointer()), align=2
                    ),
                    wide,
                )
                for row in side
            ]
            for side in rows
        ]
        for total, (a, b) in zip(sums, itertools.product(*loaded), strict=True):
            product = builder.mul(a, b)
            term = add_neighbours(product, product, lanes // 2) if in_pairs else product
            builder.store(builder.add(builder.load(total), term), total)

    parts = [builder.load(total) for total in sums]
    while len(parts) > 1:
        parts = [
            add_neighbours(a, b, a.type.count) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    dots = parts[0] if parts[0].type.count == 8 else add_neighbours(parts[0], parts[0], 8)
    doubles, out = (
        ir.VectorType(ir.DoubleType(), 8),
        context.make_array(signature.args[0])(context, builder, args[0]),
    )
    builder.store(
        builder.sitofp(dots, doubles), builder.bitcast(out.data, doubles.as_pointer()), align=8
    )


# set_short_dots(out, (a, b), four rows of a, two rows of b) writes their eight dot products, which
# must fit in 32 bits. The rows hold 16-bit integers, a multiple of SHORT_LANES of them.
set_short_dots: Callable[..., None] = _intrinsic((types.void, [None] * 4), _generate_short_dots)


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
            total = _multiply_add(builder, total, point, constant(coefficient))
        return total

    rate = builder.fmul(_splat(builder, args[2], EXP_BLOCK), constant(-math.log2(math.e)))
    shift = _splat(builder, args[3], EXP_BLOCK)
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
        series = _multiply_add(
            builder, horner(coefficients[1::2], square), fraction, horner(coefficients[::2], square)
        )
        result = _multiply_add(
            builder, builder.fmul(whole, fraction), series, builder.fsub(whole, shift)
        )
        builder.store(result, block, align=8)


# exponentiate(values, count, rate, shift) turns each of the first `count` values v into
# exp(−rate·v) − shift. With a shift of 1 it keeps full relative accuracy, like expm1.
exponentiate: Callable[[NDArray[np.float64], int, float, float], None] = _intrinsic(
    (types.void, [None, types.int64, types.float64, types.float64]), _generate_exponentiate
)
