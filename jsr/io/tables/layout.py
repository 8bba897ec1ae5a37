"""How a table was written and where a frame lay in it, so that its result can be laid out likewise."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jsr.io.raster import Raster
from jsr.io.tables import titles


class Heading(NamedTuple):
    """A row of a log that names its columns."""

    before: list[str]
    name: str  # Of each pixel: a format with the fields `pixel`, `row` and `column`.
    first: int  # What those count from.
    after: list[str]
    more: int = 0  # Columns past the pixels that are numbered along with them.


@dataclasses.dataclass(frozen=True)
class Place:
    above: tuple[list[str] | Heading, ...] = ()  # The rows since the last frame: titles, settings and empty ones.
    before: tuple[str, ...] = ()  # The cells that start the frame's first row, such as its time.
    after: tuple[str, ...] = ()
    repeated: bool = False  # `before` starts every row.
    in_row: bool = False  # The whole frame is one row.
    adjoins: bool = False  # Nothing need part it from the last frame.


@dataclasses.dataclass(frozen=True)
class Style:
    separator: str = ""  # None in a workbook.
    newline: str = "\n"
    encoding: str = "utf-8"
    bom: str = ""
    sheet: str = ""
    decimal: str = "."
    decimals: int | None = None  # None writes significant digits, and not a fixed number of decimals.
    suffix: str = ""  # The unit after each number.
    unit: str = ""  # The one that the file states.
    place: Place = Place()


class Frame(NamedTuple):
    values: np.ndarray  # (h, w)
    written: list[tuple[int, str]]  # Each line's number, and its pixels' cells, joined by NUL.
    place: Place


class Frames(NamedTuple):
    total: int
    frame: Callable[[int], Frame]
    titles: list[list[str]]  # What is written above the first, and is about the pixels.
    note: str = ""


class Block(NamedTuple):
    """What to write for one page."""

    titles: list[list[str]]
    rows: Iterator[tuple[list[str], np.ndarray, list[str]]]  # The pixels, between the cells before and after them.
    suffix: str


def style_of(page: Raster) -> Style:
    return page.style.get("table") or Style()


def lay_out(page: Raster, index: int, total: int, starts: bool, most_columns: float = np.inf) -> Block:
    """Page `index` of `total`, which `starts` a file or a sheet, or else follows another page."""
    style, pixels = style_of(page), page.pixels[..., 0]
    place = style.place
    change = (style.unit, page.unit or style.unit)
    in_row = place.in_row and len(place.before) + pixels.size + len(place.after) <= most_columns
    above = []
    for row in place.above:
        if not isinstance(row, Heading):
            above.append(titles.with_unit(titles.with_size(row, pixels.shape, page.enlarged), *change))
        elif in_row:
            (name,) = titles.with_unit([row.name], *change)
            above.append([*row.before, *_names(name, row.first, pixels.size + row.more, pixels.shape[1]), *row.after])
    before, after = list(place.before), list(place.after)
    if "table" not in page.style and total > 1:
        above = [[f"Frame {index + 1}"]]
    elif place.in_row and not in_row:
        above, before, after = [*above, [" ".join([f"Frame {index + 1}", *before, *after])]], [], []
    elif not (starts or above or in_row or before or place.adjoins):
        above = [[f"Frame {index + 1} {style.sheet}".strip()]]
    others = before if place.repeated else [""] * len(before)
    lines = pixels.reshape(1, -1) if in_row else pixels
    rows = ((others if number else before, line, after) for number, line in enumerate(lines))
    return Block(above, rows, titles.respelt(style.suffix, *change))


def _names(name: str, first: int, count: int, width: int) -> list[str]:
    return [
        name.format(pixel=first + pixel, row=first + pixel // width, column=first + pixel % width)
        for pixel in range(count)
    ]
