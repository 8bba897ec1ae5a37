"""The manual's tables of compressed input and of false colour: python -m benchmarks.pictures FOLDER

The folder holds 8-bit grey frames of 320×256 or larger.
"""

import argparse
import functools
import io
import itertools
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from PIL import Image

import jsr
from jsr.data.degradations import cell_means
from jsr.data.resize import imresize
from jsr.data.sources import open_source, read_all
from jsr.inference.false_colour import recognise

type Change = Callable[[np.ndarray], np.ndarray]

# Other people's idea of these palettes, which the package does not have.
STOPS = {
    "ironbow": [(0, 0, 0), (32, 0, 140), (204, 0, 119), (255, 165, 0), (255, 215, 0), (255, 255, 255)],
    "lava": [(0, 0, 0), (20, 30, 140), (0, 130, 150), (130, 30, 130), (220, 30, 40), (255, 140, 0), (255, 240, 80)],
    "custom": [(0, 70, 0), (0, 220, 90), (120, 120, 255), (255, 120, 220)],
    "sepia": [(20, 10, 0), (150, 115, 80), (255, 245, 220)],
    "sunset": [(20, 24, 82), (90, 60, 130), (200, 90, 110), (250, 150, 70), (255, 220, 130)],
}
_PALETTES = ("ironbow", "lava", "jet", "turbo", "inferno", "inferno_r", "magma", "plasma", "viridis", "hot")
_NETWORKS = ("thermal-x2", "ldasr-x2", "ldasr-camera-x2")
_HEIGHT, _WIDTH = 256, 320

_load = functools.cache(jsr.load)


def coloured(levels: np.ndarray, name: str) -> np.ndarray:
    if name not in STOPS:
        return matplotlib.colormaps[name](levels.round().astype(int), bytes=True)[..., :3]
    places = np.linspace(0, 255, len(STOPS[name]))
    return np.dstack([np.interp(levels.round(), places, c) for c in np.transpose(STOPS[name])]).round().astype(np.uint8)


def as_jpeg(picture: np.ndarray, **options: Any) -> np.ndarray:
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", **options)
    return np.asarray(Image.open(file))


def as_h264(picture: np.ndarray) -> np.ndarray:
    import av  # An extra.

    with av.open(file := io.BytesIO(), "w", "mp4") as video:
        stream = video.add_stream("libx264", 25, {"crf": "23"}, width=picture.shape[1], height=picture.shape[0])
        video.mux([*stream.encode(av.VideoFrame.from_ndarray(picture, "gray")), *stream.encode()])
    with av.open(io.BytesIO(file.getvalue()), "r") as video:
        return next(video.decode()).to_ndarray(format="gray")  # type: ignore[union-attr,call-arg]


def _jpegs(*qualities: int) -> dict[str, Change]:
    return {f"JPEG of quality {quality}": functools.partial(as_jpeg, quality=quality) for quality in qualities}


def _error(result: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.square(result - truth.astype(float)).mean()))


def compressed(truths: Sequence[np.ndarray]) -> Iterator[list[str]]:
    """Each network's RMS error over bicubic's, as a geometric mean."""
    yield ["Input", *(f"`{name}`" for name in _NETWORKS)]
    changes: dict[str, Change] = {"Lossless": np.asarray, **_jpegs(95, 85, 50), "H.264 at CRF 23": as_h264}
    for title, change in changes.items():
        pairs = [(change(cell_means(truth[..., None], 2)[..., 0].round().astype(np.uint8)), truth) for truth in truths]
        bicubic, *networks = (
            statistics.geometric_mean(_error(_load(name, 2).upscale(lr), truth) for lr, truth in pairs)
            for name in ("bicubic", *_NETWORKS)
        )
        yield [title, *(f"{error / bicubic:.2f}" for error in networks)]


def false_colour(truths: Sequence[np.ndarray]) -> Iterator[list[str]]:
    """The default's gain in dB over the colour network alone."""
    yield ["Input", "×2", "×4", "Least", f"Recognised, of {len(truths)}, at ×2 and ×4"]
    changes: dict[str, Change | None] = {"PNG": np.asarray, **_jpegs(90, 75), "PNG, reduced after colouring": None}
    for title, change in changes.items():
        gains, recognised = np.zeros((2, len(truths))), [0, 0]
        for (row, scale), (column, levels) in itertools.product(enumerate((2, 4)), enumerate(truths)):
            palette, size = _PALETTES[column % len(_PALETTES)], (_HEIGHT // scale, _WIDTH // scale)
            truth = coloured(levels, palette)
            lr = change(coloured(imresize(levels, *size), palette)) if change else imresize(truth, *size)
            plain, default = _load(f"ldasr-x{scale}").upscale(lr), jsr.upscale(lr, scale)
            gains[row, column] = 20 * np.log10(_error(plain, truth) / _error(default, truth))
            recognised[row] += bool(recognise(lr))
        yield [title, *(f"{gain:.1f}" for gain in (*gains.mean(1), gains.min())), ", ".join(map(str, recognised))]


def _middle(frame: np.ndarray) -> np.ndarray:
    top, left = (frame.shape[0] - _HEIGHT) // 2, (frame.shape[1] - _WIDTH) // 2
    return frame[top : top + _HEIGHT, left : left + _WIDTH, 0]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    truths = [_middle(pair.hr) for pair in read_all(open_source(parser.parse_args(argv).folder, 4))]
    for table in (compressed(truths), false_colour(truths)):
        titles = next(table)
        for cells in itertools.chain([titles, ["---"] * len(titles)], table):
            print("|", " | ".join(cells), "|", flush=True)
        print()


if __name__ == "__main__":
    main()
