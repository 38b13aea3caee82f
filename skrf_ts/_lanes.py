"""Vectors of LANES numbers for kernels, which keep them in the processor's SIMD registers.

numba vectorises only simple loops; with these, a whole search runs on all lanes at once. Each
function is plain numpy, which runs when the JIT is off, followed by the same thing as LLVM
instructions, which compile for any processor. Operators take a vector on the left, and keep its
type.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 32
_CACHE_LINE = 64  # Bytes.
_BYTE = ir.IntType(8)
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)


class Vector(types.Type):
    """numba's type for LANES numbers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.floating = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def lowered(function: Any, result: Callable[..., Any], *accepted: Any) -> Callable[[Any], Any]:
    """Tell numba a function's result type. The decorated function emits its instructions."""
    type_callable(function)(lambda _: result)
    return lower_builtin(function, *(accepted or [types.VarArg(types.Any)]))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, like: Vector) -> Any:
    """Copy a single number to every lane. A vector stays as it is."""
    if isinstance(kind, Vector):
        return value
    number = context.cast(builder, value, kind, like.dtype)
    blank = ir.Constant(context.get_value_type(like), ir.Undefined)
    in_lane_0 = builder.insert_element(blank, number, _I32(0))
    all_from_lane_0 = ir.Constant(ir.VectorType(_I32, LANES), None)
    return builder.shuffle_vector(in_lane_0, blank, all_from_lane_0)


def _address(context: Any, builder: Any, array: Any, kind: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, context.get_value_type(Vector(kind.dtype)).as_pointer())


def _define_operator(function: Any, name: str) -> None:
    """Give an operator its instruction: a method of llvmlite's builder, or a comparison's sign."""
    compares = not name.isidentifier()

    def result(left: Any, right: Any) -> Any:
        return (Vector(types.boolean) if compares else left) if isinstance(left, Vector) else None

    @lowered(function, result, Vector, types.Any)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.args[0]
        left = values[0]
        right = _as_vector(context, builder, values[1], signature.args[1], kind)
        if compares:
            compare = builder.fcmp_ordered if kind.floating else builder.icmp_signed
            return compare(name, left, right)
        instruction = getattr(builder, f"f{name}" if kind.floating else name)
        return instruction(left, right)


for _function, _name in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.rshift: "ashr",
    operator.eq: "==",
    operator.gt: ">",
    operator.lt: "<",
    operator.le: "<=",
}.items():
    _define_operator(_function, _name)


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Allocate, outside kernels, an empty array whose vectors straddle no cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spacious = np.empty(size + _CACHE_LINE, np.uint8)
    start = -spacious.ctypes.data % _CACHE_LINE
    return spacious[start : start + size].view(dtype).reshape(shape)


def load(array: np.ndarray) -> np.ndarray:
    """Read a contiguous array of LANES numbers."""
    return array.reshape(LANES).copy()


@lowered(load, lambda array: Vector(array.dtype) if array.layout == "C" else None)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, values[0], signature.args[0]), align=1)


def store(array: np.ndarray, vector: np.ndarray) -> None:
    """Write a vector to an array of LANES numbers, which may be strided."""
    np.copyto(array, vector)


@lowered(store, lambda array, vector: types.none if array.dtype == vector.dtype else None)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    if kind.layout == "C":
        builder.store(values[1], _address(context, builder, values[0], kind), align=1)
    else:
        array = context.make_array(kind)(context, builder, values[0])
        start = builder.bitcast(array.data, _BYTE.as_pointer())
        stride = builder.extract_value(array.strides, 0)
        for lane in map(_I64, range(LANES)):
            cell = builder.gep(start, [builder.mul(lane, stride)])
            cell = builder.bitcast(cell, array.data.type)
            builder.store(builder.extract_element(values[1], lane), cell)
    return context.get_dummy_value()


def filled(number: Any) -> np.ndarray:
    """Put one number in every lane."""
    return np.full(LANES, number)


@lowered(filled, lambda number: Vector(number))
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _as_vector(context, builder, values[0], signature.args[0], signature.return_type)


def pick(chosen: np.ndarray, vector: np.ndarray, other: Any) -> np.ndarray:
    """Take the chosen lanes from a vector, and the rest from another vector or a number."""
    return np.where(chosen, vector, other).astype(vector.dtype)


@lowered(pick, lambda chosen, vector, other: vector)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    other = _as_vector(context, builder, values[2], signature.args[2], signature.return_type)
    return builder.select(values[0], values[1], other)


def convert(vector: np.ndarray, kind: Any) -> np.ndarray:
    """Turn whole numbers to floats or to wider whole numbers, or floats to whole numbers."""
    return vector.astype(kind)


@lowered(convert, lambda vector, kind: Vector(kind.instance_type))
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    widen = builder.sitofp if signature.return_type.floating else builder.sext
    instruction = builder.fptosi if signature.args[0].floating else widen
    return instruction(values[0], context.get_value_type(signature.return_type))


def bits(chosen: np.ndarray) -> int:
    """Pack booleans into a whole number, with lane 0 lowest."""
    return sum(1 << int(lane) for lane in np.flatnonzero(chosen))


@lowered(bits, lambda chosen: types.int64)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), _I64)


def store_bits(words: np.ndarray, at: Any, chosen: np.ndarray) -> None:
    """Pack booleans into one of a contiguous array's 32-bit words, with lane 0 lowest."""
    words.view(np.uint32)[at] = bits(chosen)


@lowered(store_bits, lambda words, at, chosen: types.none if words.layout == "C" else None)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    words, at, chosen = values
    data = context.make_array(signature.args[0])(context, builder, words).data
    start = builder.bitcast(builder.gep(data, [at]), _BYTE.as_pointer())
    # A comparison of doubles gives eight bits, and joining them would take longer than it does.
    for byte in range(LANES // 8):
        lanes = ir.Constant(ir.VectorType(_I32, 8), list(range(8 * byte, 8 * byte + 8)))
        packed = builder.bitcast(builder.shuffle_vector(chosen, chosen, lanes), _BYTE)
        builder.store(packed, builder.gep(start, [_I32(byte)]))
    return context.get_dummy_value()


def flags(mask: int) -> np.ndarray:
    """Unpack what ``bits`` packs."""
    return (mask >> np.arange(LANES)) & 1 == 1


@lowered(flags, lambda mask: Vector(types.boolean))
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    mask = builder.trunc(values[0], ir.IntType(LANES))
    return builder.bitcast(mask, context.get_value_type(signature.return_type))


def total(vector: np.ndarray) -> int:
    """Sum whole numbers."""
    return int(vector.sum())


def highest(vector: np.ndarray) -> Any:
    """Give the maximum of numbers that are not NaN."""
    return vector.max()


def _reduce(builder: Any, name: str, vector: Any, fastmath: tuple[str, ...] = ()) -> Any:
    element = vector.type.element
    name = f"llvm.vector.reduce.{name}.v{LANES}{element.intrinsic_name}"
    function = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(element, [vector.type]))
    return builder.call(function, [vector], fastmath=fastmath)


@lowered(total, lambda vector: vector.dtype)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _reduce(builder, "add", values[0])


@lowered(highest, lambda vector: vector.dtype)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if signature.args[0].floating:
        return _reduce(builder, "fmax", values[0], ("nnan", "nsz"))
    return _reduce(builder, "smax", values[0])
