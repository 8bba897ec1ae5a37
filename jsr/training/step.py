"""The jitted step that advances the training state on every device."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

import jsr
from jsr import models
from jsr.config import Config
from jsr.data.augment import Batch
from jsr.data.batches import Patches, make_batch
from jsr.data.frames import Frames
from jsr.devices import products_in, training_precision
from jsr.models.kernels import tuning
from jsr.training import dividing
from jsr.training.phases import Phase, plan
from jsr.training.stacking import Stacking, Stacks
from jsr.training.state import State, to_host


class Trainer:
    """Data-parallel training: every device holds the state and the frames, and takes its share of the batch."""

    def __init__(self, config: Config, devices: Sequence[Any] | None = None) -> None:
        devices = devices or jax.devices()
        dividing.check_batch_divides(config, len(devices))
        self.config, self.precision = config, config.train.precision
        if self.precision == "auto":
            self.precision = training_precision(devices[0])
        self.mesh = Mesh(np.array(devices), ("batch",), axis_types=(AxisType.Auto,))
        self._everywhere = NamedSharding(self.mesh, PartitionSpec())
        tiles = None if config.train.rematerialise else tuning.chosen(config.model, self.precision, gradient=True)
        self._network = models.fused(models.build(config, jnp.dtype(self.precision)), tiles)
        self.program_choices = {  # What shapes the program without deciding the result.
            "their versions of jsr or JAX": (jsr.__version__, jax.__version__),
            "their precision; set train.precision": self.precision,
            "train.accumulate": config.train.accumulate,
            "train.rematerialise or train.scan": (config.train.rematerialise, config.train.scan),
            "JSR_FUSED": (tiles, tuning.compiler_options()),
        }
        # LNLCN has few small layers, and would only move more bytes. Triton's kernels cannot be mapped.
        self.image_by_image = devices[0].platform == "gpu" and config.model.name == "ldasr" and not tiles
        self._shapes = models.weight_shapes(config)
        self._trained, self._fixed = (
            Stacking({name: shape for name, shape in self._shapes.items() if models.is_trained(name) == trained})
            for trained in (True, False)
        )
        self.phases = plan(config)
        self.steps = {phase: self._step(phase) for phase in self.phases}

    def replicate(self, tree: Any) -> Any:
        """Onto every device. Each process holds the same values, so none are sent between them."""
        return jax.tree.map(lambda x: jax.make_array_from_process_local_data(self._everywhere, x), tree)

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

        def apply(weights: Stacks, lr: Array) -> Any:
            variables = models.variables(self._trained.unstack(weights) | self._fixed.unstack(fixed))
            return self._network.apply(variables, lr, rngs={} if key is None else {"queries": key}, mutable="losses")

        sr, sown = dividing.image_by_image(apply, weights, lr) if self.image_by_image else apply(weights, lr)
        return sr, sum((losses.mean() for losses in jax.tree.leaves(sown)), jnp.float32(0))

    def _bare_state(self, key: Array, weights: models.Weights) -> State:
        trained = self._trained.stack(weights)
        return State(np.int32(0), key, trained, trained, (), self._fixed.stack(weights), {})

    def _step(self, phase: Phase) -> dividing.Step:
        functions = (self._batch, functools.partial(phase.gradients, self), phase.update)
        stages = dividing.Stages._make(map(products_in(self.precision), functions))
        return dividing.compile_step(stages, self.config, self.mesh, divide=phase.changes_network)

    def _batch(self, state: State, frames: Frames | Patches) -> Batch:
        return make_batch(frames, state.key, state.step, self.config)
