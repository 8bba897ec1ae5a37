"""Files from their sources to their results. Work that an earlier run finished is not done again."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jsr import parallel
from jsr.errors import InputError
from jsr.inference import maps, previews, records, reports, videos
from jsr.inference.bursts import neighbours
from jsr.inference.choices import Choices, Upscaled
from jsr.inference.measured import Measured, measure, widest
from jsr.inference.pages import open_pages, upscale_pages
from jsr.inference.plan import Job, identify
from jsr.inference.reports import Look
from jsr.io import formats, video
from jsr.io import maps as map_files
from jsr.io.files import staged
from jsr.io.images import FileError, naming, read_pages
from jsr.io.metadata import Metadata
from jsr.io.raster import Raster

type Progress = Callable[[Job, int, int], None]  # Pages or frames done, and their total.

_MOST_BYTES_WAITING = 50_000_000
_FRAMES_A_SECOND = 9  # Of a recording's report. It is the rate of most thermal cameras.
_FIRST_FRAME = "00001.png"
_ATTACHED = (".aux.xml", ".ovr", ".msk")  # GDAL would apply an old result's to the new one.


class Outcome(NamedTuple):
    words: str = "done already"
    advice: str = ""


FINISHED = Outcome()


class _Opened(NamedTuple):
    mark: str
    pictures_mark: str
    pages: Sequence[Raster] | None


@dataclasses.dataclass(frozen=True)
class Upscaler:
    choices: Choices
    look: Look | None = None
    overwrite: bool = False

    def with_shared_scale(self, jobs: Sequence[Job]) -> "Upscaler":
        """So that one colour means one temperature in every picture. A file that fails here is reported in its turn."""
        if not self.look or self.look.span or len(jobs) < 2:
            return self
        found = parallel.ahead(functools.partial(_attempt, self._measure), jobs, parallel.cores())
        ranges = [each for each in found if isinstance(each, Measured)]
        shared = {each.unit: widest(other for other in ranges if other.unit == each.unit) or each for each in ranges}
        return dataclasses.replace(self, look=self.look._replace(shared=dict(sorted(shared.items()))))

    def run(self, jobs: Sequence[Job], progress: Progress) -> Generator[Outcome | InputError]:
        """For each job in turn, a few words about its result, or why there is none.

        Threads read the next files and write the last ones, while this one runs the network.
        """
        workers = parallel.helpers()
        opened = zip(jobs, parallel.ahead(functools.partial(_attempt, self._open), jobs, workers), strict=True)
        upscaled = (
            (job, _attempt(self._upscale, job, state, progress) if isinstance(state, _Opened) else state)
            for job, state in opened
        )
        return parallel.ahead(
            lambda done: _attempt(done[1], done[0]) if callable(done[1]) else done[1], upscaled, workers
        )

    def _measure(self, job: Job) -> Measured | None:
        if job.kind == "video":
            return videos.survey(job.source)[2]
        return (
            maps.survey(job.source, self.choices)
            if job.kind == "map"
            else measure(open_pages(job.source, self.choices))
        )

    def run_on(self, job: Job, page: Raster, action: str) -> Outcome:
        """For one page that has been read already. Finished work is done again."""
        with naming(job.source, f"{action} to {job.target}"):
            outcome = self._upscale(job, self._marks(job)[0]._replace(pages=[page]), lambda *_: None)
            return outcome if isinstance(outcome, Outcome) else outcome(job)

    def _marks(self, job: Job) -> tuple[_Opened, bool]:
        """With them comes whether the work is finished."""
        sources = map_files.inputs_of(job.source) if job.kind == "map" else [job.source]
        mark = records.mark(sources, self.choices.essentials)
        pictures_mark = records.mark([], mark, self.look)
        marks = {job.target: pictures_mark if job.painted else mark} | dict.fromkeys(job.pictures, pictures_mark)
        finished = [self._is_finished(job, path, wanted) for path, wanted in marks.items()]
        return _Opened(mark, pictures_mark, None), all(finished)

    def _open(self, job: Job) -> _Opened | Outcome:
        opened, finished = self._marks(job)
        if finished:
            return FINISHED
        if job.source.stat().st_size > _MOST_BYTES_WAITING or job.kind != "pages":  # These wait for their turn.
            return opened
        return opened._replace(pages=open_pages(job.source, self.choices))

    def _is_finished(self, job: Job, path: Path, mark: str) -> bool:
        """Anything else that lies there is refused, unless it may be overwritten."""
        if path == job.report and (frames := path.with_suffix("")).is_dir():
            path = frames / _FIRST_FRAME
        if not os.path.lexists(path) or (self.overwrite and not path.is_dir()):
            return False
        if not records.bears(path, mark):
            cause = ", from another input or other settings" * records.bears(path, records.ANY_MARK)
        elif _is_whole(path):
            return True
        else:
            cause = ", but is damaged"
        raise FileError(f"{job.source} is not upscaled: {path} exists{cause}; add --overwrite to replace it.")

    def _upscale(self, job: Job, opened: _Opened, progress: Progress) -> Callable[[Job], Outcome] | Outcome:
        """A single page leaves its writing for another thread. All else streams, so it is written here."""
        advance = functools.partial(progress, job)
        advance(0, 1)
        suffix = {"video": ".mkv"}.get(job.kind, ".tif") if job.painted else job.target.suffix
        if (job.kind == "video") != (suffix.lower() in video.CONTAINERS):
            raise InputError(
                "it is a video; write .mp4 or .mkv"
                if job.kind == "video"
                else "it is not a video; write .tif, or add --palette for a video in colour"
            )
        if self.choices.neighbours and job.kind == "map":
            raise InputError(neighbours.ONE_FRAME)
        record = functools.partial(records.record, opened.mark)
        if job.kind == "video" or (job.kind == "map" and map_files.can_write(job.source, suffix)):
            stream = videos.upscale_video if job.kind == "video" else maps.upscale_map
            return self._write(
                lambda path: stream(job.source, path, self.choices, record, advance), suffix, opened, job
            )
        kind = formats.BY_SUFFIX.get(suffix.lower())
        if not kind or (job.kind == "map" and suffix.lower() in map_files.SUFFIXES):
            raise InputError(f"it cannot be written as {suffix}; write .tif")
        pages = opened.pages or open_pages(job.source, self.choices)
        write = functools.partial(
            self._write, upscale_pages(pages, kind, self.choices, record, advance), suffix, opened
        )
        return write if len(pages) == 1 else write(job)

    def _write(self, produce: Callable[[Path], Upscaled], suffix: str, opened: _Opened, job: Job) -> Outcome:
        own = [path.name for path in job.pictures] + [path.stem for path in [job.report] if path]
        with staged(job.target, lambda name: self.overwrite or name in own, _ATTACHED * self.overwrite) as target:
            values = target.parent / ".scratch" / f"values{suffix}" if job.painted else target
            values.parent.mkdir(exist_ok=True)
            done = produce(values)
            facts = records.record(opened.mark, done.model, done.measured, done.before.sensor)
            pictured = facts | {"Job": opened.pictures_mark}
            look = self.look or Look()
            if job.preview:
                span = look.span_for(done.measured) if self.look else None
                picture = previews.input_and_result(done.before, done.after, done.measured, look.palette, span)
                formats.PNG.write(target.with_name(job.preview.name), [Raster(np.asarray(picture), record=pictured)])
            if self.look:
                frames = (reports.report(page, look, done.measured) for page in _read_back(job, values, done.after))
                if job.report:
                    _write_frames(target.with_name(job.report.name), frames, pictured)
                else:
                    _write_painted(job, target, frames, pictured, done.after.metadata)
            records.seal(target, pictured if job.painted else facts)
        if job.report and self.overwrite:
            _remove_older_frames(job.report, opened.pictures_mark)
        band = " in band 1" * (done.before.pixels.shape[2] > 1)
        measured = [f"{done.measured}{band}"] if done.measured else []
        size = f"in {look.palette}" if job.painted else done.size
        notes = [size, *measured, *done.notes, *_beyond_span(look, done.measured), f"by {done.model.name}"]
        return Outcome("; ".join(notes), done.before.advice)


def _attempt(stage: Callable[..., Any], job: Job, *inputs: Any) -> Any:
    try:
        with naming(job.source, f"upscaled to {job.target}"):
            return stage(job, *inputs)
    except InputError as error:
        return error


def _is_whole(result: Path) -> bool:
    """jsr writes whole files, but a copy may have been broken off since."""
    try:
        kind, _ = identify(result)
        if kind == "video":
            return not video.is_cut_short(result)
        if kind == "map":
            return bool(map_files.overview(result, 64))
        return bool(records.kept_beside(result)) or "cut short" not in read_pages(result)[-1].note
    except InputError:
        return False


def _beyond_span(look: Look, measured: Measured | None) -> list[str]:
    missed = look.span and measured and (measured.high < look.span[0] or look.span[1] < measured.low)
    return ["all of it lies outside --span, so its picture has one colour"] * bool(missed)


def _read_back(job: Job, result: Path, first: Raster) -> Iterable[Raster]:
    """A report shows what was written. The unit comes from `first`, as not every format keeps it."""
    if job.kind == "map" and map_files.is_map(result):
        return [dataclasses.replace(map_files.overview(result, reports.LONGEST_MAP_SIDE), enlarged=first.enlarged)]
    if job.kind == "video":
        return (dataclasses.replace(first, pixels=pixels) for pixels in videos.brightness(result))
    return (dataclasses.replace(first, pixels=page.pixels, alpha=page.alpha) for page in read_pages(result))


def _write_frames(path: Path, frames: Iterator[np.ndarray], facts: dict[str, str]) -> None:
    """One picture, or a folder of numbered ones."""
    folder = path.with_suffix("")
    folder.mkdir()
    for number, frame in enumerate(frames, 1):
        formats.PNG.write(folder / f"{number:05}.png", [Raster(frame, record=facts)])
    if number == 1:
        (folder / _FIRST_FRAME).rename(path)
        folder.rmdir()


def _remove_older_frames(path: Path, mark: str) -> None:
    """Those of a longer recording would pass for the end of this one. What jsr has not written stays."""
    folder = path.with_suffix("")
    for picture in [path, *folder.glob("[0-9]*.png")]:
        if records.bears(picture, records.ANY_MARK) and not records.bears(picture, mark):
            picture.unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()


def _write_painted(
    job: Job, path: Path, frames: Iterator[np.ndarray], facts: dict[str, str], metadata: Metadata
) -> None:
    if path.suffix.lower() in video.CONTAINERS:
        rate = video.frame_rate(job.source) if job.kind == "video" else _FRAMES_A_SECOND
        return video.write(path, frames, rate, videos.as_comment(facts))
    picture = Raster(next(frames), record=facts, metadata=metadata)
    if next(frames, None) is not None:
        raise InputError(f"{path.suffix} cannot hold its frames; write .mp4, or give no file for a picture of each")
    return formats.BY_SUFFIX[path.suffix.lower()].write(path, [picture])
