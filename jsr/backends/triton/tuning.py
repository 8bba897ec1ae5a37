"""Where the Triton kernels serve, and with which tiles.

They are on where they have matched the modules, unless JSR_FUSED says otherwise.
`python -m benchmarks.fused` checks and times them.
"""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jsr.backends.triton import triton_call
from jsr.backends.triton.triton_call import Launch
from jsr.devices import AMPERE
from jsr.errors import InputError, require

HOPPER = 90  # The compute capability of an H100 or an H200.


class Tuning(NamedTuple):
    """A launch for each kernel, under the last word of its name."""

    forward: Launch
    backward: Launch
    gradients: Launch
    spread: Launch = Launch(64, 1, 4, 2)
    refine: Launch = Launch(64, 2, 4, 1)
    has_gradient: bool = False  # The upsampling kernels cannot serve then.

    @property
    def precision(self) -> str:
        """Three products of halves stand for one in float32. They keep 16 bits, or 21 for a gradient."""
        return "tf32x3" if self.has_gradient else "bf16x3"


# Chosen from the compiler's reports, to fit the 99 kB that the smallest of these GPUs gives a program.
USUAL = {
    "ldasr bfloat16": Tuning(Launch(64, 2, 4, 1, True), Launch(64, 2, 4, 1, True), Launch(64, 1, 8, 3)),
    "ldasr float32": Tuning(Launch(64, 2, 4, 1), Launch(64, 2, 4, 1), Launch(32, 1, 8, 2)),
}


def is_on() -> bool:
    return bool(_switch())


def is_asked_for() -> bool:
    return is_on() and bool(os.environ.get("JSR_FUSED"))


def chosen(dtype: DTypeLike, gradient: bool) -> Tuning:
    require("JSR_FUSED", "fused", "triton")
    tunings = USUAL if _switch() == "1" else USUAL | read(Path(_switch()))
    return tunings[f"ldasr {jnp.dtype(dtype).name}"]._replace(has_gradient=gradient)


def device_suits() -> bool:
    return triton_call.capability() >= AMPERE


def write(path: Path, tunings: dict[str, Tuning]) -> None:
    path.write_text(json.dumps({job: tuning[:-1] for job, tuning in tunings.items()}))


def read(path: Path) -> dict[str, Tuning]:
    try:
        jobs = json.loads(path.read_bytes()).items()
        return {
            job: Tuning._make([*(Launch._make(map(int, each)) for each in launches), False]) for job, launches in jobs
        }
    except (OSError, ValueError, TypeError, OverflowError, AttributeError) as error:
        raise InputError(f"JSR_FUSED is {path}; use 0, 1 or the file that benchmarks.fused wrote ({error}).") from error


def _switch() -> str:
    switch = os.environ.get("JSR_FUSED") or ("1" if _has_been_shown_here() else "0")
    return switch if switch != "0" and device_suits() else ""


def _has_been_shown_here() -> bool:
    return triton_call.capability() == HOPPER and jax.device_count() == 1 and bool(find_spec("triton"))
