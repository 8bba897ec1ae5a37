"""A map from its file to its result, a window at a time, so that its size costs no memory."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jsr import temperatures, units
from jsr.errors import first_few
from jsr.inference.choices import Choices, Upscaled
from jsr.inference.measured import Measured, widest
from jsr.inference.model import Model
from jsr.inference.rasters import fill_note, is_fill, repeated, unmeasured, upscale_raster
from jsr.io.images import naming
from jsr.io.maps.layers import RECORD_PREFIX, SIDE, Layer, Map, Window, windows
from jsr.io.maps.meanings import DIFFERENCE
from jsr.io.maps.opening import as_shown, open_map, writing
from jsr.io.maps.recognising import NOT_CARRIED_OVER, beside
from jsr.io.raster import Raster

_MARGIN = 32  # More than the shipped networks and the correction of the readings reach together.
_WHOLE = 4 * SIDE**2  # Pixels. A layer of up to so many goes through the model in one piece.
_SAMPLE = 2**20
_PREVIEW = 1280


class _Survey(NamedTuple):
    """What a window cannot know of its whole layer."""

    nodata: float | None  # Declared, chosen, or found to be fill.
    ends: tuple[float, float] | None  # As stored.
    levels: units.Levels | None
    glimpse: Raster  # By which to choose the model: a picture's fullest window, or only the kind of pixel.


def survey(source: Path, choices: Choices) -> Measured | None:
    """The measured range of a map's first band or variable, in the chosen unit or its own."""
    with naming(source), open_map(source) as opened:
        layers = [_with_nodata(layer, choices.nodata) for layer in _leading(opened)]
        return widest(_measured(layer, _survey(layer), choices.unit) for layer in layers)


def settled(layer: Layer) -> Layer:
    """Its windows know the whole layer's fill and classes, as they do when it is upscaled."""
    return _prepared(layer, _survey(layer), Choices())


def upscale_map(
    source: Path,
    target: Path,
    choices: Choices,
    record: Callable[[Model, Measured | None], Mapping[str, str]],
    progress: Callable[[int, int], None],
) -> Upscaled:
    """Writes `target`, and the files that belong beside it."""
    with open_map(source) as opened:
        given = opened.changed(lambda layer: _with_nodata(layer, choices.nodata))
        with naming(source):
            surveys = {layer: _survey(layer) for layer in given.layers}
        if choices.unit and not any(map(_holds_temperatures, given.layers)):
            choices.prepare(given.layers[0].like)  # Which refuses, in its own words.
        measured = widest(_measured(layer, surveys[layer], choices.unit) for layer in _leading(given))
        ready = given.changed(lambda layer: _prepared(layer, surveys[layer], choices))
        models = [choices.model_of(found.glimpse) for found in surveys.values()]
        model, first = models[0], ready.layers[0]
        tags = {RECORD_PREFIX + key: value for key, value in record(model, measured).items()}
        total, done = sum(len(_windows(layer)) for layer in ready.layers) + 1, 0  # The last step is the file's copy.
        middle = _Middle(first, model.scale)
        with writing(ready, target, model.scale, tags) as writer:
            for layer, old, own_model in zip(ready.layers, given.layers, models, strict=True):
                levels = _levels(old, layer, surveys[old])
                for window, result in _upscaled(layer, own_model, levels, choices, source):
                    writer.write(layer, window, result)
                    if layer is first:
                        middle.take(window, result)
                    progress(done := done + 1, total)
        progress(total, total)
        height, width = (size * model.scale for size in first.shape)
        size = f"{width}×{height}, {writer.dtype}"
        return Upscaled(*middle.pair(), size, measured, _notes(given, ready, surveys), model)


def _leading(opened: Map) -> list[Layer]:
    """The first band of each page, or every step of the first variable."""
    if opened.driver == "netCDF":
        return [layer for layer in opened.layers if layer.name == opened.layers[0].name]
    return [sheet.layers[0] for sheet in opened.sheets]


def _with_nodata(layer: Layer, nodata: float | None) -> Layer:
    if nodata is None:
        return layer
    if (dtype := layer.like.pixels.dtype).kind != "f" and not np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max:
        return layer  # None of its pixels can hold that value.
    return layer.changed(lambda raster: dataclasses.replace(raster, nodata=nodata))


def _survey(layer: Layer, fill: float | None = None) -> _Survey:
    nodata = layer.like.nodata if fill is None else fill
    step = math.prod(layer.shape) // _SAMPLE | 1  # Odd, so that it does not follow the columns.
    samples, ends, glimpse, most = [], [], layer.like, 0
    for piece in layer.pieces():
        known = piece.pixels[~unmeasured(_settled(piece, nodata)).all(2)]
        samples.append(known[::step].copy())
        ends += [known.min(), known.max()] if known.size else []
        if known.shape[1] > 1 and len(known) > most:
            glimpse, most = piece, len(known)
    sample = np.concatenate(samples)
    if not ends:
        return _Survey(nodata, None, None, layer.like)
    if nodata is None and not layer.classes and is_fill(min(ends), sample):
        return _survey(layer, float(min(ends)))
    return _Survey(nodata, (float(min(ends)), float(max(ends))), units.standard(sample), glimpse)


def _settled(raster: Raster, nodata: float | None) -> Raster:
    """With a nodata value, if only NaN, so that no window looks for fill by itself."""
    return dataclasses.replace(raster, nodata=math.nan if nodata is None else nodata)


def _holds_temperatures(layer: Layer) -> bool:
    return bool(temperatures.unit_named(layer.like.unit))


def _in_unit(value: float, like: Raster, unit: str) -> float:
    value = value * like.gain + like.offset
    return value if unit == like.unit else temperatures.convert(value, like.unit, unit)


