"""Score models on sets of images: PSNR, SSIM and EPI, and for temperatures the errors in their units."""

import argparse
from typing import Any

from jsr.cli.upscale import add_precision


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add(
        "--model",
        required=True,
        **several,
        help="pretrained names, runs' folders, weights files, bicubic, lrra, or folders of another tool's results",
    )
    add(
        "--data",
        required=True,
        **several,
        metavar="SOURCE",
        help="folders of HR images, benchmarks' folders, tfds:NAME or synthetic",
    )
    add("--lr", **several, metavar="DIR", help="real LR partners, one folder for each of --data")
    add(
        "--degradation",
        choices=("bicubic", "bd", "camera", "sensor"),
        help="how LR images are made (default: as in the model's training)",
    )
    add("--burst", type=int, metavar="N", help="also score `jsr merge`, on N shaken frames made from each image")
    add("--scale", type=int, metavar="N", help="only needed without a network")
    add_precision(parser)
    add("--self-ensemble", action="store_true", help="networks average their answers over eight flips and turns")
    add(
        "--keep-readings",
        action=argparse.BooleanOptionalAction,
        help="correct results as `jsr upscale` does (default: on, except with the papers' bicubic and bd)",
    )
    add(
        "--protocol",
        choices=("standard", "matlab-y"),
        default="standard",
        help="matlab-y copies grey into RGB and takes MATLAB's Y, which reads 1.32 dB higher",
    )
    add("--peak", type=float, metavar="VALUE", help="the span from black to white, such as 16383 for 14-bit counts")
    add("--json", metavar="FILE", help="also write the scores as JSON")
    add("--picture", metavar="FILE.png", help="also write a before-and-after picture of the first image")
    add("--report", metavar="DIR", help="also write a page with crops and error maps, and a CSV file")


def run(arguments: argparse.Namespace) -> int:
    from jsr.evaluation.api import evaluate

    options = ("lr", "degradation", "scale", "self_ensemble", "keep_readings", "protocol", "peak", "json", "picture")
    chosen = {name: getattr(arguments, name) for name in (*options, "report", "burst", "precision")}
    print(evaluate(arguments.model, arguments.data, **chosen))
    return 0
