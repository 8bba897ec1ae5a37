"""Which files to upscale, and where each result goes. Clashes are found before anything is written."""

import collections
import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jsr.errors import InputError
from jsr.inference import records
from jsr.io import cameras, formats, maps, video
from jsr.io.files import find_files, local_path
from jsr.io.images import FileError, format_of, head_of, is_map, naming

_WRITTEN = {*formats.BY_SUFFIX, *video.CONTAINERS, *maps.SUFFIXES}
_PAINTED = {*video.CONTAINERS, *(suffix for kind in formats.PICTURES for suffix in kind.suffixes)}
_READ = {*_WRITTEN, *cameras.SUFFIXES, ".xls", ".ods"}

type Kind = Literal["pages", "map", "video"]


class Job(NamedTuple):
    source: Path
    kind: Kind
    target: Path
    asked_for: bool  # Named by the user, and not merely found in a folder.
    preview: Path | None = None
    report: Path | None = None  # Without its suffix, it is the folder for a recording's pictures.
    painted: bool = False  # The target is the report itself.

    @property
    def pictures(self) -> list[Path]:
        return [path for path in (self.preview, self.report) if path]


class Plan(NamedTuple):
    jobs: list[Job]
    failures: list[InputError]  # Inputs that are missing, or that cannot be recognised.
    passed_over: list[Path]
    earlier_results: list[Path]


class _Found(NamedTuple):
    source: Path
    within_out: Path  # Its result's folder within --out.
    without_out: Path  # Its result's folder when there is no --out.
    asked_for: bool


def make_plan(inputs: Sequence[str], out: str | None, scale: int, preview: bool = False, report: bool = False) -> Plan:
    """`out` is a file for one input file, and otherwise a folder."""
    plan, folder = Plan([], [], [], []), local_path(out) if out else None
    items = _without_earlier_results(_find_all(inputs, folder, scale, plan.failures), plan.earlier_results)
    one_file = len(inputs) == 1 and os.path.isfile(local_path(inputs[0]))
    to_file = bool(out and _names_a_file(out, one_file, sum(item.source.suffix.lower() in _READ for item in items)))

    named: list[Job] = []
    for item in items:
        try:
            if not (item.asked_for or may_be_input(item.source)):
                plan.passed_over.append(item.source)
                continue
            kind, suffix = identify(item.source)
        except FileError as error:
            plan.failures.append(error)
            continue
        name = f"{item.source.stem}_x{scale}{suffix}"
        target = item.without_out / name if not folder else folder if to_file else folder / item.within_out / name
        named.append(Job(item.source, kind, target, item.asked_for))

    parts = {part for job in named if job.kind == "map" for part in maps.companions(job.source)}
    plan.passed_over[:] = [path for path in plan.passed_over if path not in parts]
    for job in _told_apart(named, scale):
        painted = report and to_file and job.target.suffix.lower() in _PAINTED
        pictures = {"preview": preview, "report": report and not painted}
        paths = {name: job.target.with_name(f"{job.target.name}.{name}.png") for name in pictures if pictures[name]}
        plan.jobs.append(job._replace(preview=paths.get("preview"), report=paths.get("report"), painted=painted))
    _settle_clashes(plan, [item.source for item in items])
    return plan


def identify(source: Path) -> tuple[Kind, str]:
    """What the file is, and its result's suffix: its own, unless that belies the content."""
    with naming(source):
        if true := video.suffix_by_content(head_of(source)):
            own = video.CONTAINERS.get(source.suffix.lower()) == video.CONTAINERS[true]
            return "video", source.suffix if own else true
        if is_map(source):
            return "map", maps.result_suffix(source)
    suffixes = format_of(source).suffixes
    return "pages", source.suffix if source.suffix.lower() in suffixes else suffixes[0]


def _names_a_file(out: str, one_file: bool, count: int) -> bool:
    path = local_path(out)
    like_a_file = bool(path.suffix) and not os.path.isdir(path) and not out.endswith(("/", os.sep))
    known = like_a_file and path.suffix.lower() in _WRITTEN
    if like_a_file and one_file:
        if not known:
            raise InputError(f"--out ends in {path.suffix}; use one of {' '.join(sorted(_WRITTEN))}.")
    elif os.path.isfile(path) or (known and count > 1):
        raise InputError(f"--out is the file {out}, but these inputs need a folder.")
    return known


