"""Time whole commands on generated files, with nothing compiled at first: python -m benchmarks.commands [JOB ...]"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np

from jsr.data import synthetic

# Runs a command, and writes down the seconds that it spent in the network.
_WATCHED = """
import json, sys, time
from jsr import runtime
from jsr.cli.main import main
from jsr.inference.model import Network
seen = {"network": 0.0}
def timed(real):
    def run(*arguments, **options):
        began = time.perf_counter()
        result = real(*arguments, **options)
        seen["network"] += time.perf_counter() - began
        return result
    return run
Network._run = timed(Network._run)
if not runtime.on_cpu():
    from jsr.inference import on_device
    on_device.upscale = timed(on_device.upscale)
status = main(sys.argv[1:])
json.dump(seen, open("seen.json", "w"))
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def run(*words: str, program: Sequence[str] = ("-m", "jsr")) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *program, *words], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"jsr {' '.join(words)} failed.")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 1e6, output)


def watch(title: str, *words: str) -> None:
    cost, seen = run(*words, program=("-c", _WATCHED)), json.loads(Path("seen.json").read_text())
    network = f"{cost.seconds / seen['network']:.2f}× the network's {seen['network']:.1f} s"
    print(f"{title}: {cost.seconds:.1f} s, {network}, {cost.gigabytes:.2f} GB", flush=True)


def scene(seed: int, height: int, width: int, channels: int = 1) -> np.ndarray:
    image = np.concatenate([synthetic.scene(seed + channel) for channel in range(channels)], 2)
    return np.pad(image, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()


def folder(name: str, sizes: Sequence[Sequence[int]]) -> str:
    Path(name).mkdir()
    for index, (height, width) in enumerate(sizes):
        imagecodecs.imwrite(f"{name}/{index}.png", scene(index, height, width))
    return name


def start_up() -> None:
    print(f"jsr --help: {run('--help').seconds:.2f} s")
    for size in ((120, 160), (97, 131)):
        name = folder(f"{size[1]}x{size[0]}", [size])
        first, second = (run("upscale", name, "--overwrite") for _ in range(2))
        print(f"One {name} file: {first.seconds:.1f} s, and {second.seconds:.1f} s again, {second.gigabytes:.2f} GB")


def sizes() -> None:
    all_sizes = [(height, width) for height in range(40, 160) for width in range(40, 330)]
    watch("200 sizes", "upscale", folder("sizes", np.random.default_rng(0).permutation(all_sizes)[:200].tolist()))


def files() -> None:
    run("upscale", folder("warm", [(192, 256)]))
    for count in (10, 100):
        watch(f"{count} files of 256×192", "upscale", folder(f"files{count}", [(192, 256)] * count))


def video() -> None:
    import av

    for count in (2, 20, 200):
        with av.open(f"{count}.mp4", "w") as container:
            stream = container.add_stream("libx264", rate=25, width=160, height=120)
            for index in range(count):
                pixels = scene(0, 120, 160 + count)[:, index : index + 160].repeat(3, 2)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            container.mux(stream.encode())
        watch(f"{count} video frames of 160×120", "upscale", f"{count}.mp4", "--model=thermal-x2")


def pixels() -> None:
    for height, width in ((550, 730), (1740, 2310)):
        watch(f"One {width}×{height} frame", "upscale", folder(f"{width}", [(height, width)]))


def formats() -> None:
    """Each kind of file at a camera's size, and with ten times the pixels."""
    import rasterio

    for height, width in ((192, 256), (607, 810)):
        celsius = (scene(0, height, width)[..., 0] / np.float32(7)).round(2)
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.1, 0, 5e5, 0, -0.1, 5e6)}
        for suffix, driver in (("tif", "GTiff"), ("asc", "AAIGrid")):
            with rasterio.open(f"{width}.{suffix}", "w", driver, width, height, 1, dtype="float32", **place) as file:
                file.write(celsius, 1)
        np.savetxt(f"{width}.csv", celsius, "%.2f", ",")
        run("upscale", f"{width}.csv", "--model=bicubic", "--scale=1", f"--out={width}.xlsx")
        run("upscale", f"{width}.csv", f"--out=warm{width}.npy")
        for suffix in ("tif", "asc", "csv", "xlsx"):
            watch(f"A {width}×{height} .{suffix}", "upscale", f"{width}.{suffix}")


