"""Calling a Triton kernel from JAX, in a form that XLA can capture in a CUDA graph.

jax-triton makes such calls only from 0.4, which needs Python 3.12 and its own version of Triton. jaxlib does the work
in both cases. Here the kernel is compiled by Triton's own entry point, which also keeps it on disk.
"""

import functools
import zlib
from typing import Any

import jax
from jaxtyping import Array

_POINTERS = {"float32": "*fp32", "bfloat16": "*bf16", "int32": "*i32"}


def call(
    kernel: Any, read: tuple[Array | int, ...], written: tuple[Array, ...], grid: tuple[int, ...], **settings: Any
) -> list[Array]:
    """`kernel(*read, *written, **settings)`. It gives `written` anew, changed in place where XLA can."""
    from jaxlib import gpu_triton

    arguments = (*read, *written)
    program = compiled(kernel, types_of(arguments), capability(), **settings)
    loaded = gpu_triton.TritonKernel(
        program.name, program.metadata.num_warps, 1, program.metadata.shared, program.asm["ptx"], "", capability()
    )
    parameters = [
        gpu_triton.create_scalar_parameter(each, "i32")
        if isinstance(each, int)
        else gpu_triton.create_array_parameter(0, 16)
        for each in arguments
    ]
    launch = gpu_triton.TritonKernelCall(loaded, *(*grid, 1, 1)[:3], parameters)
    arrays = [each for each in arguments if not isinstance(each, int)]
    aliases = {len(arrays) - len(written) + index: index for index in range(len(written))}
    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in written]
    function = jax.ffi.ffi_call("triton_kernel_call_ffi", shapes, input_output_aliases=aliases)
    return list(function(*arrays, opaque=zlib.compress(launch.to_proto(program.name, b""), 1)))


def types_of(arguments: tuple[Array | int, ...]) -> tuple[str, ...]:
    return tuple("i32" if isinstance(each, int) else _POINTERS[each.dtype.name] for each in arguments)


@functools.cache
def compiled(
    kernel: Any, types: tuple[str, ...], capability: int, num_warps: int, num_stages: int, **constants: Any
) -> Any:
    import triton
    from triton.backends.compiler import GPUTarget

    signature = dict(zip(kernel.arg_names, types, strict=False)) | dict.fromkeys(constants, "constexpr")
    aligned = {(index,): [["tt.divisibility", 16]] for index, kind in enumerate(types) if kind.startswith("*")}
    source = triton.compiler.ASTSource(kernel, {name: signature[name] for name in kernel.arg_names}, constants, aligned)
    return triton.compile(source, GPUTarget("cuda", capability, 32), {"num_warps": num_warps, "num_stages": num_stages})


def capability() -> int:
    """Such as 90 for an H100, and 0 for anything but an NVIDIA GPU."""
    device = jax.local_devices()[0]
    return round(10 * float(device.compute_capability)) if "cuda" in device.client.platform_version.lower() else 0


def cores() -> int:
    return jax.local_devices()[0].core_count
