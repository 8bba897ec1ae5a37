"""Which frames can help the reference, and how each of them has moved."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from jsr import parallel, units
from jsr.inference import holes
from jsr.inference.bursts import motion
from jsr.inference.bursts.account import Reason
from jsr.inference.bursts.comparing import Frame

_SAME = 1e-5  # Normalised frames that differ by less than this, beside their levels, are copies.
_FARTHEST = 1e4  # A normalised value beyond this is a marker or a fault, and would overflow.


def normalised(values: np.ndarray, levels: units.Levels) -> Frame:
    """It has not moved yet."""
    with np.errstate(over="ignore"):
        plain = levels.normalise(values)
    known = np.abs(plain) < _FARTHEST
    plain = plain if known.all() else holes.fill(plain[..., None], ~known[..., None])[..., 0]
    return Frame(plain, known, motion.still(plain.shape))


def screen(reference: Frame, others: Mapping[int, Frame]) -> tuple[dict[int, Frame], dict[int, Reason]]:
    """Those that are kept, in an order that does not depend on the one given, and why the rest are dropped."""
    dropped: dict[int, Reason] = {number: "blank" for number, frame in others.items() if not frame.known.any()}
    dropped |= dict.fromkeys(_repeats(reference, {k: others[k] for k in others if k not in dropped}), "repeated")
    stripes = _stripes([reference, *(others[k] for k in others if k not in dropped)])
    own = motion.pyramid(reference.values - stripes, reference.known)
    featureless = own[0].is_featureless()

    def place(number: int) -> Frame | Reason:
        frame = others[number]
        levels = motion.pyramid(frame.values - stripes, frame.known)
        if (found := motion.find(levels, own)) is not None:
            return frame._replace(motion=found)
        if featureless:  # There is nothing to align by, nor to tell another scene by.
            return frame if levels[0].is_featureless() else "did not fit"
        return "blank" if levels[0].is_featureless() else "another scene"

    numbers = sorted(others.keys() - dropped.keys(), key=lambda number: zlib.crc32(others[number].values.data))
    placed = dict(zip(numbers, parallel.shared(place, numbers), strict=True))
    dropped |= {number: each for number, each in placed.items() if isinstance(each, str)}
    return {number: each for number, each in placed.items() if isinstance(each, Frame)}, dropped


def _stripes(frames: Sequence[Frame]) -> np.ndarray:
    """Roughly each column's offset. Stripes stand still, so they would hold the motion back."""

    def of_frame(frame: Frame) -> np.ndarray:
        rows = frame.values[:: len(frame.values) // 48 + 1]
        return np.median(rows - scipy.ndimage.median_filter(rows, (1, 9)), 0)

    return np.median(parallel.shared(of_frame, frames), 0)


def _repeats(reference: Frame, others: Mapping[int, Frame]) -> list[int]:
    """A copy would count its noise twice, and hide it. Cameras also freeze their picture while the shutter is shut."""
    frames, repeats = [reference.values], []
    for number, frame in others.items():
        if any(all(np.ptp(frame.values[::step] - each[::step]) < _SAME for step in (64, 1)) for each in frames):
            repeats.append(number)
        else:
            frames.append(frame.values)
    return repeats
