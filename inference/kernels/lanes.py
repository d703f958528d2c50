"""A vector of sixteen float32 values, as a Numba type.

LLVM vectorises a loop of unknown length for thousands of elements, and leaves a loop over fifty
topics mostly scalar. These operations name the vectors outright; LLVM lowers them to whatever the
processor has. Arrays must be C-contiguous, offsets count elements, and nothing is bounds-checked.

Numba's disk cache watches only the file of the cached function: after an edit here, delete it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

WIDTH = 16
intrinsic: Callable[..., Any] = extending.intrinsic  # callers do not pass the first argument
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)
_FLAGS = ("reassoc", "contract", "nsz", "nnan")


def padded_zeros(rows: int, columns: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros whose rows hold whole vectors and start on a cache line."""
    size = rows * -(-columns // WIDTH) * WIDTH
    raw: np.ndarray = np.zeros(size + WIDTH, dtype)
    skip = -raw.ctypes.data % (4 * WIDTH) // 4
    return raw[skip : skip + size].reshape(rows, -1)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_lanes = _Lanes()


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Any = _FLOATS) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), vector.as_pointer())


def _spread(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _INT(0)), empty, ir.Constant(_INTS, None))


def _call(builder: Any, name: str, result: Any, args: list[Any], **options: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **options)


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", ir.Constant(_INTS, list(range(WIDTH))), _spread(builder, count))


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """The same value in every lane."""
    return _lanes(types.float32), lambda context, builder, signature, args: _spread(builder, args[0])


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4, typ=_FLOATS)

    return _lanes(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def load_first(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """Read at most `count` values; the other lanes are zero."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        where, mask = _address(context, builder, signature, args), _first(builder, args[2])
        return _call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, [where, _INT(4), mask, _FLOATS(None)])

    return _lanes(array, types.intp, types.int32), build


@intrinsic
def store_first(_: Any, array: Any, offset: Any, count: Any, value: Any) -> Any:
    """Write at most `count` values."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        where, mask = _address(context, builder, signature, args), _first(builder, args[2])
        _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), [args[3], where, _INT(4), mask])

    return types.void(array, types.intp, types.int32, _lanes), build


@intrinsic
def add_rounded(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Round non-negative lanes and add them to an int32 array."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        where = _address(context, builder, signature, args, _INTS)
        whole = builder.fptosi(builder.fadd(args[2], _FLOATS([0.5] * WIDTH), flags=_FLAGS), _INTS)
        builder.store(builder.add(builder.load(where, align=4, typ=_INTS), whole), where, align=4)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def drain(_: Any, array: Any, offset: Any, count: Any, step: Any) -> Any:
    """The exact sum of `count` int32 vectors, `step` apart, which are then set to zero."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        summed = cgutils.alloca_once(builder, _INTS)
        builder.store(_INTS(None), summed)
        with cgutils.for_range(builder, args[2]) as loop:
            at = builder.add(args[1], builder.mul(loop.index, args[3]))
            where = _address(context, builder, signature, (args[0], at), _INTS)
            builder.store(builder.add(builder.load(summed), builder.load(where, align=4, typ=_INTS)), summed)
            builder.store(_INTS(None), where, align=4)
        return builder.sitofp(builder.load(summed), _FLOATS)

    return _lanes(array, types.intp, types.intp, types.intp), build


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        where = _address(context, builder, signature, args)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [where, _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.intp), build


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, signature, args: builder.select(
        builder.fcmp_ordered(">", *args), *args
    )


@intrinsic
def total(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = ir.FloatType()(0)
        return _call(builder, "llvm.vector.reduce.fadd.v16f32", zero.type, [zero, args[0]], fastmath=_FLAGS)

    return types.float32(_lanes), build


@intrinsic
def row_totals(_: Any, array: Any, offset: Any) -> Any:
    """The totals of sixteen vectors in a row, one in each lane: a third of the work of sixteen calls of `total`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _address(context, builder, signature, args)
        rows = [builder.load(builder.gep(first, [_INT(row)]), align=4, typ=_FLOATS) for row in range(WIDTH)]
        evens, odds = (_INTS(list(range(start, 2 * WIDTH, 2))) for start in (0, 1))
        while len(rows) > 1:
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows = [builder.fadd(*(builder.shuffle_vector(*pair, half) for half in (evens, odds))) for pair in pairs]
        return rows[0]

    return _lanes(array, types.intp), build


@intrinsic
def logarithm(_: Any, value: Any) -> Any:
    """log, to single precision, of positive values. Zero, infinity and NaN give NaN."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def constant(number: float) -> Any:
            return _FLOATS([number] * WIDTH)

        # The value is 2 ** twos * x, with x between the square roots of a half and of 2.
        bits, root_half = builder.bitcast(args[0], _INTS), int(np.float32(0.5**0.5).view(np.int32))
        twos = builder.ashr(builder.sub(bits, _INTS([root_half] * WIDTH)), _INTS([23] * WIDTH))
        x = builder.bitcast(builder.sub(bits, builder.shl(twos, _INTS([23] * WIDTH))), _FLOATS)
        ratio = builder.fdiv(builder.fsub(x, constant(1)), builder.fadd(x, constant(1)))
        square, series = builder.fmul(ratio, ratio), constant(2 / 9)
        for power in (7, 5, 3, 1):
            series = builder.fadd(builder.fmul(series, square), constant(2 / power))
        whole = builder.fmul(builder.sitofp(twos, _FLOATS), constant(math.log(2)))
        usable = builder.icmp_unsigned("<", builder.sub(bits, _INTS([1] * WIDTH)), _INTS([0x7F7FFFFF] * WIDTH))
        return builder.select(usable, builder.fadd(whole, builder.fmul(series, ratio)), constant(math.nan))

    return _lanes(_lanes), build


@intrinsic
def exponential(_: Any, value: Any) -> Any:
    """exp, to single precision, of the value held within -80 to 50."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def constant(number: float) -> Any:
            return _FLOATS([number] * WIDTH)

        x = args[0]
        for comparison, bound in ((">", constant(-80)), ("<", constant(50))):
            x = builder.select(builder.fcmp_ordered(comparison, x, bound), x, bound)
        twos = _call(builder, "llvm.rint.v16f32", _FLOATS, [builder.fmul(x, constant(1 / math.log(2)))])
        rest = builder.fsub(x, builder.fmul(twos, constant(math.log(2)), flags=_FLAGS), flags=_FLAGS)
        series = constant(1 / math.factorial(6))
        for power in range(5, -1, -1):
            product = builder.fmul(series, rest, flags=("contract",))
            series = builder.fadd(product, constant(1 / math.factorial(power)), flags=("contract",))
        exponent = builder.shl(builder.fptosi(twos, _INTS), _INTS([23] * WIDTH))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _FLOATS)

    return _lanes(_lanes), build


