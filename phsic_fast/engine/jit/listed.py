"""Add up chosen rows of a panel in single precision."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .simd import make_intrinsic, multiply_add, splat

ROW_WIDTH = 32
_TOGETHER = 4  # rows, which need not wait for the sum before them


def _generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
    given = zip(signature.args[:4], args, strict=False)
    out, start, panel, rows = (context.make_array(kind)(context, builder, at) for kind, at in given)
    singles, doubles = (ir.VectorType(kind(), ROW_WIDTH) for kind in (ir.FloatType, ir.DoubleType))
    lines, number = builder.bitcast(panel.data, singles.as_pointer()), rows.nitems.type
    totals = [cgutils.alloca_once_value(builder, singles(None)) for _ in range(_TOGETHER)]
    even = builder.and_(rows.nitems, number(-_TOGETHER))
    for first, last, step in (number(0), even, _TOGETHER), (even, rows.nitems, 1):
        with cgutils.for_range_slice(builder, first, last, number(step)) as (at, _):
            for k, total in enumerate(totals[:step]):
                row = builder.load(builder.gep(rows.data, [builder.add(at, number(k))]))
                line = builder.load(builder.gep(lines, [row]), align=4)
                builder.store(builder.fadd(builder.load(total), line), total)
    a, b, c, d = map(builder.load, totals)
    total = builder.fpext(builder.fadd(builder.fadd(a, b), builder.fadd(c, d)), doubles)
    target, source = (builder.bitcast(array.data, doubles.as_pointer()) for array in (out, start))
    terms = splat(builder, args[4], ROW_WIDTH), total, builder.load(source, align=8)
    builder.store(multiply_add(builder, *terms), target, align=8)


# add_listed_rows(out, start, panel, rows, factor) sets out = start + factor·Σ panel[rows].
add_listed_rows: Callable[..., None] = make_intrinsic(
    (types.void, [None] * 4 + [types.float64]), _generate
)
