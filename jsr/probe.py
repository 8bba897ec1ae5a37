"""The probe: a small fixed image, and what a network's Flax module gives for it. Other forms must give the same."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SIZE = (17, 21)  # Odd, and no tile's.
TOLERANCE = 1e-5  # As a share of the output's largest value.

_PACKAGE = Path(__file__).parent


def source_hash(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:16]


STOCK_SOURCE = source_hash([*(_PACKAGE / "models").rglob("*.py"), _PACKAGE / "resampling.py"])


class Probe(NamedTuple):
    output: np.ndarray
    source: str = ""  # STOCK_SOURCE as it was then. A user's network has none, since its code may lie anywhere.
    digest: str = ""  # Of the settings and the weights that gave the output.


def image(channels: int) -> np.ndarray:
    """Noise on a slope, with a hot and a cold pixel. By arithmetic alone, so that no library's release changes it."""
    rows, columns, bands = np.indices((*SIZE, channels))
    noise = ((rows * 61 + columns * 37 + bands * 17 + 5) ** 3 % 251) / 251
    values = noise + columns / SIZE[1] - rows / SIZE[0] - 0.25
    values[5, 14], values[12, 4] = 6, -4
    return values.astype(np.float32)


def distance(found: np.ndarray, wanted: np.ndarray) -> float:
    """The largest difference, on the scale of TOLERANCE. It is infinite where the two cannot be compared."""
    if found.shape != wanted.shape or not (np.isfinite(found).all() and np.isfinite(wanted).all()):
        return np.inf
    return float(np.abs(found - wanted).max() / max(np.abs(wanted).max(), 1))


def digest(settings: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> str:
    shapes = {name: (array.shape, array.dtype.name) for name, array in weights.items()}
    found = hashlib.sha256(json.dumps([settings["scale"], settings["model"], shapes], sort_keys=True).encode())
    for name in sorted(weights):
        found.update(np.ascontiguousarray(weights[name]).data)
    return found.hexdigest()[:16]
