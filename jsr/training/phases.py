"""A run is a list of phases. Each has its own objective and optimiser, and the loop treats them all alike."""

import abc
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jsr.config import Config
from jsr.data.augment import Batch
from jsr.io.weights import BEFORE_ATG
from jsr.models import atg
from jsr.training.optimizers import make_optimizer, make_schedule
from jsr.training.stacking import Stacks
from jsr.training.state import State

METRICS = ("loss", "squared_error", "gradient_norm", "learning_rate")  # An update returns them as one vector.
_LOCALISER_PIECES, _LOCALISER_RATE = 256, 2e-3


class Learner(Protocol):
    """What a phase asks of the trainer, which knows the network."""

    def predict(self, weights: Stacks, fixed: Stacks, lr: Array, key: Array | None = None) -> tuple[Array, Array]: ...


class Phase(abc.ABC):
    name: str
    purpose: str
    changes_network = True  # Otherwise there is nothing new to validate, and the batch is not divided.
    keeps = ""  # A weights file for the network as this phase leaves it.
    schedule: optax.Schedule
    optimizer: optax.GradientTransformation

    def __init__(self, config: Config, start: int, steps: int) -> None:
        self.config, self.start, self.stop = config, start, start + steps

    @abc.abstractmethod
    def begin(self, state: State) -> State:
        """The state as the first update needs it."""

    @abc.abstractmethod
    def gradients(self, learner: Learner, state: State, part: Batch) -> Any:
        """What one part of the batch contributes. The trainer averages it over the parts and the devices."""

    @abc.abstractmethod
    def update(self, state: State, found: Any) -> tuple[State, Float[Array, " metrics"]]: ...

    def _descend(self, state: State, weights: Any, errors: Any, gradients: Any) -> tuple[Any, State, Array]:
        updates, optimizer = self.optimizer.update(gradients, state.optimizer, weights)
        metrics = jnp.array([*errors, optax.tree.norm(gradients), self.schedule(state.step - self.start)])
        return optax.apply_updates(weights, updates), state._replace(step=state.step + 1, optimizer=optimizer), metrics


def _own_key(state: State) -> Array:
    """Batches use the steps from 0 up, and these the ones from −1 down."""
    return jax.random.fold_in(state.key, -1 - state.step)


def pixel_loss(sr: Array, batch: Batch, use_rms: Array | bool) -> tuple[Array, Array]:
    """The loss and the mean squared error, as shares of the pictures' full range. Both are means over the pairs."""
    error = (sr - batch.hr) * batch.to_hr(batch.weight)
    squared = jnp.square(error).mean((1, 2, 3))
    rms = jnp.sqrt(squared + 1e-10)  # A flat patch may have no error, and √ has no slope there.
    return jnp.where(use_rms, rms.mean(), jnp.abs(error).mean()), squared.mean()


class Main(Phase):
    name, purpose = "main", "training the network"

    def __init__(self, config: Config, start: int, steps: int) -> None:
        super().__init__(config, start, steps)
        self.schedule = self._schedule()
        self.optimizer = make_optimizer(config, self.schedule)

    def begin(self, state: State) -> State:
        return state._replace(weights=state.average, optimizer=self.optimizer.init(state.weights))

    def gradients(self, learner: Learner, state: State, part: Batch) -> Any:
        return jax.value_and_grad(lambda weights: self._loss(learner, state, weights, part), has_aux=True)(
            state.weights
        )

    def update(self, state: State, found: Any) -> tuple[State, Float[Array, " metrics"]]:
        done = state.step - self.start
        weights, state, metrics = self._descend(state, state.weights, *found)
        # Early on the average forgets faster, or the start would linger in it.
        decay = jnp.minimum(self.config.train.ema, (done + 1) / (done + 10))
        average: Any = optax.incremental_update(weights, state.average, 1 - decay)
        return state._replace(weights=weights, average=average), metrics

    def _schedule(self) -> optax.Schedule:
        return make_schedule(self.config)

    def _loss(self, learner: Learner, state: State, weights: Stacks, part: Batch) -> tuple[Array, Array]:
        settings = self.config.train
        sr, own_loss = learner.predict(weights, state.fixed, part.lr, _own_key(state) if settings.contrastive else None)
        loss, squared_error = pixel_loss(sr, part, state.step >= round(settings.steps * (1 - settings.rms_share)))
        counts = state.step >= round(settings.steps * settings.contrastive_from)
        return loss + jnp.where(counts, settings.contrastive * own_loss, 0), squared_error


class Localisation(Phase):
    name, purpose = "localiser", "training ATG's localiser on known warps"
    changes_network = False

    def __init__(self, config: Config, start: int, steps: int) -> None:
        super().__init__(config, start, steps)
        self.schedule = optax.linear_schedule(_LOCALISER_RATE, 0, steps)
        self.optimizer = optax.adam(self.schedule)

    def begin(self, state: State) -> State:
        pieces = (jnp.zeros((1, side, side, self.config.model.channels)) for side in (atg.PIECE, atg.TRUTH))
        helper = dict(atg.Localiser().init(_own_key(state), *pieces))
        return state._replace(helper=helper, optimizer=self.optimizer.init(helper["params"]))

    def gradients(self, learner: Learner, state: State, part: Batch) -> Any:
        predicted, truth, maps = atg.exercises(_own_key(state), part.hr, _LOCALISER_PIECES)

        def loss(weights: Any) -> tuple[Array, Any]:
            variables = state.helper | {"params": weights}
            found, statistics = atg.Localiser().apply(variables, predicted, truth, True, mutable="batch_stats")
            return jnp.square(found - maps).mean(), (found, statistics)

        (error, (found, statistics)), gradients = jax.value_and_grad(loss, has_aux=True)(state.helper["params"])
        return (error, jnp.square(atg.warp(truth, found) - atg.warp(truth, maps)).mean()), gradients, statistics

    def update(self, state: State, found: Any) -> tuple[State, Float[Array, " metrics"]]:
        errors, gradients, statistics = found
        weights, state, metrics = self._descend(state, state.helper["params"], errors, gradients)
        return state._replace(helper={"params": weights, **statistics}), metrics


class AdaptiveTargets(Main):
    name, purpose = "atg", "fine-tuning against adaptive targets"

    def _schedule(self) -> optax.Schedule:
        return optax.constant_schedule(self.config.atg.learning_rate)

    def _loss(self, learner: Learner, state: State, weights: Stacks, part: Batch) -> tuple[Array, Array]:
        sr, _ = learner.predict(weights, state.fixed, part.lr)
        moved = part._replace(hr=atg.adaptive_target(state.helper, sr, part.hr))
        return pixel_loss(sr, moved, False)[1], pixel_loss(sr, part, False)[1]


def plan(config: Config) -> list[Phase]:
    steps = config.train.steps
    phases: list[Phase] = [Main(config, 0, steps)]
    if config.atg.share:
        phases[0].keeps = BEFORE_ATG
        for kind, share in ((Localisation, config.atg.localiser_share), (AdaptiveTargets, config.atg.share)):
            phases.append(kind(config, phases[-1].stop, max(1, round(share * steps))))
    return phases
