"""What a moved sensor reads of a fine scene: the mean over each detector's cell."""

import numpy as np

from jsr.inference.bursts import planes

_SPLINE_POLE, _SPLINE_REACH = 3**0.5 - 2, 5
MARGIN = 12  # Fine pixels around the reference's view, so that no detector's taps leave the grid.


class Sensor:
    """A scene is the fine image with its margin. Its grid is the spline of what a detector would read anywhere."""

    def __init__(self, scale: int) -> None:
        to_spline = _SPLINE_POLE ** np.abs(np.arange(-_SPLINE_REACH, _SPLINE_REACH + 1))
        to_spline[[0, -1]] /= 1 - _SPLINE_POLE  # The tails that are cut off.
        taps = np.convolve(to_spline, np.ones(scale))
        self.scale, self._taps = scale, (taps / taps.sum()).astype(np.float32)

    def scene(self, fine: np.ndarray) -> np.ndarray:
        return np.pad(fine.astype(np.float32), MARGIN, mode="symmetric")

    def view(self, scene: np.ndarray) -> np.ndarray:
        return scene[MARGIN:-MARGIN, MARGIN:-MARGIN]

    def grid(self, scene: np.ndarray) -> np.ndarray:
        return planes.filtered(scene, self._taps, (len(self._taps) - 1) // 2)

    def from_grid(self, grid: np.ndarray) -> np.ndarray:
        """The transpose of `grid`."""
        return planes.filtered(grid, self._taps, len(self._taps) // 2)

    def on_grid(self, places: np.ndarray) -> np.ndarray:
        """From the reference's rows and columns to the grid's."""
        return places * np.float32(self.scale) + np.float32(MARGIN + (self.scale - 1) // 2)
