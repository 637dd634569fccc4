"""Integer dot products, by the best instructions that the processor has.

A word of 32 bits holds four rows of an 8-bit feature, or two of a 16-bit one. The 8-bit
instructions take one side as unsigned, so that side has 128 added, by a flip of its sign bits.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..jit.compiler import has_instructions
from ..jit.simd import make_intrinsic, splat

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
COMMON_LEVELS = 79  # with no more, two products cannot overflow 16 bits
BYTE_RUN, SHORT_RUN = 512, 128  # words whose products are added up in 32 bits
SIGN_BITS = -0x7F7F7F80  # 0x80 in each byte


class InstructionSet(NamedTuple):
    name: str
    lanes: int  # words in a register
    height: int  # of the block of sums that fits in the registers
    width: int  # of that block, in registers
    levels: int  # the largest 8-bit value
    fused: str | None  # the instruction that multiplies bytes and adds them in fours
    slowness: float  # roughly, beside the fastest


def _instruction_set() -> InstructionSet:
    if has_instructions("avx512vnni") and has_instructions("avx512bw"):
        return InstructionSet("AVX-512 VNNI", 16, 6, 4, 127, "avx512.vpdpbusd.512", 1.0)
    if has_instructions("avxvnni"):
        return InstructionSet("AVX VNNI", 8, 6, 2, 127, "avx512.vpdpbusd.256", 2.0)
    if has_instructions("avx2"):
        return InstructionSet("AVX2", 8, 4, 2, COMMON_LEVELS, None, 4.0)
    return InstructionSet("portable", 4, 4, 2, COMMON_LEVELS, None, 12.0)


INSTRUCTIONS = _instruction_set()
HEIGHT, PANEL = INSTRUCTIONS.height, INSTRUCTIONS.width * INSTRUCTIONS.lanes
_LANES = INSTRUCTIONS.lanes
_WORDS, _SHORTS, _BYTES = (
    ir.VectorType(kind, _LANES * 32 // kind.width) for kind in (_I32, _I16, _I8)
)
_DOUBLES = ir.VectorType(ir.DoubleType(), _LANES)
_Step = Callable[[Any, Any, Any, Any], Any]  # (builder, sums, y's words, x's words) -> sums


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}")
    return builder.call(function, args)


def _halves(builder: Any, values: Any, is_signed: bool = True) -> tuple[Any, Any]:
    """Return the low half of each lane, and the high half."""
    bits = values.type([values.type.element.width // 2] * values.type.count)
    shift = builder.ashr if is_signed else builder.lshr
    return shift(builder.shl(values, bits), bits), shift(values, bits)


def _add_shorts(builder: Any, sums: Any, y: Any, x: Any) -> Any:
    if INSTRUCTIONS.fused:
        return _call(builder, INSTRUCTIONS.fused.replace("busd", "wssd"), _WORDS, sums, y, x)
    a, b = builder.bitcast(y, _SHORTS), builder.bitcast(x, _SHORTS)
    if INSTRUCTIONS.name == "AVX2":
        return builder.add(sums, _call(builder, "avx2.pmadd.wd", _WORDS, a, b))
    # LLVM turns this into the widening instructions of Arm and others.
    wide, places = ir.VectorType(_I32, 2 * _LANES), range(2 * _LANES)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    twos = (builder.shuffle_vector(products, products, _WORDS([*places[k::2]])) for k in (0, 1))
    return builder.add(sums, builder.add(*twos))


def _add_bytes(builder: Any, sums: Any, y: Any, x: Any) -> Any:
    if INSTRUCTIONS.fused:
        return _call(builder, INSTRUCTIONS.fused, _WORDS, sums, y, x)
    if INSTRUCTIONS.name == "AVX2":
        a, b = builder.bitcast(y, _BYTES), builder.bitcast(x, _BYTES)
        twos = _call(builder, "avx2.pmadd.ub.sw", _SHORTS, a, b)
    else:
        ys = _halves(builder, builder.bitcast(y, _SHORTS), is_signed=False)
        twos = builder.add(*map(builder.mul, ys, _halves(builder, builder.bitcast(x, _SHORTS))))
    return _add_shorts(builder, sums, twos, _SHORTS([1] * _SHORTS.count))


def _add_flipped_bytes(builder: Any, sums: Any, y: Any, x: Any) -> Any:
    return _add_bytes(builder, sums, builder.xor(y, _WORDS([SIGN_BITS] * _LANES)), x)


def _block_loop(step: _Step) -> Any:
    def generate(builder: Any, xs: list[Any], panel: Any, count: Any, out: Any) -> None:
        width, vectors = INSTRUCTIONS.width, builder.bitcast(panel, _WORDS.as_pointer())
        sums = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in range(HEIGHT * width)]
        with cgutils.for_range(builder, count) as loop:
            line = builder.gep(vectors, [builder.mul(loop.index, _I64(width))])
            ys = [builder.load(builder.gep(line, [_I64(k)]), align=4) for k in range(width)]
            for row, x in enumerate(xs):
                spread = splat(builder, builder.load(builder.gep(x, [loop.index])), _LANES)
                for y, total in zip(ys, sums[row * width :], strict=False):
                    builder.store(step(builder, builder.load(total), y, spread), total)
        for k, total in enumerate(sums):
            _accumulate(builder, builder.load(total), builder.gep(out, [_I64(k * _LANES)]))

    return _intrinsic(generate)


def _pair_loop(step: _Step, run: int) -> Any:
    def generate(builder: Any, xs: list[Any], y: Any, count: Any, out: Any) -> None:
        def load(words: Any) -> Any:
            return builder.load(
                builder.bitcast(builder.gep(words, [at]), _WORDS.as_pointer()), align=4
            )

        # To add up the lanes after each run would take as long as the run.
        totals = [cgutils.alloca_once_value(builder, _DOUBLES(None)) for _ in xs]
        with cgutils.for_range_slice(builder, _I64(0), count, _I64(run)) as (start, _):
            sums = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in xs]
            stop = builder.add(start, _I64(run))
            stop = builder.select(builder.icmp_signed("<", stop, count), stop, count)
            with cgutils.for_range_slice(builder, start, stop, _I64(_LANES)) as (at, _):
                for x, part in zip(xs, sums, strict=True):
                    builder.store(step(builder, builder.load(part), load(y), load(x)), part)
            for part, total in zip(sums, totals, strict=True):
                _accumulate(builder, builder.load(part), total)
        name, double = f"llvm.vector.reduce.fadd.v{_LANES}f64", _DOUBLES.element
        kind = ir.FunctionType(double, [double, _DOUBLES])
        add_lanes = cgutils.get_or_insert_function(builder.module, kind, name)
        for k, total in enumerate(totals):
            place = builder.gep(out, [_I64(k)])
            terms = builder.load(place), builder.load(total)
            builder.store(builder.call(add_lanes, terms, fastmath=["reassoc"]), place)

    return _intrinsic(generate)


def _accumulate(builder: Any, words: Any, place: Any) -> None:
    target = builder.bitcast(place, _DOUBLES.as_pointer())
    total = builder.fadd(builder.load(target, align=8), builder.sitofp(words, _DOUBLES))
    builder.store(total, target, align=8)


def _intrinsic(loop: Callable[..., None]) -> Any:
    """Build `f(x, starts, y, count, out)`, for `count` words of x from each of HEIGHT `starts`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        x, starts, y, out = (
            context.make_array(signature.args[k])(context, builder, args[k]).data
            for k in (0, 1, 2, 4)
        )
        xs = [builder.gep(x, [builder.load(builder.gep(starts, [_I64(k)]))]) for k in range(HEIGHT)]
        loop(builder, xs, y, args[3], out)

    return make_intrinsic((types.void, [None, None, None, types.int64, None]), generate)


# These add to `out` [HEIGHT, PANEL] the products with a panel y [word, PANEL], whose bytes are
# already flipped.
add_byte_block, add_short_block = _block_loop(_add_bytes), _block_loop(_add_shorts)
# These add to `out` [HEIGHT] the products with one feature y, which is padded to whole registers.
add_byte_dots, add_short_dots = (
    _pair_loop(_add_flipped_bytes, BYTE_RUN),
    _pair_loop(_add_shorts, SHORT_RUN),
)
