"""Compile the training steps and the upscaling pass for GPUs that are not there: python -m benchmarks.compile_gpu"""

import argparse
import itertools
import multiprocessing
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from benchmarks import absent_gpus
from jsr import config_files, models, parallel, runtime
from jsr.backends.flax import Pass, program
from jsr.data import synthetic
from jsr.data.frames import pack
from jsr.data.sources import make_pair
from jsr.training.step import Trainer

UPSCALE, FRAME = "upscale", (512, 640)
PROGRAMS = ("ldasr_x3", "ldasr_fast_x3", "lnlcn_x4", UPSCALE)
PRECISIONS = ("float32", "bfloat16")
_JAXS_SHARE = 0.75  # Of a GPU's memory, by default.


class Job(NamedTuple):
    program: str
    gpu: str
    precision: str
    settings: dict[str, str]
    dump: Path | None


class Report(NamedTuple):
    cells: tuple[object, ...]
    faults: list[str]


def compile_job(job: Job) -> Report:
    jax.config.update("jax_platforms", "cpu")  # So that the plugin wants no driver.
    runtime.imitate_an_accelerator()
    title, target = (job.program, job.gpu, job.precision), absent_gpus.device(job.gpu)
    jitted, arguments, beside = _upscale(job) if job.program == UPSCALE else _step(job, target)
    try:
        compiled = absent_gpus.compile_for(target, jitted, *arguments)
    except jax.errors.JaxRuntimeError as error:
        return Report((*title, *[""] * 5), [f"does not compile: {str(error)[:300]}"])
    memory: Any = compiled.memory_analysis()
    text = compiled.as_text() or ""
    if job.dump:
        (job.dump / f"{'-'.join(title)}.hlo").write_text(text)
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    needed, counts = held + memory.temp_size_in_bytes + beside, absent_gpus.count(text)
    gigabytes = [f"{size / 1e9:.2f} GB" for size in (needed, counts.bytes_moved)]
    cells = (*title, *gigabytes, counts.launches, counts.loops, counts.conditionals)
    return Report(cells, faults(counts, needed, absent_gpus.GPUS[job.gpu]))


def faults(counts: absent_gpus.Counts, needed_bytes: int, gpu: absent_gpus.Gpu) -> list[str]:
    allowed = _JAXS_SHARE * (gpu.memory_gib << 30)
    checks = {
        f"does not fit in {allowed / 1e9:.1f} GB": needed_bytes > allowed,
        "holds a conditional": counts.conditionals,
        "holds a loop of unknown length": counts.open_loops,
    }
    return [fault for fault, found in checks.items() if found]


def _step(job: Job, target: Any) -> tuple[Any, tuple[Any, ...], int]:
    """The first phase's program, its arguments, and the bytes that a real set of frames may add."""
    config = config_files.load(job.program, job.settings | {"train.precision": job.precision})
    trainer = Trainer(config, [target])
    frames = pack([make_pair("", "", synthetic.scene(seed), None, config.scale) for seed in range(8)], config)
    beside = round(config.data.device_gigabytes * 1e9)
    return trainer.steps[trainer.phases[0]], (trainer.state_shapes(), frames), beside


def _upscale(job: Job) -> tuple[Any, tuple[Any, ...], int]:
    config = config_files.load("ldasr_fast_x3", job.settings)
    weights = {name: np.zeros(shape, np.float32) for name, shape in models.weight_shapes(config).items()}
    frame = np.zeros((*FRAME, config.model.channels), np.float32)
    through = Pass(models.build(config, job.precision), job.precision)
    return program(through), (models.variables(weights), frame, None), 0


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", default=PROGRAMS, metavar="CONFIG", help=f"configs, or {UPSCALE}")
    parser.add_argument("--gpus", nargs="+", choices=absent_gpus.GPUS, default=list(absent_gpus.GPUS))
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=VALUE", help="such as model.blocks=4")
    parser.add_argument("--dump", type=Path, metavar="DIR", help="write each compiled program here")
    arguments = parser.parse_args(argv)
    settings, failures = dict(word.split("=", 1) for word in arguments.set), []
    if arguments.dump:
        arguments.dump.mkdir(parents=True, exist_ok=True)
    kinds = itertools.product(arguments.programs, arguments.gpus, arguments.precisions)
    jobs = [Job(*kind, settings, arguments.dump) for kind in kinds]

    print(f"Compiled by jax {jax.__version__}; nothing is run. The upscale is of {FRAME[1]}×{FRAME[0]} at ×3.\n")
    print("| Program | GPU | Precision | Memory | Moved | Launches | Loops | Conditionals |")
    print("| --- " * 8 + "|", flush=True)
    with ProcessPoolExecutor(min(parallel.cores(), 8), multiprocessing.get_context("spawn")) as pool:
        for job, report in zip(jobs, pool.map(compile_job, jobs), strict=True):
            print("|", " | ".join(map(str, report.cells)), "|", flush=True)
            failures += [f"{job.program} for the {job.gpu} in {job.precision} {fault}." for fault in report.faults]
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
