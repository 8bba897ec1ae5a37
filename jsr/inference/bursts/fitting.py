"""The scene, the motions, the noise and the weights, each estimated from the others in turn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jsr import parallel
from jsr.inference.bursts import doubts, motion, planes
from jsr.inference.bursts.beliefs import believe
from jsr.inference.bursts.comparing import Comparison, Frame, compare
from jsr.inference.bursts.doubts import Leeway
from jsr.inference.bursts.sensor import Sensor
from jsr.inference.bursts.solving import Pattern, Readings, solve

_HELD_OUT = 1 / 16  # Of the other frames' readings, to measure the noise by.


class _Round(NamedTuple):
    leeway: Leeway
    daring: float
    steps: int
    last: bool = False  # It holds no reading out, and it alone smooths noise away.


_CAUTIOUS = _Round(Leeway(of_noise=5, of_detail=1, blurring=0.02, strictness=3), daring=2, steps=10)


class Fit:
    """The first frame is the reference, and `single` its own enlargement. Both are normalised."""

    def __init__(self, frames: Sequence[Frame], single: np.ndarray) -> None:
        self.frames, self.sensor = list(frames), Sensor(len(single) // len(frames[0].values))
        self.scene = self.single = self.sensor.scene(single)
        self.pattern = Pattern.sums(np.zeros_like(frames[0].values))
        self.detail, self.faith = doubts.detail_of(frames[0].values), 1.0
        random, shape = np.random.default_rng(0), self.detail.shape
        self._held_out = [random.random(shape, np.float32) < _HELD_OUT * bool(index) for index in range(len(frames))]

        self._align()
        detail = np.pad(self.detail, 2, mode="edge")
        self._details = parallel.shared(lambda seen: planes.look(detail, seen.places + 2)[0] * seen.counted, self.seen)
        self.noise = doubts.first_noise(self.seen[1:], self._misfits[1:], self.pattern)
        # A cautious round shows how well the model holds. The better it does, the more the next ones dare.
        self._solve(_CAUTIOUS)
        self.faith = doubts.faith(self._misfits[1:], self._details[1:], self.noise.reading, self.sensor.scale)
        if self.faith > 0.2:
            self._solve(_Round(Leeway(1.7, 0.4 * self.faith, 0.002, 1), daring=10 * self.faith**2, steps=12))
        self._solve(_Round(Leeway(1.7, 0.1 * self.faith, 0, 1), daring=0.5, steps=14, last=True))

    def _align(self) -> None:
        """The others outvote the reference, so the scene may have crept away from it. All move back by as much."""
        grid, pattern = self.sensor.grid(self.scene), self.pattern.whole()

        def step(index: int) -> tuple[np.ndarray, Comparison, np.ndarray]:
            frame = self.frames[index]
            seen, slopes = compare(frame, self.sensor, grid, pattern, levelled=index > 0)
            better = motion.improve(frame.motion, seen.misses, slopes, seen.counted, local=index > 0)
            if index:
                seen, _ = compare(frame._replace(motion=better), self.sensor, grid, pattern, levelled=True)
            return better, seen, doubts.misfit_of(seen)

        motions, self.seen, self._misfits = zip(*parallel.shared(step, range(len(self.frames))), strict=True)
        self.frames = [frame._replace(motion=new - motions[0]) for frame, new in zip(self.frames, motions, strict=True)]

    def _solve(self, how: _Round) -> None:
        def weigh(index: int) -> tuple[Readings, np.ndarray, np.ndarray]:
            frame, seen = self.frames[index], self.seen[index]
            if index:
                weights, fits = doubts.weigh(self._misfits[index], self._details[index], self.noise.reading, how.leeway)
                weights, fits = weights * seen.counted, fits & (seen.counted > 0)
            else:  # Where the frames differ by more than their noise, so does this one. It is restored later.
                weights, fits = seen.counted * ((0.35 + 0.65 * self.faith) / self.noise.reading), frame.known
            self.frames[index] = frame._replace(weights=weights)
            places = self.sensor.on_grid(motion.places(frame.motion, weights.shape))
            return Readings(seen.values, places, weights * (how.last | ~self._held_out[index])), weights, fits

        readings, weights, self.fits = zip(*parallel.shared(weigh, range(len(self.frames))), strict=True)
        belief = believe(self.single, self.scene, self.sensor.scale, self.noise, how.daring, smoothing=how.last)
        self.scene, self.pattern = solve(self.sensor, readings, belief, self.scene, self.pattern, how.steps)
        if not how.last:
            self._align()
            reading = doubts.reading_noise(self.seen[1:], weights[1:], self._held_out[1:])
            self.noise = doubts.Noise(reading, doubts.pattern_noise(self.seen, weights, self.pattern, reading))
