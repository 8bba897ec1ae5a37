"""How a result was made. Its mark tells a second run whether a file is this job's finished work."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from jsr.inference.measured import Measured
from jsr.inference.model import Model
from jsr.io import xmp
from jsr.io.raster import Sensor
from jsr.version import __version__

ANY_MARK = "jsr-job-"
_BYTES_A_READ = 2**20


def mark(files: Iterable[Path], *settings: object) -> str:
    """The same for the same content and settings, wherever the files lie."""
    facts = repr((__version__, [_digest(file) for file in files], settings))
    return ANY_MARK + hashlib.sha256(facts.encode()).hexdigest()[:24]


def record(own_mark: str, model: Model, measured: Measured | None, sensor: Sensor | None = None) -> dict[str, str]:
    """A model's folder is left out, as its path may name a person. A plain `Model` would pass for the camera's."""
    name, conditions = Path(model.name).name or model.name, sensor.conditions if sensor else {}
    facts = {"Program": f"jsr {__version__}", "UpscalingModel": name, "Scale": str(model.scale)}
    if measured:
        facts |= {"MeasuredMinimum": f"{measured.low:.7g}", "MeasuredMaximum": f"{measured.high:.7g}"}
        facts |= {"Unit": measured.unit} if measured.unit else {}
    return facts | {name.title(): f"{round(value, 3):g}" for name, value in conditions.items()} | {"Job": own_mark}


def seal(result: Path, facts: Mapping[str, str]) -> None:
    """A format with no room for the record gets it in a hidden file beside it."""
    if not _holds(result, facts["Job"]):
        _beside(result).write_text(xmp.with_record("", {**facts, "Digest": _digest(result)}), "utf-8", "replace")


def bears(result: Path, wanted: str) -> bool:
    return result.is_file() and (kept_beside(result).get("Job", "").startswith(wanted) or _holds(result, wanted))


def kept_beside(result: Path) -> dict[str, str]:
    """The record in the hidden file, if the result has not changed since."""
    with contextlib.suppress(OSError):
        facts = xmp.record_in(_beside(result).read_text("utf-8", "replace"))
        if facts.pop("Digest", None) == _digest(result):
            return facts
    return {}


def _beside(result: Path) -> Path:
    return result.with_name(f".{result.name}.xmp")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _holds(path: Path, text: str) -> bool:
    """Every format that has room keeps the record as plain text, so none needs a reader here."""
    with path.open("rb") as file:
        while text.encode() not in (chunk := file.read(_BYTES_A_READ)):
            if len(chunk) < _BYTES_A_READ:
                return False
            file.seek(-len(text), os.SEEK_CUR)
    return True
