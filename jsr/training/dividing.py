"""Dividing a step's batch among devices, among a CPU's cores, and into parts that go one after another."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jsr import parallel
from jsr.config import Config
from jsr.data.augment import Batch
from jsr.errors import InputError
from jsr.training.stacking import Stacks
from jsr.training.state import State

_CPU_PART_PIXELS = (2000, 8000)
_ON_ONE_CORE = {"xla_cpu_multi_thread_eigen": False, "xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# Otherwise XLA keeps many of a bfloat16 step's maps in float32, and moves a third more bytes.
_ON_A_GPU = {"xla_allow_excess_precision": False}
_MOST_VALUES_COPIED = 128 * 128

type Step = Callable[[State, Any], tuple[State, jax.Array]]  # It takes over the memory of the state that it is given.


class Stages(NamedTuple):
    batch: Callable[[State, Any], Batch]
    gradients: Callable[[State, Batch], Any]
    update: Callable[[State, Any], tuple[State, jax.Array]]


def check_batch_divides(config: Config, devices: int) -> None:
    size, accumulate = config.train.batch_size, config.train.accumulate
    if size % (devices * accumulate):
        parts = [f"{devices} devices"] * (devices > 1) + [f"train.accumulate={accumulate}"] * (accumulate > 1)
        raise InputError(
            f"train.batch_size is {size}, which does not divide among {' and '.join(parts)}; "
            f"use a multiple of {devices * accumulate}."
        )


def count_parts(config: Config, devices: int, platform: str) -> int:
    """In how many parts a device takes its share. A CPU's fit its cache, however many cores it has."""
    each = config.train.batch_size // devices
    if platform != "cpu":
        return config.train.accumulate
    possible = [parts for parts in range(config.train.accumulate, each + 1) if each % parts == 0]
    pixels, (least, most) = each * config.data.lr_patch**2, _CPU_PART_PIXELS
    wanted = max(pixels / most, 2 if pixels >= 2 * least else 1)
    return next((parts for parts in possible if parts >= wanted), each)


def compile_step(stages: Stages, config: Config, mesh: Mesh, divide: bool, options: dict[str, Any]) -> Step:
    platform = mesh.devices[0].platform
    parts = count_parts(config, mesh.size, platform)
    if not divide:
        return _as_one_program(stages, mesh, options)
    if platform == "cpu" and mesh.size == 1 and parts > 1:
        return _on_cores(stages, parts)

    # Mapped by hand, because the compiler cannot divide a Triton kernel, and would exchange gradients for every part.
    @functools.partial(jax.shard_map, mesh=mesh, in_specs=(_WHOLE, _SHARE), out_specs=_WHOLE, check_vma=False)
    def mean_gradients(state: State, share: Batch) -> Any:
        found = _in_turn(functools.partial(stages.gradients, state), share, parts)
        # One exchange, and not one for each array. The barrier keeps the convolutions' layouts out of the optimiser.
        flat, unravel = ravel_pytree(found)
        return unravel(jax.lax.optimization_barrier(jax.lax.pmean(flat, "batch")))

    return _as_one_program(stages._replace(gradients=mean_gradients), mesh, options)


_WHOLE, _SHARE = PartitionSpec(), PartitionSpec("batch")


def _as_one_program(stages: Stages, mesh: Mesh, options: dict[str, Any]) -> Step:
    everywhere = NamedSharding(mesh, _WHOLE)

    def step(state: State, frames: Any) -> tuple[State, jax.Array]:
        # Every device makes the whole batch. Otherwise they would swap pixels, in exchanges that can deadlock on CPUs.
        batch = jax.lax.with_sharding_constraint(stages.batch(state, frames), everywhere)
        return stages.update(state, stages.gradients(state, batch))

    options = (_ON_A_GPU if mesh.devices[0].platform == "gpu" else {}) | options
    return jax.jit(step, in_shardings=everywhere, out_shardings=everywhere, donate_argnums=0, compiler_options=options)


def image_by_image(apply: Callable[[Stacks, jax.Array], Any], weights: Stacks, lr: jax.Array) -> tuple[jax.Array, Any]:
    """`apply(weights, lr)`, with each image given its own copy of the blocks' small layers.

    The gradients are the same. But they are summed over the batch once for each stack, and not once for each layer,
    which spares a GPU several launches in every block. Wider windows are shared, because cuDNN sums theirs itself.
    """
    copies = {
        name: jnp.broadcast_to(stack, (len(lr), *stack.shape))
        for name, stack in weights.items()
        if len(stack) > 1 and math.prod(stack.shape[1:-2]) == 1 and stack[0].size <= _MOST_VALUES_COPIED
    }
    sr, sown = jax.vmap(lambda own, image: apply(weights | own, image[None]))(copies, lr)
    return sr[:, 0], sown


def _split(batch: Batch, parts: int) -> Batch:
    return jax.tree.map(lambda x: x.reshape(parts, -1, *x.shape[1:]), batch)


def _in_turn(gradients: Callable[[Batch], Any], batch: Batch, parts: int) -> Any:
    if parts == 1:
        return gradients(batch)
    gradients, batch = jax.jit(gradients), _split(batch, parts)  # So that it is traced once.
    zeros = optax.tree.zeros_like(jax.eval_shape(gradients, jax.tree.map(lambda x: x[0], batch)))
    return jax.lax.scan(
        lambda total, part: (optax.tree.add_scale(total, 1 / parts, gradients(part)), None), zeros, batch
    )[0]


def _on_cores(stages: Stages, parts: int) -> Step:
    """A core takes a whole part, because XLA shares small operations badly. Parts are added in one fixed order."""
    cut = jax.jit(lambda state, frames: _split(stages.batch(state, frames), parts))
    gradients = jax.jit(
        lambda state, batch, index: stages.gradients(state, jax.tree.map(lambda x: x[index], batch)),
        compiler_options=_ON_ONE_CORE if parts >= parallel.cores() else None,
    )
    update = jax.jit(lambda state, total: stages.update(state, optax.tree.scale(1 / parts, total)), donate_argnums=0)

    def step(state: State, frames: Any) -> tuple[State, jax.Array]:
        batch = jax.block_until_ready(cut(state, frames))
        found = parallel.on_cores(lambda i: jax.tree.map(np.asarray, gradients(state, batch, i)), range(parts))
        # Added by NumPy: a small program would wait in XLA's queue behind the large ones.
        return update(state, functools.reduce(functools.partial(jax.tree.map, np.add), found))

    return step
