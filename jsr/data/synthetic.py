"""Made-up thermal scenes, so that training works with no data: dead leaves, hot objects and sensor noise."""

from typing import Literal

import numpy as np
import scipy
from PIL import Image, ImageDraw

from jsr.units import cast

type Split = Literal["train", "val", "test"]

# No scene is in two splits.
SEEDS: dict[Split, range] = {"train": range(96), "val": range(1000, 1004), "test": range(2000, 2008)}
HEIGHT, WIDTH = 288, 384
_OVERSAMPLING = 2


def scene(seed: int) -> np.ndarray:
    """One 8-bit grey frame, (HEIGHT, WIDTH, 1)."""
    rng = np.random.default_rng(seed)
    canvas = Image.new("F", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING), 100)
    contrast = rng.uniform(12, 35)
    # Many small leaves and a few large ones give the spread of sizes that real scenes have.
    for radius in 1 / rng.uniform(1 / 300, 1 / rng.uniform(6, 24), 600):
        _draw_leaf(canvas, rng, radius, 100 + contrast * rng.normal())
    for _ in range(rng.integers(3, 12)):
        _draw_leaf(canvas, rng, rng.uniform(5, 45), rng.uniform(180, 245))

    radiance = scipy.ndimage.gaussian_filter(np.asarray(canvas), rng.uniform(0.8, 2.0))  # The lens.
    frame = Image.fromarray(radiance).reduce(_OVERSAMPLING)  # The detector.
    signal = np.array(frame, np.float64)
    for cells in (4, 24, 96):  # Surfaces are not evenly warm.
        warmth = Image.fromarray(rng.normal(size=(cells, cells)).astype(np.float32))
        signal += np.asarray(warmth.resize(frame.size, Image.Resampling.BICUBIC)) * rng.uniform(0, 25) / cells**0.6
    noise = rng.uniform(0.2, 1.2) * rng.normal(size=signal.shape)
    column_stripes = rng.uniform(0, 0.4) * rng.normal(size=WIDTH)
    return cast(signal + noise + column_stripes, np.uint8)[..., None]


def _draw_leaf(canvas: Image.Image, rng: np.random.Generator, radius: float, level: float) -> None:
    """An ellipse or a rectangle, half of them nearly upright as built things are."""
    corners = 32 if rng.random() < 0.4 else 4
    outline = np.exp(2j * np.pi * (np.arange(corners) + 0.5) / corners)
    outline = radius * (outline.real + 1j * rng.uniform(0.04, 1) * outline.imag)
    angle = rng.uniform(0, np.pi) if rng.random() < 0.5 else np.pi / 2 * rng.integers(2) + 0.07 * rng.normal()
    points = outline * np.exp(1j * angle) + complex(rng.uniform(0, canvas.width), rng.uniform(0, canvas.height))
    ImageDraw.Draw(canvas).polygon(points.view(np.float64).tolist(), fill=level)
