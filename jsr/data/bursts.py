"""Bursts made from one sharp image, as a hand-held thermal camera with larger detectors would take them."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy

from jsr.data.degradations import cell_means


@dataclasses.dataclass(frozen=True, kw_only=True)
class Camera:
    """Lengths are in the frames' pixels, and levels are shares of the scene's deviation."""

    shake: float = 2.0  # The largest shift, down and across.
    turn: float = 0.004  # The deviation of the angle, in radians.
    noise: float = 0.01
    pattern: float = 0.004  # Fixed to the sensor: once for each detector, and once more for each column.
    drift: float = 0.0  # Each step of the level's random walk.
    lens: float = 0.0  # The σ of a Gaussian blur.
    smear: float = 0.0  # The longest path of the view while a frame is exposed.
    repeated: tuple[int, ...] = ()  # Frames that are copies of the one before.
    shutter: tuple[int, ...] = ()  # Frames that freeze likewise. After them, the level and the pattern are new.

    def shoot(self, scenes: Sequence[np.ndarray], scale: int, seed: int = 0) -> np.ndarray:
        """A frame of each (H, W) scene, as (n, h, w). The first shows its scene unmoved, and at its true level."""
        random, spread = np.random.default_rng(seed), float(scenes[0].std())
        height, width = np.floor_divide(scenes[0].shape, scale)
        frames: list[np.ndarray] = []
        level, pattern = 0.0, np.zeros(())
        for index, scene in enumerate(scenes):
            if not index or index in self.shutter:
                pattern = self.pattern * (random.normal(size=(height, width)) + random.normal(size=width))
            if index and self.drift:
                level += self.drift * random.normal() * (10 if index in self.shutter else 1)
            if index in (*self.repeated, *self.shutter):
                frames.append(frames[-1])
                continue
            view = self._through_the_lens(scene.astype(np.float64), scale, random)
            seen = cell_means((self._shaken(view, scale, random) if index else view)[..., None], scale)[..., 0]
            frames.append(seen + spread * (self.noise * random.normal(size=seen.shape) + pattern + level))
        return np.stack(frames)

    def _through_the_lens(self, scene: np.ndarray, scale: int, random: np.random.Generator) -> np.ndarray:
        scene = scipy.ndimage.gaussian_filter(scene, self.lens * scale)
        if not self.smear:
            return scene
        path = np.outer(np.linspace(-0.4, 0.4, 5), random.uniform(-1, 1, 2) * self.smear * scale / 2**0.5)
        return np.mean([scipy.ndimage.shift(scene, step, mode="reflect") for step in path], 0)

    def _shaken(self, view: np.ndarray, scale: int, random: np.random.Generator) -> np.ndarray:
        angle, shift = random.normal(0, self.turn), random.uniform(-self.shake, self.shake, 2) * scale
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        middle = np.divide(view.shape, 2)
        return scipy.ndimage.affine_transform(view, turn, middle - turn @ middle + shift, mode="reflect")
