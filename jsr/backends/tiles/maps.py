"""Feature maps on the host, and sweeps of a compiled step over their tiles."""

import collections
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jsr import parallel, runtime
from jsr.backends.windows import Span, spans, write_core

_LONGEST_REACH = 3


class Tiles(NamedTuple):
    frame: tuple[int, int]
    core: tuple[int, int]  # What a tile gives.

    @property
    def shape(self) -> tuple[int, int]:
        """The maps' size: the frame, padded so that a window's size does not depend on the frame's."""
        height, width = (
            core if length <= core else max(length, core + 2 * _LONGEST_REACH)
            for length, core in zip(self.frame, self.core, strict=True)
        )
        return height, width

    def allocate(self, depth: int, scale: int = 1) -> np.ndarray:
        shape = (self.shape[0] * scale, self.shape[1] * scale, depth)
        return runtime.feature_map(math.prod(shape), may_spill=scale == 1).reshape(shape)

    def sweep(self, step: Callable[..., Any], sources: Sequence[np.ndarray], target: Any, reach: int) -> Any:
        """Fill `target`, which may be a source, a larger map or None, and return the tiles' summaries, stacked.

        `step` takes a window of each source and its bounds: where the tile's own pixels start, where they stop, and
        where the frame does. It gives the target's window and a summary.
        """
        down, across = (
            [span for span in spans(padded, core, reach) if span.core.start < length]
            for padded, core, length in zip(self.shape, self.core, self.frame, strict=True)
        )
        places = list(itertools.product(down, across))

        def work(place: tuple[Span, Span]) -> Any:
            rows, columns = place
            ends = np.subtract(self.frame, (rows.window.start, columns.window.start))
            stops = np.minimum((rows.inner.stop, columns.inner.stop), ends)
            bounds = np.array([(rows.inner.start, columns.inner.start), stops, ends], np.int32)
            windows = [np.ascontiguousarray(source[None, rows.window, columns.window]) for source in sources]
            return jax.tree.map(np.asarray, step(windows, bounds))

        summaries = []
        unwritten: collections.deque[tuple[Span, Span, np.ndarray]] = collections.deque()
        in_place = any(source is target for source in sources)
        for done, (piece, summary) in enumerate(parallel.on_cores(work, places), 1):
            summaries.append(summary)
            if target is not None:
                unwritten.append((*places[done - 1], piece))
            # In place, a tile is written only after every window that holds it has been read.
            unread = places[done][0].window.start if in_place and done < len(places) else math.inf
            while unwritten and unwritten[0][0].core.stop <= unread:
                write_core(target, len(target) // self.shape[0], *unwritten.popleft())
        return jax.tree.map(lambda *parts: np.stack(parts), *summaries)
