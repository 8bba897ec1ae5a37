"""Upscale images, radiometric files, temperature tables and videos. Values keep their units."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="files, folders, or patterns such as 'flight/**/*.jpg'")
    add(
        "--model",
        help="a pretrained name, a run's folder, a weights file or a baseline (default: the shipped weights)",
    )
    add("--scale", type=int, metavar="N", help="2, 3 or 4 with the shipped weights (default: the model's, or 2)")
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

    from jsr.inference.api import FilesError, upscale_files

    options = ("model", "scale", "preview", "overwrite", "self_ensemble", "keep_readings", "nodata", "tile")
    layout = "{percentage:3.0f}% |{bar}| {elapsed}, {remaining} left, {desc}"
    with tqdm(total=1, bar_format=layout, leave=False, disable=None, dynamic_ncols=True) as bar:

        def say(news: str | Exception) -> None:
            if isinstance(news, str):
                bar.write(news)
            else:
                bar.write(f"error: {news}", file=sys.stderr)

        def progress(source: Path, share: float) -> None:
            bar.set_description_str(source.name, refresh=False)
            bar.update(share - bar.n)

        try:
            chosen = {name: getattr(arguments, name) for name in options}
            written, failures = upscale_files(arguments.inputs, arguments.out, say=say, progress=progress, **chosen), []
        except FilesError as error:
            written, failures = error.written, error.failures
    if len(written) + len(failures) > 1:
        print(f"{len(written)} upscaled, {len(failures)} failed.")
    return 1 if failures or not written else 0