def _measured(layer: Layer, found: _Survey, unit: str | None) -> Measured | None:
    if found.ends is None or layer.like.pixels.size > 1 or layer.classes:
        return None
    unit = unit if unit and _holds_temperatures(layer) else layer.like.unit
    low, high = sorted(_in_unit(end, layer.like, unit) for end in found.ends)
    return Measured(low, high, unit)


def _prepared(layer: Layer, found: _Survey, choices: Choices) -> Layer:
    """Its windows know what the survey found, and are in the chosen unit."""
    like, classes = layer.like, layer.classes

    def settle(raster: Raster) -> Raster:
        return dataclasses.replace(_settled(raster, found.nodata), classes=classes)

    known = layer.changed(settle)
    if choices.unit and _holds_temperatures(layer) and (like.unit != choices.unit or like.is_packed):
        converted = known.changed(dataclasses.replace(choices, nodata=None).prepare)
        return dataclasses.replace(converted, converted=True, limits=(-math.inf, math.inf))
    return dataclasses.replace(known, like=dataclasses.replace(known.like, nodata=like.nodata))


def _levels(old: Layer, layer: Layer, found: _Survey) -> units.Levels | None:
    """One mean and spread for all of a layer's windows, so that the network treats them alike."""
    if len(_windows(layer)) == 1 or not found.levels or not found.levels.unit:
        return None
    if not layer.converted:
        return found.levels
    origin, top = (_in_unit(end, old.like, layer.like.unit) for end in (found.levels.origin, sum(found.levels)))
    return units.Levels(origin, abs(top - origin))


def _windows(layer: Layer) -> list[Window]:
    """Of about equal size, since a sliver at the edge would cost the model as much as any other window."""
    if math.prod(layer.shape) <= _WHOLE:
        return windows(layer.shape, layer.shape)
    step = SIDE // 4  # So that the result's tiles are written whole.
    height, width = (math.ceil(size / math.ceil(size / SIDE) / step) * step for size in layer.shape)
    return windows(layer.shape, (height, width))


def _upscaled(
    layer: Layer, model: Model, levels: units.Levels | None, choices: Choices, source: Path
) -> Iterator[tuple[Window, Raster]]:
    """Each window of the result. The model sees it with a margin, and all at one size, which is compiled once."""
    scale, parts = model.scale, _windows(layer)
    sides = [min(span.stop + 2 * _MARGIN, size) for span, size in zip(parts[0], layer.shape, strict=True)]
    for window in parts:
        starts = [int(np.clip(window[a].start - _MARGIN, 0, layer.shape[a] - sides[a])) for a in (0, 1)]
        with naming(source):
            piece = layer.read((slice(starts[0], starts[0] + sides[0]), slice(starts[1], starts[1] + sides[1])))
        result = upscale_raster(model, piece, choices.tile, choices.keep_readings, levels, layer.limits)
        rows, columns = (slice(span.start * scale, span.stop * scale) for span in window)
        yield (rows, columns), _cropped(result, _within((rows, columns), starts[0] * scale, starts[1] * scale))


def _within(window: Window, top: int, left: int) -> Window:
    rows, columns = window
    return slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left)


def _cropped(raster: Raster, window: Window) -> Raster:
    alpha = None if raster.alpha is None else raster.alpha[window]
    return dataclasses.replace(raster, pixels=raster.pixels[window], alpha=alpha)


class _Middle:
    """The part of a layer that a preview shows, gathered from the result's windows as they pass."""

    def __init__(self, layer: Layer, scale: int) -> None:
        sides = [min(size, _PREVIEW // scale) for size in layer.shape]
        rows, columns = (slice((size - n) // 2, (size + n) // 2) for size, n in zip(layer.shape, sides, strict=True))
        self._layer, self._before = layer, layer.read((rows, columns))
        self._corner = rows.start * scale, columns.start * scale
        self._after = repeated(self._before, scale)

    def take(self, window: Window, result: Raster) -> None:
        rows, columns = _within(window, *self._corner)
        height, width = self._after.pixels.shape[:2]
        shared = (
            slice(max(rows.start, 0), min(rows.stop, height)),
            slice(max(columns.start, 0), min(columns.stop, width)),
        )
        if all(span.start < span.stop for span in shared):
            part = _cropped(result, _within(shared, rows.start, columns.start))
            self._after.pixels[shared] = part.pixels

    def pair(self) -> tuple[Raster, Raster]:
        return as_shown(self._layer, self._before), as_shown(self._layer, self._after)


def _notes(given: Map, ready: Map, surveys: Mapping[Layer, _Survey]) -> list[str]:
    def names(layers: list[Layer]) -> str:
        return first_few(list(dict.fromkeys(layer.name or f"band {layer.place[0]}" for layer in layers)), 4)

    layers = [layer for layer in ready.layers if not layer.is_alpha]
    notes = [f"{len(layers)} layers, of which {names(layers[:1])} is measured"] * (len(layers) > 1)
    if classes := [layer for layer in layers if layer.classes]:
        notes.append(f"the classes or flags in {names(classes)} are repeated, not interpolated")
    if any(layer.converted for layer in layers):
        differences = [layer for layer in layers if layer.like.unit.endswith(DIFFERENCE)]
        notes += [f"the differences in {names(differences)} keep their unit"] * bool(differences)
    if left := beside(given.path, *NOT_CARRIED_OVER):
        notes.append(f"{first_few([file.name for file in left])} beside it not carried over")
    fills = (surveys[layer].nodata for layer in given.layers if layer.like.nodata is None)
    return notes + [fill_note(fill) for fill in dict.fromkeys(fills) if fill is not None]
