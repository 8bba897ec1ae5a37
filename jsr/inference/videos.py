"""A video through a model, plane by plane."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from jsr import units
from jsr.errors import InputError
from jsr.inference.bursts import neighbours
from jsr.inference.choices import Choices, Recorder, Upscaled
from jsr.inference.measured import Measured
from jsr.inference.model import Model
from jsr.io import video
from jsr.io.cameras.conditions import NOT_ADJUSTABLE
from jsr.io.raster import Raster

_FAINTEST_COLOUR = 8  # Twice the deviation of a chroma plane, in levels.


def upscale_video(
    source: Path, target: Path, choices: Choices, record: Recorder, progress: Callable[[int, int], None]
) -> Upscaled:
    refuse_settings(choices)
    levels, count, measured = survey(source)
    model = choices.model_for("lossy" if video.is_lossy(source) else "colour" if len(levels) > 1 else "sensor")
    first: list[Raster] = []
    done = 0
    # Faint colour has no detail to gain.
    reaches = [choices.neighbours * (not plane or own.unit >= _FAINTEST_COLOUR) for plane, own in enumerate(levels)]
    models = [_helped(model, source, plane, reach) for plane, reach in enumerate(reaches)]

    def change(planes: video.Planes) -> video.Planes:
        nonlocal done
        larger = [
            next(each).upscale(plane, levels=own, tile=choices.tile, keep_readings=choices.keep_readings)
            for plane, own, each in zip(planes, levels, models, strict=True)
        ]
        if not first:
            first.extend([Raster(planes[0][..., None].copy()), Raster(larger[0][..., None], enlarged=model.scale)])
        done += 1
        progress(done, count)
        return larger

    video.rewrite(source, target, model.scale, change, as_comment(record(model, measured)))
    before, after = first
    notes = [
        f"{done} frames",
        *neighbours.remarks(choices.neighbours),
        *["the input is cut short"] * video.is_cut_short(source),
    ]
    return Upscaled(before, after, f"{units.size_of(after.pixels)}, {after.pixels.dtype}", measured, notes, model)


def refuse_settings(choices: Choices) -> None:
    choices.camera.allow_only((), NOT_ADJUSTABLE)
    if choices.unit:
        raise InputError("a video does not say that it holds temperatures, so --unit cannot convert it")


def _helped(model: Model, source: Path, plane: int, reach: int) -> Iterator[Model]:
    frames = (Raster(planes[plane][..., None].copy()) for planes in video.read_frames(source))
    return neighbours.helped(model, frames, reach)


def as_comment(facts: dict[str, str]) -> str:
    return "; ".join(f"{name}={value}" for name, value in facts.items())


def brightness(path: Path) -> Iterator[np.ndarray]:
    """Each frame's, as (h, w, 1)."""
    return (planes[0][..., None] for planes in video.read_frames(path))


def survey(path: Path) -> tuple[list[units.Levels], int, Measured | None]:
    """One mean and spread for each plane over the whole clip, as each frame's own would make a still scene flicker.

    With them come the number of frames and, if the clip is grey, its range.
    """
    count, sums, low, high = 0, np.zeros(()), math.inf, -math.inf
    for planes in video.read_frames(path):
        count += 1
        sums = sums + [(p.mean(), np.square(p, dtype=np.float64).mean()) for p in planes]
        low, high = min(low, float(planes[0].min())), max(high, float(planes[0].max()))
    if not count:
        raise InputError("it holds no frames")
    levels = [
        units.Levels(mean, 2 * math.sqrt(max(square - mean**2, 0.25))) for mean, square in (sums / count).tolist()
    ]
    return levels, count, Measured(low, high, "") if all(own.unit < _FAINTEST_COLOUR for own in levels[1:]) else None
