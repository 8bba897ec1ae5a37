"""Compiling for an NVIDIA GPU that is not there, and counting what XLA made. It needs Linux and JAX's CUDA plugin."""

import re
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_LAUNCHES = ("fusion", "custom-call", "copy", "sort")
_OPERATION = re.compile(r"^ +(?:ROOT )?\S+ = .*?[)}\]] ([a-z-]+)\(")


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
    operations = {
        name: [(found[1], line) for line in body.splitlines() if (found := _OPERATION.match(line))]
        for name, body in bodies.items()
    }

    def turns(loop: str) -> int | None:
        return int(found[1]) if (found := re.search(r'"known_trip_count":\{"n":"(\d+)"', loop)) else None

    def launches(name: str) -> int:
        total = 0
        for kind, line in operations[name]:
            inner = re.findall(r"(?:body|to_apply)=(%[\w.-]+)", line) if kind in ("while", "call") else []
            total += (kind in _LAUNCHES) + (turns(line) or 1) * sum(map(launches, inner))
        return total

    every = [operation for found in operations.values() for operation in found]
    loops = [turns(line) for kind, line in every if kind == "while"]
    return Counts(launches("ENTRY"), len(loops), loops.count(None), sum(kind == "conditional" for kind, _ in every))
