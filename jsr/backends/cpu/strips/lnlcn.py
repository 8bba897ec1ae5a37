"""LNLCN's pass over a frame. Three maps change in place, one layer and one band at a time."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jsr import parallel, runtime
from jsr.backends.cpu import lanes
from jsr.backends.cpu.strips import non_local
from jsr.backends.cpu.strips.frames import Band, Frame
from jsr.backends.cpu.strips.layers import Conv, Layers, Pointwise, Rows, flat, image_rows, rows_of, sigmoid, to_image
from jsr.config import Config
from jsr.resampling import stage_factors

type Step = Callable[[Band], Any]

_MEAN_COLOUR = np.array([0.4488, 0.4371, 0.4040], np.float32)
_RESIDUAL_SCALE, _SHORTEST, _NEWTON_SCHULZ_STEPS = 0.1, 5e-5, 5
_NEVER = -1e30  # The logit of what lies beyond the frame.


class LNLCN:
    def __init__(self, config: Config, layers: Layers) -> None:
        model, weights = config.model, layers.weights
        self._scale, self._width = config.scale, model.width
        self._mean = _MEAN_COLOUR.reshape(model.channels, -1).mean(1) * (model.normalise == "range")
        self._stem, self._out = layers.conv("stem"), layers.conv("out")
        shared = {name: weights["gamma"] * weights[name] for name in ("stem/kernel", "stem/bias")}
        self._source = layers._replace(weights=shared).conv("stem")
        stacks = layers.within("groups").weights
        self._groups = [
            _Group(config, layers._replace(weights={name: stack[index] for name, stack in stacks.items()}))
            for index in range(model.groups)
        ]
        self._stages = [
            layers.shuffling_conv(f"stages_{index}", factor, channels_first=True)
            for index, factor in enumerate(stage_factors(config.scale))
        ]

    def __call__(self, lr: np.ndarray) -> np.ndarray:
        frame = Frame(*lr.shape[:2])
        image = image_rows(frame, lr - self._mean)
        x, deep, spare = (
            lanes.empty(frame.height, frame.columns, self._width, allocate=runtime.feature_map) for _ in range(3)
        )
        add_source, waiting = _step(self._source, frame, image, x, adds=True), [_step(self._stem, frame, image, x)]
        for group in self._groups:
            waiting = [*group.run(frame, waiting, x, deep, spare), add_source]
        parallel.in_waves([*waiting, add_source], frame.bands())
        del deep, spare, waiting
        rows, large = rows_of(x), frame
        for stage in self._stages:
            rows, large = stage.over(large, rows), large.enlarged(stage.factor)
        return to_image(frame, self._scale, lr.shape[2], self._out.over(large, rows), lambda *_: self._mean)


def _step(conv: Conv, frame: Frame, source: Rows, target: np.ndarray, adds: bool = False) -> Step:
    return lambda band: conv.write(frame, source, band.start, target[band], adds)


class _Group:
    def __init__(self, config: Config, layers: Layers) -> None:
        names = [f"blocks_{index}" for index in range(config.model.blocks)]
        self._blocks = [(layers.conv(f"{name}/first", slope=0.0), layers.conv(f"{name}/second")) for name in names]
        self._soca, self._leave = layers.within("soca").weights, layers.conv("leave")
        self._lnlca = config.model.non_local and _LNLCA(layers.within("lnlca"), config.model.amplification)

    def run(self, frame: Frame, waiting: list[Step], x: np.ndarray, deep: np.ndarray, spare: np.ndarray) -> list[Step]:
        """It takes the steps that finish `x` for it, and gives those that finish its own change to `x`."""
        bands, inside, pixels = frame.bands(), frame.inside[:, None], frame.height * frame.width
        steps: list[Step] = [*waiting, lambda band: np.copyto(deep[band], x[band])]
        for first, second in self._blocks:
            steps += [_step(first, frame, rows_of(deep), spare), _step(second, frame, rows_of(spare), deep, adds=True)]
        sums = parallel.in_waves([*steps, lambda band: (deep[band].sum(0) * inside).sum(0, np.float64)], bands)
        mean = _in_every_lane(np.sum(sums, (0, 2)) / pixels)

        def products(band: Band) -> np.ndarray:
            centred = np.subtract(deep[band], mean, out=spare[band])
            centred[:, frame.whole_columns :] *= inside[frame.whole_columns :]
            return _outer_products(centred, centred) @ np.ones(lanes.LANES)

        gate = _in_every_lane(self._gate(np.sum(parallel.shared(products, bands), 0) / pixels))

        def weigh(band: Band) -> Any:
            deep[band] *= gate

        if not self._lnlca:
            return [weigh, _step(self._leave, frame, rows_of(deep), x, adds=True)]
        gather: Step = functools.partial(self._lnlca.gather, frame, deep)
        parts = parallel.in_waves([weigh, gather], bands)
        return [
            self._lnlca.spreading(frame, parts, deep, spare),
            _step(self._leave, frame, rows_of(spare), x, adds=True),
        ]

    def _gate(self, covariance: np.ndarray) -> np.ndarray:
        trace, identity, own = np.trace(covariance) + 1e-8, np.eye(len(covariance)), self._soca
        root, inverse_root = covariance / trace, identity
        for _ in range(_NEWTON_SCHULZ_STEPS):
            step = 1.5 * identity - 0.5 * inverse_root @ root
            root, inverse_root = root @ step, step @ inverse_root
        z = np.maximum(root.mean(0) * np.sqrt(trace) @ own["squeeze/kernel"][0, 0] + own["squeeze/bias"], 0)
        return sigmoid(z @ own["excite/kernel"][0, 0] + own["excite/bias"])


class _LNLCA:
    def __init__(self, layers: Layers, amplification: float) -> None:
        self._query, self._key, self._similarity = map(layers.pointwise, ("query", "key", "similarity"))
        self._hidden, self._embed = layers.pointwise("hidden", floor=0.0), layers.conv("embed", slope=0.0)
        self._value, self._omega = layers.conv("value"), layers.weights["random_features"].T
        self._length, self._in_integers = math.sqrt(amplification), layers.in_integers
        self._project = Pointwise(self._omega, np.zeros_like(self._omega[0]), self._in_integers)

    def gather(self, frame: Frame, x: np.ndarray, band: Band) -> tuple[np.ndarray, ...]:
        """For each random feature: the largest logit in the band, and under it the mass and the sum of the values."""
        keys, squares = self._amplified(self._key(x[band]))
        weights, (peaks, masses) = self._project(keys), lanes.empty(2, self._omega.shape[1])
        non_local.key_weights(
            flat(weights), np.where(frame.inside, -0.5 * squares, _NEVER).reshape(-1, lanes.LANES), peaks, masses
        )
        values = _outer_products(weights, self._value.over(frame, rows_of(x))(band.start, band.stop))
        shares = np.exp(peaks - peaks.max(1, keepdims=True))
        return peaks.max(1), np.vecdot(masses, shares), np.matvec(values, shares)

    def spreading(self, frame: Frame, parts: list[tuple[np.ndarray, ...]], x: np.ndarray, out: np.ndarray) -> Step:
        """The step that hands each pixel its share of what was gathered."""
        peaks, masses, values = map(np.array, zip(*parts, strict=True))
        shares = np.exp(peaks - peaks.max(0))
        mass = (shares * masses).sum(0)
        values = (shares[..., None] * values).sum(0) * (_RESIDUAL_SCALE / mass[:, None])
        project = Pointwise(self._omega, peaks.max(0) + np.log(mass), self._in_integers)
        collect = Pointwise(values, np.zeros_like(values[0]), self._in_integers)

        def step(band: Band) -> None:
            logits = self._similarity(self._hidden(self._embed.over(frame, rows_of(x))(band.start, band.stop)))
            project(self._amplified(self._query(x[band]))[0], onto=logits)
            non_local.softmax(flat(logits))
            out[band] = x[band]
            collect(logits, onto=out[band])

        return step

    def _amplified(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squares = lanes.empty(*x.shape[:2])
        non_local.stretch(flat(x), self._length, _SHORTEST, squares.reshape(-1, lanes.LANES))
        return x, squares


def _in_every_lane(values: np.ndarray) -> np.ndarray:
    """NumPy is slow to broadcast along so short an axis."""
    return values.astype(np.float32)[:, None].repeat(lanes.LANES, 1)


def _outer_products(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    sums = lanes.empty(x.shape[2], y.shape[2])
    sums[:] = 0
    non_local.add_outer_products(flat(x), flat(y), sums)
    return sums
