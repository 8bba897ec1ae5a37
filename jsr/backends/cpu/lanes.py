"""A Numba type for one of the CPU's vector registers, with the arithmetic that the kernels need.

LLVM will not keep a matrix product's sums in registers by itself. With this type it has only to pick the instructions.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen

_CHOSEN = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN
LANES = 16 if "+avx512f" in _FEATURES else 8
# Whether products of 16-bit integers run at about twice the rate of float32's.
FAST_INTEGERS = ("+avx512vnni" if LANES == 16 else "+avx2") in _FEATURES
_INDEX = ir.IntType(32)
_FLOATS, _INDICES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INDEX, LANES)
intrinsic: Callable[[Any], Any] = extending.intrinsic  # Its callers leave out the first argument.

type Vector = Any  # In a kernel, an item of `vectors(array)` or `sliding(array)`.


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType(f"float32x{LANES}")
extending.register_model(_VectorType)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _FLOATS))


def empty(*shape: int, allocate: Callable[[int], np.ndarray] | None = None) -> np.ndarray:
    """(*shape, LANES) floats, at an address that suits vectors."""
    size = math.prod(shape) * LANES
    flat = allocate(size + LANES) if allocate else np.empty(size + LANES, np.float32)
    start = -flat.ctypes.data // flat.itemsize % LANES
    return flat[start : start + size].reshape(*shape, LANES)


def _view(array: Any, slides: bool) -> Any:
    """It is valid for as long as the caller holds the array."""
    axes = array.ndim if slides else array.ndim - 1
    result = types.Array(_VECTOR, axes, "A" if slides else "C", aligned=False)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = context.make_array(array)(context, builder, values[0])
        view, data = context.make_array(result)(context, builder), builder.bitcast(floats.data, _FLOATS.as_pointer())
        shape, strides = (cgutils.unpack_tuple(builder, each)[:axes] for each in (floats.shape, floats.strides))
        if slides:
            shape[-1] = builder.sub(shape[-1], shape[-1].type(LANES - 1))
        context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=4 * LANES, meminfo=None)
        return view._getvalue()

    return (result(array), emit) if (array.dtype, array.layout) == (types.float32, "C") else None


@intrinsic
def vectors(_: Any, array: Any) -> Any:
    """An array whose last axis is the lanes, without that axis."""
    return _view(array, slides=False)


@intrinsic
def sliding(_: Any, array: Any) -> Any:
    """Item k of the last axis is the vector of floats k to k + LANES."""
    return _view(array, slides=True)


@intrinsic
def on_stack(_: Any, rows: Any, columns: Any, depth: Any) -> Any:
    """Vectors for the caller's own use. Nothing else can point to them, so LLVM may keep them in registers."""
    if not all(isinstance(side, types.IntegerLiteral) for side in (rows, columns, depth)):
        return None
    result, shape = types.Array(_VECTOR, 3, "C"), [side.literal_value for side in (rows, columns, depth)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(result)(context, builder)
        data = cgutils.alloca_once(builder, _FLOATS, math.prod(shape))
        sides, strides = ([cgutils.intp_t(n) for n in each] for each in (shape, empty(*shape).strides[:3]))
        context.populate_array(view, data=data, shape=sides, strides=strides, itemsize=4 * LANES, meminfo=None)
        return view._getvalue()

    return result(rows, columns, depth), emit


@intrinsic
def zeros(_: Any) -> Any:
    return _VECTOR(), lambda *_: _FLOATS(None)


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


def _define(function: Any, emit: Callable[..., Any]) -> Any:
    """`emit(builder, a, b)` as a function of two vectors. A number stands for itself in every lane."""

    def widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
        if kind == _VECTOR:
            return value
        return _in_every_lane(builder, context.cast(builder, value, kind, types.float32))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(widen(context, builder, *each) for each in zip(values, signature.args, strict=True)))

    extending.type_callable(function)(lambda _: lambda a, b: _VECTOR if _VECTOR in (a, b) else None)
    for kinds in ((_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR)):
        extending.lower_builtin(function, *kinds)(lower)
    return function


