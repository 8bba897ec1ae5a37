"""A file in the page's list. Its state follows from what is asked of it and from what has been made."""

import dataclasses
import secrets
from pathlib import Path
from typing import Literal, NamedTuple

from jsr import temperatures
from jsr.inference.markers import Marker
from jsr.io.raster import Sensor
from jsr.page.films import Input, Result

type Conditions = tuple[tuple[str, str], ...]  # The user's, as they would be given to the command.
type Status = Literal["waiting", "working", "done", "cancelled", "failed", "skipped"]


class Settings(NamedTuple):
    """Those that all files share."""

    scale: int = 2
    model: str | None = None  # A family of shipped weights, or a baseline.
    unit: str | None = None
    palette: str = "ironbow"
    selected: str | None = None


class Recipe(NamedTuple):
    scale: int
    model: str | None
    conditions: Conditions
    unit: str | None


class Failure(NamedTuple):
    words: str
    skipped: bool = False


class Span(NamedTuple):
    low: float
    high: float
    unit: str


class Burst(NamedTuple):
    """Several files, or a stretch of one."""

    members: tuple["Item", ...]
    frame: int = 0  # The reference's, in its file.
    stretch: str | None = None


@dataclasses.dataclass(eq=False)
class Item:
    drop: Path
    source: Path
    stem: str = ""  # Its result's name is this, the scale and the suffix.
    suffix: str = ""
    failure: Failure | None = None  # One that no setting can mend.
    note: str = ""
    burst: Burst | None = None  # To merge, with `source` as the reference.
    id: str = dataclasses.field(default_factory=lambda: secrets.token_hex(6))
    asked_conditions: Conditions = ()
    inputs: dict[Conditions, Input | Failure] = dataclasses.field(default_factory=dict)
    results: dict[Recipe, Result | Failure] = dataclasses.field(default_factory=dict)
    sensor: Sensor | None = None  # With the camera's own settings.
    cancelled: bool = False
    to_save: bool = False  # Then a result in another unit will not do, as it does for looking.
    progress: float | None = None
    markers: tuple[Marker, ...] = ()
    span: Span | None = None
    frame: int = 0

    @property
    def name(self) -> Path:
        return self.source.relative_to(self.drop)

    @property
    def drops(self) -> set[Path]:
        """The folders that it needs."""
        return {self.drop, *(member.drop for member in (self.burst.members if self.burst else ()))}

    @property
    def adjustable(self) -> bool:
        return bool(self.sensor and self.sensor.adjustable)

    @property
    def conditions(self) -> Conditions:
        return self.asked_conditions if self.adjustable else ()

    @property
    def input(self) -> Input | None:
        return found if isinstance(found := self.inputs.get(self.conditions), Input) else None

    def recipe(self, settings: Settings) -> Recipe:
        """A unit is asked for only where it changes something."""
        own = self.input and temperatures.unit_named(self.input.description.unit)
        unit = settings.unit if own and own != settings.unit else None
        return Recipe(settings.scale, settings.model, self.conditions, unit)

    def shown(self, settings: Settings) -> Result | None:
        """The result for these settings in any unit, since the page converts what it shows."""
        alike = (made for recipe, made in self.results.items() if recipe[:-1] == self.recipe(settings)[:-1])
        return next((made for made in alike if isinstance(made, Result)), None)

    def outcome(self, settings: Settings) -> Result | Failure | None:
        if isinstance(failure := self.failure or self.inputs.get(self.conditions), Failure):
            return failure
        return self.results.get(self.recipe(settings)) or (None if self.to_save else self.shown(settings))

    def status(self, settings: Settings) -> Status:
        if isinstance(outcome := self.outcome(settings), Failure):
            return "skipped" if outcome.skipped else "failed"
        if outcome:
            return "done"
        return "cancelled" if self.cancelled else "waiting" if self.progress is None else "working"
