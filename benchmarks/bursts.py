"""The figures of docs/bursts.md: `python -m benchmarks.bursts scores DATA`, `speed`, or `picture FILE.png`."""

import argparse
import resource
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy
from PIL import Image, ImageDraw, ImageFont

import jsr
from jsr.data import synthetic
from jsr.data.bursts import Camera
from jsr.data.degradations import cell_means
from jsr.inference.holes import enlarge
from jsr.inference.previews import paint
from jsr.io.images import read_pages

SCENES = (
    *("user_files/flir_sc640_water.jpg", "user_files/flir_t440_turbine.jpg", "user_files/mobotix_semicolons.csv"),
    *("user_files/geo_kelvin.tif", "camera_files/flir_t640.jpg", "camera_files/flir_t630_plants.jpg"),
)
_FAULTS = Camera(pattern=0.02, drift=0.05, repeated=(3,), shutter=(8, 9))
# Each with its scale, its camera, and the blur that the truth shares with the frames.
BURSTS = {
    "hand-held": (2, Camera(), 0.0),
    "hand-held ×4": (4, Camera(), 0.0),
    "soft lens, soft truth": (2, Camera(lens=0.4), 0.4),
    "soft lens, sharp truth": (2, Camera(lens=0.4), 0.0),
    "motion blur": (2, Camera(smear=1.5), 0.0),
    "drift, pattern, frozen frames": (2, _FAULTS, 0.0),
}


def gain(frames: np.ndarray, truth: np.ndarray, reference: int = 0) -> float:
    """In dB over the reference upscaled alone, without a border of 8 input pixels."""
    scale = len(truth) // frames.shape[1]
    results = jsr.upscale(frames[reference], scale), jsr.merge(frames, scale, reference=reference)
    alone, merged = (np.square(x - truth)[8 * scale : -8 * scale, 8 * scale : -8 * scale].mean() for x in results)
    return float(10 * np.log10(alone / merged))


def scores(data: Path) -> Iterator[str]:
    def read(path: Path) -> np.ndarray:
        return read_pages(path)[0].pixels[..., 0].astype(np.float64)

    for name in ("driving", "tripod"):
        real = [read(path) for path in sorted((data / "bursts" / name).glob("*.png"))[:9]]
        yield f"{name}: {gain(np.stack([cell_means(x[..., None], 2)[..., 0] for x in real]), real[4], 4):+.2f}"
    cut = [read(data / name)[:360, :480] for name in SCENES]
    scenes = [x[: len(x) // 12 * 12, : x.shape[1] // 12 * 12] for x in cut]
    for name, (scale, camera, shared) in BURSTS.items():
        gains = [gain(camera.shoot([x] * 16, scale), scipy.ndimage.gaussian_filter(x, shared * scale)) for x in scenes]
        yield f"{name}: {statistics.fmean(gains):+.2f}, at worst {min(gains):+.2f} {np.round(gains, 1)}"


def speed() -> Iterator[str]:
    """The peak memory is the whole process's, so the bursts grow."""
    for count, height, width in ((16, 192, 256), (32, 192, 256), (16, 512, 640)):
        scene = np.pad(synthetic.scene(2000)[..., 0], ((0, 1024), (0, 1280)), "symmetric")[: 2 * height, : 2 * width]
        frames, clocks = Camera().shoot([scene] * count, 2), []
        for _ in range(4):  # The first call loads the weights and the kernels, and is not counted.
            jsr.merge(frames)
            clocks.append((time.perf_counter(), time.process_time()))
        wall, cpu = np.median(np.diff(clocks, axis=0), 0)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        yield f"{count} of {width}×{height}: {wall:.2f} s, {cpu:.2f} s of CPU, {peak:.2f} GB"


def picture(path: Path) -> None:
    """A made-up scene with a fan of spokes, as one frame shows it and as sixteen do."""
    truth = cell_means(synthetic.scene(2004), 2)[:132, :132, 0]
    y, x = np.indices((4 * 132, 4 * 132)) / 4
    fan = (np.sin(28 * np.arctan2(y - 66, x - 66)) > 0) & (np.hypot(y - 66, x - 66) < 42)
    truth += 70 * cell_means(scipy.ndimage.gaussian_filter(1.0 * fan, 1.5)[..., None], 4)[..., 0]
    frames = Camera().shoot([truth] * 16, 2)
    views = {
        "One frame": enlarge(frames[0], 2),
        "jsr upscale": jsr.upscale(frames[0]),
        "jsr merge, 16 frames": jsr.merge(frames),
        "Truth": truth,
    }
    sheet = Image.new("RGB", (4 * 306 - 6, 326), "white")
    for index, (title, view) in enumerate(views.items()):
        sheet.paste(paint(enlarge(view[16:116, 16:116], 3), truth.min(), truth.max()), (306 * index, 26))
        ImageDraw.Draw(sheet).text((306 * index + 2, 4), title, "black", ImageFont.load_default(16))
    sheet.quantize().save(path, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("scores", "speed", "picture"))
    parser.add_argument("path", nargs="?", type=Path, default=Path())
    arguments = parser.parse_args()
    if arguments.what == "picture":
        picture(arguments.path)
    else:
        for line in scores(arguments.path) if arguments.what == "scores" else speed():
            print(line, flush=True)
