"""Shapes cut from photographs and pasted over one another: new edges and corners, where photographs are few."""

from collections.abc import Sequence

import numpy as np
import scipy
from PIL import Image, ImageDraw

from jsr.data.resize import imresize

_OVERSAMPLING = 2
_MARGIN = 8  # Room for the widest stroke.


def collage(tiles: Sequence[np.ndarray], side: int, rng: np.random.Generator) -> np.ndarray:
    """An 8-bit colour picture of this side, from two to four of the tiles."""
    fine = side * _OVERSAMPLING
    chosen = rng.choice(len(tiles), rng.integers(2, 5), replace=False)
    sources = [Image.fromarray(tiles[index]).resize((fine, fine), Image.Resampling.BICUBIC) for index in chosen]
    canvas = sources[0].copy()
    for _ in range(rng.integers(80, 500)):
        mask = _mask(_outline(rng), rng)
        left, top = (int(rng.integers(0, max(1, fine - length))) for length in mask.size)
        piece = sources[rng.integers(len(sources))].crop((left, top, left + mask.width, top + mask.height))
        across, down = rng.uniform(0, fine, 2) - np.divide(mask.size, 2)
        canvas.paste(piece, (int(across), int(down)), mask)
    blur = rng.uniform(0.5, 1.6)  # A lens's.
    seen = scipy.ndimage.gaussian_filter(np.asarray(canvas, np.float32), (blur, blur, 0))
    return imresize(seen.round().astype(np.uint8), side, side)


def _outline(rng: np.random.Generator) -> np.ndarray:
    """A rectangle's or a blob's, as complex numbers. Most are small."""
    radius = 1 / rng.uniform(1 / 260, 1 / rng.uniform(10, 40))
    if rng.random() < 0.4:
        points = np.exp(2j * np.pi * (np.arange(4) + 0.5) / 4)
    else:
        angles, orders = 2 * np.pi * np.arange(64) / 64, np.arange(2, 6)[:, None]
        bulges = rng.normal(size=(4, 1)) * 0.25 / orders * np.cos(orders * angles + rng.uniform(0, 7, (4, 1)))
        points = np.exp(1j * angles + bulges.sum(0))
    return radius * (points.real + 1j * rng.uniform(0.05, 1) * points.imag) * np.exp(1j * rng.uniform(0, 7))


def _mask(outline: np.ndarray, rng: np.random.Generator) -> Image.Image:
    """The outline filled, or at times only drawn."""
    outline = outline - complex(outline.real.min() - _MARGIN, outline.imag.min() - _MARGIN)
    mask = Image.new("L", (int(outline.real.max()) + _MARGIN + 1, int(outline.imag.max()) + _MARGIN + 1))
    points = outline.view(np.float64).tolist()
    if rng.random() < 0.25:
        ImageDraw.Draw(mask).line(points + points[:2], fill=255, width=int(rng.integers(2, 14)), joint="curve")
    else:
        ImageDraw.Draw(mask).polygon(points, fill=255)
    return mask
