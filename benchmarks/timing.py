"""Fair timing: contestants take turns, so that a noisy moment on the machine falls on all of them."""

import math
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import jax

_LEAST_SECONDS_A_TURN = 0.3


class Job(NamedTuple):
    start: Callable[[], object]
    wait: Callable[[], object] = lambda: None

    def seconds(self, repeats: int) -> float:
        began = time.perf_counter()
        for _ in range(repeats):
            self.start()
        self.wait()
        return (time.perf_counter() - began) / repeats


class Kernel(NamedTuple):
    name: str
    seconds: float


def interleaved(jobs: Mapping[str, Job], rounds: int) -> dict[str, float]:
    """Each job's median seconds. The first call compiles, and is not counted."""
    repeats = {}
    for name, job in jobs.items():
        job.seconds(1)
        repeats[name] = math.ceil(_LEAST_SECONDS_A_TURN / job.seconds(1))
    turns = [{name: job.seconds(repeats[name]) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in turns) for name in jobs}


def gpu_kernels(job: Job, repeats: int) -> list[Kernel]:
    """All that the first GPU runs. While it is watched, XLA launches kernels one by one, so the gaps are not real."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            job.seconds(repeats)
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    plane = next(plane for plane in trace.planes if "/device:GPU" in plane.name)
    streams = [line for line in plane.lines if "Stream" in line.name]
    return [Kernel(event.name, event.duration_ns / 1e9) for line in streams for event in line.events]
