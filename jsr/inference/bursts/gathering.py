"""The frames of a burst, from photos, stacks, recordings or a video. Users count them from 1."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jsr.errors import InputError
from jsr.inference import videos
from jsr.inference.bursts.merger import check_size, most_frames
from jsr.inference.choices import Choices
from jsr.inference.pages import open_pages
from jsr.inference.plan import Job
from jsr.io import video
from jsr.io.files import local_path
from jsr.io.images import naming
from jsr.io.raster import Raster, Recording

_USUAL_MOST = 64  # Of one recording. More add little, and the view has often moved on.


class Place(NamedTuple):
    job: Job
    page: int
    name: str


class Burst:
    """`places` lists every frame of the inputs. `chosen` and `reference` point into it."""

    def __init__(self, jobs: Sequence[Job], choices: Choices, reference: int | str | None, stretch: str | None) -> None:
        self._pages = {job: _open(job, choices) for job in jobs}
        plain = len({job.source.name for job in jobs}) == len(jobs)
        self.places = [
            Place(job, page, _name(job.source.name if plain else str(job.source), page, len(pages), len(jobs)))
            for job, pages in self._pages.items()
            for page in range(len(pages))
        ]
        if len(self.places) < 2:
            raise InputError(f"{jobs[0].source} is one frame; give two or more, or use `jsr upscale`.")
        self.chosen = _parse_stretch(stretch, len(self.places))
        self.reference = self.chosen[0] if reference is None else self._find(str(reference))
        place = self.places[self.reference]
        self.page = self._pages[place.job][place.page]
        height, width, _ = self.page.pixels.shape
        if len(jobs) == 1 and stretch is None:
            count = max(min(len(self.places), most_frames(height, width), _USUAL_MOST), 2)
            start = max(min(self.reference - count // 2, len(self.places) - count), 0)
            self.chosen = range(start, start + count)
        check_size(len(self.chosen), height, width, choices.model_for("sensor").scale)

    def frames(self) -> Iterator[tuple[int, Raster]]:
        """The chosen ones, with their numbers."""
        for job, run in itertools.groupby(self.chosen, lambda number: self.places[number].job):
            numbers = list(run)
            pages = range(self.places[numbers[0]].page, self.places[numbers[-1]].page + 1)
            found = _from_video(job.source, pages) if job.kind == "video" else map(self._pages[job].__getitem__, pages)
            yield from zip(numbers, found, strict=True)

    def _find(self, reference: str) -> int:
        if reference.isdecimal():
            numbers = [int(reference) - 1]
        else:
            wanted = os.path.realpath(local_path(reference))
            sources = [place.job.source for place in self.places]
            numbers = [n for n, source in enumerate(sources) if wanted == os.path.realpath(source)]
            numbers = numbers or [n for n, source in enumerate(sources) if reference == source.name]
        if (found := next((number for number in numbers if number in self.chosen), None)) is None:
            first, last = self.chosen[0] + 1, self.chosen[-1] + 1
            raise InputError(f"--reference is {reference}; give a number from {first} to {last}, or an input's name.")
        return found


def _open(job: Job, choices: Choices) -> Sequence[Raster]:
    if job.kind != "video":
        return open_pages(job.source, choices)
    with naming(job.source):
        videos.refuse_settings(choices)
        count = sum(1 for _ in video.read_frames(job.source))
    return Recording(count, lambda page: next(_from_video(job.source, range(page, page + 1))))


def _from_video(source: Path, pages: range) -> Iterator[Raster]:
    with naming(source):
        lossy = video.is_lossy(source)
        for pixels in video.shown_frames(source, pages):
            yield Raster(pixels, lossy=lossy)


def _name(file: str, page: int, pages: int, files: int) -> str:
    return file if pages == 1 else f"frame {page + 1}" + f" of {file}" * (files > 1)


def _parse_stretch(stretch: str | None, count: int) -> range:
    if stretch is None:
        return range(count)
    ends = re.fullmatch(r"\s*(\d+)\s*[-:,]\s*(\d+)\s*", stretch)
    if not ends or not 1 <= int(ends[1]) < int(ends[2]) <= count:
        raise InputError(f"--frames is {stretch}; give the first and the last, within 1-{count}.")
    return range(int(ends[1]) - 1, int(ends[2]))
