"""All that is wanted from a GPU, most important first, in parts of under ten minutes: python -m benchmarks.gpu"""

import argparse
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

_SECONDS_A_PART, _SECONDS_TO_SAVE = 540, 45


def commands(out: Path, frames: str, rehearse: bool) -> dict[str, list[str]]:
    """Each part's arguments to Python. A rehearsal shrinks them, so that a CPU can show that they run."""
    jsr, run, fused = (["-m", module] for module in ("jsr", "benchmarks.run", "benchmarks.fused"))
    parts = {"check": [*jsr, "check"], "check-float32": [*jsr, "check", "--precision=float32"]}
    for network, goal, sizes in (("ldasr", 2, ["256x192", "640x512"]), ("lnlcn", 1.3, ["320x240"])):
        beside = [*run, f"--networks={network}", "--peers=compiled-bfloat16", "--precision=bfloat16", f"--goal={goal}"]
        if rehearse:
            groups = ["model.groups=1"] * (network == "lnlcn")
            beside += ["--rounds=1", "--set", "model.blocks=1", "train.batch_size=2", *groups]
        parts[f"{network}-step"] = [*beside, "--sizes"]
        parts[f"{network}-upscale"] = [*beside, "--no-training", "--sizes", *(["32x24"] if rehearse else sizes)]
    # In bfloat16 the peer's 200 layers round too much to pass for the same network.
    parts["lnlcn-upscale"] += ["--peers=compiled", "--precision=float32"]
    kernels = [*fused, *["--interpret"] * rehearse]
    parts["kernels"] = [*kernels, "--no-timing"]
    parts["kernels-time"] = [*kernels, f"--precisions={'float32' if rehearse else 'bfloat16'}"]
    recipe = {"data.train": frames, "train.init_from": "ldasr-x3", "train.steps": 2 if rehearse else 100_000}
    settings = [f"--config.{name}={value}" for name, value in recipe.items()]
    parts["weights"] = [*jsr, "train", "--config=ldasr_fast_x3", f"--workdir={out / 'weights'}", *settings]
    return parts


def run_part(arguments: Sequence[str], log: Path) -> str:
    """Shows and keeps its output, and returns how it ended. SIGTERM comes first, so that a training run saves."""
    began, env = time.monotonic(), os.environ | {"PYTHONUNBUFFERED": "1"}
    process = subprocess.Popen([sys.executable, *arguments], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    with process, log.open("wb") as file:
        timers = [
            threading.Timer(_SECONDS_A_PART, process.terminate),
            threading.Timer(_SECONDS_A_PART + _SECONDS_TO_SAVE, process.kill),
        ]
        for timer in timers:
            timer.daemon = True
            timer.start()
        for line in process.stdout or ():
            for stream in (file, sys.stdout.buffer):
                stream.write(line)
                stream.flush()
        for timer in timers:
            timer.cancel()
    seconds = time.monotonic() - began
    if process.returncode and seconds >= _SECONDS_A_PART:
        return "ran out of time; run it again to go on from what it compiled or saved"
    return f"failed with status {process.returncode}" if process.returncode else f"passed in {seconds:.0f} s"


def main(argv: Sequence[str] | None = None) -> None:
    names = list(commands(Path(), "", False))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(names)}")
    parser.add_argument("--frames", metavar="DIR", help="the thermal frames that `weights` trains on")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu"), metavar="DIR", help="for logs and weights")
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, on any device; the figures mean nothing")
    arguments = parser.parse_args(argv)
    chosen = arguments.parts or names
    if unknown := set(chosen) - set(names):
        parser.error(f"{', '.join(sorted(unknown))} is not a part; use {', '.join(names)}")
    if "weights" in chosen and not arguments.frames:
        parser.error("the part `weights` needs --frames")
    arguments.out.mkdir(parents=True, exist_ok=True)
    parts, endings = commands(arguments.out, arguments.frames, arguments.rehearse), {}
    for name in chosen:
        print(f"\n## {name}: python {' '.join(parts[name])}", flush=True)
        endings[name] = run_part(parts[name], arguments.out / f"{name}.log")
    print("", *(f"{name} {ending}" for name, ending in endings.items()), sep="\n")
    sys.exit(not all(ending.startswith("passed") for ending in endings.values()))


if __name__ == "__main__":
    main()
