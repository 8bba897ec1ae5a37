"""What is measured: which channel, which border and which peak. Each moves PSNR by more than models differ."""

import dataclasses
from typing import Literal, NamedTuple

import numpy as np

from jsr import units
from jsr.data.sources import Pair
from jsr.errors import InputError
from jsr.evaluation import metrics
from jsr.units import size_of

ProtocolName = Literal["standard", "matlab-y"]

_LUMA = np.array([65.481, 128.553, 24.966]) / 255  # MATLAB's rgb2ycbcr.
_LUMA_BLACK = 16 / 255


class ImageScore(NamedTuple):
    name: str
    psnr: float
    ssim: float
    epi: float
    peak: float


@dataclasses.dataclass(frozen=True)
class Protocol:
    border: int
    name: ProtocolName = "standard"
    peak: float | None = None  # None takes it from each HR image.

    def __post_init__(self) -> None:
        if self.peak is not None and not 0 < self.peak < np.inf:
            raise InputError(f"The peak is {self.peak}; use a positive number.")

    def describe(self) -> str:
        grey = "grey as it is" if self.name == "standard" else "grey copied into RGB first"
        peak = "peak by bit depth" if self.peak is None else f"peak {self.peak:g}"
        return f"{self.name}: RGB on MATLAB's Y, {grey}, {self.border} border pixels left out, {peak}"

    def check(self, pair: Pair) -> None:
        least = 2 * self.border + metrics.SSIM_WINDOW
        if min(pair.hr.shape[:2]) < least:
            raise InputError(f"{pair.origin} ({size_of(pair.hr)}) is too small to score; SSIM needs {least}×{least}.")

    def score(self, name: str, sr: np.ndarray, hr: np.ndarray) -> ImageScore:
        """`sr` and `hr` are (h, w, c), with `sr` already rounded to the file's bit depth."""
        black, peak = self._black_and_peak(hr)
        a, b = (self._measured(image, black, peak) for image in (sr, hr))
        return ImageScore(name, metrics.psnr(a, b, peak), metrics.ssim(a, b, peak), metrics.epi(a, b), peak)

    def _black_and_peak(self, hr: np.ndarray) -> tuple[float, float]:
        if hr.dtype.kind in "iu" and hr.dtype.itemsize <= 2:
            return 0.0, self.peak or 2.0 ** (8 * hr.dtype.itemsize) - 1
        levels = units.full_range(hr)
        return levels.origin, self.peak or levels.divisor

    def _measured(self, image: np.ndarray, black: float, peak: float) -> np.ndarray:
        height, width, channels = image.shape
        inner = image[self.border : height - self.border, self.border : width - self.border].astype(np.float64) - black
        if channels == 3 or (channels == 1 and self.name == "matlab-y"):
            return np.broadcast_to(inner, (*inner.shape[:2], 3)) @ _LUMA + _LUMA_BLACK * peak
        return inner[..., 0] if channels == 1 else inner
