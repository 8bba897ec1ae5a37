"""An input or a result as a row of frames: pages, a map's layers or a video's frames. Each is read when first shown."""

import collections
import contextlib
import dataclasses
import functools
import math
import secrets
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from jsr import temperatures
from jsr.errors import InputError
from jsr.inference import maps
from jsr.inference.choices import Choices
from jsr.inference.pages import open_pages
from jsr.io import video
from jsr.io.images import naming, read_pages
from jsr.io.maps import open_map
from jsr.io.maps.layers import Layer, Window
from jsr.io.raster import Raster
from jsr.page import planes
from jsr.page.planes import Plane
from jsr.page.tasks import Description, Report

_MOST_BYTES, _FEWEST_PLANES = 2**29, 4


@dataclasses.dataclass(frozen=True, eq=False)
class Film:
    """It never changes, so the browser may keep whatever it got under its key."""

    path: Path
    key: str = dataclasses.field(default_factory=lambda: secrets.token_hex(8), init=False)
    reading: threading.Lock = dataclasses.field(default_factory=threading.Lock, init=False)


@dataclasses.dataclass(frozen=True, eq=False)
class Input(Film):
    choices: Choices
    description: Description
    first: int = 0  # The file's frame at which it starts.


@dataclasses.dataclass(frozen=True, eq=False)
class Result(Film):
    """It lies in a folder of its own, with the files that belong beside it."""

    source: Input
    scale: int
    unit: str | None  # Into which the file was converted. Its planes are in the input's unit all the same.
    report: Report


class Projector:
    """Makes planes, and keeps the last ones."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._lock = scratch, threading.Lock()
        self._kept: collections.OrderedDict[tuple[str, int], Plane] = collections.OrderedDict()
        self._pages = functools.lru_cache(2)(_pages)

    def plane(self, film: Input | Result, index: int) -> Plane:
        source = film if isinstance(film, Input) else film.source
        if not 0 <= index < source.description.frames:
            raise InputError(f"There is no frame {index + 1}.")
        with film.reading:
            plane = self._kept.get((film.key, index)) or self._make(film, source, index)
        with self._lock:
            self._kept[film.key, index] = plane
            self._kept.move_to_end((film.key, index))
            kept = self._kept.values()
            while len(kept) > _FEWEST_PLANES and sum(each.values.nbytes for each in kept) > _MOST_BYTES:
                self._kept.popitem(last=False)
        return plane

    def _make(self, film: Input | Result, source: Input, index: int) -> Plane:
        outline = self.plane(source, index) if isinstance(film, Result) else None
        with naming(film.path, "shown"), self._layer(film, source, index) as layer:
            if isinstance(film, Result) and outline:
                layer = layer.changed(lambda raster: _as_its_input(raster, outline.like.unit, film.unit))
            elif source.description.kind == "map":
                layer = maps.settled(layer)
            return planes.build(layer, self._scratch, outline)

    @contextlib.contextmanager
    def _layer(self, film: Input | Result, source: Input, index: int) -> Iterator[Layer]:
        description = source.description
        index += source.first * (film is source)

        def as_surveyed(page: Raster) -> Raster:
            grey = description.kind == "video" and description.measured and page.pixels.shape[2] == 3
            return Raster(page.pixels[..., 1:2]) if grey else page

        if isinstance(film, Result) and film.report.account:  # A burst gives one page, whatever it came from.
            yield _as_layer(as_surveyed(self._pages(film)[0]))
        elif description.kind == "map":
            with open_map(film.path) as opened:
                yield [layer for layer in opened.layers if not layer.is_alpha][index]
        elif description.kind == "video":
            yield _as_layer(as_surveyed(Raster(video.shown_frame(film.path, index))))
        else:
            page = self._pages(source)[index]
            if isinstance(film, Result):  # Not every format keeps the unit.
                written = self._pages(film)[index]
                page = Choices(unit=film.unit).prepare(page)
                page = dataclasses.replace(page, pixels=written.pixels, alpha=written.alpha)
            yield _as_layer(page)


def _pages(film: Film) -> Sequence[Raster]:
    return open_pages(film.path, film.choices) if isinstance(film, Input) else read_pages(film.path)


def _as_its_input(raster: Raster, own_unit: str, written_unit: str | None) -> Raster:
    """With a nodata value, if only NaN, so that no window looks for fill by itself."""
    gain, offset = raster.gain, raster.offset
    if written_unit and temperatures.unit_named(own_unit):
        step, zero = conversion(written_unit, own_unit)
        gain, offset = gain * step, offset * step + zero
    nodata = math.nan if raster.nodata is None else raster.nodata
    return dataclasses.replace(raster, unit=own_unit, gain=gain, offset=offset, nodata=nodata)


def conversion(source: str, target: str) -> tuple[float, float]:
    """The gain and the offset from one scale of temperature to another."""
    zero = temperatures.convert(0.0, source, target)
    return (temperatures.convert(100.0, source, target) - zero) / 100, zero


def _as_layer(page: Raster) -> Layer:
    def read(window: Window) -> Raster:
        alpha = None if page.alpha is None else page.alpha[window]
        return dataclasses.replace(page, pixels=page.pixels[window], alpha=alpha)

    corner = read((slice(0, 1), slice(0, 1)))
    like = dataclasses.replace(corner, pixels=corner.pixels.copy())  # A view would keep the whole page alive.
    return Layer("", page.pixels.shape[:2], like, read, None)
