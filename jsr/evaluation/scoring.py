"""Scoring a model on a set of pairs, through the same `upscale` that users call."""

import dataclasses
import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jsr.data.sources import Pair
from jsr.evaluation.protocol import ImageScore, Protocol
from jsr.evaluation.thermometry import Thermometry, overall
from jsr.inference.model import Model


@dataclasses.dataclass(frozen=True)
class Scores:
    protocol: Protocol
    images: list[ImageScore]
    thermometry: dict[str, Thermometry] = dataclasses.field(default_factory=dict)  # Of the images that hold readings.

    @property
    def exact(self) -> int:
        """How many images came back without any error. Their PSNR is infinite."""
        return sum(image.psnr == math.inf for image in self.images)

    @property
    def psnr(self) -> float:
        """The mean over images. Exact ones are left out, or one blank frame would hide all the others."""
        return statistics.fmean([image.psnr for image in self.images if image.psnr != math.inf] or [math.inf])

    def means(self) -> dict[str, float]:
        ssim = statistics.fmean(image.ssim for image in self.images)
        return {"psnr": self.psnr, "ssim": ssim, "epi": statistics.fmean(image.epi for image in self.images)}

    def to_json(self) -> dict[str, Any]:
        def entry(found: Thermometry | None) -> dict[str, Any]:
            return {"thermometry": without_infinities(found._asdict())} if found else {}

        images = [without_infinities(each._asdict()) | entry(self.thermometry.get(each.name)) for each in self.images]
        means = without_infinities(self.means()) | entry(self.overall_thermometry())
        return means | {"protocol": self.protocol.describe(), "images": images}

    def overall_thermometry(self) -> Thermometry | None:
        return overall(list(self.thermometry.values())) if self.thermometry else None


def without_infinities(row: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so it becomes null."""
    return {key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in row.items()}


def score(
    model: Model,
    pairs: Iterable[Pair],
    protocol: Protocol | None = None,
    on_result: Callable[[Pair, np.ndarray], None] = lambda pair, sr: None,
    keep_readings: bool = True,
) -> Scores:
    protocol = protocol or Protocol(border=model.scale)
    images = []
    for pair in pairs:
        protocol.check(pair)
        sr = model.upscale(pair.lr, keep_readings=keep_readings)
        images.append(protocol.score(pair.name, sr, pair.hr))
        on_result(pair, sr)
    return Scores(protocol, images)
