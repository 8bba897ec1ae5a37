"""Benchmark folders, which hold HR images beside ready-made LR ones at several scales.

Set5/HR/baby.png       Set5/LR_bicubic/X4/babyx4.png
Set5/GTmod12/baby.png  Set5/LRbicx4/baby.png             Set5/original/baby.png
Set5/image_SRF_4/img_001_SRF_4_HR.png, img_001_SRF_4_LR.png, img_001_SRF_4_bicubic.png
val/GT/001.bmp         val/LR_x8/001.bmp
test/640_flir_hr/1.jpg, beside 320_axis_mr and 160_domo_lr, which are from other cameras and are not aligned with it
"""

import re
from pathlib import Path
from typing import NamedTuple

from jsr.config import Degradation
from jsr.data.pairing import bare_name, shortened_names
from jsr.errors import InputError, first_few

type Files = dict[str, Path]  # From a path within the folder to the file.

_ROLE = re.compile(r"\b(?:(hr|gt|gtmod\d+)|lr(?:bi|bic|bicubic|bd|dn)?)(?:x\d+)?\b")
_SCALE = re.compile(r"\b(?:lr[a-z]*?x|hrx|x|srf )(\d+)\b")
_CROPPED_FOR = re.compile(r"\bgtmod([2-8])\b")  # GTmod12 serves several scales.
_OTHER_CAMERAS = re.compile(r"(^|/)(160_domo_lr|320_axis_mr)/", re.IGNORECASE)
_MOST_SETS = 12
_KINDS = {"bd": re.compile(r"\b(lr)?bd(x\d)?\b"), "bicubic": re.compile(r"\b(lr)?(bi|bic|bicubic)(x\d)?\b")}


class _Marks(NamedTuple):
    role: str  # "hr", "lr" or "".
    scale: int | None
    kind: str  # The degradation that the path names, or "".


def _marks(name: str) -> _Marks:
    words = name.rpartition(".")[0].casefold().replace("_", " ")
    roles = ["hr" if match[1] else "lr" for match in _ROLE.finditer(words)]
    role = roles[-1] if roles else ""
    scales = (
        _SCALE.findall(words) or _CROPPED_FOR.findall(words) or (re.findall(r"x(\d)$", words) if role == "lr" else [])
    )
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(words)), "")
    return _Marks(role, int(scales[0]) if scales else None, kind)


def sets(files: Files) -> dict[str, Files]:
    """The sets in a parent folder, by name. One set, or a folder of very many parts, has no name."""
    named = {name: "/".join(filter(None, map(_set_word, name.split("/")[:-1]))) for name in _one_camera(files)}
    every = set(named.values())
    found: dict[str, Files] = {}
    for name, own in named.items():
        outermost = min((each for each in every if f"{own}/".startswith(f"{each}/") or not each), key=len)
        found.setdefault(outermost, {})[name] = files[name]
    # A challenge's test split has no truth.
    found = {name: own for name, own in found.items() if any(_marks(file).role != "lr" for file in own)}
    return found if 1 < len(found) <= _MOST_SETS else {"": files}


def _set_word(folder: str) -> str:
    """What a folder's name says of its set: Set5 for Set5 and Set5_HR, and nothing for LR_bicubic or X4."""
    words = folder.lower().replace("_", " ")
    if role := _ROLE.search(words):
        return folder[: role.start()].rstrip("_- ")
    return "" if _SCALE.search(words) or words in ("original", "bicubic") else folder


def _one_camera(files: Files) -> Files:
    return {name: path for name, path in files.items() if not _OTHER_CAMERAS.search(name)} or files


def sort_out(files: Files, scale: int, degradation: Degradation) -> tuple[Files, Files]:
    """A folder's HR files, and the LR files that fit the scale and the degradation. A plain folder is all HR."""
    files = _one_camera(files)
    marks = {name: _marks(name) for name in files}
    highs, lows, rest = ([name for name in files if marks[name].role == role] for role in ("hr", "lr", ""))
    if not highs:
        highs, rest = rest, []
    names = {bare_name(name) for name in highs}
    paired = lows and 2 * sum(bare_name(name) in names for name in lows) >= len(lows)
    cropped_for_each_scale = not lows and not rest and len(names) < len(highs) and all(marks[n].scale for n in highs)
    if not (paired or cropped_for_each_scale):
        return files, {}
    # Uncropped originals and other methods' results carry an HR image's name. Anything else might be wanted.
    if strangers := [files[name] for name in rest if not names & set(shortened_names(name))]:
        raise InputError(
            f"The folder holds HR and LR images, and also {first_few(strangers)}; give the HR folder itself, "
            "and the LR folder as --lr or data.train_lr."
        )
    highs, lows = ([name for name in side if marks[name].scale in (scale, None)] for side in (highs, lows))
    if not highs:
        raise InputError(f"{first_few(list(files.values()), 1)} are cropped for other scales, and none for ×{scale}.")
    made_so = [name for name in lows if marks[name].kind == degradation]
    lows = made_so or [name for name in lows if degradation == "bicubic" and not marks[name].kind]
    return {name: files[name] for name in highs}, {name: files[name] for name in lows}
