"""The three scales of temperature."""

import re
from typing import Any

CELSIUS, FAHRENHEIT, KELVIN = "°C", "°F", "K"
COUNTS = "counts"  # A sensor's raw output, which is not a temperature.

# Each scale's reading at 0 °C, and its degrees in one kelvin.
_SCALES = {CELSIUS: (0.0, 1.0), FAHRENHEIT: (32.0, 1.8), KELVIN: (273.15, 1.0)}
_SPELLINGS = {CELSIUS: "c|℃|celsius|centigrade", FAHRENHEIT: "f|℉|fahrenheit", KELVIN: "k|kelvins?"}


def unit_named(text: str) -> str | None:
    """The scale that a spelling such as `degC`, `degrees_Celsius` or `°K` names, or None for any other unit."""
    bare = re.sub(r"^(?:[°º]|deg(?:rees?)?)?[\s_.]*", "", text.strip().lower())
    return next((unit for unit, spellings in _SPELLINGS.items() if re.fullmatch(spellings, bare)), None)


def convert(values: Any, source: str, target: str) -> Any:
    """A number or an array of floats, from one scale to another."""
    (source_zero, source_step), (target_zero, target_step) = _SCALES[source], _SCALES[target]
    return values if source == target else (values - source_zero) * (target_step / source_step) + target_zero
