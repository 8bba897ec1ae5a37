"""The jitted step that advances the training state on every device."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float

from jsr import models
from jsr.config import Config
from jsr.data.augment import Batch
from jsr.data.batches import Patches, make_batch
from jsr.data.frames import Frames
from jsr.errors import InputError
from jsr.training.phases import Loss, Phase, plan
from jsr.training.stacking import Stacking, Stacks
from jsr.training.state import State, to_host

_CPU_PART_PIXELS = 10_000


def check_batch_divides(config: Config, devices: int) -> None:
    size, accumulate = config.train.batch_size, config.train.accumulate
    if size % (devices * accumulate):
        parts = [f"{devices} devices"] * (devices > 1) + [f"train.accumulate={accumulate}"] * (accumulate > 1)
        raise InputError(
            f"train.batch_size is {size}, which does not divide among {' and '.join(parts)}; "
            f"use a multiple of {devices * accumulate}."
        )


def count_parts(config: Config, devices: int, platform: str) -> int:
    """In how many parts the batch goes through the network. A CPU is fastest on parts that fit its cache."""
    each = config.train.batch_size // devices
    if platform != "cpu":
        return config.train.accumulate
    possible = [parts for parts in range(config.train.accumulate, each + 1) if each % parts == 0]
    return next((parts for parts in possible if each // parts * config.data.lr_patch**2 <= _CPU_PART_PIXELS), each)


class Trainer:
    """Data-parallel training: every device holds the state and the frames, and takes its share of the batch."""

    def __init__(self, config: Config, devices: Sequence[Any] | None = None) -> None:
        devices = devices or jax.devices()
        check_batch_divides(config, len(devices))
        self.config, self.precision = config, config.train.precision
        if self.precision == "auto":
            self.precision = "float32" if devices[0].platform == "cpu" else "bfloat16"
        self.mesh = Mesh(np.array(devices), ("batch",), axis_types=(AxisType.Auto,))
        self._everywhere = NamedSharding(self.mesh, PartitionSpec())
        self._network = models.build(config, jnp.dtype(self.precision))
        self._parts = count_parts(config, len(devices), devices[0].platform)
        self._shapes = models.weight_shapes(config)
        self._trained, self._fixed = (
            Stacking({name: shape for name, shape in self._shapes.items() if models.is_trained(name) == trained})
            for trained in (True, False)
        )
        self.phases = plan(config)
        placed: Any = {"in_shardings": self._everywhere, "out_shardings": self._everywhere, "donate_argnums": 0}
        self.steps = {phase: jax.jit(functools.partial(self._step, phase), **placed) for phase in self.phases}

    def replicate(self, tree: Any) -> Any:
        return jax.device_put(tree, self._everywhere)

    def initial_state(self, known: models.Weights | None = None) -> State:
        """Step 0, ready for the first phase. Weights that are not `known` start at random."""
        weights_key, batch_key = jax.random.split(jax.random.PRNGKey(self.config.train.seed))
        weights = known or {}
        if weights.keys() != self._shapes.keys():
            weights = models.initial_weights(self.config, weights_key) | weights
        return self.begin(self.phases[0], self._bare_state(batch_key, weights))

    def begin(self, phase: Phase, state: State) -> State:
        # By way of the host, so that no two arrays share the memory that a step takes over.
        return self.replicate(to_host(jax.jit(phase.begin)(to_host(state))))

    def state_shapes(self, step: int = 0) -> State:
        """Those of the state after this many steps."""
        zeros = {name: np.zeros(shape, np.float32) for name, shape in self._shapes.items()}
        state = self._bare_state(jax.random.PRNGKey(0), zeros)
        for phase in self.phases:
            if phase.start < max(step, 1):
                state = jax.eval_shape(phase.begin, state)
        return state

    def scored_weights(self, state: State) -> models.Weights:
        """The moving average, on the host and in the paper's form."""
        return self._trained.unstack(to_host(state.average)) | self._fixed.unstack(to_host(state.fixed))

    def predict(self, weights: Stacks, fixed: Stacks, lr: Array, key: Array | None = None) -> tuple[Array, Array]:
        """The network's output and, given a key, the mean of the losses that it puts on itself."""
        variables = models.variables(self._trained.unstack(weights) | self._fixed.unstack(fixed))
        sr, sown = self._network.apply(variables, lr, rngs={} if key is None else {"queries": key}, mutable="losses")
        return sr, sum((losses.mean() for losses in jax.tree.leaves(sown)), jnp.float32(0))

    def mean_gradients(self, loss: Loss, weights: Stacks, batch: Batch) -> Any:
        """The loss's values and its gradient, over all parts and devices."""

        def gradients(part: Batch) -> Any:
            part = jax.lax.with_sharding_constraint(part, NamedSharding(self.mesh, PartitionSpec("batch")))
            return jax.value_and_grad(loss, has_aux=True)(weights, part)

        if self._parts == 1:
            return gradients(batch)

        def add(total: Any, part: Batch) -> tuple[Any, None]:
            return optax.tree.add_scale(total, 1 / self._parts, gradients(part)), None

        # Every k-th pair, so that a part is spread over the devices as the whole batch is.
        parts = jax.tree.map(lambda x: x.reshape(-1, self._parts, *x.shape[1:]).swapaxes(0, 1), batch)
        return jax.lax.scan(add, ((jnp.float32(0), jnp.float32(0)), optax.tree.zeros_like(weights)), parts)[0]

    def _bare_state(self, key: Array, weights: models.Weights) -> State:
        trained = self._trained.stack(weights)
        return State(np.int32(0), key, trained, trained, (), self._fixed.stack(weights), {})

    def _step(self, phase: Phase, state: State, frames: Frames | Patches) -> tuple[State, Float[Array, " metrics"]]:
        return phase.update(self, state, make_batch(frames, state.key, state.step, self.config))
