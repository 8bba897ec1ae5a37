"""What a run starts from: its frames. They are checked before anything is compiled."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jsr.config import SYNTHETIC, Config
from jsr.data import store
from jsr.data.frames import Frame
from jsr.data.sources import Pair, is_folder, open_source, read_all
from jsr.errors import InputError, first_few
from jsr.evaluation.protocol import Protocol
from jsr.training.other_networks import load_teacher
from jsr.training.run_folder import Digests
from jsr.units import size_of

type Say = Callable[[str], None]


class Data(NamedTuple):
    frames: list[Frame]
    cache: Path | None  # The file that the frames lie in, if they are too many for the device.
    validation: list[Pair]
    digests: Digests


def load_data(config: Config, say: Say) -> Data:
    settings, began = config.data, time.monotonic()
    if settings.train == SYNTHETIC:
        say("Training on synthetic thermal scenes. For your own images, add --config.data.train=FOLDER.")
    readers = open_source(settings.train, config.scale, settings.train_lr, "train", settings.degradation, say)
    validation = []
    if val_source := settings.val or (SYNTHETIC if settings.train == SYNTHETIC else ""):
        validation = read_all(open_source(val_source, config.scale, settings.val_lr, "val", settings.degradation, say))
    entries, cache = store.load(readers, config, say)
    entries = _large_enough(entries, config, say)
    if not val_source:
        chosen = _hold_out(entries, config)
        validation = [readers[entry.reader]()[entry.page] for entry in chosen]
        names = first_few([pair.name for pair in validation])
        say(f"No data.val: holding out {len(validation)} of {len(entries)} training frames for validation ({names}).")
    for pair in validation:
        Protocol(border=config.scale).check(pair)

    held = {pair.digest for pair in validation}
    training = [entry for entry in entries if entry.digest not in held]
    if not training:
        training = entries
        say("Every training frame is also a validation frame, so the validation scores will flatter the model.")
    elif val_source and len(training) < len(entries):
        say(f"{len(entries) - len(training)} frames of data.train are also in data.val, and are left out of training.")
    say(
        f"Data: {len(training)} training frames from {settings.train} and {len(validation)} validation frames, "
        f"ready in {time.monotonic() - began:.1f} s."
    )
    digests = {"training": {e.name: e.digest for e in training}, "validation": {p.name: p.digest for p in validation}}
    if teacher := load_teacher(config):  # Its results are the truth, so a run must not resume with another's.
        digests["training"]["train.teacher"] = teacher.digest
    return Data([frame for entry in training for frame in entry.frames], cache, validation, digests)


def _large_enough(entries: list[store.Entry], config: Config, say: Say) -> list[store.Entry]:
    """A small file is the user's to remove. A small example of a TFDS set is not."""
    patch = config.data.lr_patch
    fit, small = ([e for e in entries if (min(e.frames[0].lr.shape[:2]) >= patch) == fits] for fits in (True, False))
    smaller = f"smaller than the {patch * config.scale}-pixel patch (data.lr_patch={patch} at ×{config.scale})"
    if small and (is_folder(config.data.train) or not fit):
        size = size_of(small[0].frames[0].hr)
        raise InputError(f"{small[0].origin} ({size}) is {smaller}; remove it, or lower data.lr_patch.")
    if small:
        say(f"{len(small)} images are {smaller}, and are left out.")
    return fit


def _hold_out(entries: list[store.Entry], config: Config) -> list[store.Entry]:
    """At most a tenth, evenly spaced so that every subfolder has its share, and the same for every seed."""
    count = max(1, min(config.data.holdout, len(entries) // 10))
    return [entries[(2 * i + 1) * len(entries) // (2 * count)] for i in range(count)]
