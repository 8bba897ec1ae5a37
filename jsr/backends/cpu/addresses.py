"""What C can do with an address, and Numba cannot. Addresses and words are 64-bit integers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from jsr.backends.cpu.lanes import intrinsic

_WORD = ir.IntType(64)


@intrinsic
def at(_: Any, address: Any, kind: Any) -> Any:
    pointer = types.CPointer(kind.instance_type)
    return pointer(address, kind), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(pointer)
    )


@intrinsic
def address_of(_: Any, symbol: Any) -> Any:
    """That of a function. It is looked up when the code is loaded, so the code can be kept on disk."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_WORD, []), symbol.literal_value)
        return builder.ptrtoint(function, _WORD)

    return (types.int64(symbol), emit) if isinstance(symbol, types.StringLiteral) else None


@intrinsic
def add_atomically(_: Any, address: Any, step: Any) -> Any:
    """Returns the word as it was."""
    return types.int64(types.int64, types.int64), lambda context, builder, _, values: builder.atomic_rmw(
        "add", builder.inttoptr(values[0], _WORD.as_pointer()), values[1], "acq_rel"
    )


def _call(builder: Any, address: Any, *words: Any) -> Any:
    return builder.call(builder.inttoptr(address, ir.FunctionType(_WORD, [_WORD] * len(words)).as_pointer()), words)


@intrinsic
def call_at(_: Any, address: Any, first: Any, second: Any) -> Any:
    return types.int64(*[types.int64] * 3), lambda context, builder, _, values: _call(builder, *values)


@intrinsic
def call_with_structure(_: Any, address: Any, fields: Any) -> Any:
    """The structure starts with its size and a null, as XLA's do. Returns the result, and then the last field."""
    result = types.UniTuple(types.int64, 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = [_WORD(8 * (2 + len(fields))), _WORD(0), *cgutils.unpack_tuple(builder, values[1])]
        structure = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, words))
        returned = _call(builder, values[0], builder.ptrtoint(structure, _WORD))
        last = builder.extract_value(builder.load(structure), len(words) - 1)
        return context.make_tuple(builder, result, [returned, last])

    return result(types.int64, types.UniTuple(types.int64, len(fields))), emit
