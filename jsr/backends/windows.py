"""Cutting a frame into overlapping windows, and putting their results together."""

from typing import NamedTuple

import numpy as np


class Span(NamedTuple):
    """A tile along one axis: what it reads, what it gives, and where that lies within what it reads."""

    window: slice
    core: slice
    inner: slice


def next_multiple(length: int, multiple: int) -> int:
    return length + -length % multiple


def spans(length: int, tile: int, reach: int) -> list[Span]:
    """The tiles along an axis. Windows are equally long, so that one program serves all, and stay inside the frame."""
    size = min(length, tile + 2 * reach)
    if size == length:
        return [Span(*[slice(0, length)] * 3)]
    result = []
    for start in range(0, length, tile):
        stop, first = min(start + tile, length), min(max(start - reach, 0), length - size)
        result.append(Span(slice(first, first + size), slice(start, stop), slice(start - first, stop - first)))
    return result


def write_core(target: np.ndarray, scale: int, rows: Span, columns: Span, piece: np.ndarray) -> None:
    """Copy a tile's own part of a window's result into the frame's, which is `scale` times as large as the spans."""
    height, width, depth = piece.shape[-3:]
    cells = piece.reshape(height // scale, scale, width // scale, scale, depth)
    frame = target.reshape(len(target) // scale, scale, -1, scale, depth)
    frame[rows.core, :, columns.core] = cells[rows.inner, :, columns.inner]
