"""Pictures fit for a report: a result in a palette, with a colour bar and the measured range."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jsr import palettes
from jsr.errors import InputError
from jsr.inference.markers import Marker
from jsr.inference.measured import Measured, in_its_unit
from jsr.inference.previews import paint
from jsr.io.raster import Raster

type Span = tuple[float, float]
type _Box = tuple[float, float, float, float]  # Left, top, right and bottom.

LONGEST_MAP_SIDE = 2560
_LEAST_SIDE = 480
_MOST_TICKS = 8


class Look(NamedTuple):
    palette: str = palettes.NAMES[0]
    span: Span | None = None
    shared: Mapping[str, Measured] = {}  # For each unit, the range of all of a job's files.

    def span_for(self, measured: Measured | None) -> Span:
        if self.span or not measured:
            return self.span or (0, 1)
        low, high, _ = self.shared.get(measured.unit, measured)
        return (low, high) if low < high else (low - 0.5, high + 0.5)


class Legend(NamedTuple):
    """Markers to draw on a report, and a table of their readings to put under it."""

    shape: tuple[int, int]  # Of the input, in whose pixels the markers are.
    markers: Sequence[Marker]
    table: Sequence[Sequence[str]]


def choose_look(palette: str | None, span: str | Sequence[float] | None) -> Look | None:
    """From the settings as users give them. With neither, there is no report."""
    if palette is None and span is None:
        return None
    look = Look(palette or palettes.NAMES[0], parse_span(span))
    palettes.colours(look.palette)  # Refuses an unknown one.
    return look


def parse_span(span: str | Sequence[float] | None) -> Span | None:
    if span is None:
        return None
    try:
        low, high = map(float, re.split(r"\s*[,;:]\s*", span.replace("−", "-")) if isinstance(span, str) else span)
        if -math.inf < low < high < math.inf:
            return low, high
    except ValueError:
        pass
    raise InputError(f"--span is {span}; give the lowest and then the highest value, such as --span=15,32.5.")


def report(page: Raster, look: Look, measured: Measured | None, legend: Legend | None = None) -> np.ndarray:
    """As (h, w, 3). A picture that is in colour already stays as it is."""
    if page.is_rgb:
        return np.asarray(paint(page.pixels, 0, np.iinfo(page.pixels.dtype).max))
    low, high = look.span_for(measured)
    image = paint(in_its_unit(page)[..., 0], low, high, look.palette)
    zoom = -(-_LEAST_SIDE // max(image.size))
    image = image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST)

    em = max(image.size) // 60 + 7  # Text keeps its size on a printed page.
    font, gap = ImageFont.load_default(em), em // 2
    if legend:
        _draw_markers(image, legend, em)
    caption = f"{str(measured).capitalize()[0]}{str(measured)[1:]}. " if measured else ""
    caption += f"Upscaled {page.enlarged} times: single pixels are estimates."
    ticks = _ticks(low, high)
    labels = [f"{tick:.10g}" + f" {page.unit}" * (tick == ticks[-1]) for tick in ticks]
    bar_left, bar_height = gap + image.width + em, max(image.height, 2 * em * len(ticks))
    width = max(bar_left + em + gap + max(map(font.getlength, labels)), gap + font.getlength(caption)) + gap
    picture = Image.new("RGB", (round(width), em + bar_height + 2 * em + gap), "white")
    picture.paste(image, (gap, em))
    picture.paste(paint(np.linspace(1, 0, bar_height)[:, None].repeat(em, 1), 0, 1, look.palette), (bar_left, em))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((bar_left - 1, em - 1, bar_left + em, em + bar_height), outline="grey")
    for tick, label in zip(ticks, labels, strict=True):
        y = em + (high - tick) / (high - low) * (bar_height - 1)
        draw.line((bar_left + em, y, bar_left + em + gap // 2, y), "black")
        draw.text((bar_left + em + gap, y), label, "black", font, "lm")
    draw.text((gap, em + bar_height + em + gap // 2), caption, "black", font, "lm")
    return np.asarray(_with_table(picture, legend.table, em) if legend else picture)


def _draw_markers(image: Image.Image, legend: Legend, em: int) -> None:
    """White on black, which shows on any palette."""
    draw, font, line = ImageDraw.Draw(image), ImageFont.load_default(em), max(em // 12, 1)
    zoom_y, zoom_x, arm = image.height / legend.shape[0], image.width / legend.shape[1], em * 0.6
    outlines: list[_Box] = []
    for marker in legend.markers:
        x, y = marker.x * zoom_x, marker.y * zoom_y
        if marker.kind == "box":
            right, bottom = x + marker.width * zoom_x, y + marker.height * zoom_y
            strokes = [(x, y, right, y), (right, y, right, bottom), (x, bottom, right, bottom), (x, y, x, bottom)]
            outlines.append((x, y, right, bottom))
        else:  # The middle stays free, as that is the pixel to see.
            ways = ((1, 0), (-1, 0), (0, 1), (0, -1))
            strokes = [(x + dx * arm / 3, y + dy * arm / 3, x + dx * arm, y + dy * arm) for dx, dy in ways]
            outlines.append((x - arm, y - arm, x + arm, y + arm))
        for colour, width in (("black", 3 * line), ("white", line)):
            for stroke in strokes:
                draw.line(stroke, colour, width)
    taken = list(outlines)
    for marker, outline in zip(legend.markers, outlines, strict=True):
        taken.append(place := _beside(outline, font.getlength(marker.name) + 4 * line, 1.3 * em, taken, image.size))
        draw.text((place[0] + 2 * line, place[1]), marker.name, "white", font, stroke_width=2 * line, stroke_fill=0)


def _beside(outline: _Box, width: float, height: float, taken: Sequence[_Box], room: tuple[int, int]) -> _Box:
    """The place for a label, above or below its marker, that covers least."""

    def covered(place: _Box) -> float:
        return sum(math.prod(max(min(place[a + 2], o[a + 2]) - max(place[a], o[a]), 0) for a in (0, 1)) for o in taken)

    lefts = [min(max(left, 0), room[0] - width) for left in (outline[0], outline[2] - width)]
    tops = [min(max(top, 0), room[1] - height) for top in (outline[1] - height, outline[3])]
    return min(((left, top, left + width, top + height) for top in tops for left in lefts), key=covered)


def _with_table(picture: Image.Image, table: Sequence[Sequence[str]], em: int) -> Image.Image:
    """The first row is the heading. The first column is set to the left, and the numbers to the right."""
    font, gap, step = ImageFont.load_default(em), em // 2, em * 3 // 2
    edges = gap + np.cumsum([max(map(font.getlength, column)) + 1.5 * em for column in zip(*table, strict=True)])
    size = max(picture.width, round(edges[-1]) + gap), picture.height + step * len(table) + em
    whole = Image.new("RGB", size, "white")
    whole.paste(picture)
    draw = ImageDraw.Draw(whole)
    for index, (name, *cells) in enumerate(table):
        y = picture.height + step * (index + 0.5)
        draw.text((gap, y), name, "black", font, "lm")
        for cell, edge in zip(cells, edges[1:], strict=True):
            draw.text((edge, y), cell, "black", font, "rm")
    draw.line((gap, picture.height + step, edges[-1], picture.height + step), "grey")
    return whole


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers."""
    decade = 10 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    step = next(decade * digit for digit in (1, 2, 5, 10) if (high - low) / (decade * digit) <= _MOST_TICKS)
    return [index * step for index in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
