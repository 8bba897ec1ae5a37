"""Holding stored weights against the code at hand: whether they fit it, and whether it has been edited since."""

import contextlib
import dataclasses
import sys
import warnings
from pathlib import Path

import numpy as np

from jsr import probe, runtime
from jsr.backends import optional
from jsr.config import Config
from jsr.config.registry import NETWORKS
from jsr.errors import InputError, JsrWarning, first_few
from jsr.io.weights import WeightsFile, read_weights, write_weights
from jsr.probe import Probe

SHIPPED = Path(__file__).parents[1] / "weights"


def probe_of(config: Config, weights: dict[str, np.ndarray]) -> Probe:
    """Runs the Flax module on the probe."""
    output = optional("flax").plainly(config, weights, probe.image(config.model.channels))
    source = probe.STOCK_SOURCE * NETWORKS.is_stock(NETWORKS[config.model.name])
    return Probe(output, source, probe.digest(config.nested(), weights))


def verified(name: str, file: WeightsFile) -> WeightsFile:
    """The file with a checked config, and with the probe that the code at hand gives. It warns if that is another."""
    digest = probe.digest(file.config.nested(), file.weights)
    cached = runtime.cache_folder() / "probes" / f"{probe.STOCK_SOURCE}-{digest}.safetensors"
    # The files' hash speaks for the networks only until they are imported, since a program may then patch them.
    if untouched := "jsr.models" not in sys.modules:
        if file.probe and (file.probe.source, file.probe.digest) == (probe.STOCK_SOURCE, digest):
            return file
        with contextlib.suppress(InputError):
            verdict = read_weights(cached)
            warn_if_edited(name, file.config, verdict.notes["distance"])
            return file._replace(
                config=dataclasses.replace(file.config, model=verdict.config.model), probe=verdict.probe
            )
    config = _fitting_config(name, file)
    found = probe_of(config, file.weights)
    distance = probe.distance(found.output, file.probe.output) if file.probe else _distance_from_stock(config)
    warn_if_edited(name, config, distance)
    if untouched and found.source:
        with contextlib.suppress(OSError):
            write_weights(cached, WeightsFile(config, {}, {"distance": distance}, found))
    return file._replace(config=config, probe=found)


def warn_if_edited(name: str, config: Config, distance: float) -> None:
    if distance > probe.TOLERANCE:
        message = (
            f"The network {config.model.name} has been edited since {name} was trained: its output on the probe is off "
            f"by {distance:.1e}. The edited code runs. Undo the edit, or train again."
        )
        warnings.warn(message, JsrWarning, stacklevel=2)


def _fitting_config(name: str, file: WeightsFile) -> Config:
    from jsr import models

    try:
        config = file.config.replace({})
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    expected, found = models.weight_shapes(config), {key: array.shape for key, array in file.weights.items()}
    if wrong := sorted({key for key, _ in expected.items() ^ found.items()}):
        raise InputError(
            f"{name} does not fit the network {config.model.name}: {first_few(wrong)} missing, extra or misshapen. "
            "The network has been edited since training, or the file is damaged."
        )
    if broken := [key for key, array in file.weights.items() if not np.isfinite(array).all()]:
        raise InputError(f"{name} is damaged: {first_few(broken)} not finite.")
    return config


def _distance_from_stock(config: Config) -> float:
    """A file without a probe is from the stock code of 0.4 or before. A tiny network of that code stands in for it."""
    if not (path := SHIPPED / "stock" / f"{config.model.name}.safetensors").exists():
        return 0.0
    stock = read_weights(path)
    assert stock.probe
    return probe.distance(probe_of(stock.config, stock.weights).output, stock.probe.output)
