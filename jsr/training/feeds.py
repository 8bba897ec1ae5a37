"""What each step is given to cut its batch from: all the frames, or only the patches that it will draw."""

import functools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jsr.config import Config
from jsr.data.batches import Patches, draw
from jsr.data.frames import Frame, lay_out, storage_dtype

_STEPS_AHEAD, _STEPS_A_DRAW, _READERS = 32, 256, 4


class OnDevice:
    waited: float | None = None  # Seconds spent waiting for data, where that can happen.

    def __init__(self, frames: Sequence[Frame], config: Config, place: Callable[[Any], Any]) -> None:
        self._frames = place(lay_out(frames, config, storage_dtype(frames)))

    def take(self, step: int) -> Any:
        return self._frames

    def close(self) -> None:
        pass


class Prefetched:
    """Threads cut the patches of the next steps from frames on disk, at the very places that the device would."""

    def __init__(self, frames: Sequence[Frame], config: Config, place: Callable[[Any], Any], key: np.ndarray) -> None:
        self.waited = 0.0
        self._frames, self._config, self._place, self._dtype = frames, config, place, storage_dtype(frames)
        sizes = np.array([frame.lr.shape[:2] for frame in frames], np.int32)
        draw_many = jax.jit(jax.vmap(functools.partial(draw, config=config), (None, None, 0)))
        self._draws = functools.lru_cache(2)(lambda first: draw_many(sizes, key, first + np.arange(_STEPS_A_DRAW)))
        self._pool = ThreadPoolExecutor(_READERS)
        self._coming: dict[int, Future[Patches]] = {}

    def take(self, step: int) -> Any:
        for later in range(step, step + _STEPS_AHEAD):
            if later not in self._coming:
                row = later % _STEPS_A_DRAW
                self._coming[later] = self._pool.submit(self._cut, self._draws(later - row), row)
        began = time.perf_counter()
        patches = self._coming.pop(step).result()
        self.waited += time.perf_counter() - began
        return patches

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _cut(self, draws: tuple[jax.Array, jax.Array], row: int) -> Patches:
        indices, corners = (np.asarray(each)[row] for each in draws)
        places = zip(indices.ravel(), corners.reshape(-1, 2), strict=True)
        patches = [self._frames[index].crop(*corner, self._config.data.lr_patch) for index, corner in places]
        return self._place(Patches(lay_out(patches, self._config, self._dtype)))


type Feed = OnDevice | Prefetched
