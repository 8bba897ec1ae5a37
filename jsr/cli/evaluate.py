"""Score a model on a set of images: PSNR, SSIM and EPI."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from jsr.errors import InputError

if TYPE_CHECKING:
    from jsr.evaluation.scoring import Scores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, help="a pretrained name, a run's folder, a weights file, or bicubic")
    add(
        "--data",
        required=True,
        metavar="SOURCE",
        help="a folder of HR images, a benchmark's folder, tfds:NAME or synthetic",
    )
    add("--lr", default="", metavar="DIR", help="real LR partners of --data")
    add(
        "--degradation",
        choices=("bicubic", "bd", "camera"),
        help="how LR images are made (default: as in the model's training)",
    )
    add("--scale", type=int, metavar="N", help="2, 3 or 4; only a baseline needs it")
    add(
        "--protocol",
        choices=("standard", "matlab-y"),
        default="standard",
        help="matlab-y copies grey into RGB and takes MATLAB's Y, which reads 1.32 dB higher",
    )
    add("--peak", type=float, metavar="VALUE", help="the span from black to white, such as 16383 for 14-bit counts")
    add("--json", type=_output, metavar="FILE", help="also write the scores as JSON")
    add("--picture", type=_output, metavar="FILE.png", help="also write a before-and-after picture of the first image")


def run(arguments: argparse.Namespace) -> int:
    import numpy as np
    from PIL.Image import Image
    from tqdm import tqdm

    import jsr
    from jsr.data.sources import Pair, open_source
    from jsr.evaluation.pictures import before_and_after, save_picture
    from jsr.evaluation.protocol import Protocol
    from jsr.evaluation.scoring import Scores, score
    from jsr.inference.model import Bicubic, Network
    from jsr.io.files import write_text

    _check_outputs(arguments)
    model = jsr.load(arguments.model, arguments.scale)
    protocol = Protocol(model.scale, arguments.protocol, arguments.peak)
    degradation = arguments.degradation or (model.config.data.degradation if isinstance(model, Network) else "bicubic")
    readers = open_source(arguments.data, model.scale, arguments.lr, degradation=degradation)
    for read in readers:  # A bad file is named before the slow part, and only one file is ever held.
        for pair in read():
            protocol.check(pair)

    pictures: list[Image] = []
    baseline = Scores(protocol, [])

    def also(pair: Pair, sr: np.ndarray) -> None:
        if not isinstance(model, Bicubic):
            baseline.images.extend(score(Bicubic(model.scale), [pair], protocol).images)
        if arguments.picture and not pictures:
            pictures.append(before_and_after(pair, sr))

    with tqdm(readers, unit="image", leave=False, disable=None) as bar:
        scores = score(model, (pair for read in bar for pair in read()), protocol, also)
    print(f"{model.name} ×{model.scale} on {arguments.data}\n\n{_table(scores, baseline)}")
    if arguments.json:
        about = {"model": model.name, "scale": model.scale, "data": arguments.data}
        write_text(arguments.json, json.dumps(about | scores.to_json(), indent=1, allow_nan=False) + "\n")
    if arguments.picture:
        save_picture(pictures[0], arguments.picture)
        print(f"Wrote {arguments.picture}")
    return 0


def _output(text: str) -> Path:
    return Path(text).expanduser()


def _check_outputs(arguments: argparse.Namespace) -> None:
    from jsr.io.images import SUFFIXES

    for flag, path in (("--json", arguments.json), ("--picture", arguments.picture)):
        if path and path.is_dir():
            raise InputError(f"{flag} is the folder {path}; give a file's name.")
    if arguments.json and arguments.json.suffix.lower() in {*SUFFIXES, ".safetensors"}:
        raise InputError(f"--json is {arguments.json}, the name of an image or of weights; give a .json name.")
    if picture := arguments.picture:
        if picture.suffix.lower() != ".png":
            raise InputError(f"--picture is {picture}; give a name that ends in .png.")
        for source in filter(None, (arguments.data, arguments.lr)):
            if picture.resolve().is_relative_to(_output(source).resolve()):
                raise InputError(f"--picture is inside {source}, where it would replace or join the images; move it.")


def _table(scores: "Scores", baseline: "Scores") -> str:
    rows = [(image.name, image.psnr, image.ssim, image.epi) for image in scores.images]
    for name, each in ((f"mean of {len(rows)}", scores), ("bicubic's mean", baseline)):
        if each.images:
            means = each.means()
            rows.append((name, means["psnr"], means["ssim"], means["epi"]))
    width = max(len(row[0]) for row in rows)
    lines = [f"{'image':{width}}  {'PSNR':>7}  {'SSIM':>7}  {'EPI':>7}"]
    lines += [f"{name:{width}}  {psnr:7.2f}  {ssim:7.4f}  {epi:7.4f}" for name, psnr, ssim, epi in rows]
    lines.insert(1 + len(scores.images), "-" * len(lines[0]))
    lines.append(f"\nProtocol {scores.protocol.describe()}.")
    if scores.exact:
        lines.append(f"{scores.exact} came back exactly; their infinite PSNR is left out of the mean.")
    return "\n".join(lines)
