"""LDASRNet's pass over a frame, band by band."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from jsr import parallel, runtime
from jsr.backends.cpu import lanes
from jsr.backends.cpu.strips.frames import Frame
from jsr.backends.cpu.strips.layers import Block, Conv, PixelAttention, Rows, Weights, cross
from jsr.backends.stock import LEAKY_SLOPE
from jsr.config import Config
from jsr.resampling import bilinear, stage_factors


class Runner:
    def __init__(self, config: Config, weights: Weights) -> None:
        self._config, self._weights = config, weights
        self._laid: dict[bool, _LDASRNet] = {}

    @np.errstate(all="ignore")  # Diverged weights show in the result.
    def run(self, lr: np.ndarray) -> np.ndarray:
        """Normalised (h, w, c) to normalised (H, W, c). The frame goes on its side if that leaves fewer lanes idle."""
        height, width, _ = lr.shape
        on_its_side = Frame(width, height).tiles < Frame(height, width).tiles
        if on_its_side not in self._laid:
            self._laid[on_its_side] = _LDASRNet(self._config, self._weights, on_its_side)
        network = self._laid[on_its_side]
        return network(lr.swapaxes(0, 1)).swapaxes(0, 1) if on_its_side else network(lr)


class _LDASRNet:
    def __init__(self, config: Config, weights: Weights, on_its_side: bool) -> None:
        weights = {name: np.array(array, np.float32) for name, array in weights.items()}
        if on_its_side:
            weights |= {name: array.swapaxes(0, 1) for name, array in weights.items() if array.ndim == 4}
        self.scale, self.width = config.scale, config.model.width
        self.stem, self.trunk, self.out = (Conv(weights, name) for name in ("stem", "trunk", "out"))
        self.blocks = [Block(weights, f"blocks_{index}") for index in range(config.model.blocks)]
        self.stages = [
            (
                Conv(weights, f"stages_{index}/spread", factor),
                PixelAttention(weights, f"stages_{index}/pixel"),
                Conv(weights, f"stages_{index}/refine", slope=LEAKY_SLOPE),
            )
            for index, factor in enumerate(stage_factors(config.scale))
        ]

    def __call__(self, lr: np.ndarray) -> np.ndarray:
        frame = Frame(*lr.shape[:2])
        shallow = self.stem.over(frame, lambda start, stop: frame.to_strips(lr[start:stop]))
        return self._reconstruct(frame, lr, shallow, self._deepen(frame, shallow))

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
                (start, stop), own = bands[index], h[2 * index :]
                change(own, start, stop)
                return cross(frame, x[start:stop], own[start:stop], leave, enter)

            sums = functools.reduce(np.add, parallel.shared(on_band, range(len(bands)))).sum(1)
            for index, (_, stop) in enumerate(bands[:-1]):
                end = stop + 2 * index
                h[end], h[end + 1] = h[end + 2], h[end - 1]
            return (sums / (frame.height * frame.width)).astype(np.float32)

        def embed(h: np.ndarray, start: int, stop: int) -> None:
            x[start:stop] = h[start:stop] = shallow(start, stop)

        first = self.blocks[0]
        means = sweep(embed, np.zeros_like(first.leave), first.enter)
        for block, following in itertools.pairwise([*self.blocks, first]):
            means = sweep(block.branches(frame, means), block.leave, following.enter)
        return x

    def _reconstruct(self, frame: Frame, lr: np.ndarray, shallow: Rows, deep: np.ndarray) -> np.ndarray:
        trunk = self.trunk.over(frame, lambda start, stop: deep[start:stop])

        def joined(start: int, stop: int) -> np.ndarray:
            x = trunk(start, stop)
            return np.add(x, shallow(start, stop), out=x)

        rows: Rows = joined
        large = frame
        for spread, pixel, refine in self.stages:
            rows, large = pixel.over(spread.over(large, rows)), large.enlarged(spread.factor)
            rows = refine.over(large, rows)
        detail, s = self.out.over(large, rows), self.scale
        sr = np.empty((large.height, large.width, lr.shape[2]), np.float32)

        def on_band(band: tuple[int, int]) -> None:
            (start, stop), (above, below) = band, frame.around(*band)
            smooth = bilinear(lr[None, above:below], s)[0, (start - above) * s : (stop - above) * s]
            np.add(smooth, large.from_strips(detail(start * s, stop * s)), out=sr[start * s : stop * s])

        parallel.shared(on_band, frame.bands())
        return sr
