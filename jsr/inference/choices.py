"""What the user chose for a job over files, and what comes back for each file."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from typing import NamedTuple, get_args

from jsr import temperatures
from jsr.errors import InputError
from jsr.inference.bursts.neighbours import check_neighbours
from jsr.inference.defaults import Kind, default_for, default_model
from jsr.inference.loading import BASELINES, load
from jsr.inference.measured import Measured, as_floats
from jsr.inference.model import Model, check_tile
from jsr.io.cameras import conditions, dji_sdk
from jsr.io.cameras.conditions import Overrides
from jsr.io.raster import Raster

type Recorder = Callable[..., dict[str, str]]  # `records.record`, with its mark given.


class Upscaled(NamedTuple):
    before: Raster  # The first page or frame, or a large map's middle.
    after: Raster
    size: str  # The result's, with its dtype.
    measured: Measured | None
    notes: list[str]
    model: Model


@dataclasses.dataclass(frozen=True)
class Choices:
    model: str | os.PathLike[str] | Model | None = None
    scale: int | None = 2
    self_ensemble: bool = False
    tile: int | None = None
    nodata: float | None = None  # In place of what the files declare.
    keep_readings: bool = True
    unit: str | None = None
    camera: Overrides = dataclasses.field(default_factory=Overrides)
    precision: str | None = None
    neighbours: int = 0  # How many frames on either side help each frame of a recording.

    @functools.cached_property
    def _load(self) -> Callable[..., Model]:
        return functools.cache(
            functools.partial(load, scale=self.scale, self_ensemble=self.self_ensemble, precision=self.precision)
        )

    @functools.cached_property
    def essentials(self) -> tuple[object, ...]:
        """All that a result depends on, beside its input."""
        models = [self.model_for(kind).digest for kind in get_args(Kind.__value__)]
        camera = sorted(self.camera.conditions.items()), bool(self.camera.dji_sdk)
        return models, bool(self.model), self.nodata, self.keep_readings, self.unit, camera, self.neighbours

    def model_for(self, kind: Kind) -> Model:
        return self._load(self.model or default_model(kind, self.scale))

    def model_of(self, page: Raster) -> Model:
        return self._load(self.model) if self.model else default_for(page.pixels, page.lossy, self.model_for)

    def prepare(self, page: Raster) -> Raster:
        """With the chosen nodata, and in the chosen unit."""
        if self.nodata is not None:
            page = dataclasses.replace(page, nodata=self.nodata)
        if self.unit is None or (page.unit == self.unit and not page.is_packed):
            return page
        if not (own := temperatures.unit_named(page.unit)):
            holds = f"it holds {page.unit}" if page.unit else "it does not say that it holds temperatures"
            raise InputError(f"{holds}, so --unit cannot convert it")
        return as_floats(page, self.unit, lambda values: temperatures.convert(values, own, self.unit or own))


def choose(
    model: str | os.PathLike[str] | Model | None = None,
    scale: int | None = None,
    self_ensemble: bool = False,
    tile: int | None = None,
    nodata: float | None = None,
    keep_readings: bool = True,
    unit: str | None = None,
    settings: Mapping[str, float | str | None] = {},
    sdk: str | os.PathLike[str] | None = None,
    neighbours: int = 0,
    precision: str | None = None,
) -> Choices:
    """From the settings as users give them."""
    check_tile(tile)
    check_neighbours(neighbours)
    if scale is None and (model is None or str(model).lower() in BASELINES):
        scale = 2
    if unit is not None and not temperatures.unit_named(unit):
        raise InputError(f"--unit is {unit}; use C, F or K.")
    camera = Overrides(conditions.parse(settings), dji_sdk.find(sdk))
    nodata, unit = None if nodata is None else float(nodata), unit and temperatures.unit_named(unit)
    return Choices(model, scale, self_ensemble, tile, nodata, keep_readings, unit, camera, precision, neighbours)
