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

from jsr import devices, models
from jsr.backends.verifying import verified
from jsr.config import Config
from jsr.data.degradations import has_readings
from jsr.data.sources import Pair
from jsr.errors import DivergedError, InputError
from jsr.evaluation.scoring import score
from jsr.inference.model import Bicubic, Network
from jsr.inference.previews import before_and_after
from jsr.io.files import as_path
from jsr.io.weights import BEST, LATEST, read_weights, write_weights
from jsr.training import hosts, run_folder
from jsr.training.checkpoints import Checkpoints
from jsr.training.feeds import Feed, OnDevice, Prefetched
from jsr.training.inputs import Data, Say, load_data
from jsr.training.logs import History, Logs, WrittenLogs
from jsr.training.monitor import Monitor, Reporter, Silent
from jsr.training.other_networks import load_starting_weights
from jsr.training.phases import Phase
from jsr.training.signals import stop_requests
from jsr.training.state import State, to_host
from jsr.training.step import Trainer

_LEAST_STEPS_BETWEEN_VALIDATIONS = 50
_STEPS_BETWEEN_VOTES = 10  # Among several processes. A vote waits for the devices.


class Outcome(NamedTuple):
    step: int
    history: History  # The rows of metrics.jsonl.
    stopped_by: signal.Signals | None


@devices.memory_explained()
def train(
    config: Config,
    workdir: str | os.PathLike[str],
    reporter: Reporter | None = None,
    after_main: models.Weights | None = None,
) -> Outcome:
    """Train in `workdir`, or resume there. `jsr.load(workdir)` then gives the best model.

    `after_main` is what the main phase of this config ends with, if another run has found that already.
    """
    folder, reporter = as_path(workdir), (reporter or Reporter()) if hosts.leads() else Silent()
    hosts.check_same(run_folder.deciding_settings(config), "their settings; give all the same command")
    trainer = Trainer(config)
    for name, value in trainer.program_choices.items():  # Processes whose programs differ wait for ever.
        hosts.check_same(value, name)
    with hosts.together():
        run_folder.check_usable(folder, config)
        # Only a new run checks them early. One that has saved no longer needs them, and they may be gone.
        new = not (folder / run_folder.RECORD).exists()
        starting_weights = load_starting_weights(config, reporter.say) if new else {}
        data = load_data(config, reporter.say)
    hosts.check_same(data.digests, "their frames; give all the same files")

    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.leads():
                stack.enter_context(run_folder.claim(folder, config, data.digests))
        hosts.check_same(
            (folder / run_folder.RECORD).exists(), f"what they see in {folder}; give a folder that all share"
        )
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(folder / run_folder.CHECKPOINTS)))
        hosts.check_same(
            saved_step := checkpoints.latest_step(), f"their checkpoints in {folder}; give a folder that all share"
        )
        if saved_step is not None:
            _check_for_edits(folder)
            state = trainer.replicate(checkpoints.restore(trainer.state_shapes, reporter.say))
        else:
            state = trainer.initial_state(after_main or starting_weights or load_starting_weights(config, reporter.say))
            if after_main:  # The later phases take nothing else from it.
                state = state._replace(step=trainer.replicate(np.int32(config.train.steps)))
        logs = stack.enter_context(
            contextlib.closing((WrittenLogs if hosts.leads() else Logs)(folder, int(state.step)))
        )
        feed = stack.enter_context(contextlib.closing(_make_feed(data, trainer, state, reporter.say)))
        data.frames.clear()  # The feed has what it needs.
        run = _Run(trainer, folder, data.validation, checkpoints, logs, reporter)
        try:
            return run.go(state, feed, stack.enter_context(stop_requests()))
        except DivergedError as error:
            kept = checkpoints.latest_step()
            saved = f"The checkpoint of step {kept} is kept in {folder}" if kept else "No checkpoint came before it"
            raise DivergedError(f"{error} {saved}. Try a lower optimizer.learning_rate.") from None


def _check_for_edits(folder: Path) -> None:
    """Warns if the run would go on with other maths. The checkpoints do not need the file that shows it."""
    try:
        latest = read_weights(folder / LATEST)
    except InputError:
        return
    verified(str(folder), latest)


