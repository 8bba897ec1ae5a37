"""Feature maps on the host, and sweeps of a compiled step over their tiles."""

import collections
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jsr import runtime

_MOST_BYTES_IN_MEMORY = 2_200_000_000  # A larger feature map goes to a temporary file.
_MOST_TILES_IN_FLIGHT = 4


class Span(NamedTuple):
    """A tile along one axis: what it reads, what it gives, and where that lies within what it reads."""

    window: slice
    core: slice
    inner: slice


def spans(length: int, tile: int, reach: int) -> list[Span]:
    """Windows are equally long, so that one program serves all, and stay inside, so that their edge is the frame's."""
    size = min(length, tile + 2 * reach)
    if size == length:
        return [Span(*[slice(0, length)] * 3)]
    result = []
    for start in range(0, length, tile):
        stop, first = min(start + tile, length), min(max(start - reach, 0), length - size)
        result.append(Span(slice(first, first + size), slice(start, stop), slice(start - first, stop - first)))
    return result


class Tiles(NamedTuple):
    height: int
    width: int
    side: int

    def allocate(self, depth: int) -> np.ndarray:
        runtime.release_freed_memory()
        shape = (self.height, self.width, depth)
        if 4 * np.prod(shape) <= _MOST_BYTES_IN_MEMORY:
            return np.empty(shape, np.float32)
        with tempfile.TemporaryFile() as file:
            for _ in range(self.height):  # Written out now: a full disk must be an error, not a crash in a mapped page.
                file.write(bytes(4 * self.width * depth))
            file.flush()
            return np.memmap(file, np.float32, "r+", shape=shape)

    def sweep(self, step: Callable[..., Any], sources: Sequence[np.ndarray], target: Any, reach: int) -> Any:
        """Fill `target`, which may be a source, a larger map or None, and return the tiles' summaries, stacked.

        `step` takes a window of each source and a mask of the pixels that are the tile's own. It gives the target's
        window and a summary.
        """
        summaries = []
        waiting: collections.deque[tuple[Span, Span, Any]] = collections.deque()
        in_place = any(source is target for source in sources)

        def collect_oldest() -> None:
            rows, columns, (piece, summary) = waiting.popleft()
            summaries.append(jax.tree.map(np.array, summary))
            if target is not None:
                scale = len(target) // self.height
                cells = np.asarray(piece).reshape(piece.shape[1] // scale, scale, -1, scale, piece.shape[3])
                view = target.reshape(self.height, scale, self.width, scale, -1)
                view[rows.core, :, columns.core] = cells[rows.inner, :, columns.inner]

        for rows in spans(self.height, self.side, reach):
            for columns in spans(self.width, self.side, reach):
                # Copies, because the device reads them later, and a view would keep the whole map alive.
                windows = [source[None, rows.window, columns.window].copy() for source in sources]
                counted = np.zeros(windows[0].shape[1:3], np.float32)
                counted[rows.inner, columns.inner] = 1
                waiting.append((rows, columns, step(*windows, counted)))
                # In place, a tile is written only after every window that holds it has been read.
                while (
                    waiting[0][0].core.stop <= rows.window.start if in_place else len(waiting) > _MOST_TILES_IN_FLIGHT
                ):
                    collect_oldest()
        while waiting:
            collect_oldest()
        return jax.tree.map(lambda *parts: np.stack(parts), *summaries)
