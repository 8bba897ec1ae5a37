"""Merging files from Python. `jsr merge` is a shell over this."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jsr.errors import InputError
from jsr.inference.api import Name, listed
from jsr.inference.bursts.account import Account
from jsr.inference.bursts.gathering import Burst
from jsr.inference.bursts.merger import Merger, as_other
from jsr.inference.choices import choose
from jsr.inference.jobs import Upscaler
from jsr.inference.measured import as_floats
from jsr.inference.model import Model
from jsr.inference.plan import Job, make_plan
from jsr.inference.reports import choose_look
from jsr.io import maps, video
from jsr.io.files import local_path
from jsr.io.raster import Raster

_READING = 0.2  # Its share of the time.


class Merged(NamedTuple):
    path: Path
    account: Account
    words: str  # The result's size, the reference's measured range, and remarks.

    def __str__(self) -> str:
        return f"{self.account.name(self.account.reference)} → {self.path} ({self.words})\n{self.account}"


def merge_files(
    inputs: Name | Iterable[Name],
    out: Name | None = None,
    *,
    scale: int | None = None,
    reference: int | Name | None = None,
    frames: str | None = None,
    model: Name | Model | None = None,
    preview: bool = False,
    overwrite: bool = False,
    precision: str | None = None,
    nodata: float | None = None,
    unit: str | None = None,
    emissivity: float | str | None = None,
    reflected: float | str | None = None,
    distance: float | str | None = None,
    humidity: float | str | None = None,
    air: float | str | None = None,
    dji_sdk: Name | None = None,
    palette: str | None = None,
    span: str | Sequence[float] | None = None,
    say: Callable[[str], None] = lambda news: None,
    progress: Callable[[Path, float], None] = lambda source, share: None,
) -> Merged:
    """Merge photos, a stack, a recording or a video as `jsr merge` does.

    `reference` is a frame's number or an input's name, and `frames` a stretch such as "120-135". Both count from 1.
    `say` gets what the command prints, and `progress` the file in hand and the share of the work that is done.
    """
    conditions = dict(emissivity=emissivity, reflected=reflected, distance=distance, humidity=humidity, air=air)
    choices, look = (
        choose(model, scale, nodata=nodata, unit=unit, settings=conditions, sdk=dji_sdk, precision=precision),
        choose_look(palette, span),
    )
    scale = choices.model_for("sensor").scale
    plan = make_plan(listed(inputs), None, scale, preview, bool(look))
    if plan.failures or not plan.jobs:
        raise plan.failures[0] if plan.failures else InputError("No file holds an image; give the frames to merge.")
    burst = Burst(plan.jobs, choices, None if reference is None else str(reference), frames)
    page, names = _unpacked(burst.page), [place.name for place in burst.places]
    job = _job(burst, plan.jobs, out, scale)

    others, accounts = {}, []
    for done, (number, frame) in enumerate(burst.frames()):
        progress(burst.places[number].job.source, _READING * done / len(burst.chosen))
        if number != burst.reference:
            others[number] = as_other(_unpacked(frame), names[number], page, names[burst.reference])

    def report(account: Account) -> None:
        accounts.append(account := dataclasses.replace(account, names=names))
        if len(plan.jobs) > 1 or not account.moved:  # A recording may pan away, but a stray photo is a mistake.
            account.refuse_strangers()

    merger = Merger(choices.model_of(page), others, burst.reference, report)
    outcome = Upscaler(dataclasses.replace(choices, model=merger), look, overwrite).run_on(job, page, "merged")
    progress(job.source, 1)
    merged = Merged(job.target, accounts[0], outcome.words)
    say(str(merged))
    if frames is None and len(burst.chosen) < len(names):
        say(f"These are frames {burst.chosen[0] + 1}-{burst.chosen[-1] + 1} of {len(names)}; --frames picks others.")
    if outcome.advice:
        say(outcome.advice)
    return merged


def _unpacked(page: Raster) -> Raster:
    """Each file may have a gain and an offset of its own."""
    return as_floats(page, page.unit) if page.is_packed else page


def _job(burst: Burst, inputs: Sequence[Job], out: Name | None, scale: int) -> Job:
    """The reference's, with a name that tells the result from that of `jsr upscale`."""
    job = burst.places[burst.reference].job
    if out is not None:
        plan = make_plan([str(job.source)], os.fspath(out), scale, bool(job.preview), bool(job.report))
        job = plan.jobs[0]
    if out is None or job.target != local_path(out):
        suffix = ".png" if job.kind == "video" else job.target.suffix
        old, new = job.target.name, f"{job.target.stem}.merged{suffix}"
        preview, report = (path and path.with_name(path.name.replace(old, new)) for path in (job.preview, job.report))
        job = job._replace(target=job.target.with_name(new), preview=preview, report=report)
    if job.target.suffix.lower() in video.CONTAINERS:
        raise InputError(f"--out is the video {out}, and a burst gives one picture; write .png or .tif.")
    if job.target.exists() and any(job.target.samefile(each.source) for each in inputs):
        raise InputError(f"The result would overwrite the input {job.target}; give another --out.")
    # A map's own writer keeps its place on the ground. It reads the file again, so that must hold only the reference.
    alone = sum(place.job.source == job.source for place in burst.places) == burst.page.pixels.shape[2] == 1
    as_map = job.kind == "map" and alone and not burst.page.is_packed and maps.can_write(job.source, job.target.suffix)
    return job._replace(kind="map" if as_map else "pages")
