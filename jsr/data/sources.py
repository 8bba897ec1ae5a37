"""A source of images as LR and HR pairs: a folder, two folders of real pairs, a TFDS set, or the synthetic scenes."""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from jsr import parallel
from jsr.config import SYNTHETIC, TFDS, Degradation, check_degradation
from jsr.data import layouts, synthetic, tfds
from jsr.data.degradations import DEGRADATIONS
from jsr.data.pairing import match_by_name
from jsr.errors import InputError
from jsr.io.files import find_files
from jsr.io.images import SUFFIXES, naming, read_pages
from jsr.units import collapse_grey, size_of


@dataclasses.dataclass(frozen=True, eq=False)
class Pair:
    """Two (h, w, c) arrays in their files' dtype and units. `hr` is exactly `scale` times `lr`."""

    name: str  # Within the source.
    origin: str  # For messages.
    lr: np.ndarray
    hr: np.ndarray

    @functools.cached_property
    def digest(self) -> str:
        """Changes with the pixels, and not with how the file stores them."""
        digest = hashlib.sha256(f"{self.hr.shape} {self.hr.dtype.name}".encode())
        for image in (self.lr, self.hr):
            digest.update(np.ascontiguousarray(image).data)
        return digest.hexdigest()[:16]


@dataclasses.dataclass(frozen=True)
class Reader:
    """Calling it gives one file's pairs: one for each page."""

    read: Callable[[], list[Pair]]
    stamp: str  # Changes when the files do.

    def __call__(self) -> list[Pair]:
        return self.read()


def open_source(
    source: str,
    scale: int,
    lr_folder: str = "",
    split: synthetic.Split = "test",
    degradation: Degradation = "bicubic",
    say: Callable[[str], None] = print,
    subset: str = "",
) -> list[Reader]:
    """One reader for each file, in name order. Nothing is decoded yet. `split` matters to sources that have some."""
    check_degradation(degradation, scale)
    if lr_folder and not is_folder(source):
        raise InputError(f"{lr_folder} cannot be paired with {source}; give the folder of its HR partners.")
    if source == SYNTHETIC:
        seeds = synthetic.SEEDS[split]
        return [Reader(functools.partial(_synthetic_pair, seed, scale, degradation), str(seed)) for seed in seeds]
    if not is_folder(source):
        images = tfds.open_set(source, scale, split, say)
        stamp = f"{images.name} {_stamp(images.folder)}"
        return [Reader(functools.partial(_tfds_pair, images, i, scale, degradation), stamp) for i in range(images.size)]

    files = layouts.sets(images_in(source))[subset] if subset else images_in(source)
    if lr_folder:
        lr_files = images_in(lr_folder)
        if files == lr_files:
            raise InputError(f"{source} is given as both the HR and the LR folder.")
        files, lr_files = _without_nested(files, lr_files)
    else:
        count, (files, lr_files) = len(files), layouts.sort_out(files, scale, degradation)
        if len(files) < count:
            made = f"its own LR images, such as {next(iter(lr_files))}" if lr_files else f"{degradation} reductions"
            say(
                f"{source} is laid out as a benchmark: {len(files)} HR images, such as {next(iter(files))}, and {made}."
            )
    partners = match_by_name(files, lr_files, scale) if lr_folder or lr_files else {}
    return [
        Reader(
            functools.partial(_read_pairs, name, path, partners.get(name), scale, degradation),
            f"{_stamp(path)} {_stamp(partners[name]) if partners else ''}",
        )
        for name, path in files.items()
    ]


def sets_in(source: str) -> list[str]:
    """The names of the sets that a parent folder holds. Any other source is one set, without a name."""
    return list(layouts.sets(images_in(source))) if is_folder(source) else [""]


def is_folder(source: str) -> bool:
    return source != SYNTHETIC and not source.lower().startswith(TFDS)


def read_each[Item, Result](read: Callable[[Item], list[Result]], items: Iterable[Item]) -> Iterator[Result]:
    """Read in parallel and in order, only a little ahead of the caller. The first bad file stops the rest."""
    return itertools.chain.from_iterable(parallel.ahead(read, items, parallel.cores()))


def read_all(readers: Sequence[Reader]) -> list[Pair]:
    return list(read_each(Reader.__call__, readers))


