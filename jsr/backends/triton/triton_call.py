"""Calling a Triton kernel from JAX, in a form that XLA can capture in a CUDA graph.

jax-triton makes such calls only from 0.4, which needs its own version of Triton. jaxlib does the work
in both cases. Here the kernel is compiled by Triton's own entry point, which also keeps it on disk.
"""

import functools
import zlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jsr import devices

_POINTERS = {"float32": "*fp32", "bfloat16": "*bf16", "int32": "*i32"}


class Launch(NamedTuple):
    pixels: int  # In a tile: every kernel's M.
    programs: int  # For each of the GPU's cores, where a program takes several tiles.
    warps: int
    stages: int
    unroll: bool = False  # The loop over a 3×3's taps.

    def tiles(self, pixels: int) -> int:
        return -(-pixels // self.pixels)

    def share_out(self, pixels: int, among: int = 1) -> tuple[int, int]:
        """How many programs, and tiles for each, take these pixels, if `among` such jobs share the GPU."""
        tiles = self.tiles(pixels)
        each = -(-tiles // max(self.programs * cores() // among, 1))
        return -(-tiles // each), each


def call(
    kernel: Any,
    launch: Launch,
    grid: tuple[int, ...],
    read: tuple[Array | int, ...],
    written: tuple[Array, ...] | tuple[jax.ShapeDtypeStruct, ...],
    **constants: Any,
) -> list[Array]:
    """`kernel(*read, *written, **constants)`. It gives `written`, changed in place, or new if they are shapes."""
    from jaxlib import gpu_triton

    arguments = (*read, *written)
    program = compiled(kernel, types_of(arguments), capability(), launch, **constants)
    loaded = gpu_triton.TritonKernel(
        program.name, launch.warps, 1, program.metadata.shared, program.asm["ptx"], "", capability()
    )
    parameters = [
        gpu_triton.create_scalar_parameter(each, "i32")
        if isinstance(each, int)
        else gpu_triton.create_array_parameter(0, 16)
        for each in arguments
    ]
    described = gpu_triton.TritonKernelCall(loaded, *(*grid, 1, 1)[:3], parameters)
    arrays = [each for each in arguments if isinstance(each, jax.Array | np.ndarray)]
    in_place = len(written) * isinstance(written[0], jax.Array)
    aliases = {len(arrays) - in_place + index: index for index in range(in_place)}
    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in written]
    function = jax.ffi.ffi_call("triton_kernel_call_ffi", shapes, input_output_aliases=aliases)
    return list(function(*arrays, opaque=zlib.compress(described.to_proto(program.name, b""), 1)))


def holding(x: Array, slots: int, slot: int, parts: int = 1, part: int = 0) -> Array:
    """A [slots, batch, parts, ...] array with x in one place, and nothing written elsewhere.

    XLA would make one `lax.empty` serve all the like arrays of a program, and copy it for each.
    """
    from jsr.backends.triton.common_triton import place

    size, launch, whole = x.size // len(x), Launch(2048, 1, 4, 1), (slots, len(x), parts, *x.shape[1:])
    sizes = {"SIZE": size, "STRIDE": parts * size, "START": (slot * len(x) * parts + part) * size}
    return call(place, launch, (launch.tiles(size), len(x)), (x,), (jax.ShapeDtypeStruct(whole, x.dtype),), **sizes)[0]


def types_of(arguments: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple("i32" if isinstance(each, int) else _POINTERS[each.dtype.name] for each in arguments)


@functools.cache
def compiled(kernel: Any, types: tuple[str, ...], capability: int, launch: Launch, **constants: Any) -> Any:
    import triton
    from triton.backends.compiler import GPUTarget

    constants["M"] = launch.pixels
    signature = dict(zip(kernel.arg_names, types, strict=False)) | dict.fromkeys(constants, "constexpr")
    aligned = {(index,): [["tt.divisibility", 16]] for index, kind in enumerate(types) if kind.startswith("*")}
    source = triton.compiler.ASTSource(kernel, {name: signature[name] for name in kernel.arg_names}, constants, aligned)
    options = {"num_warps": launch.warps, "num_stages": launch.stages, "enable_fp_fusion": True}
    return triton.compile(source, GPUTarget("cuda", capability, 32), options)


def capability() -> int:
    return devices.capability(jax.local_devices()[0])


def cores() -> int:
    return jax.local_devices()[0].core_count


def frame_size(x: Array, size: Array | None) -> Array:
    """The height and width that a kernel is told. They are x's own unless it is padded."""
    return jnp.array(x.shape[1:3], jnp.int32) if size is None else size


def pad(array: Array, *sizes: int) -> Array:
    """With zeros, along the last axes."""
    ends = [size - length for size, length in zip(sizes, array.shape[-len(sizes) :], strict=True)]
    return jnp.pad(array, [(0, 0)] * (array.ndim - len(sizes)) + [(0, end) for end in ends])
