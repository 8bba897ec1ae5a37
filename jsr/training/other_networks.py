"""The trained networks that a config names: the one that it starts from, and its teacher."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jsr import models
from jsr.backends.shortcuts import intercepted, shortcuts
from jsr.config import Config
from jsr.data.augment import Batch
from jsr.errors import InputError
from jsr.inference.loading import load_network
from jsr.inference.model import Network


def _load(config: Config, setting: str, alike: tuple[str, ...]) -> Network | None:
    """The network that `setting` names, if any. It must agree with the config on the settings in `alike`."""
    ours = config.flat()
    if not (name := ours[setting]):
        return None
    try:
        network = load_network(name)
    except InputError as error:
        raise InputError(f"{setting}: {error}") from error
    theirs = network.config.flat()
    for key in alike:
        if theirs.get(key) != ours.get(key):
            raise InputError(f"{setting}: {name} has {key}={theirs.get(key)}, but this config has {ours.get(key)}.")
    return network


def load_starting_weights(config: Config, say: Callable[[str], None]) -> models.Weights:
    """The weights of train.init_from that fit. Another scale or channel count changes only the outer layers."""
    trunk = ("model.name", "model.width", "model.blocks", "model.groups", "model.features")
    if not (source := _load(config, "train.init_from", trunk)):
        return {}
    name, shapes = config.train.init_from, models.weight_shapes(config)
    weights = {key: array for key, array in source.weights.items() if shapes.get(key) == array.shape}
    if not weights:
        raise InputError(f"train.init_from: no layer of {name} fits this config's network.")
    fresh = sorted({key.split("/")[0] for key in shapes.keys() - weights.keys()})
    say(f"Starting from {name} (×{source.scale})" + (f"; new layers: {', '.join(fresh)}." if fresh else "."))
    return weights


def load_teacher(config: Config) -> Network | None:
    """It gets the pupil's own patches, so both must take them in the same form."""
    teacher = _load(config, "train.teacher", ("scale", "model.channels", "model.normalise"))
    if teacher and (side := config.data.lr_patch) % (multiple := models.size_multiple(teacher.config)):
        name = config.train.teacher
        raise InputError(f"train.teacher: {name} needs a multiple of {multiple}, and data.lr_patch is {side}.")
    return teacher


def taught(batch: Batch, teacher: Network, precision: str) -> Batch:
    """The teacher's results take the place of the truth."""
    variables = jax.tree.map(jnp.asarray, models.variables(teacher.weights))
    with intercepted(shortcuts()):
        return batch._replace(hr=models.apply(models.build(teacher.config, precision), variables, batch.lr))
