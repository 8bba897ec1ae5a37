"""Merge a burst, a stack, a recording or a stretch of video into one frame with measured detail and less noise."""

import argparse

from jsr.cli import camera_options, upscale


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="photos of one scene, their folder, or one file of many frames")
    add("--reference", metavar="N|FILE", help="the frame whose view is kept, by its name or number from 1 (default: 1)")
    add("--frames", metavar="FIRST-LAST", help="a stretch, such as 120-135 (default: of one file, up to 64 frames)")
    upscale.add_result_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from jsr.inference.bursts.files import merge_files

    names = ("reference", "frames", *upscale.RESULT_NAMES, *camera_options.NAMES)
    chosen = {name: getattr(arguments, name) for name in names}
    with upscale.progress_bar() as (say, progress):
        merge_files(arguments.inputs, arguments.out, say=say, progress=progress, **chosen)
    return 0
