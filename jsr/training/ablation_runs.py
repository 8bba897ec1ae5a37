"""Training and scoring each arm for each seed. Finished work is kept, so the same command goes on where it stopped."""

import dataclasses
import json
import math
import signal
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jsr.ablation.tables import Arm
from jsr.config import AtgConfig, Config
from jsr.data.sources import Pair, open_source, read_all
from jsr.errors import DivergedError, InputError
from jsr.evaluation.protocol import Protocol
from jsr.evaluation.scoring import score
from jsr.inference.loading import load_network
from jsr.inference.model import Bicubic
from jsr.inference.previews import busiest_window
from jsr.io.files import whole_or_nothing, write_text
from jsr.io.weights import BEFORE_ATG, LATEST
from jsr.training import run_folder
from jsr.training.inputs import load_data
from jsr.training.logs import History, read_history
from jsr.training.loop import train
from jsr.training.monitor import Reporter

_SCORE, CROPS = "score.json", "crops.npz"
_CROP_SIDE = 72


class Run(NamedTuple):
    arm: Arm
    config: Config
    folder: Path


class Result(NamedTuple):
    run: Run
    psnr: float  # NaN if the run diverged.
    ssim: float
    history: History
    epi: float = math.nan
    seconds: float = math.nan  # To upscale a frame, for each pixel of the result.


class Stopped(Exception):
    def __init__(self, by: signal.Signals) -> None:
        self.by = by


def plan(arms: Sequence[Arm], configs: Sequence[Config], seeds: int, workdir: Path) -> list[Run]:
    """Seed by seed, so that a table that is stopped early has all its arms. Every folder is checked first."""
    if seeds < 1:
        raise InputError(f"--seeds is {seeds}; use 1 or more.")
    runs = [
        Run(arm, config.replace({"train.seed": seed}), workdir / arm.folder / f"seed_{seed}")
        for offset in range(seeds)
        for arm, config in zip(arms, configs, strict=True)
        for seed in [config.train.seed + offset]
    ]
    for run in runs:
        run_folder.check_usable(run.folder, run.config)
    return runs


def carry_out(runs: Sequence[Run], test_source: str, reporter: Reporter) -> Iterator[Result]:
    """Scores are of each run's last weights, on `test_source` or else on the validation frames."""
    frames = _Frames(test_source, reporter)
    finished: list[Result] = []
    for number, run in enumerate(runs, 1):
        pairs, digests = frames.of(run.config)
        run_folder.check_frames(run.folder, run.config, digests)
        title = f"[{number}/{len(runs)}] {run.arm.name}, seed {run.config.train.seed}"
        donor = next((done for done in finished if _share_their_main_phase(done, run)), None)
        path, scored_on = run.folder / _SCORE, [pair.digest for pair in pairs]
        scores = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        if scores.get("frames") != scored_on or "seconds" not in scores:
            reporter.say(title)
            scores = _train_and_score(run, donor, pairs, reporter) | {"frames": scored_on}
            write_text(path, json.dumps(scores))
        reporter.say(f"{title}: " + ("diverged" if math.isnan(scores["psnr"]) else f"{scores['psnr']:.3f} dB"))
        history = read_history(run.folder)
        if donor and history:
            history = [
                row for row in donor.history if row["step"] < min(history[0]["step"], run.config.train.steps + 1)
            ] + history
        finished.append(Result(run, scores["psnr"], scores["ssim"], history, scores["epi"], scores["seconds"]))
        yield finished[-1]


def _share_their_main_phase(done: Result, run: Run) -> bool:
    theirs, ours = (dataclasses.replace(config, atg=AtgConfig()) for config in (done.run.config, run.config))
    return bool(run.config.atg.share) and theirs == ours and not math.isnan(done.psnr)


def _train_and_score(run: Run, donor: Result | None, pairs: list[Pair], reporter: Reporter) -> dict[str, Any]:
    kept = donor.run.folder / (BEFORE_ATG if donor.run.config.atg.share else LATEST) if donor else None
    try:
        outcome = train(
            run.config, run.folder, reporter, load_network(kept).weights if kept and kept.exists() else None
        )
        if outcome.stopped_by:
            raise Stopped(outcome.stopped_by)
        return _measure(run, pairs)
    except DivergedError as error:  # That is the arm's result, and the others go on.
        reporter.say(str(error))
        return dict.fromkeys(("psnr", "ssim", "epi", "seconds"), math.nan)


def _measure(run: Run, pairs: list[Pair]) -> dict[str, Any]:
    """The scores and the time. It also keeps the first frame's busiest part, for the picture of all arms."""
    model, first = load_network(run.folder / LATEST), pairs[0]
    times: list[float] = []
    means = score(model, pairs).means()
    while len(times) < 5 and sum(times) < 3:
        began, sr = time.perf_counter(), model.upscale(first.lr)
        times.append(time.perf_counter() - began)
    window, images = busiest_window(first.hr, _CROP_SIDE), (first.hr, Bicubic(model.scale).upscale(first.lr), sr)
    with whole_or_nothing(run.folder / CROPS) as partial:
        np.savez(partial, *(image[window] for image in images))
    return means | {"seconds": statistics.median(times) / math.prod(sr.shape[:2])}


class _Frames:
    """What arms are scored on, and the digests of their data. Most tables read them once."""

    def __init__(self, test_source: str, reporter: Reporter) -> None:
        self._source, self._say = test_source, reporter.say
        self._known: dict[Any, tuple[list[Pair], run_folder.Digests]] = {}

    def of(self, config: Config) -> tuple[list[Pair], run_folder.Digests]:
        if (key := (config.scale, config.data, config.train.teacher)) not in self._known:
            pairs = []
            if self._source:
                pairs = read_all(
                    open_source(self._source, config.scale, "", "test", config.data.degradation, self._say)
                )
            data = load_data(config, lambda _: None)
            for pair in pairs:
                Protocol(config.scale).check(pair)
                if pair.digest in data.digests["training"].values():
                    raise InputError(f"{pair.origin} is also a training frame; keep --data apart from data.train.")
            self._known[key] = (pairs or data.validation, data.digests)
        return self._known[key]
