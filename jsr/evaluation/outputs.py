"""A folder of another tool's results, which is scored as a model is."""

import os
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np

from jsr import units
from jsr.data.pairing import bare_name, shortened_names
from jsr.data.sources import Pair, images_in, read_frames
from jsr.errors import InputError, first_few
from jsr.io.weights import BEST, LATEST
from jsr.units import collapse_grey, size_of

_RUN_FILES = (BEST, LATEST, "run.json")


def is_outputs_folder(name: object) -> bool:
    if not isinstance(name, str):
        return False
    path = Path(name).expanduser()
    return path.is_dir() and not any((path / file).exists() for file in _RUN_FILES)


class Outputs:
    """Files are found by their image's name, to which a tool may add words of its own: `baby_x4_SwinIR.png`."""

    def __init__(self, folder: str, scale: int) -> None:
        self.name, self.scale, self._files = folder, scale, images_in(folder)
        self._by_name: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for file in self._files:
            for dropped, name in enumerate(shortened_names(file, scale)):
                self._by_name[name].append((dropped, file))

    def result(self, pair: Pair, source: str, all_names: set[str]) -> np.ndarray:
        """`all_names` are the bare names of the source's images, so that `a_2.png` is not taken for `a.png`'s."""
        name, page = re.fullmatch(r"(.*?)(?: page (\d+))?", pair.name, re.DOTALL).groups()  # type: ignore[union-attr]
        path = self._find(name if "." in name else f"{name}.", source, all_names)
        frames = read_frames(path)
        if int(page or 1) > len(frames):
            raise InputError(f"{path} has {len(frames)} pages, so none is the result for {pair.origin}.")
        return self._fitted(frames[int(page or 1) - 1], path, pair)

    def _find(self, name: str, source: str, all_names: set[str]) -> Path:
        own = bare_name(name, self.scale)
        found = {
            file
            for dropped, file in self._by_name[own]
            if not (all_names - {own}).intersection(shortened_names(file, self.scale)[:dropped])
        }
        if not found:
            raise InputError(f"{self.name} holds no result for {name.rstrip('.')} of {source}.")
        # Among namesakes: the one in a folder named like the image's own, then the one marked for the scale.
        places = {
            part.casefold() for part in (*Path(os.path.abspath(source)).parts[-2:], *PurePosixPath(name).parent.parts)
        }

        def fit(file: str) -> tuple[int, bool]:
            folders = {part.casefold() for part in PurePosixPath(file).parent.parts}
            return len(folders & places), bool(re.search(rf"x{self.scale}(?!\d)", file, re.IGNORECASE))

        best = sorted(file for file in found if fit(file) == max(map(fit, found)))
        if len(best) > 1:
            raise InputError(f"{first_few(best)} in {self.name} could each be the result for {name}; keep one.")
        return self._files[best[0]]

    def _fitted(self, sr: np.ndarray, path: Path, pair: Pair) -> np.ndarray:
        height, width, channels = pair.hr.shape
        if not (0 <= sr.shape[0] - height < self.scale and 0 <= sr.shape[1] - width < self.scale):
            raise InputError(f"{path} is {size_of(sr)}, but at ×{self.scale} {pair.origin} is {size_of(pair.hr)}.")
        if sr.dtype != pair.hr.dtype and not sr.dtype.kind == pair.hr.dtype.kind == "f":
            raise InputError(f"{path} is {sr.dtype} but {pair.origin} is {pair.hr.dtype}; they must share their units.")
        if sr.shape[2] != channels:
            if collapse_grey(pair.hr).shape[2] != 1:
                raise InputError(f"{path} has {sr.shape[2]} channels but {pair.origin} has {channels}.")
            # An RGB tool's answers to grey are averaged, as a three-channel network's are here.
            sr = units.cast(sr.mean(2, np.float64, keepdims=True), sr.dtype).repeat(channels, 2)
        return sr[:height, :width]
