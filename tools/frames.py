"""Write the frames that the shipped weights train and validate on: python tools/frames.py DATA OUT

DATA holds thermal/train, radiometric and rgb/train. OUT gets grey/train, grey/val, colour/train and colour/val.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from collages import collage
from PIL import Image

from jsr import parallel
from jsr.data.resize import imresize
from jsr.data.sources import read_frames

HELD_OUT_CAMERA, PHOTOGRAPHS_FOR_ONE_HELD_OUT = "street", 30
THERMAL_COPIES = {"cidis": 1, "flir_adas": 5, "hit_uav": 6}  # Every frame is drawn equally often.
RADIOMETRIC_COPIES, GREY_COPIES, COLOUR_COPIES = 8, 2, 6
GREY_VIEWS, COLOUR_VIEWS, COLLAGES = 3, 16, 1200
CORNERS = [(0, 0), (1, 2), (2, 1), (1, 1), (3, 2), (2, 3), (0, 1), (1, 0)]
REDUCTIONS = (0.6, 0.7, 0.8)
H20T_DEAD_PIXEL = (48, 42)
TILE, VIEW_SIDE = 512, 416
LUMA = np.array([299, 587, 114])

type Named = Iterator[tuple[str, np.ndarray]]


def grey(frame: np.ndarray) -> np.ndarray:
    return frame[..., 0].copy() if frame.shape[2] == 1 else ((frame @ LUMA + 500) // 1000).astype(frame.dtype)


def copies(name: str, frame: np.ndarray, count: int) -> Named:
    """Each copy starts at another pixel, so that it is reduced on another grid."""
    for copy, (top, left) in enumerate(CORNERS[:count]):
        yield f"{name}_{copy}", frame[top:, left:]


def reduced(name: str, frame: np.ndarray, turn: int) -> Named:
    """A smaller frame is sharper and less noisy than the camera's own."""
    factor = REDUCTIONS[turn % len(REDUCTIONS)]
    yield f"{name}_reduced", imresize(frame, *(round(side * factor) for side in frame.shape[:2]))


def view(tile: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """At another size, mostly at another angle, and at times as a negative, or so few would be learnt by heart."""
    angle = rng.uniform(-45, 45) if rng.random() < 0.6 else 0
    side = round(VIEW_SIDE / rng.uniform(0.55, 0.8 if angle else 0.95))  # The reduction hides the turn's blur.
    mirrored = Image.fromarray(np.pad(tile, ((TILE, TILE), (TILE, TILE), (0, 0)), "reflect"))
    along, across = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    turn = np.array([[along, across], [-across, along]])
    corner = np.round(rng.uniform(1.35, 1.65, 2) * TILE - turn @ [side / 2, side / 2])
    affine = np.c_[turn, corner].ravel().tolist()
    piece = mirrored.transform((side, side), Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC)
    smaller = imresize(np.asarray(piece), VIEW_SIDE, VIEW_SIDE)
    return 255 - smaller if rng.random() < 0.25 else smaller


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
        views = [view(tile, np.random.default_rng([index, row, column, each])) for each in range(COLOUR_VIEWS)]
        yield from ((f"grey/train/photographs/{name}_view{n}", grey(views[n])) for n in range(GREY_VIEWS))
        if index % PHOTOGRAPHS_FOR_ONE_HELD_OUT == 0:
            yield f"colour/val/{name}", tile
            continue
        yield from copies(f"colour/train/{name}", tile, COLOUR_COPIES)
        yield from ((f"colour/train/{name}_view{n}", each) for n, each in enumerate(views))


def write(frames_of: Callable[[Path, int], Named], folder: Path, out: Path) -> None:
    def write_one(numbered: tuple[int, Path]) -> None:
        for name, frame in frames_of(numbered[1], numbered[0]):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            np.save(out / f"{name}.npy", frame)

    parallel.shared(write_one, list(enumerate(sorted(folder.iterdir()))))


def write_collages(folder: Path) -> None:
    """Of the tiles that are there already, so none has a piece of a held-out photograph."""
    tiles = [np.load(path) for path in sorted(folder.glob("*_??_0.npy"))]

    def write_one(seed: int) -> None:
        np.save(folder / f"collage{seed}.npy", collage(tiles, VIEW_SIDE, np.random.default_rng(seed)))

    parallel.shared(write_one, range(COLLAGES))


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    write(photograph, data / "rgb/train", out)
    write_collages(out / "colour/train")
    write(radiometric, data / "radiometric", out)
    for source in THERMAL_COPIES:
        write(thermal, data / "thermal/train" / source, out)
