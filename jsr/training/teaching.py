"""Learning from another network, whose results take the place of the truth."""

import jax
import jax.numpy as jnp

from jsr import models
from jsr.backends.shortcuts import intercepted, shortcuts
from jsr.config import Config
from jsr.data.augment import Batch
from jsr.errors import InputError
from jsr.inference.loading import load_network
from jsr.inference.model import Network


def load_teacher(config: Config) -> Network | None:
    """It gets the pupil's own patches, so both must take them in the same form."""
    if not (name := config.train.teacher):
        return None
    try:
        teacher = load_network(name)
    except InputError as error:
        raise InputError(f"train.teacher: {error}") from error
    theirs, ours = teacher.config.flat(), config.flat()
    for key in ("scale", "model.channels", "model.normalise"):
        if theirs[key] != ours[key]:
            raise InputError(f"train.teacher: {name} has {key}={theirs[key]}, but this config has {ours[key]}.")
    if (side := config.data.lr_patch) % (multiple := models.size_multiple(teacher.config)):
        raise InputError(f"train.teacher: {name} needs a multiple of {multiple}, and data.lr_patch is {side}.")
    return teacher


def taught(batch: Batch, teacher: Network, precision: str) -> Batch:
    variables = jax.tree.map(jnp.asarray, models.variables(teacher.weights))
    with intercepted(shortcuts()):
        return batch._replace(hr=models.apply(models.build(teacher.config, precision), variables, batch.lr))
