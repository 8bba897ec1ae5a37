"""What the rows above a table say of its size and unit, and how they stay true of a result."""

import math
import re
from collections.abc import Iterable

from jsr import temperatures
from jsr.io.tables.cells import DEGREE, value_of

_SIDES = ("height|höhe", "width|breite")
_SIZE = re.compile("|".join([*_SIDES, "rows|columns|size|resolution"]), re.IGNORECASE)
_WORDS = {temperatures.CELSIUS: "Celsius", temperatures.FAHRENHEIT: "Fahrenheit", temperatures.KELVIN: "Kelvin"}
_UNIT = re.compile(
    rf"(?:[{DEGREE}]\s?|(?<![a-z])deg(?:rees?)?[ _.]?|(?<![a-z'’]))"
    r"(?P<name>celsius|centigrade|fahrenheit|kelvins?|[CFK])(?![a-z:\\])|[℃℉]",
    re.IGNORECASE,
)
_UNIT_SETTING = re.compile(r"unit|einheit", re.IGNORECASE)
_IN_BRACKETS = re.compile(r"temp\w*\s*[(\[]\s*$", re.IGNORECASE)
_TEMPERATURE = re.compile(r"temp|max|min|mean|aver|avg|ambient|refl|atmos|spot|range", re.IGNORECASE)
# Units of these are not those of the pixels' values.
_QUALIFIED = re.compile(
    r"ambient|refl|atmos|delta|diff|Δ|centi(?!grade)|deci(?!mal)|milli|tenths|hundredths|[x×*/]\s?10", re.IGNORECASE
)
_COUNTS = re.compile(r"units?\W+(?:raw\W+)?counts", re.IGNORECASE)


def unit_of(spelling: str) -> str:
    match = _UNIT.search(spelling)
    return (match and temperatures.unit_named(match["name"] or match[0])) or ""


def stated_unit(rows: Iterable[list[str]]) -> str:
    """The unit of the pixels, if these rows state exactly one."""
    units = set()
    for cells in rows:
        text = "\0".join(cells)
        units |= {unit_of(match[0]) for match in _statements(text)}
        units |= {temperatures.COUNTS for _ in _COUNTS.findall(text)}
    return units.pop() if len(units) == 1 else ""


def _statements(text: str) -> list[re.Match[str]]:
    """The units that are named for the table, unlike those of `Air;20 °C` and `Air (°C);20`."""
    if _QUALIFIED.search(text):
        return []
    found = []
    for match in _UNIT.finditer(text):
        before, after = text[max(match.start() - 40, 0) : match.start()], text[match.end() : match.end() + 8]
        setting = _UNIT_SETTING.search(before)
        plain = len(match[0]) > 1 or not match["name"] or setting or _IN_BRACKETS.search(before)
        has_number = re.search(r"\d[\s\0]*$", before) or (not setting and re.match(r"[\W\0]*\d", after))
        if plain and not has_number:
            found.append(match)
    return found


def respelt(spelling: str, old: str, new: str) -> str:
    """The new unit, written as the old one is. No degree sign is added, since the file's encoding may be unknown."""
    if old == new or new not in _WORDS or not (match := _UNIT.search(spelling)):
        return spelling
    name = match["name"] or ""
    if new == temperatures.KELVIN or not name:
        text = _WORDS[new] if len(name) > 1 else new
    else:
        text = match[0].removesuffix(name) + (_WORDS[new] if len(name) > 1 else new[-1])
    return spelling[: match.start()] + text + spelling[match.end() :]


def with_unit(cells: list[str], old: str, new: str) -> list[str]:
    """The row, once the pixels are in a new unit. A temperature in it keeps its number, and so must name its unit."""
    if old == new or not cells or old not in _WORDS:
        return cells
    text = "\0".join(cells)
    if _TEMPERATURE.search(cells[0]) and not _UNIT.search(text):
        return [f"{cell} {old[-1]}" if _ends_in_number(cell) else cell for cell in cells]
    for match in reversed(_statements(text)):
        text = text[: match.start()] + respelt(match[0], old, new) + text[match.end() :]
    return text.split("\0")


def _ends_in_number(cell: str) -> bool:
    return math.isfinite(value_of(re.split(r"=|(?<!\d):", cell)[-1]))


def stated_size(rows: Iterable[list[str]]) -> tuple[int, int] | None:
    """A frame's height and width, if these rows give both."""
    text = "\n".join(" ".join(cells) for cells in rows)
    height, width = (re.search(rf"(?:{side})[ :=]+([1-9]\d{{0,4}})(?![\d.,])", text, re.IGNORECASE) for side in _SIDES)
    return (int(height[1]), int(width[1])) if height and width and min(int(height[1]), int(width[1])) > 1 else None


def with_size(cells: list[str], shape: tuple[int, ...], scale: int) -> list[str]:
    """The row, with a width or a height in it brought up to date."""
    if not _SIZE.search(" ".join(cells)):
        return cells
    sizes = {str(size // scale): str(size) for size in shape}
    return [re.sub(r"(?<![\d.,])\d+(?![\d.,])", lambda m: sizes.get(m[0], m[0]), cell) for cell in cells]
