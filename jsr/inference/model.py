"""Models that take an array in any units and give it back larger, in the same dtype and units."""

import abc
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jsr import probe, units
from jsr.backends import Task
from jsr.backends.choosing import Backends
from jsr.config import Config
from jsr.data.resize import imresize
from jsr.errors import DivergedError, InputError
from jsr.inference import holes, readings
from jsr.io.raster import MAX_PIXELS, nodata_marker
from jsr.io.weights import WeightsFile
from jsr.probe import Probe
from jsr.units import collapse_grey

SMALLEST_TILE = 8
PRECISIONS = ("auto", "float32", "bfloat16")
_LARGEST_VALUE = 1e150  # Its square is still finite.


class Options(NamedTuple):
    tile: int | None = None
    levels: units.Levels | None = None
    keep: readings.Keep = "nothing"


class Model(abc.ABC):
    name: str
    scale: int

    def upscale(
        self,
        image: ArrayLike,
        *,
        nodata: float | None = None,
        tile: int | None = None,
        levels: units.Levels | None = None,
        keep_readings: bool = True,
    ) -> np.ndarray:
        """(h, w) or (h, w, c) to `scale` times the height and width, in the same dtype and units.

        NaN, infinities, `nodata` and a masked array's mask stay holes of the same shape. `tile` is the side of a
        tile in input pixels; it changes the memory used, not the result. `levels` replaces each frame's own mean
        and spread, so that a video does not flicker. Unless `keep_readings` is False, a network's result for
        temperatures or counts is corrected, so that each input pixel is the mean of its new pixels.
        """
        array, mask = np.asarray(image), np.ma.getmaskarray(np.asanyarray(image))
        _check(array, tile)
        frame, marker = np.atleast_3d(array), nodata_marker(nodata, array.dtype)
        missing = ~np.isfinite(frame) | np.atleast_3d(mask)
        if marker is not None:
            missing |= frame == marker
        filled = holes.fill(frame, missing) if missing.any() else frame
        if (largest := max(float(filled.max()), -float(filled.min()))) > _LARGEST_VALUE:
            raise InputError(f"The image holds a value of size {largest:.3g}; if that marks a hole, give it as nodata.")

        keep = self.keeps(frame) if keep_readings else "nothing"
        result = self._upscale(filled, ~missing, Options(tile, levels, keep))
        if marker is not None:
            holes.avoid_marker(result, filled, marker, self.scale)
        if missing.any():
            holes.reopen(result, frame, missing, self.scale)
        result = result if array.ndim == 3 else result[..., 0]
        if isinstance(image, np.ma.MaskedArray):
            return np.ma.masked_array(result, holes.enlarge(mask, self.scale), fill_value=image.fill_value)
        return result

    @property
    def digest(self) -> str:
        """The same for models that give the same results, whatever they are called."""
        return f"{self.name} {self.scale}"

    def keeps(self, image: np.ndarray) -> readings.Keep:
        """What `upscale` holds the result for an (h, w, c) image to. It does not depend on the values."""
        return "nothing"

    @abc.abstractmethod
    def _upscale(self, image: np.ndarray, valid: np.ndarray, options: Options) -> np.ndarray:
        """Both arrays are (h, w, c), and the holes are filled."""


def _check(array: np.ndarray, tile: int | None) -> None:
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(f"The image has shape {array.shape}; give (height, width) or (height, width, channels).")
    if array.dtype.kind not in "biuf":
        raise InputError(f"The image has dtype {array.dtype}; give integers or floats.")
    if array.ndim == 3 and array.shape[0] <= 4 < min(array.shape[1:]):
        raise InputError(f"The image has shape {array.shape}, with its channels first; give (height, width, channels).")
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise InputError(f"The image has shape {array.shape}, and the limit is {MAX_PIXELS // 10**6} megapixels.")
    check_tile(tile)


def check_tile(tile: int | None) -> None:
    if tile is not None and tile < SMALLEST_TILE:
        raise InputError(f"The tile is {tile}; use {SMALLEST_TILE} pixels or more.")


class Bicubic(Model):
    """MATLAB's bicubic enlargement, the baseline of both papers."""

    def __init__(self, scale: int) -> None:
        self.name, self.scale = "bicubic", scale

    def _upscale(self, image: np.ndarray, valid: np.ndarray, options: Options) -> np.ndarray:
        return imresize(image, image.shape[0] * self.scale, image.shape[1] * self.scale)


