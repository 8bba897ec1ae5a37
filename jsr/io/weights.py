"""The weights file: safetensors, with a format number, the config, notes and the probe in its metadata."""

import base64
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from jsr.config import Config
from jsr.errors import InputError
from jsr.io.files import local_copy, whole_or_nothing
from jsr.probe import Probe

FORMAT = 1
# What a run's folder holds, in the order that loading it prefers.
BEST, LATEST = "best.safetensors", "latest.safetensors"
BEFORE_ATG = "before_atg.safetensors"
TORCH_SUFFIXES = (".pt", ".pth", ".ckpt")


class NotOursError(InputError):
    """A sound file that jsr did not write. It may be another tool's model."""


class WeightsFile(NamedTuple):
    config: Config
    weights: dict[str, np.ndarray]
    notes: dict[str, Any]  # The step, and the validation score if there is one.
    probe: Probe | None = None


def write_weights(path: Path, file: WeightsFile) -> None:
    # One key, because safetensors writes several in a random order, and equal weights should be equal files.
    header = {"format": FORMAT, "config": file.config.nested(), "notes": file.notes}
    if file.probe:  # Not among the arrays, which other programs take for weights.
        output = base64.b64encode(file.probe.output.astype("<f4").tobytes()).decode()
        header["probe"] = file.probe._asdict() | {"output": output, "shape": file.probe.output.shape}
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {name: np.asarray(array, order="C") for name, array in file.weights.items()}
    with whole_or_nothing(path) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, {"jsr": json.dumps(header)}))


def read_weights(path: Path) -> WeightsFile:
    """The file as it is stored. Nothing in it has been held against its network yet."""
    try:
        with local_copy(path) as copy, safetensors.safe_open(copy, "numpy") as file:
            if "jsr" not in (file.metadata() or {}):
                raise NotOursError(f"{path} holds no jsr config.")
            header = json.loads(file.metadata()["jsr"])
            if header["format"] > FORMAT:
                raise InputError(f"it has format {header['format']}, and this jsr reads up to {FORMAT}; upgrade jsr")
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        if probe := header.get("probe"):
            output = np.frombuffer(base64.b64decode(probe["output"]), "<f4").reshape(probe["shape"])
            probe = Probe(output, probe["source"], probe["digest"])
        return WeightsFile(Config.unchecked(header["config"]), weights, header["notes"], probe)
    except NotOursError:
        raise
    except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read as jsr weights: {str(error).rstrip('.')}.") from error