def _stamp(path: Path) -> str:
    with naming(path):
        status = path.stat()
    # A copy can bring its own modification time along, but not its own change time.
    return f"{path.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def images_in(source: str) -> dict[str, Path]:
    root = Path(source).expanduser()
    if root.is_file():
        return {root.name: root}
    if not source or not root.is_dir():
        raise InputError(
            f"{source or 'An empty name'} is not a folder; give a folder of images, {TFDS}NAME or {SYNTHETIC}."
        )
    if not (paths := find_files(root, lambda path: path.suffix.lower() in SUFFIXES)):
        raise InputError(f"{source} holds no images ({', '.join(sorted(SUFFIXES))}).")
    return {path.relative_to(root).as_posix(): path for path in paths}


def _without_nested(hr: dict[str, Path], lr: dict[str, Path]) -> tuple[dict[str, Path], dict[str, Path]]:
    """When one folder lies inside the other, its files are not the outer one's too."""
    outer, inner = (hr, lr) if len(hr) > len(lr) else (lr, hr)
    taken = {path.resolve() for path in inner.values()}
    outer = {name: path for name, path in outer.items() if path.resolve() not in taken}
    return (outer, lr) if inner is lr else (hr, outer)


def _synthetic_pair(seed: int, scale: int, degradation: Degradation) -> list[Pair]:
    return [make_pair(f"scene_{seed:04d}", f"synthetic scene {seed}", synthetic.scene(seed), None, scale, degradation)]


def _tfds_pair(images: tfds.ImageSet, index: int, scale: int, degradation: Degradation) -> list[Pair]:
    origin = f"{images.name} example {index}"
    with naming(Path(origin)):
        hr, lr = images.read(index)
    if lr is not None and degradation == "bicubic":
        lr, hr = _matched(lr, hr, "its LR image", origin, scale)
        return [make_pair(origin, origin, hr, lr, scale)]
    return [make_pair(origin, origin, hr, None, scale, degradation)]


def _read_pairs(name: str, hr_path: Path, lr_path: Path | None, scale: int, degradation: Degradation) -> list[Pair]:
    highs = read_frames(hr_path)
    lows = read_frames(lr_path) if lr_path else []
    if lr_path and len(lows) != len(highs):
        raise InputError(f"{hr_path} has {len(highs)} pages but {lr_path} has {len(lows)}.")
    pairs = []
    for index, hr in enumerate(highs):
        page, lr = f" page {index + 1}" if len(highs) > 1 else "", None
        if lr_path:
            lr, hr = _matched(lows[index], hr, f"{lr_path}{page}", f"{hr_path}{page}", scale)
        pairs.append(make_pair(name + page, f"{hr_path}{page}", hr, lr, scale, degradation))
    return pairs


def _matched(lr: np.ndarray, hr: np.ndarray, lr_name: str, hr_name: str, scale: int) -> tuple[np.ndarray, np.ndarray]:
    if lr.shape[:2] != (hr.shape[0] // scale, hr.shape[1] // scale):
        raise InputError(f"{hr_name} is {size_of(hr)}, which is not {scale} times the {size_of(lr)} of {lr_name}.")
    if lr.dtype != hr.dtype and not lr.dtype.kind == hr.dtype.kind == "f":
        raise InputError(f"{hr_name} is {hr.dtype} but {lr_name} is {lr.dtype}; a pair must share its units.")
    if lr.shape[2] == hr.shape[2]:
        return lr, hr
    if collapse_grey(lr).shape[2] != collapse_grey(hr).shape[2]:
        raise InputError(f"{hr_name} has {hr.shape[2]} channels but {lr_name} has {lr.shape[2]}.")
    return collapse_grey(lr), collapse_grey(hr)


def read_frames(path: Path) -> list[np.ndarray]:
    """Alpha is left out."""
    pages = read_pages(path)
    if holes := sum(np.count_nonzero(page.holes()) for page in pages):
        raise InputError(f"{path} has {holes} missing values (NaN, infinite or nodata); crop or fill them.")
    return [page.pixels * np.uint8(255) if page.pixels.dtype == bool else page.pixels for page in pages]


def make_pair(
    name: str, origin: str, hr: np.ndarray, lr: np.ndarray | None, scale: int, degradation: Degradation = "bicubic"
) -> Pair:
    """Crop the HR frame to a multiple of the scale, and reduce it unless it has a real partner."""
    height, width = hr.shape[0] // scale, hr.shape[1] // scale
    if min(height, width) == 0:
        raise InputError(f"{origin} is {size_of(hr)}, too small to reduce {scale} times.")
    hr = hr[: height * scale, : width * scale]
    return Pair(name, origin, DEGRADATIONS[degradation](hr, scale) if lr is None else lr, hr)
