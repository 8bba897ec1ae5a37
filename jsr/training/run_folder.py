"""A run's folder belongs to one config, one set of frames and one live process."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from jsr.config import DATA_PATHS, Config
from jsr.errors import InputError, first_few
from jsr.io.files import is_remote, write_text
from jsr.io.weights import BEFORE_ATG, BEST, LATEST
from jsr.training import provenance

FORMAT = 1
RECORD, CHECKPOINTS, METRICS_LOG, TENSORBOARD, SAMPLES = (
    "run.json",
    "checkpoints",
    "metrics.jsonl",
    "tensorboard",
    "samples",
)

_ADVICE = "To resume it, undo the change; for a new run, give another --workdir."

type Digests = dict[str, dict[str, str]]  # "training" and "validation", each from a frame's name to its digest.

# Frames are compared by content, so their folders may move. The others do not touch the result beyond rounding.
_MAY_CHANGE = {
    *DATA_PATHS,
    "train.log_every",
    "train.checkpoint_seconds",
    "data.device_gigabytes",
    "train.accumulate",
    "train.rematerialise",
    "train.scan",
}


def deciding_settings(config: Config) -> dict[str, Any]:
    return {name: value for name, value in config.flat().items() if name not in _MAY_CHANGE}


def check_usable(folder: Path, config: Config) -> None:
    """The checks that need no frames, so that they come at once."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder as --workdir.")
    for name in DATA_PATHS:
        source = config.flat()[name]
        if source and not is_remote(folder) and folder.resolve().is_relative_to(Path(source).expanduser().resolve()):
            raise InputError(
                f"{folder} is inside {name} ({source}), so its pictures would become data; move --workdir."
            )
    if (record := _read_record(folder)) is None:
        ours = [
            name for name in (CHECKPOINTS, METRICS_LOG, SAMPLES, BEST, LATEST, BEFORE_ATG) if (folder / name).exists()
        ]
        if ours:
            raise InputError(f"{folder} holds {first_few(ours)} but no {RECORD}; give another --workdir.")
        return
    stored, now = Config.unchecked(record["config"]), deciding_settings(config)
    before = deciding_settings(stored.replace({}) if stored.model.name == config.model.name else stored)
    changes = [f"{k} was {before[k]!r} and is now {now[k]!r}" for k in now if before.get(k, now[k]) != now[k]]
    if changes:
        raise InputError(f"{folder} holds a run with other settings: {first_few(changes, 6)}. {_ADVICE}")


@contextlib.contextmanager
def claim(folder: Path, config: Config, digests: Digests) -> Iterator[None]:
    """Lock the folder, and record the run or check it against the record. A killed process's lock dies with it."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # A bucket has no lock that would die with its process.
        lock = (
            contextlib.nullcontext()
            if is_remote(folder)
            else filelock.FileLock(folder / ".lock").acquire(blocking=False)
        )
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by another live run; stop that one, or give another --workdir.") from None
    with lock:
        check_usable(folder, config)
        check_frames(folder, config, digests)
        record = _read_record(folder) or {"format": FORMAT, "config": config.flat(), "code": [], "frames": digests}
        if (code := provenance.describe(config)) not in record.setdefault("code", []):
            record["code"].append(code)
            write_text(folder / RECORD, json.dumps(record, indent=1))
        yield


def check_frames(folder: Path, config: Config, digests: Digests) -> None:
    if (record := _read_record(folder)) and (changes := _changed_frames(record, config, digests)):
        raise InputError(f"{folder} holds a run on other data: {'; '.join(changes)}. {_ADVICE}")


def _read_record(folder: Path) -> dict[str, Any] | None:
    path = folder / RECORD
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        found, _, _ = record["format"], record["config"], record["frames"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a jsr run's record ({error!r}); give another --workdir.") from error
    if found > FORMAT:
        raise InputError(f"{path} has format {found}, and this jsr reads up to {FORMAT}; upgrade jsr.")
    return record


def _changed_frames(record: dict[str, Any], config: Config, digests: Digests) -> list[str]:
    """Files that come or go also shift the held-out frames, which is an effect and not the change itself."""
    if record["frames"] == digests:
        return []
    before, now = (frames["training"] | frames["validation"] for frames in (record["frames"], digests))
    altered = [
        name
        for split, frames in digests.items()
        for name, digest in frames.items()
        if name in before and digest not in (before[name], record["frames"][split].get(name))
    ]
    kinds = {"added": sorted(now.keys() - before), "removed": sorted(before.keys() - now), "changed": altered}
    settings = config.flat()
    moved = [k for k in DATA_PATHS if record["config"][k] != settings[k]]
    return [
        *(f"{k} was {record['config'][k]!r} and is now {settings[k]!r}" for k in moved),
        *(f"{first_few(names)} {kind}" for kind, names in kinds.items() if names),
    ] or ["frames moved between training and validation"]
