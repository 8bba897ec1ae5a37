"""What precision="auto" changes: python -m benchmarks.precision --models thermal-x2 --frames FILE ...

Each frame is reduced to its cells' means and upscaled in both precisions, and so are hard scenes over the first frame.
"""

import argparse
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import jsr
from benchmarks.thermometry import as_pair, hard_scenes
from benchmarks.timing import Job
from jsr import runtime
from jsr.data.sources import read_frames


def row(name: str, frames: Sequence[np.ndarray]) -> str:
    models = [jsr.load(name, precision=each) for each in ("float32", "auto")]
    seconds, moves, losses = np.zeros(2), [], []
    for frame in frames:
        pair = as_pair(frame, models[0].scale, soft=False)
        exact, auto = (model.upscale(pair.lr) for model in models)
        seconds += [Job(functools.partial(model.upscale, pair.lr)).seconds(1) for model in models]
        moves.append(np.abs(auto - exact).max() / np.ptp(pair.lr))
        losses.append(20 * np.log10(np.linalg.norm(auto - pair.hr) / np.linalg.norm(exact - pair.hr)))
    taken = f"{np.count_nonzero(moves)} of {len(frames)}"
    return f"| `{name}` | {taken} | {max(moves):.1e} | {max(losses):.4f} dB | {seconds[0] / seconds[1]:.2f}× |"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", required=True, metavar="MODEL")
    parser.add_argument("--frames", nargs="+", required=True, type=Path, metavar="FILE")
    arguments = parser.parse_args(argv)
    runtime.reuse_freed_memory()
    frames = [read_frames(path)[0] for path in arguments.frames]
    print(
        "| Weights | Frames in integers | Largest move, over the span | Largest loss | Speed |\n" + "| --- " * 5 + "|"
    )
    for name in arguments.models:
        print(row(name, [*frames, *hard_scenes(frames[0])]), flush=True)


if __name__ == "__main__":
    main()
