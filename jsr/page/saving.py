"""What the user takes away: the command's own files, or pictures for a report, alone or in an archive."""

import io
import itertools
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jsr import temperatures
from jsr.errors import InputError
from jsr.inference import markers, reports
from jsr.inference.markers import Marker
from jsr.inference.measured import Measured
from jsr.io.raster import Raster
from jsr.page import views
from jsr.page.films import Result
from jsr.page.items import Item
from jsr.page.planes import Plane
from jsr.page.workspace import Workspace

_BYTES_A_READ = 2**20


class File(NamedTuple):
    name: Path
    content: Path | bytes


def results(space: Workspace, items: Sequence[Item]) -> list[list[File]]:
    """Each finished item's result, with the files that the command writes beside it."""
    with space.lock:
        made = [(item, item.results.get(item.recipe(space.settings))) for item in items]
    return [
        [File(item.name.with_name(path.name), path) for path in sorted(result.path.parent.iterdir())]
        for item, result in made
        if isinstance(result, Result)
    ]


def report(space: Workspace, item: Item) -> File:
    """The frame in view, in the palette, span and unit that the page shows."""
    settings = space.settings
    if not (result := item.shown(settings)):
        raise InputError(f"{item.name} has no result yet.")
    description = result.source.description
    before, after = (space.projector.plane(film, item.frame) for film in (result.source, result))
    own, meaning = before.like.unit, views.meaning_of(before)
    unit = settings.unit if settings.unit and meaning == "temperatures" else own

    def convert[T](values: T) -> T:
        return values if unit == own else temperatures.convert(values, own, unit)

    step = -(-max(after.values.shape[:2]) // reports.LONGEST_MAP_SIDE) if description.kind == "map" else 1
    values = np.asarray(after.values[::step, ::step])
    if after.is_colour:
        picture = reports.report(Raster(values[..., :3]), reports.Look(), None)
    else:
        low, high = (
            item.span[:2] if item.span and item.span.unit == own else views.automatic_span(before, result.source)
        )
        look = reports.Look(settings.palette, (convert(low), convert(high)))
        was_measured = meaning in ("temperatures", "counts", "numbers") and not description.estimated
        measured = None
        if before.whole and was_measured:
            measured = Measured(convert(before.whole.reading.low), convert(before.whole.reading.high), unit)
        heading = ("Measured" if was_measured else "Input") + f", {unit or 'levels'}" * bool(
            unit or meaning == "levels"
        )
        legend = _legend(item, before, heading, convert) if item.markers else None
        page = Raster(convert(values)[..., None], unit=unit, enlarged=result.scale)
        picture = reports.report(page, look, measured, legend)
    Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
    frame = f".{item.frame + 1:05}" * (description.frames > 1)
    return File(item.name.with_name(f"{result.path.name}.report{frame}.png"), file.getvalue())


def _legend(item: Item, before: Plane, heading: str, convert: Callable[[float], float]) -> reports.Legend:
    """Only the input's readings, as a report must not pass an estimate for a measurement."""
    found = [markers.placed(marker, before.whole) for marker in item.markers]
    digits = views.decimals(before)

    def cells(marker: Marker) -> list[str]:
        if not (reading := markers.read(marker, before.values, 1)):
            return ["", "no data", ""]
        low, mean, high = (f"{convert(value):.{digits}f}" for value in reading)
        return [low, mean, high] if marker.kind == "box" else ["", mean, ""]

    table = [[heading, "Minimum", "Mean", "Maximum"], *([marker.name, *cells(marker)] for marker in found)]
    return reports.Legend(before.values.shape, found, table)


def archive(groups: Iterable[Sequence[File]]) -> Iterator[bytes]:
    """A zip file, as it is made. A group whose names are taken goes into a numbered folder, and so stays together."""
    stream, taken = _Stream(), set[str]()
    with zipfile.ZipFile(stream, "w") as zipped:
        for group in groups:
            for number in itertools.count(1):
                names = [Path(str(number) * (number > 1), file.name).as_posix() for file in group]
                if taken.isdisjoint(map(str.casefold, names)):
                    break
            taken.update(map(str.casefold, names))
            for name, (_, content) in zip(names, group, strict=True):
                entry = zipfile.ZipInfo(name, time.localtime()[:6])
                entry.file_size = len(content) if isinstance(content, bytes) else content.stat().st_size
                entry.external_attr = 0o644 << 16
                source = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
                with source, zipped.open(entry, "w") as target:
                    while chunk := source.read(_BYTES_A_READ):
                        target.write(chunk)
                        yield stream.take()
    yield stream.take()


class _Stream(io.RawIOBase):
    """It cannot seek, so zipfile writes each size after its data."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)
