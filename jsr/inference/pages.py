"""A file's pages through a model: an image, a sensor's frames, or tables."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from jsr import units
from jsr.errors import InputError
from jsr.inference.bursts import neighbours
from jsr.inference.choices import Choices, Recorder, Upscaled
from jsr.inference.measured import Measured, as_floats, measure
from jsr.inference.rasters import upscale_raster
from jsr.io import formats
from jsr.io.cameras import conditions
from jsr.io.images import naming, read_pages
from jsr.io.raster import Raster, Recording

NO_TEMPERATURES = "only a picture, with no temperatures"


def open_pages(source: Path, choices: Choices) -> Sequence[Raster]:
    """With the user's settings, nodata and unit."""
    pages = read_pages(source, choices.camera)

    def page(index: int) -> Raster:
        with naming(source, "converted"):
            return choices.prepare(pages[index])

    return [page(0)] if len(pages) == 1 else Recording(len(pages), page)


def upscale_pages(
    pages: Sequence[Raster],
    kind: formats.Format,
    choices: Choices,
    record: Recorder,
    progress: Callable[[int, int], None],
) -> Callable[[Path], Upscaled]:
    """The first page is upscaled now. The function that is returned writes it, and upscales the rest as it goes."""
    model = choices.model_of(pages[0])
    if not kind.dtypes and (packed := pages)[0].is_packed:  # Only a map's own format keeps a gain and an offset.
        pages = Recording(len(packed), lambda index: as_floats(page := packed[index], page.unit))
    pages = formats.convert(pages, kind, model.scale)
    before, measured = pages[0], measure(pages)
    ends = measured or Measured(float(before.pixels.min()), float(before.pixels.max()), "")
    if choices.neighbours and len(pages) == 1:
        raise InputError(neighbours.ONE_FRAME)
    models = neighbours.helped(model, pages, choices.neighbours)

    def upscaled(index: int) -> Raster:
        result = upscale_raster(next(models), pages[index], choices.tile, choices.keep_readings)
        progress(index + 1, len(pages))
        notes.update(dict.fromkeys(filter(None, [result.note, *doubts(result)])))
        return dataclasses.replace(result, record=record(model, ends, result.sensor))

    notes = dict.fromkeys([f"{len(pages)} {'frames' if before.sensor else 'pages'}"] * (len(pages) > 1))
    after = upscaled(0)

    def write(target: Path) -> Upscaled:
        kind.write(target, Recording(len(pages), lambda index: upscaled(index) if index else after))
        size = f"{units.size_of(after.pixels)}, {after.pixels.dtype}"
        return Upscaled(before, after, size, measured, [*notes, *_remarks(before, kind, choices)], model)

    return write


def doubts(page: Raster) -> list[str]:
    return conditions.doubts(page.sensor.conditions, page.sensor.adjustable) if page.sensor else []


def is_only_a_picture(page: Raster) -> bool:
    made_for_the_eye = units.is_colour(page.pixels) or page.pixels.dtype == np.uint8
    return made_for_the_eye and not page.unit and any(kind.name in page.style for kind in formats.PICTURES)


def _remarks(page: Raster, kind: formats.Format, choices: Choices) -> list[str]:
    remarks = [NO_TEMPERATURES] * is_only_a_picture(page)
    if choices.camera.conditions:
        remarks.append("with " + ", ".join(conditions.describe(*each) for each in choices.camera.conditions.items()))
    remarks += neighbours.remarks(choices.neighbours)
    if page.on_map:
        remarks.append(f"as {kind.suffixes[0]} it loses its place on the map")
    if page.is_packed:
        remarks.append(f"in stored numbers, which mean {page.offset:.10g} + {page.gain:.10g} × number")
    return remarks
