"""Which files to upscale, and where each result goes. Clashes are refused before anything is written."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jsr.errors import InputError
from jsr.io import formats, video
from jsr.io.files import find_files
from jsr.io.images import FileError, format_of, head_of, naming

_KNOWN_SUFFIXES = {*formats.BY_SUFFIX, *video.CONTAINERS}


class Job(NamedTuple):
    source: Path
    target: Path
    preview: Path | None
    asked_for: bool  # Named by the user, and not merely found in a folder.


class Plan(NamedTuple):
    jobs: list[Job]
    failures: list[InputError]  # Inputs that are missing, or that cannot be recognised.


class _Found(NamedTuple):
    source: Path
    within_out: Path  # Its result's folder within --out.
    without_out: Path  # Its result's folder when there is no --out.
    asked_for: bool


def make_plan(inputs: Sequence[str], out: str | None, scale: int, preview: bool = False) -> Plan:
    """`out` is a file for one input file, and otherwise a folder."""
    folder = Path(out).expanduser() if out else None
    found: dict[Path, _Found] = {}
    jobs, failures = [], []
    for text in inputs:
        try:
            for item in _expand(text, folder, scale, keep_name=len(inputs) > 1):
                found.setdefault(item.source.resolve(), item)
        except InputError as error:
            failures.append(error)

    one_file = len(inputs) == 1 and Path(inputs[0]).expanduser().is_file()
    to_file = bool(out and folder and folder.suffix and not folder.is_dir() and not out.endswith(("/", os.sep)))
    if folder and to_file and one_file and folder.suffix.lower() not in _KNOWN_SUFFIXES:
        raise InputError(f"--out ends in {folder.suffix}; use one of {' '.join(sorted(_KNOWN_SUFFIXES))}.")
    if folder and not (to_file and one_file):
        if folder.is_file() or (to_file and folder.suffix.lower() in _KNOWN_SUFFIXES and len(found) > 1):
            raise InputError(f"--out is the file {out}, but these inputs need a folder.")
        to_file = to_file and folder.suffix.lower() in _KNOWN_SUFFIXES

    for item in found.values():
        try:
            name = f"{item.source.stem}_x{scale}{_result_suffix(item.source)}"
        except FileError as error:
            failures.append(error)
            continue
        target = item.without_out / name if not folder else folder if to_file else folder / item.within_out / name
        picture = target.with_name(f"{target.name}.preview.png") if preview else None
        jobs.append(Job(item.source, target, picture, item.asked_for))
    _refuse_clashes(jobs, [item.source for item in found.values()])
    return Plan(jobs, failures)


def video_suffix(path: Path) -> str | None:
    """The suffix that a video's content calls for. None for any other file."""
    with naming(path):
        return video.suffix_by_content(head_of(path))


def _expand(text: str, out: Path | None, scale: int, keep_name: bool) -> list[_Found]:
    path = Path(text).expanduser()
    if path.is_file():
        return [_Found(path, Path(), path.parent, True)]
    if path.is_dir():
        name = path.resolve().name
        beside = (path if path.name == name else path.resolve()).parent / f"{name}_x{scale}"
        files = find_files(path, lambda file: file.suffix.lower() in _KNOWN_SUFFIXES or _is_unnamed_image(file))
        if out and out.resolve() != path.resolve() and out.resolve().is_relative_to(path.resolve()):
            files = [file for file in files if not file.resolve().is_relative_to(out.resolve())]  # Earlier results.
        if not files:
            raise InputError(f"{text} holds no images, tables or videos.")
        within = [file.parent.relative_to(path) for file in files]
        return [_Found(f, name / w if keep_name else w, beside / w, False) for f, w in zip(files, within, strict=True)]
    files = [Path(match) for match in sorted(glob.glob(str(path), recursive=True)) if os.path.isfile(match)]
    if not files:
        raise InputError(f"{text} does not exist, and matches no file.")
    root = os.path.commonpath([file.parent.absolute() for file in files])
    return [_Found(file, file.parent.absolute().relative_to(root), file.parent, False) for file in files]


def _is_unnamed_image(path: Path) -> bool:
    """An image under a camera's own suffix, or none. GDAL's overview and mask files are TIFFs, but not images."""
    return path.suffix.lower() not in (".ovr", ".msk") and path.is_file() and bool(formats.by_content(head_of(path)))


def _result_suffix(source: Path) -> str:
    """The source's own suffix, unless it belies the content."""
    if true := video_suffix(source):
        return source.suffix if video.CONTAINERS.get(source.suffix.lower()) == video.CONTAINERS[true] else true
    suffixes = format_of(source).suffixes
    return source.suffix if source.suffix.lower() in suffixes else suffixes[0]


def _refuse_clashes(jobs: list[Job], sources: list[Path]) -> None:
    def identity(path: Path) -> tuple[int, int]:  # The same through links, and on disks that ignore letter case.
        status = path.stat()
        return status.st_dev, status.st_ino

    inputs = {identity(source): source for source in sources}
    writers: dict[str, Path] = {}
    for job in jobs:
        for path in filter(None, (job.target, job.preview)):
            if path.exists() and (source := inputs.get(identity(path))):
                raise InputError(f"The result of {job.source} would overwrite the input {source}; give another --out.")
            if (other := writers.setdefault(str(path.resolve()).casefold(), job.source)) != job.source:
                raise InputError(f"{other} and {job.source} would both be written to {path}; upscale them separately.")
