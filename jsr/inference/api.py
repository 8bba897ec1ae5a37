"""Upscaling files from Python. `jsr upscale` is a shell over this."""

import functools
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from jsr.errors import InputError, first_few
from jsr.inference.defaults import Kind, default_model
from jsr.inference.jobs import Upscaler
from jsr.inference.loading import BASELINES, load
from jsr.inference.model import Model, check_tile
from jsr.inference.plan import Job, make_plan
from jsr.io.tables import NotATableError

type Name = str | os.PathLike[str]


class FilesError(InputError):
    """Some files were not upscaled. All the others were."""

    def __init__(self, failures: list[InputError], written: list[Path]) -> None:
        reasons = first_few([str(failure) for failure in failures]) or "No file holds an image."
        super().__init__(f"{len(written)} upscaled, {len(failures)} failed. {reasons}")
        self.failures, self.written = failures, written


def upscale_files(
    inputs: Name | Iterable[Name],
    out: Name | None = None,
    *,
    model: Name | Model | None = None,
    scale: int | None = None,
    preview: bool = False,
    overwrite: bool = False,
    self_ensemble: bool = False,
    keep_readings: bool = True,
    nodata: float | None = None,
    tile: int | None = None,
    say: Callable[[str | InputError], None] = lambda news: None,
    progress: Callable[[Path, float], None] = lambda source, share: None,
) -> list[Path]:
    """Upscale files, folders or patterns as `jsr upscale` does, and return the paths of the results.

    A file that fails does not stop the others: `FilesError` comes at the end. `say` gets a line or an error for each
    file, and `progress` the file in hand and the share of all work that is done.
    """
    check_tile(tile)
    if scale is None and (model is None or str(model).lower() in BASELINES):
        scale = 2
    opened: Callable[..., Model] = functools.cache(functools.partial(load, scale=scale, self_ensemble=self_ensemble))

    def model_for(kind: Kind) -> Model:
        return opened(model or default_model(kind, scale))

    names = [os.fspath(name) for name in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    jobs, failures = make_plan(names, out if out is None else os.fspath(out), model_for("sensor").scale, preview)
    for failure in failures:
        say(failure)
    places, written = {job: index for index, job in enumerate(jobs)}, []

    def advance(job: Job, done: int, total: int) -> None:
        progress(job.source, (places[job] + done / total) / len(jobs))

    outcomes = Upscaler(model_for, tile, nodata, overwrite, keep_readings).run(jobs, advance)
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(outcome, str):
            say(f"{job.source} → {job.target} ({outcome})")
            written.append(job.target)
        elif isinstance(outcome.__cause__, NotATableError) and not job.asked_for and job.source.suffix != ".csv":
            say(f"{job.source} is passed over: it holds no table.")
        else:
            say(outcome)
            failures.append(outcome)
    if failures or not written:
        raise FilesError(failures, written)
    return written
