"""The reference back end: `Module.apply` on the whole frame, for any network on any device."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsr import devices, models, runtime
from jsr.backends import Backend, Task
from jsr.backends.shortcuts import Interceptor, intercepted, shortcuts
from jsr.config import Config
from jsr.config.registry import NETWORKS
from jsr.models import cost

type Form = Callable[[tuple[int, ...], jax.Array | None], Interceptor]  # From a padded shape, and the size within it.


class InJax(Backend):
    """A back end whose weights lie on JAX's first device."""

    @functools.cached_property
    def variables(self) -> Any:
        return jax.device_put(models.variables(self.weights))

    @functools.cached_property
    def multiple(self) -> int:
        return models.size_multiple(self.config)

    def module(self, precision: str = "float32") -> Any:
        return _module(self.config, precision)

    def fits(self, height: int, width: int) -> bool:
        """Whether a whole pass fits the device. It holds at most eight maps, whose positions are 32-bit."""
        values = height * width * self._widest_map
        return values <= min(_device_bytes() // 32, 2**31 - 2**24)

    @functools.cached_property
    def _widest_map(self) -> float:
        return cost.widest_map(self.config)


class Whole(InJax):
    name, tolerance = "flax", None

    def refusal(self, task: Task) -> str:
        return ""

    def run(self, lr: Any, task: Task) -> jax.Array:
        return program(self._pass(task))(self.variables, lr, None)

    def within_gpu_program(self, task: Task) -> "tuple[Pass, Any] | None":
        return (self._pass(task), self.variables) if runtime.on_gpu() else None

    def _pass(self, task: Task) -> "Pass":
        return Pass(self.module(task.precision), task.precision, self.multiple)


@dataclasses.dataclass(frozen=True)
class Pass:
    """From variables, an (h, w, c) frame, and its own size if it is padded, to (H, W, c)."""

    module: Any
    precision: str
    multiple: int = 1
    forms: tuple[Form, ...] = ()

    def __call__(self, variables: Any, lr: jax.Array, size: jax.Array | None) -> jax.Array:
        interceptors = (form(lr.shape[:2], size) for form in self.forms)
        with devices.products_in(self.precision), intercepted(*interceptors, shortcuts()):
            return _on_frame(self.module, self.multiple, variables, lr)


@functools.cache
def program(through: Pass) -> Callable[..., jax.Array]:
    return jax.jit(through, compiler_options=compiler_options(*through.forms))


def compiler_options(*forms: object) -> dict[str, Any]:
    """Those that any of these forms asks for."""
    return dict(collections.ChainMap(*(getattr(form, "compiler_options", {}) for form in forms)))


def plainly(config: Config, weights: models.Weights, lr: np.ndarray) -> np.ndarray:
    """`Module.apply` on one frame in float32, with no shortcut: what all other forms are held against."""
    device = None
    with contextlib.suppress(RuntimeError):  # A CPU compiles soonest, but JAX_PLATFORMS may leave it out.
        device = jax.local_devices(backend="cpu")[0]
    with jax.default_device(device), devices.products_in("float32"):
        module, variables = _module(config), models.variables(jax.device_get(weights))
        return np.asarray(_plain_program(module, models.size_multiple(config), variables, np.asarray(lr)))


def _on_frame(module: Any, multiple: int, variables: Any, lr: jax.Array) -> jax.Array:
    height, width, _ = lr.shape
    if multiple > 1:
        lr = jnp.pad(lr, ((0, -height % multiple), (0, -width % multiple), (0, 0)), "edge")
    return models.apply(module, variables, lr[None])[0, : height * module.scale, : width * module.scale]


_plain_program = jax.jit(_on_frame, static_argnums=(0, 1))


def _module(config: Config, precision: str = "float32") -> Any:
    return _built(NETWORKS[config.model.name], config, precision)


@functools.cache
def _built(_: type, config: Config, precision: str) -> Any:
    """The module without what serves only its gradient. The class is in the key, since a name can get a new one."""
    module: Any = models.build(config, precision)
    return module.clone(rematerialise=False) if getattr(module, "rematerialise", False) else module


@functools.cache
def _device_bytes() -> int:
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 8 * 10**9)
