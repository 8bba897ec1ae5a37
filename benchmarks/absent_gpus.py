"""Compiling for an NVIDIA GPU that is not there, and counting what XLA made. It needs Linux and JAX's CUDA plugin."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_LAUNCHES = ("fusion", "custom-call", "copy", "sort")
_NAME = r"%[\w.-]+"
_OPERATION = re.compile(
    rf"(?m)^ +(?:ROOT )?(?P<name>{_NAME}) = (?P<type>.*?[)}}\]]) (?P<kind>[a-z-]+)\((?P<operands>[^)]*).*"
)


class Gpu(NamedTuple):
    capability: tuple[int, int]
    cores: int
    units_a_core: int
    threads_a_core: int
    shared_kib_a_core: int
    shared_kib_a_block: int
    l2_mib: int
    gigahertz: float
    gigabytes_a_second: int
    memory_gib: int


GPUS = {
    "T4": Gpu((7, 5), 40, 64, 1024, 64, 64, 4, 1.59, 320, 15),
    "L4": Gpu((8, 9), 58, 128, 1536, 100, 99, 48, 2.04, 300, 22),
    "A100": Gpu((8, 0), 108, 64, 2048, 164, 163, 40, 1.41, 1555, 39),
    "H100": Gpu((9, 0), 132, 128, 2048, 228, 227, 50, 1.98, 3352, 79),
}


class Counts(NamedTuple):
    launches: int  # In one call: a loop's body counts once for each turn.
    bytes_moved: int  # The launches' operands and results, each counted whole.
    loops: int
    open_loops: int  # Of unknown length. Each turn waits for the host, as a conditional does.
    conditionals: int


def device(name: str) -> Any:
    gpu = GPUS[name]
    facts = {
        "cuda_compute_capability": "{{major: {} minor: {}}}".format(*gpu.capability),
        "core_count": gpu.cores,
        "fpus_per_core": gpu.units_a_core,
        "threads_per_core_limit": gpu.threads_a_core,
        "shared_memory_per_core": gpu.shared_kib_a_core << 10,
        "shared_memory_per_block_optin": gpu.shared_kib_a_block << 10,
        "l2_cache_size": gpu.l2_mib << 20,
        "clock_rate_ghz": gpu.gigahertz,
        "memory_bandwidth": gpu.gigabytes_a_second * 10**9,
        "device_memory_size": gpu.memory_gib << 30,
        "threads_per_warp": 32,
        "threads_per_block_limit": 1024,
        "shared_memory_per_block": 48 << 10,
        "registers_per_core_limit": 2**16,
        "registers_per_block_limit": 2**16,
        "block_dim_limit_x": 2**31 - 1,
        "block_dim_limit_y": 2**16 - 1,
        "block_dim_limit_z": 2**16 - 1,
    }
    target = (
        f"gpu_device_info {{{' '.join(f'{key}: {value}' for key, value in facts.items())}}} "
        f'platform_name: "CUDA" device_description_str: "{name}" dnn_version_info {{major: 9 minor: 10}}'
    )
    # Without the platform's name, JAX would start the TPU's library.
    return topologies.get_topology_desc(name, "cuda", target_config=target, topology="1x1x1").devices[0]


def compile_for(target: Any, jitted: Any, *arguments: Any) -> jax.stages.Compiled:
    """Only the arguments' shapes and types matter."""
    there = NamedSharding(Mesh([target], ("batch",)), PartitionSpec())
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=there), arguments)
    return jitted.lower(*shapes).compile()


def count(program: str) -> Counts:
    """From the text of an optimised HLO module."""
    bodies = dict(re.findall(r"(?ms)^(ENTRY|%\S+) [^\n]*\{\n(.*?)^\}", program))
    operations = {name: list(_OPERATION.finditer(body)) for name, body in bodies.items()}

    def turns(operation: re.Match[str]) -> int | None:
        return int(found[1]) if (found := re.search(r'"known_trip_count":\{"n":"(\d+)"', operation[0])) else None

    def bytes_by_launch(name: str) -> Iterator[int]:
        sizes = {operation["name"]: _bytes(operation["type"]) for operation in operations[name]}
        for operation in operations[name]:
            if operation["kind"] in _LAUNCHES:
                yield sum(sizes[each] for each in {operation["name"], *re.findall(_NAME, operation["operands"])})
            elif operation["kind"] in ("while", "call"):
                (inner,) = re.findall(f"(?:body|to_apply)=({_NAME})", operation[0])
                yield from list(bytes_by_launch(inner)) * (turns(operation) or 1)

    every, moved = [each for found in operations.values() for each in found], list(bytes_by_launch("ENTRY"))
    loops = [turns(each) for each in every if each["kind"] == "while"]
    conditionals = sum(each["kind"] == "conditional" for each in every)
    return Counts(len(moved), sum(moved), len(loops), loops.count(None), conditionals)


def _bytes(arrays: str) -> int:
    """Those of a type such as (bf16[32,40]{1,0}, pred[3]{0})."""
    shapes = re.findall(r"[a-z]+(\d*)\[([\d,]*)\]", arrays)
    return sum(int(bits or 8) // 8 * math.prod(map(int, filter(None, sides.split(",")))) for bits, sides in shapes)
