"""Upscaling files from Python. `jsr upscale` is a shell over this."""

import collections
import contextlib
import dataclasses
import errno
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from jsr.errors import InputError, first_few
from jsr.inference.choices import choose
from jsr.inference.jobs import FINISHED, Outcome, Upscaler
from jsr.inference.model import Model
from jsr.inference.plan import Job, make_plan
from jsr.inference.reports import choose_look
from jsr.io.tables import NotATableError

type Name = str | os.PathLike[str]


class FilesError(InputError):
    """Some files were not upscaled. All the others were, unless the disk filled up."""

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
    neighbours: int = 0,
    self_ensemble: bool = False,
    precision: str | None = None,
    keep_readings: bool = True,
    nodata: float | None = None,
    tile: int | None = None,
    unit: str | None = None,
    emissivity: float | str | None = None,
    reflected: float | str | None = None,
    distance: float | str | None = None,
    humidity: float | str | None = None,
    air: float | str | None = None,
    dji_sdk: Name | None = None,
    palette: str | None = None,
    span: str | Sequence[float] | None = None,
    say: Callable[[str | InputError], None] = lambda news: None,
    progress: Callable[[Path, float], None] = lambda source, share: None,
) -> list[Path]:
    """Upscale files, folders or patterns as `jsr upscale` does, and return the paths of the results.

    A file that fails does not stop the others: `FilesError` comes at the end. `say` gets a line or an error for each
    file and then a summary, and `progress` the file in hand and the share of all work that is done.
    """
    conditions = dict(emissivity=emissivity, reflected=reflected, distance=distance, humidity=humidity, air=air)
    choices = choose(
        model, scale, self_ensemble, tile, nodata, keep_readings, unit, conditions, dji_sdk, neighbours, precision
    )
    look, names = choose_look(palette, span), listed(inputs)
    plan = make_plan(
        names, out if out is None else os.fspath(out), choices.model_for("sensor").scale, preview, bool(look)
    )
    tally = _Tally(say, len(plan.jobs), plan.failures, plan.passed_over, len(plan.earlier_results))
    for failure in plan.failures:
        say(failure)
    places = {job: index for index, job in enumerate(plan.jobs)}

    def advance(job: Job, done: int, total: int) -> None:
        progress(job.source, (places[job] + done / total) / len(places))

    upscaler = Upscaler(choices, look, overwrite).with_shared_scale(plan.jobs)
    with contextlib.ExitStack() as stack:
        stack.callback(tally.sum_up)  # Also when the job is stopped.
        outcomes = stack.enter_context(contextlib.closing(upscaler.run(plan.jobs, advance)))
        for job, outcome in zip(plan.jobs, outcomes, strict=True):
            tally.count(job, outcome)
            if getattr(getattr(outcome, "__cause__", None), "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                break  # Every other file would fail alike.
    if tally.failures or not tally.written:
        raise FilesError(tally.failures, tally.written)
    return tally.written


def listed(inputs: Name | Iterable[Name]) -> list[str]:
    return [os.fspath(name) for name in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]


def is_mere_text(source: Path, error: InputError) -> bool:
    """Notes lie among the files of many a folder, and are no failure."""
    return isinstance(error.__cause__, NotATableError) and source.suffix != ".csv"


@dataclasses.dataclass
class _Tally:
    """Accounts for every file."""

    say: Callable[[str | InputError], None]
    left: int
    failures: list[InputError]
    passed_over: list[Path]
    earlier_results: int
    written: list[Path] = dataclasses.field(default_factory=list)
    finished: int = 0
    advice: dict[str, None] = dataclasses.field(default_factory=dict)

    def count(self, job: Job, outcome: Outcome | InputError) -> None:
        self.left -= 1
        if isinstance(outcome, Outcome):
            self.written.append(job.target)
            self.finished += outcome is FINISHED
            self.advice[outcome.advice] = None
            self.say(f"{job.source} → {job.target} ({outcome.words})")
        elif not job.asked_for and is_mere_text(job.source, outcome):
            self.passed_over.append(job.source)
            self.say(f"{job.source} is passed over: it holds no table.")
        else:
            self.failures.append(outcome)
            self.say(outcome)

    def sum_up(self) -> None:
        for advice in filter(None, self.advice):
            self.say(advice)
        suffixes = collections.Counter(path.suffix.lower() or "without a suffix" for path in self.passed_over)
        kinds = ", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common())
        others = {
            "done already": self.finished,
            f"passed over ({kinds})": len(self.passed_over),
            "passed over as earlier results": self.earlier_results,
            "left for another run": self.left,
        }
        if len(self.written) + len(self.failures) + self.earlier_results + self.left > 1 or self.passed_over:
            counts = [f"{len(self.written) - self.finished} upscaled", f"{len(self.failures)} failed"]
            self.say(", ".join(counts + [f"{count} {words}" for words, count in others.items() if count]) + ".")
