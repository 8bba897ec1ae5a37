"""From a picture's colours back to its levels, and to what its palette does not explain."""

from typing import Literal, NamedTuple

import numpy as np
import scipy

from jsr.inference.false_colour import curves, jpeg
from jsr.inference.false_colour.curves import norm

# What happened to the colours after the palette: nothing, mixing by a resize, or a codec's noise and blurred chroma.
type Damage = Literal["none", "mixed", "jpeg"]

_WEIGHTS = np.array([3, 1, 1], np.float32)  # Codecs keep luma far better than chroma.
_NEIGHBOURS = 0.7
_CHROMA_BLURS = ((0, 0), (0, 1.1), (1.1, 0), (1.1, 1.1))  # Down and across, for each kind of subsampling.
_DEBLURRING_STEPS = 4
_FINE_FIT = ((20, 3), (20, 2), (12, 2), (8, 1.5), (4, 1.5), (2, 1), (2, 0.7))
_UNSEEN_LUMA = 180  # About one band of a rainbow.
_SAMPLES = 20_000
_NEAR, _JPEG_NEAR, _MIXED_NEAR = 10, 16, 60  # How far from the curve a colour may be, and still be the scene's.
_WHITE, _WHITE_JUMP, _ANY_JUMP = 190, 0.35, 0.75  # The jumps are shares of the palette.


class Undone(NamedTuple):
    """`paint(curve, levels) + rest` is the picture, less a codec's damage. `drawn` marks text, logos and insets."""

    curve: np.ndarray
    levels: np.ndarray
    rest: np.ndarray
    drawn: np.ndarray
    damage: Damage


def undo(picture: np.ndarray, curve: np.ndarray) -> Undone:
    colours = picture.astype(np.float32)
    smooth = _blurred(colours, 0.6, 0.6)
    chosen = np.flatnonzero(norm(colours - smooth) > 0.01)
    chosen = chosen[:: len(chosen) // _SAMPLES + 1]
    sample, smooth = (each.reshape(-1, 3)[chosen] for each in (colours, smooth))
    close = curves.fit(curve, sample, _FINE_FIT)
    damage: Damage = "none" if _is_exact(close, sample, smooth) else "jpeg" if jpeg.has_marks(picture) else "mixed"
    if damage == "jpeg":
        levels, rest = _decompress(colours, curve)
        rest = _blurred(rest, 1.1, 1.1)  # The codec's errors cancel out, and a drawn line's do not.
        foreign = norm(rest) > _JPEG_NEAR + 3 * np.median(norm(rest))
        foreign |= _unresolved(curve, levels)
    else:
        curve = _as_tabulated(close, sample) if damage == "none" else curve
        levels = curves.locate(curve, colours)
        rest = colours - curves.paint(curve, levels)
        foreign = norm(rest) > (_NEAR if damage == "none" else _MIXED_NEAR)
    return Undone(curve, levels, rest, foreign | _lettering(colours, levels / (len(curve) - 1)), damage)


def _is_exact(curve: np.ndarray, colours: np.ndarray, smoothed: np.ndarray) -> bool:
    """Whether the colours keep to the curve, even at the edges where any mixing would take them off it."""
    distances = curves.distance(curve, colours)
    near, edges = distances < _NEAR, curves.distance(curve, smoothed) > 2 * curves.ROUNDING
    exact = distances < curves.ROUNDING
    return bool(exact.sum() > 0.9 * near.sum() and exact[edges].sum() >= 0.75 * near[edges].sum())


def _as_tabulated(curve: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The curve with its maker's spacing: neighbours among a lossless picture's colours are one level apart."""
    distinct = np.unique(colours, axis=0)
    found = np.sort(curves.locate(curve, distinct[curves.distance(curve, distinct) < 2 * curves.ROUNDING]))
    if len(found) < 32:
        return curve
    gaps = np.diff(found).clip(min=0.05)
    # A gap far wider than those around it has skipped levels that the picture does not hold.
    usual = scipy.ndimage.median_filter(gaps, 11, mode="mirror")
    steps = scipy.ndimage.gaussian_filter1d(np.where(gaps > 1.7 * usual, usual, gaps), 2)
    rates = 1 / np.interp(np.arange(len(curve) - 1) + 0.5, found[:-1] + gaps / 2, steps)
    return curves.respaced(curve, np.r_[0, rates.cumsum()], 2 * curves.LEVELS)


def _decompress(colours: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels that give this picture once their chroma is blurred, and the difference that is left."""
    seen, curve = colours @ jpeg.TO_YCC * _WEIGHTS, curve @ jpeg.TO_YCC * _WEIGHTS
    levels = curves.locate(curve, seen)

    def rest(clean: np.ndarray, blur: tuple[float, float]) -> np.ndarray:
        return seen - np.dstack([clean[..., :1], _blurred(clean[..., 1:], *blur)])

    clean = curves.paint(curve, levels)
    blur = min(_CHROMA_BLURS, key=lambda blur: norm(rest(clean, blur)).clip(max=30).mean())
    # A rainbow has each brightness several times, so the neighbours' level is a fourth axis that settles which.
    with_level = np.c_[curve, _NEIGHBOURS * np.arange(len(curve), dtype=np.float32)]
    for _ in range(_DEBLURRING_STEPS):
        around = _NEIGHBOURS * scipy.ndimage.gaussian_filter(levels, 1)
        levels = curves.locate(with_level, np.dstack([clean + rest(clean, blur), around]))
        clean = curves.paint(curve, levels)
    return levels, rest(clean, blur) / _WEIGHTS @ jpeg.TO_RGB


def _unresolved(curve: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Where a rainbow's bright and dark bands fall between the pixels, so that luma cannot tell which band is which."""
    luma, nodes = curve @ jpeg.TO_YCC[:, 0], levels.round().astype(np.intp)
    passed, seen = (
        scipy.ndimage.morphological_gradient(each[nodes], 3) for each in (curves.travelled(luma[:, None]), luma)
    )
    return passed - seen > _UNSEEN_LUMA


def _lettering(colours: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A drawn line may have one of the palette's colours, most often white. It gets there in a jump, unlike heat."""
    jumps = scipy.ndimage.morphological_gradient(levels, footprint=scipy.ndimage.generate_binary_structure(2, 1))
    return (jumps > _WHITE_JUMP) & (colours.min(2) > _WHITE) | (jumps > _ANY_JUMP)


def _blurred(image: np.ndarray, down: float, across: float) -> np.ndarray:
    return scipy.ndimage.gaussian_filter(image, (down, across, 0), mode="nearest")
