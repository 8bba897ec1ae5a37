"""What a file holds, in words: its camera, settings, unit and measured range."""

import re
from pathlib import Path
from typing import NamedTuple

from PIL.ExifTags import GPS, Base

from jsr import units
from jsr.inference import maps, records, videos
from jsr.inference.choices import Choices
from jsr.inference.measured import Measured, measure
from jsr.inference.pages import NO_TEMPERATURES, doubts, is_only_a_picture, open_pages
from jsr.inference.plan import Kind, identify
from jsr.io import maps as map_files
from jsr.io import xmp
from jsr.io.cameras.conditions import NOT_ADJUSTABLE, describe
from jsr.io.images import naming
from jsr.io.metadata import Metadata
from jsr.io.raster import Raster


class Contents(NamedTuple):
    kind: Kind
    page: Raster  # The first one, or a map's overview.
    frames: int  # Or a map's layers.
    size: str
    measured: Measured | None
    facts: list[tuple[str, str]]  # Names and values, without those that the file lacks.


def facts(path: Path, choices: Choices) -> list[tuple[str, str]]:
    return contents(path, choices).facts


def contents(path: Path, choices: Choices, overview_side: int = 1) -> Contents:
    kind, _ = identify(path)
    with naming(path):
        if kind != "pages":
            choices.camera.allow_only((), NOT_ADJUSTABLE)
        if kind == "video":
            _, count, measured = videos.survey(path)
            page, size = Raster(pixels := next(videos.brightness(path))), units.size_of(pixels)
        elif kind == "map":
            with map_files.open_map(path) as opened:
                size = "{1}×{0}".format(*opened.layers[0].shape)
                count = sum(not layer.is_alpha for layer in opened.layers)
            page, measured = choices.prepare(map_files.overview(path, overview_side)), maps.survey(path, choices)
        else:
            pages = open_pages(path, choices)
            page, size, count, measured = pages[0], units.size_of(pages[0].pixels), len(pages), measure(pages)
    lines = _lines(path, page, size, 1 if kind == "map" else count, measured)
    return Contents(kind, page, count, size, measured, [(name, value) for name, value in lines if value])


def _lines(path: Path, page: Raster, size: str, count: int, measured: Measured | None) -> list[tuple[str, str]]:
    sensor, metadata, channels = page.sensor, page.metadata, page.pixels.shape[2]
    record = xmp.record_in(metadata.xmp) or page.record or records.kept_beside(path)
    layout = [size, str(page.pixels.dtype), f"{channels} channels" * (channels > 1), f"{count} frames" * (count > 1)]
    settings = [describe(*setting).partition(" ")[::2] for setting in (sensor.conditions if sensor else {}).items()]
    return [
        ("camera", metadata.camera or (sensor.maker if sensor else "")),
        ("taken", re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", metadata.says(Base.DateTimeOriginal))),
        ("position", _position(metadata)),
        (
            "holds",
            "; ".join(filter(None, ["a map" * page.on_map, NO_TEMPERATURES * is_only_a_picture(page), page.note])),
        ),
        ("size", ", ".join(filter(None, layout))),
        *settings,
        ("unit", page.unit or "not stated"),
        # A result's own extremes were not measured.
        ("estimated" if record else "measured", str(measured or "").removeprefix("measured ")),
        ("upscaled", ", ".join(f"{name}={value}" for name, value in record.items() if name != "Job")),
        *(("warning", doubt) for doubt in doubts(page)),
        ("note", page.advice),
    ]


def _position(metadata: Metadata) -> str:
    place, parts = metadata.exif.place, []
    for angle, side in ((GPS.GPSLatitude, GPS.GPSLatitudeRef), (GPS.GPSLongitude, GPS.GPSLongitudeRef)):
        if angle not in place or not isinstance(place[angle].value, tuple):
            return ""
        degrees = sum(float(part) / 60**power for power, part in enumerate(place[angle].value))
        parts.append(f"{degrees:.6f}° {metadata.says(side)}".rstrip())
    return ", ".join(parts)