def _find_all(inputs: Sequence[str], out: Path | None, scale: int, failures: list[InputError]) -> list[_Found]:
    """Each name once. Two links to one file are two names, and get two results."""
    found: dict[tuple[str, str], _Found] = {}
    for text in inputs:
        try:
            for item in _expand(text, out, scale, len(inputs) > 1, failures):
                found.setdefault((os.path.realpath(item.source.parent), item.source.name), item)
        except InputError as error:
            failures.append(error)
    return list(found.values())


def _expand(text: str, out: Path | None, scale: int, keep_name: bool, failures: list[InputError]) -> list[_Found]:
    path = local_path(text)
    if os.path.isdir(path):
        name = path.resolve().name
        beside = (path if path.name == name else path.resolve()).parent / f"{name}_x{scale}"
        files = find_files(path, lambda _: True, failures.append)
        if out and out.resolve() != path.resolve() and out.resolve().is_relative_to(path.resolve()):
            files = [file for file in files if not file.parent.resolve().is_relative_to(out.resolve())]
        if not files:
            raise InputError(f"{text} holds no images, tables or videos.")
        within = [file.parent.relative_to(path) for file in files]
        return [_Found(f, name / w if keep_name else w, beside / w, False) for f, w in zip(files, within, strict=True)]
    if os.path.lexists(path):
        return [_Found(path, Path(), path.parent, True)]
    files = [Path(match) for match in sorted(glob.glob(str(path), recursive=True)) if not os.path.isdir(match)]
    if out and any(not file.parent.resolve().is_relative_to(out.resolve()) for file in files):
        files = [
            file for file in files if not file.parent.resolve().is_relative_to(out.resolve()) or not _is_result(file)
        ]
    if not files:
        raise InputError(f"{text} does not exist, and matches no file.")
    root = os.path.commonpath([file.parent.absolute() for file in files])
    return [_Found(file, file.parent.absolute().relative_to(root), file.parent, False) for file in files]


def _without_earlier_results(items: list[_Found], results: list[Path]) -> list[_Found]:
    """A pattern also matches what an earlier run made of these very inputs."""
    stems = {stem for item in items for stem in (item.source.stem, _stem_with_suffix(item.source))}
    for source in (item.source for item in items):
        name = source.parent.name if source.parent.suffix == ".report" else source.name
        if any(name[: match.start()] in stems for match in re.finditer(r"_x\d\.", name)) and _is_result(source):
            results.append(source)
    taken = set(results)
    return [item for item in items if item.source not in taken]


def _is_result(path: Path) -> bool:
    return os.access(path, os.R_OK) and records.bears(path, records.ANY_MARK)


def may_be_input(path: Path) -> bool:
    """By its suffix, or else by its first bytes. GDAL's overview and mask files are TIFFs, but not images."""
    if (suffix := path.suffix.lower()) in _READ or not os.path.isfile(path):
        return suffix in _READ
    with naming(path):
        head = head_of(path)
    return suffix not in (".ovr", ".msk") and bool(formats.by_content(head) or cameras.announces(head))


def _stem_with_suffix(path: Path) -> str:
    return f"{path.stem}_{path.suffix[1:]}"


def _told_apart(jobs: list[Job], scale: int) -> list[Job]:
    """Cameras save one scene as a.jpg and a.tif, and both would give a_x2.tif."""
    counts = collections.Counter(_key(job.target) for job in jobs)
    return [
        job._replace(target=job.target.with_stem(f"{_stem_with_suffix(job.source)}_x{scale}"))
        if counts[_key(job.target)] > 1 and not job.asked_for and job.source.suffix != job.target.suffix
        else job
        for job in jobs
    ]


def _key(path: Path) -> str:
    return os.path.realpath(path).casefold()  # Some disks ignore letter case.


def _settle_clashes(plan: Plan, sources: list[Path]) -> None:
    """Among named files a clash stops everything. In a folder it costs that file."""

    def identity(path: Path) -> tuple[int, int] | None:  # The same through links.
        return (path.stat().st_dev, path.stat().st_ino) if os.path.exists(path) else None

    inputs = {found: source for source in sources if (found := identity(source))}
    writers: dict[str, Path] = {}

    def clash(job: Job) -> str | None:
        for path in (job.target, *job.pictures):
            if (found := identity(path)) and (source := inputs.get(found)):
                return f"The result of {job.source} would overwrite the input {source}; give another --out."
            if (other := writers.setdefault(_key(path), job.source)) != job.source:
                return f"{other} and {job.source} would both be written to {path}; upscale them separately."
        return None

    clashes = {job: words for job in plan.jobs if (words := clash(job))}
    for job, words in clashes.items():
        if job.asked_for:
            raise InputError(words)
        plan.failures.append(InputError(words))
    plan.jobs[:] = [job for job in plan.jobs if job not in clashes]
