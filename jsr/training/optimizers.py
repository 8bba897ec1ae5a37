"""Learning-rate schedules and optimisers, over stacked weights."""

import math

import jax
import optax

from jsr.config import Config
from jsr.training.stacking import Stacks

_NARROWEST_HIDDEN = 4  # The first and last layers have an image's channels on one side: at most 3.


def make_schedule(config: Config) -> optax.Schedule:
    """The rate of the update that follows `step` finished ones. It scales with train.steps."""
    settings, steps = config.optimizer, config.train.steps
    rate, warmup = settings.learning_rate, round(settings.warmup * steps)
    if settings.schedule == "halving":
        decay = optax.exponential_decay(rate, max(1, round(settings.halve_every * steps)), 0.5, staircase=True)
    else:
        falling = min(math.ceil(settings.cooldown * steps), steps - warmup)
        begin = steps - warmup - falling
        if settings.schedule == "linear":
            decay = optax.linear_schedule(rate, 0, falling, transition_begin=begin)
        else:
            cosine = optax.cosine_decay_schedule(rate, max(falling, 1))
            decay = optax.join_schedules([optax.constant_schedule(rate), cosine], [begin])
    if not warmup:
        return decay
    return optax.join_schedules([optax.linear_schedule(rate / (warmup + 1), rate, warmup), decay], [warmup])


def make_optimizer(config: Config, schedule: optax.Schedule) -> optax.GradientTransformation:
    settings = config.optimizer
    if settings.name == "muon":
        optimizer = optax.contrib.muon(
            schedule,
            weight_decay=settings.weight_decay,
            consistent_rms=0.2,
            muon_weight_dimension_numbers=_hidden_kernels,
            adam_b1=settings.beta1,
            adam_b2=settings.beta2,
            adam_weight_decay=settings.weight_decay,
        )
    else:
        decay = settings.weight_decay if settings.name == "adamw" else 0.0
        optimizer = optax.adamw(schedule, settings.beta1, settings.beta2, weight_decay=decay)
    return optax.chain(optax.clip_by_global_norm(settings.clip_norm), optimizer) if settings.clip_norm else optimizer


def _hidden_kernels(stacks: Stacks) -> Stacks:
    """Muon sees each hidden kernel as (taps × inputs, outputs). Adam takes the rest."""

    def as_matrix(stack: jax.Array) -> optax.contrib.MuonDimensionNumbers | None:
        if stack.ndim < 3 or min(stack.shape[-2:]) < _NARROWEST_HIDDEN:
            return None
        return optax.contrib.MuonDimensionNumbers(tuple(range(1, stack.ndim - 1)), stack.ndim - 1)

    return jax.tree.map(as_matrix, stacks)
