"""The scene and the fixed pattern that best explain the readings, by conjugate gradients."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jsr import parallel
from jsr.inference.bursts import kernels, planes
from jsr.inference.bursts.sensor import Sensor


class Readings(NamedTuple):
    """One frame's."""

    values: np.ndarray
    places: np.ndarray  # On the sensor's grid.
    weights: np.ndarray  # One over each value's variance.


class Pattern(NamedTuple):
    """Offsets that stay with the detectors while the scene moves, or their variances."""

    pixels: np.ndarray
    columns: np.ndarray
    rows: np.ndarray

    def whole(self) -> np.ndarray:
        return self.pixels + self.columns + self.rows

    @classmethod
    def sums(cls, plane: np.ndarray) -> "Pattern":
        """The transpose of `whole`."""
        return cls(plane, plane.sum(0, keepdims=True), plane.sum(1, keepdims=True))


class Belief(NamedTuple):
    """What is expected before any reading. The scene costs `scene · pull(scene, springs) / 2 − scene · force`."""

    springs: np.ndarray
    force: np.ndarray
    pattern: tuple[float, ...]  # The variance of each part.


def solve(
    sensor: Sensor, frames: Sequence[Readings], belief: Belief, scene: np.ndarray, pattern: Pattern, steps: int
) -> tuple[np.ndarray, Pattern]:
    """From this scene and pattern on."""
    shapes = [scene.shape, *(part.shape for part in pattern)]
    ends = np.cumsum([rows * columns for rows, columns in shapes])[:-1]
    groups = [frames[start :: parallel.cores()] for start in range(min(parallel.cores(), len(frames)))]

    def parts(vector: np.ndarray) -> tuple[np.ndarray, Pattern]:
        first, *others = (part.reshape(shape) for part, shape in zip(np.split(vector, ends), shapes, strict=True))
        return first, Pattern(*others)

    def joined(scene: np.ndarray, pattern: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate([scene, *pattern], axis=None, dtype=np.float32)

    def echo(grid: np.ndarray, offsets: Callable[[Readings], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        def of_group(group: Sequence[Readings]) -> tuple[np.ndarray, np.ndarray]:
            onto, sums = np.zeros_like(grid), np.zeros_like(pattern.pixels)
            for frame in group:
                kernels.echo(grid, offsets(frame), frame.places, frame.weights, onto, sums)
            return onto, sums

        (onto, sums), *others = parallel.shared(of_group, groups)
        for more, more_sums in others:
            onto += more
            sums += more_sums
        return onto, sums

    def gradient(vector: np.ndarray, measured: bool) -> np.ndarray:
        scene, pattern = parts(vector)
        offsets = pattern.whole()
        onto, sums = echo(sensor.grid(scene), lambda frame: offsets - frame.values if measured else offsets)
        of_scene = sensor.from_grid(onto)
        kernels.pull(scene, belief.springs, of_scene)
        if measured:
            of_scene -= belief.force
        of_pattern = zip(Pattern.sums(sums), pattern, belief.pattern, strict=True)
        return joined(of_scene, [total + part / variance for total, part, variance in of_pattern])

    density, counts = echo(np.ones_like(scene), lambda frame: np.zeros_like(frame.values))
    density = planes.blur(density, sensor.scale / 2) * 0.15 + 2 * belief.springs.sum(0)
    diagonal = joined(
        density, [n + 1 / variance for n, variance in zip(Pattern.sums(counts), belief.pattern, strict=True)]
    )
    start = joined(scene, pattern)
    return parts(_conjugate_gradients(lambda v: gradient(v, False), start, -gradient(start, True), 1 / diagonal, steps))


def _conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray], x: np.ndarray, residual: np.ndarray, scaling: np.ndarray, steps: int
) -> np.ndarray:
    """SciPy's calls BLAS, whose threads would spin on the cores that the frames need."""
    direction, last = np.zeros_like(x), 1.0
    for _ in range(steps):
        scaled = residual * scaling
        if not (size := float(np.einsum("i,i", residual, scaled))) > 1e-6:
            break
        direction *= size / last
        direction += scaled
        change, last = times(direction), size
        length = size / float(np.einsum("i,i", direction, change))
        x += length * direction
        residual -= length * change
    return x
