"""Where the Triton kernels serve, and with which tiles. `python -m benchmarks.fused` checks them and compares tiles."""

import importlib.metadata
import os
from importlib.util import find_spec
from typing import NamedTuple

import jax.numpy as jnp
from jax.typing import DTypeLike

from jsr.config import ModelConfig
from jsr.errors import InputError, require
from jsr.models.kernels import triton_call
from jsr.models.kernels.triton_call import Launch

# With these the kernels have matched the plain modules on a real GPU.
_CHECKED_CAPABILITIES: tuple[int, ...] = ()
_CHECKED_TRITON = "3.6."
_OLDEST_CAPABILITY = 80  # Ampere, the first to multiply bfloat16.


class Tuning(NamedTuple):
    forward: Launch
    backward: Launch
    gradients: Launch  # Of the kernels.
    precision: str = "bf16x3"
    spread: Launch = Launch(64, 1, 4, 2)
    refine: Launch = Launch(64, 4, 4, 1)
    upsamples: bool = True

    def for_job(self, gradient: bool) -> "Tuning":
        """The upsampling kernels have no gradient."""
        return self._replace(upsamples=not gradient)


TUNINGS = {
    ("ldasr", "bfloat16"): Tuning(
        Launch(64, 2, 4, 1, 2),
        Launch(64, 2, 4, 1, 2),
        Launch(64, 1, 8, 3),
        "bf16x3",
        Launch(64, 1, 4, 2),
        Launch(64, 4, 4, 1),
    ),
    ("ldasr", "float32"): Tuning(
        Launch(64, 2, 4, 2, 0),
        Launch(64, 2, 4, 2, 0),
        Launch(32, 1, 8, 2),
        "bf16x3",
        Launch(64, 1, 4, 2),
        Launch(64, 2, 4, 1),
    ),
    ("lnlcn", "bfloat16"): Tuning(Launch(64, 1, 4, 3, 0), Launch(64, 1, 4, 3, 0), Launch(64, 1, 8, 3)),
    ("lnlcn", "float32"): Tuning(Launch(64, 1, 4, 2, 0), Launch(64, 1, 4, 2, 0), Launch(32, 1, 8, 2)),
}


def chosen(config: ModelConfig, dtype: DTypeLike, gradient: bool) -> Tuning | None:
    """None where this network, this device or JSR_FUSED calls for the plain modules."""
    return TUNINGS[config.name, jnp.dtype(dtype).name].for_job(gradient) if _wanted() and _suits(config) else None


def device_suits() -> bool:
    return triton_call.capability() >= _OLDEST_CAPABILITY


def _wanted() -> bool:
    if (switch := os.environ.get("JSR_FUSED", "")) not in ("", "0", "1"):
        raise InputError(f"JSR_FUSED is {switch}; use 1 or 0, or leave it unset.")
    if switch == "0" or not device_suits():
        return False
    if switch == "1":
        require("JSR_FUSED", "fused", "triton")
        return True
    checked = triton_call.capability() in _CHECKED_CAPABILITIES and find_spec("triton")
    return bool(checked) and importlib.metadata.version("triton").startswith(_CHECKED_TRITON)


def _suits(config: ModelConfig) -> bool:
    if config.name == "lnlcn":
        return config.width == 64
    usual = ModelConfig()
    same = all(getattr(config, key) == getattr(usual, key) for key in ("width", "fusion", "plain_size"))
    return same and {*config.branches_by_block()} == {usual.branches}
