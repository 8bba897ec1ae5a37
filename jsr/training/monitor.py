"""Watching the steps without stalling the device."""

import collections
import math
import time
from typing import NamedTuple

import jax
import numpy as np

from jsr.config import Config
from jsr.errors import DivergedError
from jsr.training.feeds import Feed
from jsr.training.logs import Logs
from jsr.training.phases import METRICS, Phase


class Progress(NamedTuple):
    step: int
    steps: int
    loss: float
    psnr: float  # Of the augmented training patches.
    steps_per_second: float


class Reporter:
    """Where a run's news goes. This one prints messages and passes over progress."""

    def say(self, message: str) -> None:
        print(message, flush=True)

    def progress(self, progress: Progress) -> None:
        """Called after every step."""


class Silent(Reporter):
    def say(self, message: str) -> None:
        pass


class Monitor:
    """Reads the metrics of one phase a few steps late, so that the device always has work queued."""

    def __init__(
        self, config: Config, phase: Phase, all_steps: int, feed: Feed, logs: Logs, reporter: Reporter
    ) -> None:
        self._log_every, self._phase, self._all_steps = config.train.log_every, phase, all_steps
        self._feed, self._logs, self._reporter = feed, logs, reporter
        self._waited = feed.waited or 0.0
        # A CPU's steps are long, and Ctrl-C waits for all that are queued.
        # Several CPU devices share one pool of threads, where two steps' exchanges could block each other.
        self._lead = int(jax.device_count() == 1) if jax.default_backend() == "cpu" else 16
        self._queued: collections.deque[tuple[int, jax.Array]] = collections.deque()
        self._count, self._sums, self._seconds = 0, np.zeros(len(self._phase.metrics)), 0.0
        self._clock: float | None = None

    def add(self, step: int, metrics: jax.Array) -> None:
        if self._clock is None:  # The step has just been compiled, or the loop comes back from a pause.
            self._clock = time.monotonic()
        metrics.copy_to_host_async()
        self._queued.append((step, metrics))
        if len(self._queued) > self._lead:
            self._read_oldest()

    def catch_up(self) -> None:
        """Wait for every step so far, and raise if one was not finite."""
        while self._queued:
            self._read_oldest()
        self._clock = None

    def _read_oldest(self) -> None:
        step, metrics = self._queued.popleft()
        values = np.asarray(metrics)
        latest = dict(zip(self._phase.metrics, values.tolist(), strict=True))
        for name in ("loss", "gradient_norm"):
            if not math.isfinite(latest[name]):
                raise DivergedError(f"The {name.replace('_', ' ')} is {latest[name]} at step {step}.")
        now = time.monotonic()
        self._count, self._sums = self._count + 1, self._sums + values
        self._seconds, self._clock = self._seconds + now - (self._clock or now), now

        means = dict(zip(self._phase.metrics, (self._sums / self._count).tolist(), strict=True))
        psnr = -10 * math.log10(max(means["squared_error"], 1e-20))
        speed = self._count / max(self._seconds, 1e-9)
        self._reporter.progress(Progress(step, self._all_steps, means["loss"], psnr, speed))
        if step in (self._phase.start + 1, self._phase.stop) or step % self._log_every == 0:
            row = {"loss": means["loss"], "psnr": psnr, "gradient_norm": means["gradient_norm"]}
            row |= {"learning_rate": latest["learning_rate"], "steps_per_second": speed}
            row |= {name: means[name] for name in self._phase.metrics[len(METRICS) :]}
            if (waited := self._feed.waited) is not None:
                row["data_wait_share"], self._waited = (
                    min((waited - self._waited) / max(self._seconds, 1e-9), 1),
                    waited,
                )
            self._logs.write(step, self._phase.name, row)
            self._count, self._sums, self._seconds = 0, np.zeros(len(self._phase.metrics)), 0.0