def _function(emit: Callable[..., Any]) -> Callable[[Vector, Vector], Vector]:
    return _define(emit, emit)


_INSTRUCTIONS = {"add": "fadd", "iadd": "fadd", "sub": "fsub", "mul": "fmul", "imul": "fmul", "truediv": "fdiv"}
for _operator, _instruction in _INSTRUCTIONS.items():
    _define(getattr(operator, _operator), functools.partial(getattr(ir.IRBuilder, _instruction), flags=["contract"]))

larger = _function(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
smaller = _function(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
# Lane i takes lane i − 1, or i + 1, of the first vector. The lane that has no such neighbour takes the second's.
from_left = _function(lambda builder, a, b: builder.shuffle_vector(a, b, _INDICES([LANES, *range(LANES - 1)])))
from_right = _function(lambda builder, a, b: builder.shuffle_vector(a, b, _INDICES([*range(1, LANES + 1)])))


def _of_one(emit: Callable[[Any, Any], Any]) -> Callable[[Vector], Vector]:
    def typed(_: Any, x: Any) -> Any:
        return _VECTOR(_VECTOR), lambda context, builder, signature, values: emit(builder, values[0])

    typed.__name__ = emit.__name__
    return intrinsic(typed)


@_of_one
def root(builder: Any, x: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32"), [x])


# The functions below read or write a lane's bits as integers.
ROUNDER = 1.5 * 2**23  # Adding it to a float leaves the nearest integer in the lowest bits.


@intrinsic
def integers(_: Any, array: Any) -> Any:
    """A float32 array's bits."""
    result = array.copy(dtype=types.int32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, view = (
            context.make_array(array)(context, builder, values[0]),
            context.make_array(result)(context, builder),
        )
        data = builder.bitcast(floats.data, _INDEX.as_pointer())
        context.populate_array(view, data=data, shape=floats.shape, strides=floats.strides, itemsize=4, meminfo=None)
        return view._getvalue()

    return result(array), emit


@_of_one
def as_exponent(builder: Any, x: Any) -> Any:
    """The power of two whose exponent field is the lowest bits of `x`."""
    return builder.bitcast(builder.shl(builder.bitcast(x, _INDICES), _INDICES(23)), _FLOATS)


@_of_one
def from_integers(builder: Any, x: Any) -> Any:
    return builder.sitofp(builder.bitcast(x, _INDICES), _FLOATS)


@_function
def pair_up(builder: Any, a: Any, b: Any) -> Any:
    """The lowest 16 bits of each."""
    a, b = (builder.bitcast(each, _INDICES) for each in (a, b))
    return builder.bitcast(builder.or_(builder.and_(a, _INDICES(0xFFFF)), builder.shl(b, _INDICES(16))), _FLOATS)


@intrinsic
def add_product(_: Any, total: Any, x: Any, factor: Any) -> Any:
    """total + x · factor. An int32 factor is a pair of 16-bit integers, as `x` then is, and the total is an integer."""

    def in_floats(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = context.get_function(operator.mul, _VECTOR(x, factor))(builder, values[1:])
        return context.get_function(operator.add, _VECTOR(total, x))(builder, [values[0], product])

    def in_pairs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # No instruction is named, so every CPU can run it. For x86, LLVM finds vpmaddwd or vpdpwssd.
        narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        a, b = (
            builder.sext(builder.bitcast(each, narrow), wide)
            for each in (values[1], _in_every_lane(builder, values[2]))
        )
        products = builder.mul(a, b)
        halves = (builder.shuffle_vector(products, products, _INDICES([*range(i, 2 * LANES, 2)])) for i in (0, 1))
        return builder.bitcast(builder.add(builder.bitcast(values[0], _INDICES), builder.add(*halves)), _FLOATS)

    return _VECTOR(total, x, factor), in_pairs if factor == types.int32 else in_floats