def _make_feed(data: Data, trainer: Trainer, state: State, say: Say) -> Feed:
    """The step's program depends on the feed, so if one process must prefetch, all do."""
    if hosts.gather(bool(data.cache)).any():
        say(f"Patches are prefetched from {data.cache or 'memory'}.")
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
        self.stopped_by: signal.Signals | None = None

    def go(self, state: State, feed: Feed, signals: list[signal.Signals]) -> Outcome:
        self._introduce(state)
        for phase in self.trainer.phases:
            if int(state.step) >= phase.stop:
                continue
            state = self._run_phase(phase, state, feed, signals)
            if self.stopped_by and (step := int(state.step)) < self.all_steps:
                self.checkpoints.wait()
                self.say(f"Stopped by {self.stopped_by.name}. Step {step} is saved; the same command resumes.")
                return Outcome(step, self.logs.history, self.stopped_by)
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
            overdue = self._vote(step, metrics, signals, time.monotonic() - saved_at >= settings.checkpoint_seconds)
            ending = step == phase.stop or bool(self.stopped_by)
            validating = phase.changes_network and ((step - phase.start) % validate_every == 0 or step == phase.stop)
            if ending or validating or overdue:
                monitor.catch_up()
                self._save(state, phase, validating)
                saved_at = time.monotonic()
        return state

    def _vote(self, step: int, metrics: jax.Array, signals: list[signal.Signals], overdue: bool) -> bool:
        """One process's signal or clock counts for all, at one step. Returns whether a checkpoint is overdue."""
        if jax.process_count() > 1:
            if step % _STEPS_BETWEEN_VOTES:
                return False
            metrics.block_until_ready()
        number, due = hosts.gather([signals[0] if signals else 0, overdue]).max(0)
        self.stopped_by = signal.Signals(number) if number else None
        return bool(due)

    def _introduce(self, state: State) -> None:
        config, mesh = self.config, self.trainer.mesh
        count = models.count_parameters(config)
        among = f", in {jax.process_count()} processes" * (jax.process_count() > 1)
        self.say(
            f"Model: {config.model.name} ×{config.scale}, {count:,} parameters. Batches of {config.train.batch_size} "
            f"in {self.trainer.precision} on {mesh.size} × {mesh.devices[0].device_kind}{among}. Folder: {self.folder}"
        )
        if (step := int(state.step)) < self.all_steps:
            self.say(f"Bicubic scores {score(Bicubic(config.scale), self.validation).psnr:.2f} dB in validation.")
            self.say(f"Resuming from step {step} of {self.all_steps}." if step else "Compiling the step.")

    def _save(self, state: State, phase: Phase, validating: bool) -> None:
        state = to_host(state)
        step = int(state.step)
        if not all(np.isfinite(array).all() for array in jax.tree.leaves(state)):
            raise DivergedError(f"The weights are not finite after step {step}.")
        model = Network(str(self.folder), self.config, self.trainer.scored_weights(state))
        notes: dict[str, Any] = {"step": step}
        if validating:
            # All validate, so that none is kept waiting, and all go by the first one's figure.
            psnr = self._validate(model, step, phase)
            notes["val_psnr"] = float(hosts.gather(psnr)[0])
        model.notes = notes
        names = [LATEST, phase.keeps] if phase.keeps and step == phase.stop else [LATEST]
        if validating and notes["val_psnr"] >= self.best.get("val_psnr", -math.inf):
            names, self.best = [*names, BEST], notes
        # Before the checkpoint: a run killed in between does these steps again, and so never lacks their weights.
        with hosts.together():
            for name in names if hosts.leads() else ():
                write_weights(self.folder / name, model.to_file())
            self.logs.publish()
        self.checkpoints.save(state, notes.get("val_psnr"))

    def _validate(self, model: Network, step: int, phase: Phase) -> float:
        def keep_sample(pair: Pair, sr: np.ndarray) -> None:
            if pair is self.validation[0]:
                self.logs.picture(step, before_and_after(pair, sr))

        try:
            kept = has_readings(self.config.data.degradation, bool(self.config.data.train_lr))
            means = score(model, self.validation, on_result=keep_sample, keep_readings=kept).means()
        except DivergedError:
            raise DivergedError(f"The model's output is not finite after step {step}.") from None
        self.logs.write(step, phase.name, {f"val_{name}": value for name, value in means.items()})
        self.say(f"step {step}: validation PSNR {means['psnr']:.3f} dB, SSIM {means['ssim']:.4f}")
        return means["psnr"]