@intrinsic
def one_hot(_: Any, lane: Any) -> Any:
    """1 in this lane, if there is such a lane, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.uitofp(builder.icmp_signed("==", _INTS(list(range(WIDTH))), _spread(builder, args[0])), _FLOATS)

    return _lanes(types.int32), build


@intrinsic
def pick(_: Any, value: Any, lane: Any) -> Any:
    return types.float32(_lanes, types.int32), lambda context, builder, signature, args: builder.extract_element(*args)


@intrinsic
def running_sum(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        summed = args[0]
        for shift in (1, 2, 4, 8):
            from_left = _INTS(list(range(WIDTH - shift, 2 * WIDTH - shift)))
            summed = builder.fadd(summed, builder.shuffle_vector(_FLOATS(None), summed, from_left))
        return summed

    return _lanes(_lanes), build


@intrinsic
def count_at_most(_: Any, value: Any, bound: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.bitcast(builder.fcmp_ordered("<=", args[0], _spread(builder, args[1])), ir.IntType(WIDTH))
        return builder.zext(builder.ctpop(flags), context.get_value_type(types.intp))

    return types.intp(_lanes, types.float32), build


@intrinsic
def at_most(_: Any, value: Any, bound: Any) -> Any:
    """1 in the lanes that do not exceed their bound, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", *args), _FLOATS([1.0] * WIDTH), _FLOATS(None))

    return _lanes(_lanes, _lanes), build


@intrinsic
def transpose(_: Any, array: Any, offset: Any, step: Any, target: Any) -> Any:
    """Read sixteen vectors, `step` apart, and write their transpose from `target` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def at(start: Any, gap: Any, row: int) -> Any:
            return _address(context, builder, signature, (args[0], builder.add(start, builder.mul(gap, gap.type(row)))))

        half = WIDTH // 2
        rows = [builder.load(at(args[1], args[2], row), align=4, typ=_FLOATS) for row in range(WIDTH)]
        zips = [_INTS([first + lane // 2 + lane % 2 * WIDTH for lane in range(WIDTH)]) for first in (0, half)]
        for _ in range(4):
            rows = [builder.shuffle_vector(rows[row], rows[row + half], mask) for row in range(half) for mask in zips]
        for row, value in enumerate(rows):
            builder.store(value, at(args[3], args[3].type(WIDTH), row), align=4)

    return types.void(array, types.intp, types.intp, types.intp), build


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=_FLAGS)

        return _lanes(_lanes, _lanes), build

    @overload(symbol)
    def dispatch(left, right):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
