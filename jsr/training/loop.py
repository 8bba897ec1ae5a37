"""The training loop: step, validate, save, and pick up where it stopped."""

import contextlib
import math
import os
import signal
import time
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jsr import models
from jsr.config import Config
from jsr.data.sources import Pair
from jsr.errors import DivergedError
from jsr.evaluation.pictures import before_and_after
from jsr.evaluation.scoring import score
from jsr.inference.model import Bicubic, Network
from jsr.io.weights import BEST, LATEST, WeightsFile, read_weights, write_weights
from jsr.training import run_folder
from jsr.training.checkpoints import Checkpoints
from jsr.training.feeds import Feed, OnDevice, Prefetched
from jsr.training.inputs import Data, load_data, load_starting_weights
from jsr.training.logs import Logs
from jsr.training.monitor import Monitor, Reporter
from jsr.training.phases import Phase
from jsr.training.signals import stop_requests
from jsr.training.state import State, to_host
from jsr.training.step import Trainer

_LEAST_STEPS_BETWEEN_VALIDATIONS = 50


class Outcome(NamedTuple):
    step: int
    history: list[dict[str, Any]]  # The rows of metrics.jsonl.
    stopped_by: signal.Signals | None


def train(config: Config, workdir: str | os.PathLike[str], reporter: Reporter | None = None) -> Outcome:
    """Train in `workdir`, or resume there. `jsr.load(workdir)` then gives the best model."""
    folder, reporter = Path(workdir).expanduser(), reporter or Reporter()
    trainer = Trainer(config)
    run_folder.check_usable(folder, config)
    # Only a new run checks them early. One that has saved no longer needs them, and they may be gone.
    new = not (folder / run_folder.RECORD).exists()
    starting_weights = load_starting_weights(config, reporter.say) if new else {}
    data = load_data(config, reporter.say)

    with contextlib.ExitStack() as stack:
        stack.enter_context(run_folder.claim(folder, config, data.digests))
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(folder / run_folder.CHECKPOINTS)))
        if (saved_step := checkpoints.latest_step()) is None:
            state = trainer.initial_state(starting_weights or load_starting_weights(config, reporter.say))
        else:
            state = trainer.replicate(checkpoints.restore(trainer.state_shapes(saved_step)))
        logs = stack.enter_context(contextlib.closing(Logs(folder, int(state.step))))
        feed = stack.enter_context(contextlib.closing(_make_feed(data, trainer, state)))
        data.frames.clear()  # The feed has what it needs.
        run = _Run(trainer, folder, data.validation, checkpoints, logs, reporter)
        try:
            return run.go(state, feed, stack.enter_context(stop_requests()))
        except DivergedError as error:
            kept = checkpoints.latest_step()
            saved = f"The checkpoint of step {kept} is kept in {folder}" if kept else "No checkpoint came before it"
            raise DivergedError(f"{error} {saved}. Try a lower optimizer.learning_rate.") from None


def _make_feed(data: Data, trainer: Trainer, state: State) -> Feed:
    if data.cache:
        return Prefetched(list(data.frames), trainer.config, trainer.replicate, np.array(state.key))
    return OnDevice(data.frames, trainer.config, trainer.replicate)


