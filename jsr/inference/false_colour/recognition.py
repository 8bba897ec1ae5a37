"""Whether a picture's colours lie along one palette, judged from a few thousand of its pixels."""

import functools
from typing import NamedTuple

import numpy as np

from jsr import palettes
from jsr.inference.false_colour import curves
from jsr.inference.false_colour.curves import norm

# Makers also give these names to palettes too far from ours to be reached by bending.
_VARIANTS = (
    ("ironbow", "0:000000 50:800080 100:ff0000 200:ffff00 255:ffffff"),
    ("ironbow", "0:100030 30:6810c8 76:e00cc8 116:ff1478 146:ff3828 186:ff9840 220:ffff90 255:ffffff"),
    ("rainbow", "0:000000 42:0000ff 85:00ffff 128:00ff00 170:ffff00 212:ff0000 255:ffffff"),
    ("rainbow", "0:000000 50:0000ff 100:00c800 150:ffff00 200:ff0000 255:ffffff"),
    ("rainbow", "0:8000ff 64:00b4ec 128:80ffb4 192:ffb460 255:ff0000"),
    ("arctic", "0:000040 60:0040e0 120:50c8f8 160:b0a070 200:f8b010 255:ffffe0"),
)
_IN_CAMERAS = ("ironbow", "rainbow", "rainbow-hc", "lava", "arctic")
_SAMPLES, _FEWEST_SAMPLES = 4096, 200
# Tolerance and stiffness: first move the whole curve, then its corners.
_FIT = ((40, 24), (40, 12), (40, 6), (30, 4), (20, 3), (12, 3), (6, 2))
_COARSE = 6  # Every sixth level is enough to rank the known palettes.
_STRETCH = 16  # The length of curve that counts as one colour.
_WIDEST_GAP = 5  # In stretches.
_VIVID = 60  # The least difference between channels at which a colour has a hue.
_FARTHEST = 28  # How far a maker's version may lie from a known palette, on average.


class Palette(NamedTuple):
    """`curve` holds the colours as this picture has them. Which of its ends is hot cannot be known."""

    name: str
    curve: np.ndarray


class _Sample(NamedTuple):
    colours: np.ndarray
    roughness: np.ndarray


class _Gamut(NamedTuple):
    """The stretches of a curve that a picture uses. Their weights favour the rare ones, such as a hot spot's."""

    colours: np.ndarray
    weights: np.ndarray

    def length(self) -> float:
        return _STRETCH * np.exp(-self.weights @ np.log(self.weights))

    def saturation(self) -> float:
        return self.weights @ np.ptp(self.colours, axis=1)

    def hues(self) -> float:
        """The arc of the colour wheel that holds the vivid colours, in degrees."""
        red, green, blue = self.colours[np.ptp(self.colours, axis=1) > _VIVID].T
        angles = np.sort(np.degrees(np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue)))
        return max(360 - np.diff(angles, append=angles[0] + 360).max(), 0) if len(angles) else 0

    def distance(self, curve: np.ndarray) -> float:
        return self.weights @ curves.distance(curve, self.colours)

    def leeway(self) -> float:
        """How far from a known palette these colours may lie.

        Sunsets and flames also follow a curve, but a short or dull one, or one of few hues.
        """
        vivid_length = self.length() * self.saturation() / 150
        return min((vivid_length - 100) / 13, _FARTHEST) * min(self.hues() / 150, 1) ** 2


