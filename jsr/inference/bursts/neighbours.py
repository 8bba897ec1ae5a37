"""Each frame of a recording with the help of those around it, holding only those in memory."""

import collections
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from jsr.errors import InputError
from jsr.inference.bursts.merger import MOST_FRAMES, Merger, as_other, check_size
from jsr.inference.model import Model
from jsr.io.raster import Raster

ONE_FRAME = "it has no frames in a row for --neighbours; `jsr merge` takes separate photos"
_MOST = (MOST_FRAMES - 1) // 2


def check_neighbours(reach: int) -> None:
    if not 0 <= reach <= _MOST:
        raise InputError(f"--neighbours is {reach}; use 0 to {_MOST}.")


def remarks(reach: int) -> list[str]:
    return [f"each merged with up to {2 * reach} others"] * bool(reach)


def helped(model: Model, frames: Iterable[Raster], reach: int) -> Iterator[Model]:
    """A model for each frame in turn, which knows `reach` different frames on either side.

    So that nothing flickers, a frame near an end takes more from its other side, and a frozen one keeps its neighbours.
    """
    if not reach:
        yield from itertools.repeat(model)
    runs, size = _runs(frames, 2 * reach + 1, model.scale), 2 * reach + 1
    window = collections.deque(itertools.islice(runs, size), size)
    place = 0
    while place < len(window):
        number, _, count = window[place]
        merger = Merger(model, {other: frame for other, frame, _ in window if other != number}, number)
        yield from itertools.repeat(merger, count)
        if place >= reach and (coming := next(runs, None)):
            window.append(coming)
        else:
            place += 1


def _runs(frames: Iterable[Raster], size: int, scale: int) -> Iterator[tuple[int, np.ndarray, int]]:
    """Each stretch of equal frames: its last one's number, its values and its length."""
    first = None
    for _, run in itertools.groupby(enumerate(frames), lambda each: each[1].pixels.tobytes()):
        count, (last, frame) = collections.deque(enumerate(run, 1), 1)[0]
        first = first or frame
        check_size(size, len(frame.pixels), frame.pixels.shape[1], scale)
        yield last, as_other(frame, f"frame {last - count + 2}", first, "frame 1"), count
