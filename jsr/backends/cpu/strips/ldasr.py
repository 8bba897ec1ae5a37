"""LDASRNet's pass over a frame, band by band."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from jsr import parallel, runtime
from jsr.backends.cpu import lanes
from jsr.backends.cpu.strips import kernels
from jsr.backends.cpu.strips.frames import Frame
from jsr.backends.cpu.strips.layers import Layers, Rows, enlarged_rows, flat, image_rows, rows_of, sigmoid, to_image
from jsr.backends.cpu.strips.matrices import PIXELS
from jsr.backends.stock import LEAKY_SLOPE
from jsr.config import Config
from jsr.resampling import stage_factors


class _PixelAttention:
    """With the leaky ReLU that follows it."""

    def __init__(self, layers: Layers) -> None:
        self._kernel, self._bias = layers.matrix("pixel/gate"), layers.weights["pixel/gate/bias"]

    def mix(self, x: np.ndarray, gate: np.ndarray, other: np.ndarray, share: float) -> None:
        """In place, the attention of `gate * x` takes this share beside `other`."""
        kernels.attend(
            flat(x), gate, self._kernel, self._bias, share, flat(other), LEAKY_SLOPE, lanes.empty(3, PIXELS, len(gate))
        )

    def over(self, source: Rows) -> Rows:
        def rows(start: int, stop: int) -> np.ndarray:
            x = source(start, stop)
            self.mix(x, np.ones_like(self._bias), x, 1.0)
            return x

        return rows


class _Block:
    """From just after its `enter` to just before its `leave`, which `kernels.cross` does."""

    def __init__(self, layers: Layers) -> None:
        self.enter, self.leave = layers.matrix("enter"), layers.matrix("leave")
        self._plain, self._pixel = layers.conv("plain"), _PixelAttention(layers)
        self._mix_taps, self._mix_bias, self._mix_dense, self._channel_taps = (
            layers.weights[part]
            for part in ("mix_taps/kernel", "mix_taps/bias", "mix_dense/kernel", "channel_taps/kernel")
        )

    def branches(self, frame: Frame, means: np.ndarray) -> Callable[[np.ndarray, int, int], None]:
        """What changes some rows of `h` in place, given its means."""
        mixed, gate = (np.correlate(means, taps[:, 0], "same") for taps in (self._mix_taps, self._channel_taps))
        attention, plain = np.maximum(mixed + self._mix_bias, 0) @ self._mix_dense
        gate, share = sigmoid(gate), float(sigmoid(attention - plain))

        def change(h: np.ndarray, start: int, stop: int) -> None:
            self._pixel.mix(h[start:stop], gate, self._plain.over(frame, rows_of(h))(start, stop), share)

        return change


class LDASRNet:
    def __init__(self, config: Config, layers: Layers) -> None:
        self.scale, self.width = config.scale, config.model.width
        self.stem, self.trunk, self.out = map(layers.conv, ("stem", "trunk", "out"))
        self.blocks = [_Block(layers.within(f"blocks_{index}")) for index in range(config.model.blocks)]
        stages = [(layers.within(f"stages_{i}"), factor) for i, factor in enumerate(stage_factors(config.scale))]
        self.stages = [
            (own.enlarging_conv("spread", factor), _PixelAttention(own), own.conv("refine", LEAKY_SLOPE))
            for own, factor in stages
        ]

    def __call__(self, lr: np.ndarray) -> np.ndarray:
        frame = Frame(*lr.shape[:2])
        image = image_rows(frame, lr)
        trunk = self.trunk.over(frame, rows_of(self._deepen(frame, self.stem.over(frame, image))))

        def joined(start: int, stop: int) -> np.ndarray:
            self.stem.write(frame, image, start, x := trunk(start, stop), adds=True)
            return x

        rows: Rows = joined
        large = frame
        for spread, pixel, refine in self.stages:
            rows, large = pixel.over(spread.over(large, rows)), large.enlarged(spread.factor)
            rows = refine.over(large, rows)
        return to_image(
            frame, self.scale, lr.shape[2], self.out.over(large, rows), enlarged_rows(frame, lr, self.scale)
        )

    def _deepen(self, frame: Frame, shallow: Rows) -> np.ndarray:
        """`x` runs past the blocks and `h` through them. Both change in place.

        So each band of `h` lies between its own copies of the rows just above and below it.
        """
        bands = frame.bands()
        x, h = (
            lanes.empty(rows, frame.columns, self.width, allocate=runtime.feature_map)
            for rows in (frame.height, frame.height + 2 * (len(bands) - 1))
        )

        def sweep(change: Callable[[np.ndarray, int, int], None], leave: np.ndarray, enter: np.ndarray) -> np.ndarray:
            """Returns the means of the new `h`."""

            def on_band(index: int) -> np.ndarray:
                band, own = bands[index], h[2 * index :]
                change(own, band.start, band.stop)
                scratch, sums = lanes.empty(3, PIXELS, self.width), np.zeros((self.width, lanes.LANES))
                kernels.cross(x[band], own[band], leave, enter, LEAKY_SLOPE, frame.inside, scratch, sums)
                return sums

            sums = functools.reduce(np.add, parallel.shared(on_band, range(len(bands)))).sum(1)
            for index, band in enumerate(bands[:-1]):
                end = band.stop + 2 * index
                h[end], h[end + 1] = h[end + 2], h[end - 1]
            return (sums / (frame.height * frame.width)).astype(np.float32)

        def embed(h: np.ndarray, start: int, stop: int) -> None:
            x[start:stop] = h[start:stop] = shallow(start, stop)

        first = self.blocks[0]
        means = sweep(embed, np.zeros_like(first.leave), first.enter)
        for block, following in itertools.pairwise([*self.blocks, first]):
            means = sweep(block.branches(frame, means), block.leave, following.enter)
        return x
