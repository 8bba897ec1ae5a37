"""Score models on sets of images: PSNR, SSIM and EPI, and for temperatures the errors in their units."""

import argparse
import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jsr.errors import InputError

if TYPE_CHECKING:
    from jsr.evaluation.comparison import Contest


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
    add("--scale", type=int, metavar="N", help="2, 3 or 4; only needed without a network")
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
    add("--json", type=_output, metavar="FILE", help="also write the scores as JSON")
    add("--picture", type=_output, metavar="FILE.png", help="also write a before-and-after picture of the first image")
    add("--report", type=_output, metavar="DIR", help="also write a page with crops and error maps, and a CSV file")


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from jsr.evaluation import comparison, text_tables
    from jsr.evaluation.pictures import before_and_after, save_picture
    from jsr.evaluation.protocol import Protocol
    from jsr.evaluation.report import PAGE, Report
    from jsr.io.files import write_text

    _check_outputs(arguments)
    if arguments.lr and len(arguments.lr) != len(arguments.data):
        raise InputError(
            f"There are {len(arguments.data)} sets and {len(arguments.lr)} --lr folders; give one for each."
        )
    report = Report(arguments.report) if arguments.report else None
    contests = []
    for scale, models in comparison.open_contestants(arguments.model, arguments.scale, arguments.self_ensemble).items():
        degradation = arguments.degradation or ("bicubic" if arguments.lr else comparison.usual_degradation(models))
        protocol = Protocol(scale, arguments.protocol, arguments.peak)
        sets = dict(itertools.zip_longest(arguments.data, arguments.lr or [], fillvalue=""))
        contests += [
            comparison.prepare(models, source, lr, degradation, protocol, arguments.keep_readings)
            for source, lr in sets.items()
        ]

    picture = None
    with tqdm(total=sum(len(contest.names) for contest in contests), unit="image", leave=False, disable=None) as bar:
        for contest in contests:
            for pair, results in comparison.run(contest):
                if arguments.picture and not picture:
                    picture = before_and_after(pair, results[0])
                if report:
                    report.add(contest, pair, results)
                bar.update()

    if len(arguments.model) == len(arguments.data) == 1:
        print(_by_image(contests[0]))
        scores = contests[0].to_json(0)
    else:
        print(f"{text_tables.plain(comparison.summary(contests))}\n{comparison.footnote(contests)}")
        scores = {"results": [contest.to_json(index) for contest in contests for index in range(len(contest.scores))]}
    for contest in contests:
        table, note = comparison.thermometry_table(contest)
        if table:
            print(f"\n{contest.source} at ×{contest.contestants[0].scale}\n{text_tables.plain(table)}{note}")
    if arguments.json:
        write_text(arguments.json, json.dumps(scores, indent=1, allow_nan=False) + "\n")
    if picture:
        save_picture(picture, arguments.picture)
        print(f"Wrote {arguments.picture}")
    if report:
        report.write(contests)
        print(f"Wrote {arguments.report / PAGE}")
    return 0


def _output(text: str) -> Path:
    return Path(text).expanduser()


def _check_outputs(arguments: argparse.Namespace) -> None:
    from jsr.evaluation.outputs import is_outputs_folder
    from jsr.io.images import SUFFIXES

    for flag, path in (("--json", arguments.json), ("--picture", arguments.picture)):
        if path and path.is_dir():
            raise InputError(f"{flag} is the folder {path}; give a file's name.")
    if arguments.json and arguments.json.suffix.lower() in {*SUFFIXES, ".safetensors"}:
        raise InputError(f"--json is {arguments.json}, the name of an image or of weights; give a .json name.")
    if picture := arguments.picture:
        if picture.suffix.lower() != ".png":
            raise InputError(f"--picture is {picture}; give a name that ends in .png.")
        for source in filter(
            None, (*arguments.data, *(arguments.lr or ()), *filter(is_outputs_folder, arguments.model))
        ):
            if picture.resolve().is_relative_to(_output(source).resolve()):
                raise InputError(f"--picture is inside {source}, where it would replace or join the images; move it.")


def _by_image(contest: "Contest") -> str:
    from jsr.evaluation.comparison import label

    model, scores = contest.contestants[0], contest.scores[0]
    rows = [(image.name, image.psnr, image.ssim, image.epi) for image in scores.images]
    for name, each in zip((f"mean of {len(rows)}", "bicubic's mean"), contest.scores, strict=False):
        means = each.means()
        rows.append((name, means["psnr"], means["ssim"], means["epi"]))
    width = max(len(row[0]) for row in rows)
    lines = [f"{'image':{width}}  {'PSNR':>7}  {'SSIM':>7}  {'EPI':>7}"]
    lines += [f"{name:{width}}  {psnr:7.2f}  {ssim:7.4f}  {epi:7.4f}" for name, psnr, ssim, epi in rows]
    lines.insert(1 + len(scores.images), "-" * len(lines[0]))
    lines.append(f"\nProtocol {scores.protocol.describe()}. LR by {contest.degradation}.")
    if scores.exact:
        lines.append(f"{scores.exact} came back exactly; their infinite PSNR is left out of the mean.")
    return f"{label(model)} ×{model.scale} on {contest.source}\n\n" + "\n".join(lines)