class _Run:
    def __init__(
        self,
        trainer: Trainer,
        folder: Path,
        validation: list[Pair],
        checkpoints: Checkpoints,
        logs: Logs,
        reporter: Reporter,
    ) -> None:
        self.trainer, self.config, self.folder, self.validation = trainer, trainer.config, folder, validation
        self.checkpoints, self.logs, self.reporter, self.say = checkpoints, logs, reporter, reporter.say
        self.all_steps = trainer.phases[-1].stop
        self.best = read_weights(folder / BEST).notes if (folder / BEST).exists() else {}

    def go(self, state: State, feed: Feed, signals: list[signal.Signals]) -> Outcome:
        self._introduce(state)
        for phase in self.trainer.phases:
            if int(state.step) >= phase.stop:
                continue
            state = self._run_phase(phase, state, feed, signals)
            if signals and (step := int(state.step)) < self.all_steps:
                self.checkpoints.wait()
                self.say(f"Stopped by {signals[0].name}. Step {step} is saved; the same command resumes.")
                return Outcome(step, self.logs.history, signals[0])
        self.checkpoints.wait()
        best = f" The best model (step {self.best['step']}) is {self.folder / BEST}." if self.best else ""
        self.say(f"Finished all {self.all_steps} steps.{best}")
        return Outcome(self.all_steps, self.logs.history, None)

    def _run_phase(self, phase: Phase, state: State, feed: Feed, signals: list[signal.Signals]) -> State:
        """To the phase's end, or to a signal. Either way, the state that it returns is saved."""
        settings, step = self.config.train, int(state.step)
        if len(self.trainer.phases) > 1:
            self.say(f"Steps {phase.start + 1} to {phase.stop}: {phase.purpose}.")
        if 0 < step == phase.start:
            state = self.trainer.begin(phase, state)
        validate_every = max(math.ceil(settings.steps / settings.validations), _LEAST_STEPS_BETWEEN_VALIDATIONS)
        monitor = Monitor(self.config, phase, self.all_steps, feed, self.logs, self.reporter)
        saved_at, ending = time.monotonic(), False
        while not ending:
            state, metrics = self.trainer.steps[phase](state, feed.take(step))
            step += 1
            monitor.add(step, metrics)
            ending = step == phase.stop or bool(signals)
            validating = phase.changes_network and ((step - phase.start) % validate_every == 0 or step == phase.stop)
            if ending or validating or time.monotonic() - saved_at >= settings.checkpoint_seconds:
                monitor.catch_up()
                self._save(state, phase, validating)
                saved_at = time.monotonic()
        return state

    def _introduce(self, state: State) -> None:
        config, devices = self.config, self.trainer.mesh.devices
        count = models.count_parameters(config)
        self.say(
            f"Model: {config.model.name} ×{config.scale}, {count:,} parameters. Batches of {config.train.batch_size} "
            f"in {self.trainer.precision} on {devices.size} × {devices[0].device_kind}. Folder: {self.folder}"
        )
        if (step := int(state.step)) < self.all_steps:
            self.say(f"Bicubic scores {score(Bicubic(config.scale), self.validation).psnr:.2f} dB in validation.")
            self.say(f"Resuming from step {step} of {self.all_steps}." if step else "Compiling the step.")

    def _save(self, state: State, phase: Phase, validating: bool) -> None:
        state = to_host(state)
        step = int(state.step)
        if not all(np.isfinite(array).all() for array in jax.tree.leaves(state)):
            raise DivergedError(f"The weights are not finite after step {step}.")
        weights = self.trainer.scored_weights(state)
        notes: dict[str, Any] = {"step": step}
        if validating:
            notes["val_psnr"] = self._validate(Network(str(self.folder), self.config, weights), step, phase)
        # Before the checkpoint: a run killed in between does these steps again, and so never lacks their weights.
        write_weights(self.folder / LATEST, WeightsFile(self.config, weights, notes))
        if phase.keeps and step == phase.stop:
            write_weights(self.folder / phase.keeps, WeightsFile(self.config, weights, notes))
        if validating and notes["val_psnr"] >= self.best.get("val_psnr", -math.inf):
            write_weights(self.folder / BEST, WeightsFile(self.config, weights, notes))
            self.best = notes
        self.checkpoints.save(state, notes.get("val_psnr"))

    def _validate(self, model: Network, step: int, phase: Phase) -> float:
        def keep_sample(pair: Pair, sr: np.ndarray) -> None:
            if pair is self.validation[0]:
                self.logs.picture(step, before_and_after(pair, sr))

        try:
            means = score(model, self.validation, on_result=keep_sample).means()
        except DivergedError:
            raise DivergedError(f"The model's output is not finite after step {step}.") from None
        self.logs.write(step, phase.name, {f"val_{name}": value for name, value in means.items()})
        self.say(f"step {step}: validation PSNR {means['psnr']:.3f} dB, SSIM {means['ssim']:.4f}")
        return means["psnr"]
