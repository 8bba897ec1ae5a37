"""Write the long run's frames: python long_run/frames.py DATA OUT"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jsr.data.resize import imresize
from jsr.data.sources import read_frames

HELD_OUT_CAMERA = "street"
THERMAL_COPIES = {"cidis": 1, "flir_adas": 2, "hit_uav": 2}  # Every frame is drawn equally often.
RADIOMETRIC_COPIES, PHOTOGRAPH_COPIES = 4, 2
REDUCTIONS = (0.5, 0.6, 0.7, 0.8)
H20T_DEAD_PIXEL = (48, 42)
TILE = 512
LUMA = np.array([299, 587, 114])

type Named = Iterator[tuple[str, np.ndarray]]


def grey(path: Path) -> np.ndarray:
    frame = read_frames(path)[0]
    return frame[..., 0].copy() if frame.shape[2] == 1 else ((frame @ LUMA + 500) // 1000).astype(frame.dtype)


def copies(name: str, frame: np.ndarray, count: int) -> Named:
    """Each copy starts at another pixel, so that it is reduced on another grid."""
    for copy, (top, left) in enumerate([(0, 0), (1, 2), (2, 1), (1, 1)][:count]):
        yield f"{name}_{copy}", frame[top:, left:]


def reduced(name: str, frame: np.ndarray, turn: int) -> Named:
    """A smaller frame is sharper and less noisy than the camera's own."""
    factor = REDUCTIONS[turn % len(REDUCTIONS)]
    yield f"{name}_reduced", imresize(frame, *(round(side * factor) for side in frame.shape))


def thermal(data: Path) -> Named:
    for source, count in THERMAL_COPIES.items():
        for index, path in enumerate(sorted((data / "thermal/train" / source).iterdir())):
            name, frame = f"train/{source}/{path.stem}", grey(path)
            yield from copies(name, frame, count)
            if index % 3 < count:
                yield from reduced(name, frame, index)


def radiometric(data: Path) -> Named:
    for index, path in enumerate(sorted((data / "radiometric").glob("*.png"))):
        name, frame = f"train/radiometric/{path.stem}", grey(path)
        if path.stem.startswith(HELD_OUT_CAMERA):
            yield f"val/{path.stem}", frame
            continue
        if path.stem.startswith("h20t"):
            row, column = H20T_DEAD_PIXEL
            frame[row, column] = np.median(frame[row - 1 : row + 2, column - 1 : column + 2])
        yield from copies(name, frame, RADIOMETRIC_COPIES)
        yield from reduced(name, frame, index)


def photographs(data: Path) -> Named:
    for path in sorted((data / "rgb/train").iterdir()):
        frame = grey(path)
        for row, column in np.ndindex(frame.shape[0] // TILE, frame.shape[1] // TILE):
            tile = frame[row * TILE :, column * TILE :][:TILE, :TILE]
            yield from copies(f"train/photographs/{path.stem}_{row}{column}", tile, PHOTOGRAPH_COPIES)


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    for source in (thermal, radiometric, photographs):
        for name, frame in source(data):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            np.save(out / f"{name}.npy", frame)
