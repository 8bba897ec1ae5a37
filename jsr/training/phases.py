"""A run is a list of phases. Each has its own objective and optimiser, and the loop treats them all alike."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jsr.config import Config
from jsr.data.augment import Batch
from jsr.io.weights import BEFORE_ATG
from jsr.models import atg
from jsr.training import losses
from jsr.training.optimizers import make_optimizer, make_schedule
from jsr.training.stacking import Stacks
from jsr.training.state import State

METRICS = ("loss", "squared_error", "gradient_norm", "learning_rate")  # An update's vector, before the loss's terms.
_LOCALISER_PIECES, _LOCALISER_RATE = 256, 2e-3


class Prediction(NamedTuple):
    sr: Array
    own_loss: Array  # The mean of the losses that the network puts on itself.
    statistics: Stacks  # Those of `State.fixed` that the call has changed, as batch norm does.


class Learner(Protocol):
    """What a phase asks of the trainer, which knows the network."""

    def predict(self, weights: Stacks, fixed: Stacks, lr: Array, key: Array, own_loss: bool = False) -> Prediction: ...


class Phase(abc.ABC):
    name: str
    purpose: str
    changes_network = True  # Otherwise there is nothing new to validate, and the batch is not divided.
    keeps = ""  # A weights file for the network as this phase leaves it.
    terms: Sequence[losses.Term] = ()
    schedule: optax.Schedule
    optimizer: optax.GradientTransformation

    def __init__(self, config: Config, start: int, steps: int) -> None:
        self.config, self.start, self.stop = config, start, start + steps

    @property
    def metrics(self) -> tuple[str, ...]:
        return (*METRICS, *(f"loss_{term.name}" for term in self.terms))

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
        metrics = jnp.array(
            [*errors[:2], optax.tree.norm(gradients), self.schedule(state.step - self.start), *errors[2:]]
        )
        return optax.apply_updates(weights, updates), state._replace(step=state.step + 1, optimizer=optimizer), metrics


def _own_key(state: State) -> Array:
    """Batches use the steps from 0 up, and these the ones from −1 down."""
    return jax.random.fold_in(state.key, -1 - state.step)


def _in_full_range(sr: Array, batch: Batch) -> tuple[Array, Array]:
    """The result and the truth as a loss takes them."""
    weight = batch.to_hr(batch.weight)
    return sr * weight, batch.hr * weight


class Main(Phase):
    name, purpose = "main", "training the network"

    def __init__(self, config: Config, start: int, steps: int) -> None:
        super().__init__(config, start, steps)
        self.schedule, self.terms = self._schedule(), self._terms()
        self.optimizer = make_optimizer(config, self.schedule)

    def begin(self, state: State) -> State:
        return state._replace(weights=state.average, optimizer=self.optimizer.init(state.weights))

    def gradients(self, learner: Learner, state: State, part: Batch) -> Any:
        return jax.value_and_grad(lambda weights: self._loss(learner, state, weights, part), has_aux=True)(
            state.weights
        )

    def update(self, state: State, found: Any) -> tuple[State, Float[Array, " metrics"]]:
        done, ((loss, (errors, statistics)), gradients) = state.step - self.start, found
        weights, state, metrics = self._descend(state, state.weights, [loss, *errors], gradients)
        # Early on the average forgets faster, or the start would linger in it.
        decay = jnp.minimum(self.config.train.ema, (done + 1) / (done + 10))
        average: Any = optax.incremental_update(weights, state.average, 1 - decay)
        return state._replace(weights=weights, average=average, fixed=state.fixed | statistics), metrics

    def _schedule(self) -> optax.Schedule:
        return make_schedule(self.config)

    def _terms(self) -> list[losses.Term]:
        return losses.parse(self.config.train.loss)

    def _loss(self, learner: Learner, state: State, weights: Stacks, part: Batch) -> tuple[Array, Any]:
        """The loss, and beside it the mean squared error, each term, and the network's statistics."""
        settings = self.config.train
        sr, own_loss, statistics = learner.predict(
            weights, state.fixed, part.lr, _own_key(state), bool(settings.contrastive)
        )
        pair = _in_full_range(sr, part)
        values = {term.name: term.function(*pair) for term in self.terms}
        used = dict(values)
        if settings.rms_share and "l1" in used:
            late = state.step >= round(settings.steps * (1 - settings.rms_share))
            used["l1"] = jnp.where(late, losses.rms(*pair), used["l1"])
        counts = state.step >= round(settings.steps * settings.contrastive_from)
        loss = jnp.where(counts, settings.contrastive * own_loss, 0) + sum(t.weight * used[t.name] for t in self.terms)
        return loss, ([losses.l2(*pair), *values.values()], statistics)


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

    def _terms(self) -> list[losses.Term]:
        return []

    def _loss(self, learner: Learner, state: State, weights: Stacks, part: Batch) -> tuple[Array, Any]:
        sr, _, statistics = learner.predict(weights, state.fixed, part.lr, _own_key(state))
        moved = part._replace(hr=atg.adaptive_target(state.helper, sr, part.hr))
        return losses.l2(*_in_full_range(sr, moved)), ([losses.l2(*_in_full_range(sr, part))], statistics)


def plan(config: Config) -> list[Phase]:
    steps = config.train.steps
    phases: list[Phase] = [Main(config, 0, steps)]
    if config.atg.share:
        phases[0].keeps = BEFORE_ATG
        for kind, share in ((Localisation, config.atg.localiser_share), (AdaptiveTargets, config.atg.share)):
            phases.append(kind(config, phases[-1].stop, max(1, round(share * steps))))
    return phases
