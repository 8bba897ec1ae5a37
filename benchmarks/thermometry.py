"""The figures of the thermal weights' card: python -m benchmarks.thermometry --models thermal-x2 --frames FILE ...

The frames hold temperatures. The hard scenes are drawn over the first, which must be in °C and 312×240 or larger.
"""

import argparse
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy

import jsr
from jsr.data.degradations import cell_means
from jsr.data.sources import Pair, read_frames
from jsr.evaluation.thermometry import measure
from jsr.inference.model import Model

_EVERY_SCALE = 12  # Sides are cropped to a multiple of this, so that ×2, ×3 and ×4 have the same truth.
_SOFT_LENS, _NOISE = 0.4, 0.005  # σ in input pixels, and as a share of the frame's deviation.


class Figures(NamedTuple):
    over_bicubic: float
    beyond: float  # This and the next are shares of the truth's range.
    moved: float


def hard_scenes(frame: np.ndarray) -> list[np.ndarray]:
    """A warm breaker, a small spot, two fires, a hot wire and a cold sky."""
    scene = frame[:240, :312, :1].astype(np.float64)
    y, x = np.arange(240)[:, None, None], np.arange(312)[:, None]
    squared_radius = (y - 101.3) ** 2 + (x - 150.6) ** 2

    def softened(mask: np.ndarray) -> np.ndarray:
        return scipy.ndimage.gaussian_filter(mask.astype(np.float64), 0.7)

    return [
        scene + 40 * np.exp(-squared_radius / 128),
        scene + 60 * np.exp(-squared_radius / 4),
        scene + 580 * softened(squared_radius < 150),
        scene + 580 * softened(y < 80 + 0.05 * x),
        scene + 100 * np.exp(-(((y - 0.31 * x - 50) / 1.2) ** 2)),
        scene + (-45 - scene) * softened(y < 90 + 0.2 * x),
    ]


def as_pair(frame: np.ndarray, scale: int, soft: bool) -> Pair:
    """A soft lens blurs the truth too, so undoing it counts as error."""
    height, width = (side - side % _EVERY_SCALE for side in frame.shape[:2])
    truth = frame[:height, :width, :1].astype(np.float64)
    if not soft:
        return Pair("", "", cell_means(truth, scale), truth)
    truth = scipy.ndimage.gaussian_filter(truth, _SOFT_LENS * scale, mode="nearest", axes=(0, 1))
    lr = cell_means(truth, scale)
    return Pair("", "", lr + _NOISE * lr.std() * np.random.default_rng(0).normal(size=lr.shape), truth)


def figures(model: Model, frames: Iterable[np.ndarray], soft: bool = False) -> list[Figures]:
    pairs = [as_pair(frame, model.scale, soft) for frame in frames]
    found = [(measure(pair, model.upscale(pair.lr)), float(np.ptp(pair.hr))) for pair in pairs]
    return [Figures(each.over_bicubic, each.beyond / span, each.moved / span) for each, span in found]


def row(model: Model, frames: Sequence[np.ndarray]) -> str:
    cases = figures(model, frames), figures(model, frames, soft=True), figures(model, hard_scenes(frames[0]))
    means = " | ".join(f"{statistics.geometric_mean(each.over_bicubic for each in case):.3f}" for case in cases)
    worst = Figures._make(np.concatenate(cases).max(0))
    return f"| `{model.name}` | {means} | {worst.over_bicubic:.2f} | {100 * worst.beyond:.1f} % | {worst.moved:.0e} |"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", required=True, metavar="MODEL")
    parser.add_argument("--frames", nargs="+", required=True, type=Path, metavar="FILE")
    arguments = parser.parse_args(argv)
    frames = [read_frames(path)[0] for path in arguments.frames]
    print("| Weights | Sharp | Soft | Hard | Worst frame | Beyond | Readings moved |\n" + "| --- " * 7 + "|")
    for name in arguments.models:
        print(row(jsr.load(name), frames), flush=True)


if __name__ == "__main__":
    main()
