"""What JAX's devices can do, and the precision that suits each. Importing this refuses a JAX that is too old."""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal

import jax
import jax.numpy as jnp
import jaxlib
from jax.typing import DTypeLike

from jsr.errors import InputError, JsrError

OLDEST_JAX = (0, 11)
AMPERE = 80  # The first NVIDIA generation to multiply bfloat16.

# pip does not check a clone that runs without being installed, and an old jaxlib would crash in the CPU's kernels.
if tuple(map(int, jaxlib.__version__.split(".")[:2])) < OLDEST_JAX:
    raise InputError(
        f"jsr needs JAX {'.'.join(map(str, OLDEST_JAX))} or newer, and this is jaxlib {jaxlib.__version__}. "
        'In jsr\'s folder, run pip install . (or ".[cuda]", ".[cuda13]" or ".[tpu]"), and start Python again.'
    )


def capability(device: Any) -> int:
    """Such as 90 for an H100, and 0 for anything but an NVIDIA GPU."""
    digits = getattr(device, "compute_capability", "").replace(".", "")  # AMD's are names, such as gfx90a.
    return int(digits) if digits.isdecimal() else 0


def training_precision(device: Any) -> Literal["float32", "bfloat16"]:
    """What `auto` means. Before Ampere, XLA would turn each bfloat16 product back into float32."""
    return "float32" if device.platform == "cpu" or 0 < capability(device) < AMPERE else "bfloat16"


def products_in(dtype: DTypeLike) -> Any:
    """A context or decorator for tracing. Left alone, a GPU multiplies float32 in 11 bits, and a TPU in 8."""
    return jax.default_matmul_precision("highest" if jnp.dtype(dtype) == jnp.float32 else "default")


def describe() -> str:
    """One line that names the devices, their memory and the precision that training would pick."""
    device, precision = jax.local_devices()[0], training_precision(jax.local_devices()[0])
    if device.platform == "cpu":
        return f"Device: the CPU. JAX {jax.__version__} uses no GPU or TPU here. Training picks {precision}."
    limit = (device.memory_stats() or {}).get("bytes_limit")
    memory = f" and may use {limit / 1e9:.1f} GB of each" if limit else ""
    return (
        f"Device: {jax.device_count()} × {device.device_kind}. "
        f"JAX {jax.__version__} sees {device.platform.upper()}s{memory}. Training picks {precision}."
    )


@contextlib.contextmanager
def memory_explained() -> Iterator[None]:
    """Turns XLA's report of too little memory, which may fill pages, into its first line and what to do."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise JsrError(
            f"The device has too little memory ({str(error).splitlines()[0][:200]}). End other programs that use it; "
            "nvidia-smi lists a GPU's. To let JAX have more of a GPU, run export XLA_CLIENT_MEM_FRACTION=0.95. "
            "Training needs less, for the same result, with --config.train.accumulate=4."
        ) from error
