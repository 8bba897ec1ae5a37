"""The jitted step that advances the training state on every device."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from jsr import models, version
from jsr.backends import optional
from jsr.backends.flax import compiler_options
from jsr.backends.shortcuts import intercepted, shortcuts
from jsr.config import Config
from jsr.data.augment import Batch
from jsr.data.batches import Patches, make_batch
from jsr.data.frames import Frames
from jsr.devices import products_in, training_precision
from jsr.errors import InputError, from_users_code
from jsr.training import dividing
from jsr.training.other_networks import load_teacher, taught
from jsr.training.phases import Phase, Prediction, plan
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
        self._network = models.build(config, jnp.dtype(self.precision))
        self._teacher = load_teacher(config)
        fused = optional("triton.fused")
        self._kernels = fused and fused.for_training(config, self.precision)
        self.program_choices = {  # What shapes the program without deciding the result.
            "their versions of jsr or JAX": (version.__version__, jax.__version__),
            "their precision; set train.precision": self.precision,
            "train.accumulate": config.train.accumulate,
            "train.rematerialise or train.scan": (config.train.rematerialise, config.train.scan),
            "JSR_FUSED": repr(self._kernels),
        }
        # LNLCN has few small layers, and would only move more bytes. Triton's kernels cannot be mapped.
        self.image_by_image = devices[0].platform == "gpu" and config.model.name == "ldasr" and not self._kernels
        self.image_by_image &= not models.mode(self._network, training=True)  # Batch norm needs the images together.
        self._shapes = models.weight_shapes(config)
        self._trained, self._fixed = (
            Stacking({name: shape for name, shape in self._shapes.items() if models.is_trained(name) == trained})
            for trained in (True, False)
        )
        self.phases = plan(config)
        self._check_shapes()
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

    def predict(self, weights: Stacks, fixed: Stacks, lr: Array, key: Array, own_loss: bool = False) -> Prediction:
        mode = models.mode(self._network, training=True)
        # Flax draws dropout's stream, and any other that is not given, from "params".
        streams = ({"params": key} if mode else {}) | ({"queries": key} if own_loss else {})

        def apply(weights: Stacks, lr: Array) -> Any:
            variables = models.variables(self._trained.unstack(weights) | self._fixed.unstack(fixed))
            mutable = ["losses", *(variables.keys() - {"params"})]
            with intercepted(*([self._kernels()] if self._kernels else []), shortcuts()):
                return self._network.apply(variables, lr, **mode, rngs=streams, mutable=mutable)

        sr, changed = dividing.image_by_image(apply, weights, lr) if self.image_by_image else apply(weights, lr)
        own = sum((each.mean() for each in jax.tree.leaves(changed.get("losses"))), jnp.float32(0))
        if own_loss and "losses" not in changed:
            raise InputError(f"{self.config.model.name} puts no loss on itself here; set train.contrastive=0.")
        return Prediction(sr.astype(jnp.float32), own, self._fixed.stack(models.as_weights(changed)))

    def _check_shapes(self) -> None:
        """Names a fault in the patch's size or in a user's loss before a folder is made."""
        side = self.config.data.lr_patch
        if side % (multiple := models.size_multiple(self.config)):
            raise InputError(f"data.lr_patch is {side}, and {self.config.model.name} needs a multiple of {multiple}.")
        images = jax.ShapeDtypeStruct((2, *[side * self.config.scale] * 2, self.config.model.channels), jnp.float32)
        for term in self.phases[0].terms:
            with from_users_code(f"The loss {term.name}"):
                if (shape := jnp.shape(jax.eval_shape(term.function, images, images))) != ():
                    raise InputError(f"The loss {term.name} must give one number, and gives the shape {shape}.")

    def _bare_state(self, key: Array, weights: models.Weights) -> State:
        trained = self._trained.stack(weights)
        return State(np.int32(0), key, trained, trained, (), self._fixed.stack(weights), {})

    def _step(self, phase: Phase) -> dividing.Step:
        functions = (self._batch, functools.partial(self._gradients, phase), phase.update)
        stages = dividing.Stages._make(map(products_in(self.precision), functions))
        return dividing.compile_step(
            stages, self.config, self.mesh, phase.changes_network, compiler_options(self._kernels)
        )

    def _gradients(self, phase: Phase, state: State, part: Batch) -> Any:
        return phase.gradients(self, state, taught(part, self._teacher, self.precision) if self._teacher else part)

    def _batch(self, state: State, frames: Frames | Patches) -> Batch:
        return make_batch(frames, state.key, state.step, self.config)
