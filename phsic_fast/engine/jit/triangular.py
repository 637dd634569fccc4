"""The product of a symmetric matrix with a vector, from its lower triangle."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .lanes import WIDTH, add_shuffles
from .simd import LANES, make_intrinsic, multiply_add, splat

_I64 = ir.IntType(64)
_SINGLES = ir.VectorType(ir.FloatType(), WIDTH)


def _generate_product(context: Any, builder: Any, signature: Any, args: Any) -> None:
    given = zip(signature.args, args, strict=True)
    out, matrix, vector = (context.make_array(kind)(context, builder, at) for kind, at in given)
    rows, width = cgutils.unpack_tuple(builder, matrix.shape)

    def place(array: Any, at: Any, kind: Any = _SINGLES) -> Any:
        return builder.bitcast(builder.gep(array.data, [at]), kind.as_pointer())

    def add_to_out(at: Any, value: Any) -> None:
        target = place(out, at, value.type)
        builder.store(builder.fadd(builder.load(target, align=4), value), target, align=4)

    sums = [cgutils.alloca_once(builder, _SINGLES) for _ in range(LANES)]
    with cgutils.for_range_slice(builder, _I64(0), rows, _I64(LANES)) as (top, _):
        indices = [builder.add(top, _I64(k)) for k in range(LANES)]
        factors = [builder.load(builder.gep(vector.data, [i])) for i in indices]
        for row_sum in sums:
            builder.store(_SINGLES(None), row_sum)
        with cgutils.for_range_slice(builder, _I64(0), indices[-1], _I64(WIDTH)) as (left, _):
            others, column = builder.load(place(vector, left), align=4), _SINGLES(None)
            for i, factor, row_sum in zip(indices, factors, sums, strict=True):
                at = builder.add(builder.mul(i, width), left)
                line = builder.load(place(matrix, at), align=4)
                builder.store(multiply_add(builder, line, others, builder.load(row_sum)), row_sum)
                column = multiply_add(builder, line, splat(builder, factor, WIDTH), column)
            add_to_out(left, column)
        parts = list(map(builder.load, sums))
        evens, odds = range(0, 2 * WIDTH, 2), range(1, 2 * WIDTH, 2)
        while len(parts) > 1:  # each step adds neighbours, and so packs twice as many rows
            ends = zip(parts[::2], parts[1::2], strict=True)
            parts = [add_shuffles(builder, a, b, evens, odds) for a, b in ends]
        add_to_out(top, add_shuffles(builder, parts[0], parts[0], evens[:LANES], odds[:LANES]))


# add_symmetric_product(out, lower, vector) adds (L + Lᵀ)·vector, all in single precision. It reads
# each row as far as the vector that holds the diagonal, and takes the rows by eights.
add_symmetric_product: Callable[[Any, Any, Any], None] = make_intrinsic(
    (types.void, [None] * 3), _generate_product
)
