"""The settings that turn a sensor's counts into temperatures: the camera's own, and the user's in their place."""

import dataclasses
import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from jsr import temperatures
from jsr.errors import InputError
from jsr.temperatures import CELSIUS

type Conditions = Mapping[str, float]

NOT_ADJUSTABLE = "it does not hold raw counts with a calibration that jsr knows"


class _Setting(NamedTuple):
    unit: str
    possible: tuple[float, float]
    usual: tuple[float, float]


SETTINGS = {
    "emissivity": _Setting("", (0.01, 1), (0.1, 1)),
    "reflected": _Setting(CELSIUS, (-273.15, 3000), (-80, 150)),
    "distance": _Setting("m", (0, 100_000), (0, 5000)),
    "humidity": _Setting("%", (0, 100), (0, 100)),
    "air": _Setting(CELSIUS, (-273.15, 1000), (-60, 70)),
}


@dataclasses.dataclass(frozen=True)
class Overrides:
    conditions: Conditions = dataclasses.field(default_factory=dict)
    dji_sdk: Path | None = None

    def allow_only(self, names: Collection[str], reason: str) -> None:
        if others := [f"--{name}" for name in self.conditions if name not in names]:
            raise InputError(f"{' and '.join(others)} cannot be applied, as {reason}")


def parse(given: Mapping[str, float | str | None]) -> Conditions:
    """Numbers, or text with a unit such as `68F` or `40%`."""
    return {name: _parse_one(name, str(value)) for name, value in given.items() if value is not None}


def _parse_one(name: str, text: str) -> float:
    setting, value = SETTINGS[name], math.nan
    if match := re.fullmatch(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(.*?)\s*", text.replace("−", "-")):
        if match[2] in ("", setting.unit):
            value = float(match[1])
        elif setting.unit == CELSIUS and (unit := temperatures.unit_named(match[2])):
            value = temperatures.convert(float(match[1]), unit, CELSIUS)
    low, high = setting.possible
    if not low <= value <= high:
        raise InputError(f"--{name} is {text}; use {f'{low:g} to {high:g} {setting.unit}'.rstrip()}.")
    if name == "humidity" and 0 < value < 1 and "%" not in text:
        raise InputError(f"--humidity is {text}; give it in per cent, such as {value * 100:g} or {text}%.")
    return value


def describe(name: str, value: float) -> str:
    return f"{name} {round(value, 3 if name == 'emissivity' else 2):g} {SETTINGS[name].unit}".rstrip()


def doubts(conditions: Conditions, adjustable: bool) -> list[str]:
    """A few words on each setting that no ordinary scene has."""
    return [
        f"{describe(name, value)} is implausible, and may make every temperature wrong"
        + f" (--{name} replaces it)" * adjustable
        for name, value in conditions.items()
        if not SETTINGS[name].usual[0] <= value <= SETTINGS[name].usual[1] + 1e-4
    ]