def recognise(pixels: np.ndarray) -> Palette | None:
    """The palette through which an (h, w, 3) uint8 picture was saved. Photographs and grey pictures have none."""
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or min(pixels.shape[:2]) < 3:
        return None
    sample = _sample(pixels)
    if len(sample.colours) < _FEWEST_SAMPLES or (np.ptp(sample.colours, axis=1) > _VIVID).mean() < 0.03:
        return None
    calm = _calm(sample)
    lossless = _is_lossless(sample)
    starts = _likely_palettes(calm[:: len(calm) // 400 + 1], lossless)
    if (starts or lossless) and (traced := curves.trace(calm)) is not None:
        starts.append(Palette("", traced))
    if not starts:
        return None

    def misfit(palette: Palette) -> float:
        # A known palette wins a close match, since it also has the colours that the sample missed.
        return curves.distance(palette.curve, sample.colours).clip(curves.ROUNDING, 12).mean() * (
            1 if palette.name else 1.2
        )

    curve = min((Palette(name, curves.fit(start, calm, _FIT)) for name, start in starts), key=misfit).curve
    return _judge(curve, sample)


def _judge(curve: np.ndarray, sample: _Sample) -> Palette | None:
    levels = curves.locate(curve, sample.colours)
    distances = norm(sample.colours - curves.paint(curve, levels))
    on_curve = distances < 4 + sample.roughness / 4  # Codecs and resizing move the colours at edges.
    if on_curve.mean() < 1 / 3 or not (gamut := _gamut(curve, levels[on_curve])):
        return None
    # Some cameras write their palette in video's range, without the darkest and brightest values.
    versions = _known() + [Palette(name, 16 + 219 / 255 * known) for name, known in _known() if name in _IN_CAMERAS]
    distance, name = min((gamut.distance(known), name) for name, known in versions)
    # The fewer pixels keep to the curve, the closer it must be to a known one.
    if distance < gamut.leeway() * min(on_curve.mean() / 0.65, 1):
        return Palette(name, curve)
    # No photograph keeps to a curve exactly, unless it is toned in one hue. A drawn gradient does, but has no texture.
    exact = (distances < curves.ROUNDING).sum() > max(0.6 * len(distances), 0.85 * (distances < 40).sum())
    textured = np.median(sample.roughness) > 3
    if exact and textured and gamut.length() > 130 and gamut.saturation() > 90 and gamut.hues() > 30:
        return Palette(name if distance < _FARTHEST else "custom", curve)
    return None


@functools.cache
def _known() -> list[Palette]:
    every = (
        Palette(name, palettes.between(stops).astype(np.float32))
        for name, stops in (*palettes.STOPS.items(), *_VARIANTS)
    )
    return [palette for palette in every if np.ptp(palette.curve, axis=1).any()]


def _sample(pixels: np.ndarray) -> _Sample:
    """Evenly scattered pixels, less those of flat places: a margin or a clipped sky says nothing."""
    height, width = pixels.shape[0] - 2, pixels.shape[1] - 2
    index = np.arange(min(_SAMPLES, height * width))
    rows, columns = 1 + index * height // len(index), 1 + (index * (5**0.5 - 1) / 2 % 1 * width).astype(np.intp)
    colours = pixels[rows, columns].astype(np.float32)
    roughness = np.mean([norm(pixels[rows + y, columns + x] - colours) for y in (-1, 1) for x in (-1, 1)], 0)
    return _Sample(colours[roughness > 0], roughness[roughness > 0])


def _calm(sample: _Sample) -> np.ndarray:
    """The calmest third of the colours of each brightness. JPEG leaves those as they were."""
    bands = (sample.colours.sum(1) // 48).astype(np.intp)
    order, counts = np.lexsort((sample.roughness, bands)), np.bincount(bands)
    ranks = np.arange(len(bands)) - (counts.cumsum() - counts)[bands[order]]
    return sample.colours[order[ranks < np.maximum(counts / 3, 8)[bands[order]]]]


def _is_lossless(sample: _Sample) -> bool:
    """Whether the colours repeat as a table's would."""
    return len(np.unique(sample.colours @ (65536, 256, 1))) < len(sample.colours) / 3


def _likely_palettes(colours: np.ndarray, lossless: bool) -> list[Palette]:
    """At most two known palettes that are worth bending. Most photographs stop here."""
    found = []
    for palette in _known():
        coarse = palette.curve[::_COARSE]
        levels = curves.locate(coarse, colours)
        distances = norm(colours - curves.paint(coarse, levels))
        found.append((distances.clip(max=60).mean(), palette, _COARSE * levels[distances < 1.5 * _FARTHEST]))
    nearest = sorted(found, key=lambda each: each[0])[:2]
    return [
        palette
        for _, palette, levels in nearest
        if len(levels) > len(colours) / 2
        and (lossless or ((gamut := _gamut(palette.curve, levels, 1)) and gamut.leeway() > 0))
    ]


def _gamut(curve: np.ndarray, levels: np.ndarray, fewest: int = 2) -> _Gamut | None:
    travelled, nodes = curves.travelled(curve), np.arange(len(curve))
    counts = np.bincount((np.interp(levels, nodes, travelled) // _STRETCH).astype(np.intp))
    used = np.flatnonzero(counts)
    # A scene's levels are unbroken. A photograph's objects of different colours leave gaps between them.
    used = max(np.split(used, np.flatnonzero(np.diff(used) > _WIDEST_GAP + 1) + 1), key=lambda run: counts[run].sum())
    used = used[counts[used] >= fewest]
    if counts[used].sum() <= counts.sum() / 2:
        return None
    weights = np.sqrt(counts[used])
    return _Gamut(curves.paint(curve, np.interp((used + 0.5) * _STRETCH, travelled, nodes)), weights / weights.sum())
