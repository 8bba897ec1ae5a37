"""Files from their sources to their results."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jsr import parallel, units
from jsr.errors import InputError, first_few
from jsr.inference.defaults import Kind, kind_of
from jsr.inference.model import Model
from jsr.inference.plan import Job, video_suffix
from jsr.inference.previews import input_and_result, save_picture
from jsr.inference.rasters import unmeasured, upscale_raster
from jsr.io import formats, tiff, video
from jsr.io.files import whole_or_nothing
from jsr.io.images import FileError, naming, read_pages, write_pages
from jsr.io.raster import Raster
from jsr.units import size_of

type Progress = Callable[[Job, int, int], None]  # Pages or frames done, and their total.

_MOST_BYTES_WAITING = 50_000_000


class _Upscaled(NamedTuple):
    before: Raster  # The first page or frame.
    after: Raster
    notes: list[str]
    unwritten: list[Raster]


@dataclasses.dataclass(frozen=True)
class Upscaler:
    model_for: Callable[[Kind], Model]
    tile: int | None = None
    nodata: float | None = None  # In place of what the files declare.
    overwrite: bool = False
    keep_readings: bool = True

    def run(self, jobs: Sequence[Job], progress: Progress) -> Iterator[str | InputError]:
        """For each job in turn, a few words about its result, or why there is none.

        Threads read the next files and write the last ones, while this one runs the network.
        """
        workers = parallel.helpers()
        opened = zip(
            jobs, parallel.ahead(functools.partial(self._attempt, self._read_early), jobs, workers), strict=True
        )
        upscaled = (
            (job, pages if isinstance(pages, InputError) else self._attempt(self._upscale, job, pages, progress))
            for job, pages in opened
        )
        return parallel.ahead(
            lambda done: done[1] if isinstance(done[1], InputError) else self._attempt(self._write, *done),
            upscaled,
            workers,
        )

    @staticmethod
    def _attempt(stage: Callable[..., Any], job: Job, *inputs: Any) -> Any:
        try:
            with naming(job.source, f"upscaled to {job.target}"):
                return stage(job, *inputs)
        except InputError as error:
            return error

    def _read_early(self, job: Job) -> list[Raster] | None:
        """A video, and a file that would crowd the memory, wait for their turn."""
        for path in filter(None, (job.target, job.preview)):
            if (path.is_symlink() or path.exists()) and (not self.overwrite or path.is_dir()):
                raise FileError(f"{job.source} is not upscaled: {path} exists; add --overwrite to replace it.")
        moving = video_suffix(job.source) is not None
        if moving != (job.target.suffix.lower() in video.CONTAINERS):
            raise InputError("it is a video; write .mp4 or .mkv" if moving else "it is not a video; write .tif")
        return None if moving or job.source.stat().st_size > _MOST_BYTES_WAITING else read_pages(job.source)

    def _upscale(self, job: Job, pages: list[Raster] | None, progress: Progress) -> _Upscaled:
        report = functools.partial(progress, job)
        report(0, 1)
        if job.target.suffix.lower() in video.CONTAINERS:
            return self._video(job, report)
        kind, pages = formats.BY_SUFFIX[job.target.suffix.lower()], pages or read_pages(job.source)
        if self.nodata is not None:
            pages = [dataclasses.replace(page, nodata=self.nodata) for page in pages]
        model = self.model_for(kind_of(pages[0].pixels, pages[0].lossy))
        pages, results = formats.convert(pages, kind, model.scale), []
        for page in pages:
            results.append(upscale_raster(model, page, self.tile, self.keep_readings))
            report(len(results), len(pages))
        notes = [f"{len(pages)} pages"] * (len(pages) > 1)
        if measured := _measured_range(pages):
            notes.append(measured)
        notes += dict.fromkeys(page.note for page in results if page.note)
        if kind is not formats.TIFF and tiff.is_georeferenced(pages[0]):
            notes.append("only .tif keeps its place on the map")
        if sidecars := _sidecars(job.source):
            notes.append(f"{first_few(sidecars)} beside it not carried over")
        return _Upscaled(pages[0], results[0], [*notes, f"by {model.name}"], results)

    def _write(self, job: Job, upscaled: _Upscaled) -> str:
        before, after, notes, unwritten = upscaled
        if unwritten:
            write_pages(job.target, unwritten, formats.BY_SUFFIX[job.target.suffix.lower()])
        if job.preview:
            picture = input_and_result(_visible(before), _visible(after), after.unit, _measured_range([before]))
            save_picture(picture, job.preview)
        return "; ".join([f"{size_of(after.pixels)}, {after.pixels.dtype}", *notes])

    def _video(self, job: Job, progress: Callable[[int, int], None]) -> _Upscaled:
        levels, count = _levels_of_clip(job.source)
        model = self.model_for("lossy" if video.is_lossy(job.source) else "colour" if len(levels) > 1 else "sensor")
        upscale = functools.partial(model.upscale, tile=self.tile, keep_readings=self.keep_readings)
        first: list[Raster] = []
        ends: list[np.ndarray] = []  # Each frame's, if they are grey.
        done = 0

        def change(planes: video.Planes) -> video.Planes:
            nonlocal done
            larger = [upscale(plane, levels=own) for plane, own in zip(planes, levels, strict=True)]
            if not first:
                first.extend(Raster(plane[..., None].copy()) for plane in (planes[0], larger[0]))
            if len(planes) == 1:
                ends.extend((planes[0].min(), planes[0].max()))
            done += 1
            progress(done, count)
            return larger

        with whole_or_nothing(job.target) as partial:
            video.rewrite(job.source, partial, model.scale, change)
        cut_short = ["the input is cut short"] * video.is_cut_short(job.source)
        measured = [_measured_range([Raster(np.reshape(ends, (-1, 1, 1)))])] if ends else []
        return _Upscaled(first[0], first[1], [f"{done} frames", *measured, *cut_short, f"by {model.name}"], [])


def _sidecars(path: Path) -> list[str]:
    """Files that place an image on the map, or declare its nodata, from outside it."""
    suffixes = (".tfw", ".pgw", ".jgw", ".wld", ".prj", f"{path.suffix}.aux.xml", f"{path.suffix}.msk")
    return [sidecar.name for suffix in suffixes if (sidecar := path.with_name(path.stem + suffix)).exists()]


def _levels_of_clip(path: Path) -> tuple[list[units.Levels], int]:
    """One mean and spread for each plane over the whole clip. Each frame's own would make a still scene flicker."""
    count, sums = 0, np.zeros(())
    for planes in video.read_frames(path):
        count += 1
        sums = sums + [(p.mean(), np.square(p, dtype=np.float64).mean()) for p in planes]
    if not count:
        raise InputError("it holds no frames")
    return [
        units.Levels(mean, 2 * math.sqrt(max(square - mean**2, 0.25))) for mean, square in (sums / count).tolist()
    ], count


def _measured_range(pages: Sequence[Raster]) -> str:
    """That of the input's first band. The result's own extremes are estimates, and are never shown."""
    known = [page.pixels[..., 0][~unmeasured(page)[..., 0]] for page in pages if not units.is_colour(page.pixels)]
    if not (known := [values for values in known if values.size]):
        return ""
    low, high = float(min(values.min() for values in known)), float(max(values.max() for values in known))
    decimals = 3 - math.floor(math.log10(high - low or 1))  # Four digits of the span.
    ends = " to ".join(f"{round(end, max(decimals, 0)):.12g}" for end in (low, high))
    return f"measured {ends} {pages[0].unit}".rstrip() + " in band 1" * (pages[0].pixels.shape[2] > 1)


def _visible(raster: Raster) -> np.ndarray:
    """A colour picture as it is; otherwise the first band, with NaN in its holes."""
    if raster.pixels.shape[2] == 3 and units.is_colour(raster.pixels):
        return raster.pixels
    return np.where(unmeasured(raster)[..., :1], np.float32("nan"), raster.pixels[..., :1])