def logs() -> None:
    """A small sensor's frames, where the cost of each call counts most."""
    for count in (2, 200, 2000):
        np.save(f"{count}.npy", [scene(0, 24, 32 + 50)[:, index % 50 :][:, :32, 0] / 7 for index in range(count)])
        watch(f"{count} frames of 32×24", "upscale", f"{count}.npy")


def colour() -> None:
    for height, width in ((96, 128), (480, 640), (1518, 2024)):
        imagecodecs.imwrite(f"{width}.jpg", scene(0, height, width, 3))
        watch(f"A {width}×{height} photograph by LNLCN", "upscale", f"{width}.jpg", "--model=lnlcn-small-x4")


def other_tools() -> None:
    """Our own export stands in for another tool's ONNX file."""
    run("export", "ldasr-x2", "--out=model.onnx")
    for height, width in ((192, 256), (607, 810)):
        cost = run("upscale", folder(str(width), [(height, width)]), "--model=model.onnx")
        print(f"A {width}×{height} frame by an ONNX file: {cost.seconds:.1f} s, {cost.gigabytes:.2f} GB")


def scoring() -> None:
    name = folder("test", [(512, 640)] * 40)
    for scale in (2, 4):
        run("eval", f"--model=ldasr-x{scale}", f"--data={name}/0.png")
        watch(f"Scoring 40 frames of 640×512 at ×{scale}", "eval", f"--model=ldasr-x{scale}", f"--data={name}")


def validation() -> None:
    """In this process, as the trainer does it."""
    from benchmarks.timing import Job, interleaved
    from jsr import runtime
    from jsr.data.sources import make_pair
    from jsr.evaluation.scoring import score
    from jsr.inference.loading import load_network

    runtime.reuse_freed_memory()
    for scale in (2, 4):
        model = load_network(f"ldasr-x{scale}")
        pairs = [make_pair("", "", scene(seed, 512, 640), None, scale) for seed in range(8)]
        jobs = {
            "all": Job(lambda model=model, pairs=pairs: score(model, pairs)),  # type: ignore[misc]
            "upscaling": Job(lambda model=model, pairs=pairs: [model.upscale(pair.lr) for pair in pairs]),  # type: ignore[misc]
        }
        whole, upscaling = interleaved(jobs, 3).values()
        print(f"Validating on 8 frames of 640×512 at ×{scale}: {whole:.2f} s, {whole / upscaling:.2f}× their upscaling")


def large_data() -> None:
    """DIV2K's count and size. The files are links to a few, which are decoded and stored apart all the same."""
    for name, scale in (("hr", 1), ("lr", 4)):
        Path(name).mkdir()
        for index in range(800):
            if index < 21:
                imagecodecs.imwrite(f"{name}/{index:03}.png", scene(index, 1356, 2040, 3)[::scale, ::scale].copy())
            else:
                os.link(f"{name}/{index % 20 + 1:03}.png", f"{name}/{index:03}.png")
    settings = ["data.train=hr", "data.train_lr=lr", "data.val=synthetic", "train.steps=60", "train.log_every=20"]
    settings += ["data.lr_patch=48", "train.batch_size=16", "model.groups=1", "model.blocks=1", "atg.share=0"]
    for attempt in ("first", "second"):
        cost = run("train", "--config=lnlcn_small_x4", f"--workdir={attempt}", *(f"--config.{s}" for s in settings))
        rows = [json.loads(line) for line in Path(attempt, "metrics.jsonl").read_text().splitlines()]
        waits = ", ".join(
            f"{r['data_wait_share']:.2%} at {r['steps_per_second']:.1f} steps/s" for r in rows[1:-1] if "loss" in r
        )
        ready = next(line for line in cost.output.splitlines() if line.startswith("Data:")).partition(". Patches")[0]
        print(f"The {attempt} run. {ready}. Peak {cost.gigabytes:.2f} GB, mapped pages included. Waited {waits}.")


JOBS: dict[str, Callable[[], None]] = {
    job.__name__: job
    for job in (
        start_up,
        sizes,
        files,
        video,
        pixels,
        formats,
        logs,
        colour,
        other_tools,
        scoring,
        validation,
        large_data,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    jobs = [JOBS[name] for name in parser.parse_args().jobs or JOBS]
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    for job in jobs:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            os.environ["XDG_CACHE_HOME"] = os.environ["NUMBA_CACHE_DIR"] = scratch
            job()


if __name__ == "__main__":
    main()
