"""Before-and-after pictures. They are for looking at: the values are stretched and coloured."""

import itertools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jsr import palettes, units
from jsr.data.sources import Pair
from jsr.inference.holes import enlarge
from jsr.inference.measured import Measured, in_its_unit
from jsr.inference.model import Bicubic
from jsr.io.files import whole_or_nothing
from jsr.io.raster import Raster
from jsr.units import collapse_grey

PALETTE = palettes.colours(palettes.NAMES[0])
_CROP, _ZOOM, _PREVIEW = 144, 3, 1280
_GAP, _TITLE, _BAR, _BAR_LABELS = 8, 28, 16, 76


def before_and_after(pair: Pair, sr: np.ndarray) -> Image.Image:
    """The busiest part of a pair, enlarged: the input, bicubic, the model's result and the truth."""
    scale = pair.hr.shape[0] // pair.lr.shape[0]
    panels = {
        "Input": enlarge(pair.lr, scale),
        "Bicubic": Bicubic(scale).upscale(pair.lr),
        "Model": sr,
        "Truth": pair.hr,
    }
    window = busiest_window(pair.hr)
    panels = {title: enlarge(image[window], _ZOOM) for title, image in panels.items()}
    return side_by_side(panels, panels["Truth"])


def input_and_result(
    source: Raster, result: Raster, measured: Measured | None, palette: str, span: tuple[float, float] | None
) -> Image.Image:
    """Both at one size. A small page is zoomed, and a large one shows its middle, pixel for pixel."""
    colour, unit = source.is_rgb, result.unit
    before, after = (_on_grey(page) if colour else in_its_unit(page) for page in (source, result))
    scale = len(after) // len(before)
    rows, columns = (np.arange(size)[max(size - _PREVIEW, 0) // 2 :][:_PREVIEW] for size in after.shape[:2])
    zoom = -(-_CROP * _ZOOM // max(len(rows), len(columns)))
    rows, columns = rows.repeat(zoom)[:, None], columns.repeat(zoom)
    first = "Input" + (f", {measured}" if measured else "")
    second = f"Upscaled {scale} times" + (", estimated" if measured else "") + (f", in {unit}" if unit else "")
    shown = before[rows // scale, columns // scale]
    return side_by_side({first: shown, second: after[rows, columns]}, shown, palette, span)


def _on_grey(page: Raster) -> np.ndarray:
    """Clear pixels look as holes do."""
    grey = page.pixels.dtype.type(np.iinfo(page.pixels.dtype).max // 2 + 1)
    return page.pixels if page.alpha is None else np.where(page.alpha == 0, grey, page.pixels)


def side_by_side(
    panels: Mapping[str, np.ndarray],
    reference: np.ndarray,
    palette: str = palettes.NAMES[0],
    span: tuple[float, float] | None = None,
) -> Image.Image:
    """Titled (h, w, c) images of one size, on the reference's scale. One channel gets a palette and a colour bar."""
    reference = collapse_grey(reference)
    height, width, channels = reference.shape
    colour = channels == 3
    low, high = span if span and not colour else shown_range(reference)

    font = ImageFont.load_default(16)
    width = max(width, *(round(font.getlength(title)) + _GAP for title in panels))
    right = _GAP + len(panels) * (width + _GAP)
    picture = Image.new("RGB", (right + (0 if colour else _BAR + _BAR_LABELS), _TITLE + height + _GAP), "white")
    draw = ImageDraw.Draw(picture)
    for column, (title, image) in enumerate(panels.items()):
        left = _GAP + column * (width + _GAP)
        picture.paste(paint(image if colour else image[..., 0], low, high, palette), (left, _TITLE))
        draw.text((left, _TITLE // 2), title, "black", font, "lm")
    if not colour:
        picture.paste(paint(np.linspace(1, 0, height)[:, None].repeat(_BAR, 1), 0, 1, palette), (right, _TITLE))
        for share, anchor in ((0, "lt"), (0.5, "lm"), (1, "lb")):
            label = f"{high + share * (low - high):.5g}"
            draw.text((right + _BAR + 4, _TITLE + share * height), label, "black", font, anchor)
    return picture


def in_rows(panels: Mapping[str, np.ndarray], reference: np.ndarray, across: int = 4) -> Image.Image:
    """As `side_by_side`, with a few panels in each row."""
    rows = [side_by_side(dict(row), reference) for row in itertools.batched(panels.items(), across)]
    picture = Image.new("RGB", (max(row.width for row in rows), sum(row.height for row in rows)), "white")
    for index, row in enumerate(rows):
        picture.paste(row, (0, index * row.height))
    return picture


def shown_range(image: np.ndarray) -> tuple[float, float]:
    """Black and white for colour. For one band, all but its few most extreme values."""
    if image.shape[2] == 3:
        low, span = units.full_range(image)
        return low, low + span
    known = image[..., 0][np.isfinite(image[..., 0])].astype(np.float64)
    return tuple(np.percentile(known, (0.1, 99.9))) if known.size else (0, 1)


def save_picture(picture: Image.Image, path: Path) -> None:
    with whole_or_nothing(path) as partial:
        picture.save(partial)


def paint(image: np.ndarray, low: float, high: float, palette: str = palettes.NAMES[0]) -> Image.Image:
    """(h, w, 3) as it is, and (h, w) in the palette."""
    shades = (image.astype(np.float64) - low) * (255 / ((high - low) or 1))
    levels = units.cast(np.nan_to_num(shades), np.uint8)
    pixels = levels if image.ndim == 3 else (colours := palettes.colours(palette))[levels]
    # Holes get a colour that the palette lacks.
    pixels[~np.isfinite(shades)] = 128 if image.ndim == 3 or np.ptp(colours, axis=1).any() else (96, 160, 224)
    return Image.fromarray(pixels)


def busiest_window(image: np.ndarray, side: int = _CROP) -> tuple[slice, slice]:
    tops, lefts = (range(0, max(size - side, 0) + 1, side // 2) for size in image.shape[:2])
    windows = [np.s_[top : top + side, left : left + side] for top in tops for left in lefts]
    return max(windows, key=lambda window: np.square(np.diff(image[window].astype(np.float64), axis=1)).sum())
