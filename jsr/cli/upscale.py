"""Upscale images, thermal cameras' files, maps, tables and videos. Values keep their units."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from jsr.cli import camera_options

RESULT_NAMES = ("model", "scale", "precision", "preview", "overwrite", "nodata", "palette", "span")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="files, folders, or patterns such as 'flight/**/*.jpg'")
    add_result_arguments(parser)
    add("--neighbours", type=int, default=0, metavar="N", help="merge each frame of a recording with N on either side")
    add("--self-ensemble", action="store_true", help="average over eight flips and turns, in eight times the time")
    add(
        "--keep-readings",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="make each input pixel the mean of its new pixels, and let no edge ring (default: on)",
    )
    add("--tile", type=int, metavar="N", help="a tile's side in input pixels; it changes memory use, not the result")


def add_result_arguments(parser: argparse.ArgumentParser) -> None:
    """Those that `jsr merge` has too."""
    add = parser.add_argument
    add(
        "--model",
        help="a pretrained name, a run's folder, a weights file or a baseline (default: the shipped weights)",
    )
    add("--scale", type=int, metavar="N", help="2, 3 or 4 with the shipped weights (default: the model's, or 2)")
    add_precision(parser)
    add("--out", metavar="PATH", help="a file, whose suffix sets the format, or a folder (default: beside the input)")
    add("--preview", action="store_true", help="also write a before-and-after picture")
    add("--overwrite", action="store_true", help="replace results that exist; an input is never replaced")
    add("--nodata", type=float, metavar="VALUE", help="the value that marks a hole, in files that do not declare it")
    add("--palette", metavar="NAME", help="also write a picture for a report: ironbow, rainbow, white-hot and others")
    add("--span", metavar="LOW,HIGH", help="the ends of that picture's colour scale (default: all the inputs' range)")
    camera_options.add_arguments(parser)


def add_precision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=("auto", "float32", "bfloat16"),
        help="auto (default) takes faster products where no pixel moves by a thousandth of the frame's span",
    )


def run(arguments: argparse.Namespace) -> int:
    from jsr.inference.api import FilesError, upscale_files

    names = ("self_ensemble", "keep_readings", "tile", "neighbours", *RESULT_NAMES, *camera_options.NAMES)
    chosen = {name: getattr(arguments, name) for name in names}
    with progress_bar() as (say, progress):
        try:
            upscale_files(arguments.inputs, arguments.out, say=say, progress=progress, **chosen)
        except FilesError as error:
            if not error.failures:
                say(error)
            return 1
    return 0


@contextlib.contextmanager
def progress_bar() -> Iterator[tuple[Callable[[str | Exception], None], Callable[[Path, float], None]]]:
    """A job's `say` and `progress`."""
    from tqdm import tqdm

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

        yield say, progress