class Learned(Model):
    """A model that sees normalised frames of `channels` channels, and was trained for a degradation."""

    self_ensemble = False
    precision = "float32"

    def __init__(self, name: str, scale: int, channels: int, normalisation: str, trained_for: str) -> None:
        self.name, self.scale, self.channels = name, scale, channels
        self._normalisation, self._trained_for = normalisation, trained_for

    @property
    def digest(self) -> str:
        kept = self.keeps(np.zeros((1, 1, self.channels), np.uint8))  # What a picture is held to.
        facts = self.scale, self._normalisation, self._trained_for, self.self_ensemble, self.precision, kept
        return f"{self._weights_digest()} {facts}"

    @abc.abstractmethod
    def _weights_digest(self) -> str: ...

    @abc.abstractmethod
    def _forward(self, lr: Any, task: Task) -> Any:
        """Normalised (h, w, c) to normalised (H, W, c)."""

    def _within_gpu_program(self, task: Task) -> tuple[Any, Any] | None:
        return None

    def keeps(self, image: np.ndarray) -> readings.Keep:
        trained_for = self._trained_for
        for_the_eye = not units.holds_readings(image) or image.shape[2] == self.channels == 3
        if for_the_eye and trained_for != "sensor":
            return "nothing"
        # Undoing a lens's blur moves heat between cells, and at scale 1 the readings are all that there is to change.
        return "bounds" if trained_for == "camera" or self.scale == 1 else "readings"

    def _upscale(self, image: np.ndarray, valid: np.ndarray, options: Options) -> np.ndarray:
        height, width, channels = image.shape
        if collapse_grey(image).shape[2] == collapse_grey(valid).shape[2] == 1:
            grey = self._upscale_frame(image[..., :1], valid[..., :1], options)
            return grey if channels == 1 else grey.repeat(channels, 2)
        # Three bands of measurements may have three different units, so only a picture's go in together.
        if channels == self.channels and (image.dtype.kind in "iu" or units.is_picture(image)):
            return self._upscale_frame(image, valid, options)
        result = np.empty((height * self.scale, width * self.scale, channels), image.dtype)
        for c in range(channels):
            result[..., c : c + 1] = self._upscale_frame(image[..., c : c + 1], valid[..., c : c + 1], options)
        return result

    def _upscale_frame(self, frame: np.ndarray, valid: np.ndarray, options: Options) -> np.ndarray:
        if (frame == frame[0, 0]).all():
            return holes.enlarge(frame, self.scale)
        normalisation = self._normalisation
        as_in_paper, levels = normalisation == "range" and units.is_picture(frame), options.levels
        if as_in_paper:
            levels = units.full_range(frame)
        elif levels and normalisation == "range":  # They are the mean, and twice the deviation.
            levels = units.Levels(levels.origin - 1.5 * levels.unit, 3 * levels.unit)
        whole, task = bool(valid.all()), self._task(frame, options.tile)
        one_pass = whole and not self.self_ensemble and frame.shape[2] == self.channels
        if one_pass and (levels or normalisation == "standard") and (network := self._within_gpu_program(task)):
            from jsr.inference import on_device

            if (result := on_device.upscale(*network, frame, levels, not as_in_paper, options.keep)) is not None:
                return result
        levels = levels or units.levels(frame if whole else frame[valid], normalisation)
        lr = levels.normalise(frame)
        sr = self._run(lr, options.tile)
        if not as_in_paper:
            measured = (lr, sr) if whole else (lr[valid], sr[holes.enlarge(valid, self.scale)])
            levels = units.without_drift(levels, *measured)
        return readings.finish_in_windows(frame, sr, levels, options.keep)

    def _task(self, frame: np.ndarray, tile: int | None) -> Task:
        auto = self.precision == "auto"
        return Task(frame.shape[:2], tile, "float32" if auto else self.precision, may_round=auto)

    def _run(self, lr: np.ndarray, tile: int | None) -> np.ndarray:
        """A three-channel network takes grey in all three, and its answers are averaged."""

        def run(lr: np.ndarray) -> np.ndarray:
            return np.asarray(self._forward(lr, self._task(lr, tile)))

        fed = np.broadcast_to(lr, (*lr.shape[:2], self.channels))
        sr = _mean_over_turns(run, fed) if self.self_ensemble else run(fed)
        if not np.isfinite(sr).all():
            raise DivergedError(f"The output of {self.name} is not finite: its weights have diverged.")
        return sr if sr.shape[2] == lr.shape[2] else sr.mean(2, keepdims=True)


class Network(Learned):
    """A trained network with its config."""

    def __init__(
        self,
        name: str,
        config: Config,
        weights: dict[str, Any],
        notes: dict[str, Any] | None = None,
        probe: Probe | None = None,
    ) -> None:
        """`probe` is what the code at hand is known to give, which spares running the module for it."""
        super().__init__(name, config.scale, config.model.channels, config.model.normalise, config.data.degradation)
        self.config, self.weights, self.notes = config, weights, notes or {}
        self.backends = Backends(name, config, weights, probe)

    def flax(self) -> tuple[Any, dict[str, Any]]:
        """The Flax module and its variables. `module.apply(variables, lr)` takes normalised (b, h, w, c) images."""
        from jsr import models

        return models.build(self.config), models.variables(self.weights)

    def keeps(self, image: np.ndarray) -> readings.Keep:
        kept = super().keeps(image)
        return "flatness" if kept == "nothing" and self.notes.get("keeps_flat_colours") else kept

    def _weights_digest(self) -> str:
        return probe.digest(self.config.nested(), self.weights)

    def to_file(self) -> WeightsFile:
        return WeightsFile(self.config, self.weights, self.notes, self.backends.from_module)

    def _forward(self, lr: Any, task: Task) -> Any:
        return self.backends.choose(task).run(lr, task)

    def _within_gpu_program(self, task: Task) -> tuple[Any, Any] | None:
        return self.backends.choose(task).within_gpu_program(task)


def _mean_over_turns(run: Callable[[np.ndarray], np.ndarray], lr: np.ndarray) -> np.ndarray:
    ways = [(turns, step) for turns in range(4) for step in (1, -1)]
    results = (np.rot90(run(np.rot90(lr[:, ::step], turns)), -turns)[:, ::step] for turns, step in ways)
    return functools.reduce(np.add, results) / len(ways)
