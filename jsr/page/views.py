"""The workspace, its frames and their readings, as the JSON that the page draws."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jsr import palettes, temperatures
from jsr.inference import markers
from jsr.inference.markers import Marker
from jsr.inference.measured import Measured
from jsr.inference.reports import Look
from jsr.io.cameras import conditions
from jsr.page import drops, models, planes
from jsr.page.films import Input, Result, conversion
from jsr.page.items import Failure, Item
from jsr.page.planes import Plane
from jsr.page.workspace import Workspace
from jsr.version import __version__

type Json = dict[str, Any]
type Meaning = Literal["temperatures", "counts", "numbers", "levels", "classes", "colours"]

UNITS = (temperatures.CELSIUS, temperatures.FAHRENHEIT, temperatures.KELVIN)
_SHOWN_ELSEWHERE = ("measured", "estimated", "unit")
_FLAG = re.compile(rf"(?<!\S)--({'|'.join([*conditions.SETTINGS, 'unit'])})\b")


def constants() -> Json:
    return {
        "version": __version__,
        "palettes": {name: palettes.colours(name).tolist() for name in palettes.NAMES},
        "models": models.families(),
        "scales": models.SCALES,
        "conditions": {name: setting.unit for name, setting in conditions.SETTINGS.items()},
        "conversions": {source: {target: conversion(source, target) for target in UNITS} for source in UNITS},
        "tile": planes.TILE,
        "largestFile": drops.LARGEST_FILE,
    }


def state(space: Workspace) -> Json:
    with space.lock:
        current = space.items.get(space.settings.selected or "")
        return {
            "version": space.version,
            "settings": space.settings._asdict(),
            "items": [_summary(space, item) for item in space.items.values()],
            "current": current and _summary(space, current) | _details(space, current),
        }


def plainly(words: str, folder: Path) -> str:
    """A command's message, without the temporary folders and the dashes of flags."""
    words = re.sub(re.escape(f"{folder}{os.sep}") + rf"[0-9a-f]+{re.escape(os.sep)}", "", words)
    return _FLAG.sub(r"\1", re.sub(r" \(--\w+ replaces it\)", "", words))


def _summary(space: Workspace, item: Item) -> Json:
    outcome = item.outcome(space.settings)
    described = next((each for each in item.inputs.values() if isinstance(each, Input)), None)
    return {
        "id": item.id,
        "name": item.name.as_posix(),
        "status": item.status(space.settings),
        "progress": item.progress,
        "failure": isinstance(outcome, Failure) and plainly(outcome.words, space.folder),
        "thumbnail": described and described.key,
        "frames": described and described.description.frames,
        "kind": described and described.description.kind,
        "size": described and described.description.size,
        "burst": bool(item.burst),
        "toSave": item.to_save,
        "adjustable": item.adjustable,
    }


def _details(space: Workspace, item: Item) -> Json:
    before, after = item.input, item.shown(space.settings)
    facts = before.description.facts if before else []
    hidden = (*_SHOWN_ELSEWHERE, *(conditions.SETTINGS if item.adjustable else ()))
    notes = [note for note in (after.report.notes if after else []) if not note.startswith("measured ")]
    return {
        "before": before and before.key,
        "after": after and after.key,
        "keepsReadings": after and after.report.keeps_readings,
        "note": item.note,
        "hopeless": bool(item.failure),
        "facts": [(name, plainly(value, space.folder)) for name, value in facts if name not in hidden],
        "result": after
        and {
            "name": after.path.name,
            "account": plainly(after.report.account, space.folder),
            "notes": [plainly(note, space.folder) for note in notes],
        },
        "camera": item.sensor and item.sensor.conditions,
        "conditions": dict(item.conditions),
        "conditionValues": conditions.parse(dict(item.conditions)),
        "markers": [marker._asdict() for marker in item.markers],
        "span": item.span and item.span._asdict(),
        "frame": item.frame,
    }


def meaning_of(plane: Plane) -> Meaning:
    like = plane.like
    if plane.is_colour or like.classes:
        return "colours" if plane.is_colour else "classes"
    if like.unit:
        return "temperatures" if like.unit in UNITS else "counts" if like.unit == temperatures.COUNTS else "numbers"
    return "levels" if like.pixels.dtype in (np.uint8, bool) else "numbers"


def decimals(plane: Plane) -> int:
    """Hundredths of a degree, and for any other numbers about four digits of their range."""
    if (meaning := meaning_of(plane)) == "temperatures":
        return 2
    if not plane.whole or meaning in ("levels", "classes", "counts"):
        return 0
    low, _, high = plane.whole.reading
    return min(max(3 - math.floor(math.log10(high - low or abs(high) or 1)), 0), 20)


def automatic_span(plane: Plane, source: Input) -> tuple[float, float]:
    """One for all of a recording's frames, as in the command's reports. A map's layers may hold different things."""
    kind, measured = source.description.kind, source.description.measured
    if kind == "video" and plane.like.pixels.dtype == np.uint8:  # It is shown as a player shows it.
        return 0, 255
    if plane.whole and (kind == "map" or not measured or measured.unit != plane.like.unit):
        measured = Measured(plane.whole.reading.low, plane.whole.reading.high, plane.like.unit)
    return Look().span_for(measured)


def frame(space: Workspace, film: Input | Result, index: int) -> Json:
    plane = space.projector.plane(film, index)
    height, width = plane.values.shape[:2]
    layout = {"width": width, "height": height, "levels": len(plane.levels), "colour": plane.is_colour}
    layout |= {"whole": plane.whole and plane.whole.reading}
    if isinstance(film, Result):
        return layout | {"scale": film.scale}
    return layout | {
        "name": plane.name,
        "unit": plane.like.unit,
        "meaning": meaning_of(plane),
        "decimals": decimals(plane),
        "estimated": film.description.estimated,
        "bands": film.description.bands,
        "span": automatic_span(plane, film),
        "histogram": plane.histogram(),
    }


def readings(before: Plane, after: Plane | None, asked: Sequence[Marker]) -> list[Json]:
    """In the input's unit. A colour picture has only its colours."""

    def read(marker: Marker, plane: Plane) -> Any:
        scale = len(plane.values) // len(before.values)
        if not plane.is_colour:
            return markers.read(marker, plane.values, scale)
        return plane.values[markers.window(marker, scale)].ravel()[:3].tolist() or None

    found = [markers.placed(marker, before.whole) for marker in asked]
    return [
        marker._asdict() | {"measured": read(marker, before), "estimate": after and read(marker, after)}
        for marker in found
    ]
