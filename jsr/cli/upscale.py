"""Upscale images, radiometric files, temperature tables and videos. Values keep their units."""

import argparse
import functools
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="files, folders, or patterns such as 'flight/**/*.jpg'")
    add(
        "--model",
        help="a pretrained name, a run's folder, a weights file or a baseline (default: the shipped weights)",
    )
    add("--scale", type=int, metavar="N", help="2, 3 or 4 (default: the model's, or 2)")
    add("--out", metavar="PATH", help="a file, whose suffix sets the format, or a folder (default: beside the input)")
    add("--preview", action="store_true", help="also write a before-and-after picture")
    add("--overwrite", action="store_true", help="replace results that exist; an input is never replaced")
    add("--self-ensemble", action="store_true", help="average over eight flips and turns, in eight times the time")
    add(
        "--keep-readings",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="make each input pixel the mean of its new pixels, and let no edge ring (default: on)",
    )
    add("--nodata", type=float, metavar="VALUE", help="the value that marks a hole, in files that do not declare it")
    add("--tile", type=int, metavar="N", help="a tile's side in input pixels; it changes memory use, not the result")


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    import jsr
    from jsr.inference.defaults import Kind, default_model
    from jsr.inference.loading import BASELINES
    from jsr.inference.model import Model, check_tile
    from jsr.io.tables import NotATableError
    from jsr.upscaling.jobs import Upscaler
    from jsr.upscaling.plan import Job, make_plan

    check_tile(arguments.tile)
    name, scale = arguments.model, arguments.scale
    if scale is None and (name is None or name.lower() in BASELINES):
        scale = 2
    load = functools.cache(functools.partial(jsr.load, scale=scale, self_ensemble=arguments.self_ensemble))

    def model_for(kind: Kind) -> Model:
        return load(name or default_model(kind, scale))

    upscaler = Upscaler(model_for, arguments.tile, arguments.nodata, arguments.overwrite, arguments.keep_readings)
    jobs, failures = make_plan(arguments.inputs, arguments.out, model_for("sensor").scale, arguments.preview)
    for failure in failures:
        print("error:", failure, file=sys.stderr)

    written = 0
    layout = "{percentage:3.0f}% |{bar}| {elapsed}, {remaining} left, {desc}"
    with tqdm(total=len(jobs), bar_format=layout, leave=False, disable=None, dynamic_ncols=True) as bar:
        places = {job: index for index, job in enumerate(jobs)}

        def advance(job: Job, done: int, total: int) -> None:
            bar.set_description_str(job.source.name, refresh=False)
            bar.update(places[job] + done / total - bar.n)

        for job, outcome in zip(jobs, upscaler.run(jobs, advance), strict=True):
            if isinstance(outcome, str):
                bar.write(f"{job.source} → {job.target} ({outcome})")
                written += 1
            elif isinstance(outcome.__cause__, NotATableError) and not job.asked_for and job.source.suffix != ".csv":
                bar.write(f"{job.source} is passed over: it holds no table.")
            else:
                bar.write(f"error: {outcome}", file=sys.stderr)
                failures.append(outcome)
    if written + len(failures) > 1:
        print(f"{written} upscaled, {len(failures)} failed.")
    return 1 if failures or not written else 0
