"""Write the frames that the shipped weights train and validate on: python tools/frames.py DATA OUT

DATA holds thermal/train, radiometric and rgb/train. OUT gets grey/train, grey/val, colour/train and colour/val.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from jsr import parallel
from jsr.data.resize import imresize
from jsr.data.sources import read_frames

HELD_OUT_CAMERA, PHOTOGRAPHS_FOR_ONE_HELD_OUT = "street", 30
THERMAL_COPIES = {"cidis": 2, "flir_adas": 4, "hit_uav": 3}  # Every frame is drawn equally often.
RADIOMETRIC_COPIES, GREY_COPIES, COLOUR_COPIES, REDUCED_COLOUR_COPIES = 8, 4, 8, 3
CORNERS = [(0, 0), (1, 2), (2, 1), (1, 1), (3, 2), (2, 3), (0, 1), (1, 0)]
REDUCTIONS = (0.6, 0.7, 0.8)
H20T_DEAD_PIXEL = (48, 42)
TILE = 512
LUMA = np.array([299, 587, 114])

type Named = Iterator[tuple[str, np.ndarray]]


def grey(frame: np.ndarray) -> np.ndarray:
    return frame[..., 0].copy() if frame.shape[2] == 1 else ((frame @ LUMA + 500) // 1000).astype(frame.dtype)


def copies(name: str, frame: np.ndarray, count: int) -> Named:
    """Each copy starts at another pixel, so that it is reduced on another grid."""
    for copy, (top, left) in enumerate(CORNERS[:count]):
        yield f"{name}_{copy}", frame[top:, left:]


def reduced(name: str, frame: np.ndarray, turn: int, count: int = 1) -> Named:
    """A smaller frame is sharper and less noisy than the camera's own."""
    factor = REDUCTIONS[turn % len(REDUCTIONS)]
    yield from copies(f"{name}_reduced", imresize(frame, *(round(side * factor) for side in frame.shape[:2])), count)


def thermal(path: Path, index: int) -> Named:
    source = path.parent.name
    name, frame = f"grey/train/{source}/{path.stem}", grey(read_frames(path)[0])
    yield from copies(name, frame, THERMAL_COPIES[source])
    yield from reduced(name, frame, index)


def radiometric(path: Path, index: int) -> Named:
    name, frame = f"grey/train/radiometric/{path.stem}", grey(read_frames(path)[0])
    if path.stem.startswith(HELD_OUT_CAMERA):
        yield f"grey/val/{path.stem}", frame
        return
    if path.stem.startswith("h20t"):
        row, column = H20T_DEAD_PIXEL
        frame[row, column] = np.median(frame[row - 1 : row + 2, column - 1 : column + 2])
    yield from copies(name, frame, RADIOMETRIC_COPIES)
    yield from reduced(name, frame, index)


def photograph(path: Path, index: int) -> Named:
    frame = read_frames(path)[0]
    for row, column in np.ndindex(frame.shape[0] // TILE, frame.shape[1] // TILE):
        name, tile = f"{path.stem}_{row}{column}", frame[row * TILE :, column * TILE :][:TILE, :TILE]
        yield from copies(f"grey/train/photographs/{name}", grey(tile), GREY_COPIES)
        if index % PHOTOGRAPHS_FOR_ONE_HELD_OUT == 0:
            yield f"colour/val/{name}", tile
            continue
        yield from copies(f"colour/train/{name}", tile, COLOUR_COPIES)
        for turn in range(len(REDUCTIONS)):
            yield from reduced(f"colour/train/{name}_{turn}", tile, turn, REDUCED_COLOUR_COPIES)


def write(frames_of: Callable[[Path, int], Named], folder: Path, out: Path) -> None:
    def write_one(numbered: tuple[int, Path]) -> None:
        for name, frame in frames_of(numbered[1], numbered[0]):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            np.save(out / f"{name}.npy", frame)

    parallel.shared(write_one, list(enumerate(sorted(folder.iterdir()))))


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    write(photograph, data / "rgb/train", out)
    write(radiometric, data / "radiometric", out)
    for source in THERMAL_COPIES:
        write(thermal, data / "thermal/train" / source, out)
