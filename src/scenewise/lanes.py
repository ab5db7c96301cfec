"""Sixteen numbers as one value inside Numba kernels, for loops that must keep their sums in vector registers.

Numba's own vectoriser handles one flat loop at a time. These are LLVM's vector types, which it maps to whatever the
CPU has: one AVX-512 register, two of AVX2 or four of Neon. `+ - * /` work between lanes, and with a number on the
right. Loads and stores take a position in the flattened array and check no bounds, so callers pad their arrays.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from scenewise.arrays import Floats
from scenewise.compiling import Function, compiled

WIDTH = 16
Lanes = Any
"""The annotation for such a value, which exists only in compiled code."""

_FLAGS = ("contract", "nsz", "arcp", "afn")
_INDEX = ir.IntType(32)

# glibc gives freed memory back to the system until it has once freed a block this large. Without that, kernels would
# fault their working arrays in again for every image, which takes longer than they do.
np.empty(30 << 20, np.uint8)


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk. The kernel lets other threads run."""
    return compiled(nogil=True, fastmath=set(_FLAGS), error_model="numpy")(function)


def inlined(function: Function) -> Function:
    """Compile as a part of each kernel that calls it."""
    return cast(Function, numba.njit(forceinline=True, fastmath=set(_FLAGS), error_model="numpy")(function))


def merged(function: Function) -> Function:
    """Like `inlined`, for a function that takes another as an argument: that only caches if it is merged this early."""
    return cast(Function, numba.njit(inline="always")(function))


@kernel
def aligned(count: int, dtype: Any, first: int) -> Floats:
    """Return an empty flat array whose element `first` starts a cache line, so that stores from there split none."""
    room: Floats = np.empty(count + WIDTH, dtype)
    skip = (-np.intp(room.ctypes.data) // room.itemsize - first) % (64 // room.itemsize)
    return room[skip : skip + count]


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


def _model(manager: Any, vector: _Vector) -> Any:
    return models.PrimitiveModel(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), WIDTH))


register_model(_Vector)(_model)


def _primitive(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(typer))


def _address(context: Any, builder: Any, array_type: Any, array: Any, position: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), ir.VectorType(data.type.pointee, WIDTH).as_pointer())


def _shuffle(builder: Any, a: Any, b: Any, picks: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, WIDTH), list(picks)))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: _Vector) -> Any:
    if isinstance(given, _Vector):
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), _INDEX(0))
    return _shuffle(builder, first, empty, [0] * WIDTH)


@_primitive
def load(_: Any, array: Any, position: Any) -> Any:
    """Return the 16 elements from a flat position on."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=1)

    return _Vector(array.dtype)(array, types.intp), code


@_primitive
def store(_: Any, array: Any, position: Any, value: Any) -> Any:
    """Write 16 elements from a flat position on."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, _Vector(array.dtype)), code


@_primitive
def splat(_: Any, number: Any) -> Any:
    """Return a number in every lane, as float32."""
    result = _Vector(types.float32)
    return result(number), lambda context, builder, _, args: _as_lanes(context, builder, args[0], number, result)


@_primitive
def widened(_: Any, a: Any) -> Any:
    """Return float32 lanes as float64."""
    wide = ir.VectorType(ir.DoubleType(), WIDTH)
    return _Vector(types.float64)(a), lambda context, builder, _, args: builder.fpext(args[0], wide)


@_primitive
def narrowed(_: Any, a: Any) -> Any:
    """Return float64 lanes as float32."""
    narrow = ir.VectorType(ir.FloatType(), WIDTH)
    return _Vector(types.float32)(a), lambda context, builder, _, args: builder.fptrunc(args[0], narrow)


@_primitive
def picked(_: Any, a: Any, b: Any, start: Any, step: Any) -> Any:
    """Return `[*a, *b][start::step][:16]`, wrapping round at the end. Both numbers must be constants."""
    if not isinstance(start, types.IntegerLiteral) or not isinstance(step, types.IntegerLiteral):
        return None
    picks = [(start.literal_value + lane * step.literal_value) % (2 * WIDTH) for lane in range(WIDTH)]
    return a(a, a, start, step), lambda context, builder, _, args: _shuffle(builder, args[0], args[1], picks)


@_primitive
def sqrt(_: Any, a: Any) -> Any:
    """Return each lane's square root."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(args[0].type, [args[0].type])
        root = cgutils.get_or_insert_function(builder.module, shape, f"llvm.sqrt.v{WIDTH}f{a.dtype.bitwidth}")
        return builder.call(root, args)

    return a(a), code


@_primitive
def if_above(_: Any, a: Any, limit: Any, yes: Any, no: Any) -> Any:
    """Return `yes` in the lanes where `a > limit`, and `no` in the others. All but `a` may be numbers."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right, *choices = (_as_lanes(context, builder, *x, a) for x in zip(args, signature.args, strict=True))
        return builder.select(builder.fcmp_ordered(">", left, right), *choices)

    return a(a, limit, yes, no), code


@_primitive
def any_above(_: Any, a: Any, limit: Any) -> Any:
    """Return whether some lane is above a number."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], _as_lanes(context, builder, args[1], limit, a))
        return builder.icmp_unsigned("!=", builder.bitcast(above, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(a, limit), code


def _define(instruction: str, *operators: Any) -> None:
    @_primitive
    def apply(_: Any, a: Any, b: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(args[0], _as_lanes(context, builder, args[1], b, a), flags=_FLAGS)

        return a(a, b), code

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the very signature of the lambda
        return (lambda a, b: apply(a, b)) if isinstance(a, _Vector) else None

    for symbol in operators:
        overload(symbol)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv, operator.itruediv)
