"""What the worker does for the page: the calls behind `jsr info`, `jsr upscale` and `jsr merge`."""

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jsr import units
from jsr.errors import InputError
from jsr.inference import previews
from jsr.inference.api import FilesError, is_mere_text, upscale_files
from jsr.inference.choices import Choices
from jsr.inference.defaults import upscale
from jsr.inference.facts import contents
from jsr.inference.loading import load
from jsr.inference.measured import Measured
from jsr.inference.plan import Kind
from jsr.io.raster import Raster, Sensor
from jsr.page import planes

type Progress = Callable[[float], None]

_THUMBNAIL = 112


class Description(NamedTuple):
    kind: Kind
    frames: int
    size: str
    bands: int
    unit: str
    measured: Measured | None
    estimated: bool  # The file is itself a result, so its values were not measured.
    sensor: Sensor | None
    facts: list[tuple[str, str]]
    thumbnail: bytes


class Report(NamedTuple):
    path: Path
    notes: list[str]  # The command's words about the result.
    keeps_readings: bool
    account: str = ""  # Of a burst's frames.


def warm_up(progress: Progress) -> None:
    """Loads the network's compiled code while the user looks for a file."""
    upscale(np.random.default_rng(0).random((32, 32), np.float32))


def describe(progress: Progress, source: Path, choices: Choices) -> Description | None:
    """None for a text file that holds no table."""
    try:
        kind, page, frames, size, measured, facts = contents(source, choices, _THUMBNAIL)
    except InputError as error:
        if is_mere_text(source, error):
            return None
        raise
    bands = 1 if units.is_colour(page.pixels) else page.pixels.shape[2]
    sensor = page.sensor and page.sensor._replace(conditions=dict(page.sensor.conditions))
    estimated = "upscaled" in dict(facts)
    return Description(kind, frames, size, bands, page.unit, measured, estimated, sensor, facts, _thumbnail(page))


def upscale_file(progress: Progress, source: Path, target: Path, options: Mapping[str, Any]) -> Report:
    said: list[object] = []
    try:
        upscale_files(source, target, say=said.append, progress=lambda _, share: progress(share), **options)
    except FilesError as error:
        raise (error.failures or [error])[0] from None
    notes = str(said[0]).removeprefix(f"{source} → {target} (").removesuffix(")").split("; ")
    return Report(target, notes, _keeps_readings(options))


def merge_burst(progress: Progress, sources: Sequence[Path], folder: Path, options: Mapping[str, Any]) -> Report:
    from jsr.inference.bursts.files import merge_files  # Its kernels would slow every start.

    merged = merge_files(sources, folder, progress=lambda _, share: progress(share), **options)
    return Report(merged.path, merged.words.split("; "), _keeps_readings(options), str(merged.account))


def _keeps_readings(options: Mapping[str, Any]) -> bool:
    """Whether the model that the user chose, if any, would keep those of temperatures."""
    name = options["model"]
    return not name or load(name, options["scale"]).keeps(np.zeros((1, 1, 1), np.float32)) == "readings"


def _thumbnail(page: Raster) -> bytes:
    values = planes.shown(page)
    colour = values.ndim == 3
    image = Image.fromarray(values) if colour else previews.paint(values, *previews.shown_range(values[..., None]))
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
