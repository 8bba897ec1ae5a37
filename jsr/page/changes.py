"""The changes that the page asks for. Each is checked whole before any of it is made."""

import math
from collections.abc import Collection
from typing import Any, get_args

from jsr import palettes
from jsr.errors import InputError
from jsr.inference import markers
from jsr.inference.markers import Marker
from jsr.io.cameras import conditions
from jsr.page import models
from jsr.page.items import Burst, Conditions, Item, Settings, Span
from jsr.page.views import UNITS, Json
from jsr.page.workspace import Workspace

_MOST_MARKERS, _LONGEST_NAME = 200, 40


def change_settings(space: Workspace, asked: Json) -> None:
    with space.changing():
        old, families = space.settings, models.families()
        _only(asked, Settings._fields)
        new = old._replace(**asked)
        _among("model", new.model, [None, *families])
        _among("scale", new.scale, families[new.model] if new.model else models.SCALES)
        _among("unit", new.unit, [None, *UNITS])
        _among("palette", new.palette, palettes.NAMES)
        space.settings = new._replace(selected=new.selected and space.item(str(new.selected)).id)
        for item in space.items.values() if new.unit != old.unit else ():
            item.to_save = False


def change_item(space: Workspace, item: Item, asked: Json) -> None:
    readers = {"markers": read_markers, "span": _span, "frame": _index, "conditions": _conditions}
    _only(asked, readers)
    values = {name: readers[name](value) for name, value in asked.items()}
    with space.changing():
        for name, value in values.items():
            setattr(item, {"conditions": "asked_conditions"}.get(name, name), value)
        item.cancelled &= "conditions" not in values


def share(space: Workspace, source: Item, what: str) -> None:
    """Gives one file's conditions, or its span, to each of the others that can take them."""
    _among("setting", what, ["conditions", "span"])
    with space.changing():
        for item in space.items.values():
            if what == "span":
                item.span = source.span
            else:
                item.asked_conditions = source.conditions


def merge(space: Workspace, reference: Item, asked: Json) -> None:
    """Adds an item for the burst. It starts with the reference's settings and markers."""
    if isinstance(names := asked.get("items"), list):
        burst = Burst(tuple(dict.fromkeys(space.item(str(name)) for name in names)))
    else:
        frame, first, last = (_index(asked.get(name)) for name in ("frame", "first", "last"))
        burst = Burst((reference,), frame, f"{first}-{last}")
    if reference not in burst.members or any(member.failure or member.burst for member in burst.members):
        raise InputError("A burst is made of files that can be read, and one of them is its reference.")
    item = Item(reference.drop, reference.source, note=reference.note, burst=burst)
    item.asked_conditions, item.markers, item.span = reference.conditions, reference.markers, reference.span
    space.add([item])


def read_markers(asked: Any) -> tuple[Marker, ...]:
    if not isinstance(asked, list) or len(asked) > _MOST_MARKERS:
        raise InputError(f"A picture takes up to {_MOST_MARKERS} markers.")
    return tuple(map(_marker, asked))


def _marker(asked: Any) -> Marker:
    _only(asked, Marker._fields)
    name, kind, x, y, width, height = Marker(**{"name": "", "kind": None} | asked)
    _among("marker", kind, get_args(markers.Kind.__value__))
    return Marker(str(name)[:_LONGEST_NAME], kind, _number(x, 0), _number(y, 0), _index(width), _index(height))


def _span(asked: Any) -> Span | None:
    if asked is None:
        return None
    _only(asked, Span._fields)
    span = Span(_number(asked.get("low")), _number(asked.get("high")), str(asked.get("unit", "")))
    if not span.low < span.high:
        raise InputError("The span's low end must lie below its high end.")
    return span


def _conditions(asked: Any) -> Conditions:
    _only(asked, conditions.SETTINGS)
    given = {name: str(asked[name]) for name in conditions.SETTINGS if name in asked}
    conditions.parse(given)  # Which refuses what is impossible.
    return tuple(given.items())


def _number(value: Any, least: float = -math.inf) -> float:
    if type(value) not in (int, float) or not (least <= value and abs(value) < 1e300):
        raise InputError(f"{value!r} is not a number that fits here.")
    return value


def _index(value: Any) -> int:
    return int(_number(value, 0))


def _only(asked: Any, names: Collection[str]) -> None:
    if not isinstance(asked, dict) or not asked.keys() <= set(names):
        raise InputError(f"The request may hold only {', '.join(names)}.")


def _among(name: str, value: Any, allowed: Collection[Any]) -> None:
    if not any(value == each and type(value) is type(each) for each in allowed):
        raise InputError(f"The {name} is {value}; use one of {', '.join(str(each) for each in allowed if each)}.")
