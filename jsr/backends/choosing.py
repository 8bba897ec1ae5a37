"""Which back end runs a network for a task."""

import contextlib
import functools
import platform
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jsr import probe, runtime
from jsr.backends import Backend, Task, optional
from jsr.backends.verifying import probe_of, warn_if_edited
from jsr.config import Config
from jsr.errors import JsrError
from jsr.io.files import write_text

# The first that does not refuse is used. Each is imported only when those before it have refused.
ORDER = (
    ("cpu", "Numba"),
    ("tiles.blockwise", "Blockwise"),
    ("tiles.by_reach", "ByReach"),
    ("tiles.by_reach", "Overlapping"),
    ("triton.fused", "Fused"),
    ("padding", "Padded"),
    ("flax", "Whole"),
)


class Backends:
    """One network's back ends. `recalled` is the probe that the code at hand is known to give, if there is one."""

    def __init__(self, name: str, config: Config, weights: dict[str, Any], recalled: probe.Probe | None) -> None:
        self._name, self._config, self._weights, self._recalled = name, config, weights, recalled
        self._made: dict[tuple[str, str], Backend | None] = {}
        self._faults: dict[Backend, str] = {}

    @functools.cached_property
    def from_module(self) -> probe.Probe:
        found = probe_of(self._config, self._weights)
        if self._recalled:
            warn_if_edited(self._name, self._config, probe.distance(found.output, self._recalled.output))
        return found

    def choose(self, task: Task) -> Backend:
        return next(backend for backend, refusal in self.verdicts(task) if not refusal)

    def verdicts(self, task: Task) -> Iterator[tuple[Backend, str]]:
        """Each back end in order, with why it refuses, or nothing."""
        for place in ORDER:
            if place not in self._made:
                home = optional(place[0])
                self._made[place] = home and getattr(home, place[1])(self._config, self._weights)
            if backend := self._made[place]:
                if not (refusal := backend.refusal(task)) and backend not in self._faults:
                    self._faults[backend] = self._fault_on_probe(backend)
                yield backend, refusal or self._faults[backend]

    def _record_of_passing(self, backend: Backend) -> Path | None:
        """An empty file that spares later commands the probe's programs, while code and machine stay the same."""
        if not (self._recalled and self._recalled.source == probe.STOCK_SOURCE):
            return None
        facts = (probe.source_hash(Path(__file__).parent.rglob("*.py")), probe.STOCK_SOURCE, self._recalled.digest)
        machine = zlib.crc32(repr((platform.node(), runtime.on_cpu())).encode() + self._recalled.output.tobytes())
        return runtime.cache_folder() / "probes" / "-".join([backend.name, *facts, f"{machine:x}"])

    def _fault_on_probe(self, backend: Backend) -> str:
        if backend.tolerance is None or ((passed := self._record_of_passing(backend)) and passed.exists()):
            return ""
        try:
            found = np.asarray(backend.run_probe(probe.image(self._config.model.channels)))
        except JsrError:
            raise
        except Exception as error:  # It was written for the stock network, and an edit can break it in any way.
            return f"it cannot run this network's probe ({type(error).__name__}: {' '.join(str(error).split())[:120]})"
        if self._recalled and probe.distance(found, self._recalled.output) <= backend.tolerance:
            if passed:
                with contextlib.suppress(OSError):
                    write_text(passed, "")
            return ""
        distance = probe.distance(found, self.from_module.output)
        return (
            "" if distance <= backend.tolerance else f"it differs from the Flax module by {distance:.1e} on the probe"
        )
