"""A scene to try the page on."""

from pathlib import Path

import numpy as np

from jsr.data import synthetic
from jsr.io import formats
from jsr.io.raster import Raster
from jsr.temperatures import CELSIUS

NOTE = "A synthetic scene. Its temperatures are made up."


def write(folder: Path) -> None:
    """One that no shipped weights were trained on, as a sensor of half its size would see it."""
    levels = synthetic.scene(synthetic.SEEDS["test"][0])
    seen = levels.reshape(len(levels) // 2, 2, -1, 2, 1).mean((1, 3), dtype=np.float32)
    formats.TIFF.write(folder / "synthetic_scene.tif", [Raster(4 + seen / 5, unit=CELSIUS)])
