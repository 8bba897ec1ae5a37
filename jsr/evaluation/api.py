"""Scoring from Python. `jsr eval` is a shell over this."""

import itertools
import os
from collections.abc import Iterable, Sequence
from json import dumps
from pathlib import Path
from typing import Any, Literal

from tqdm import tqdm

from jsr.config import Degradation
from jsr.data.degradations import DEGRADATIONS
from jsr.data.sources import sets_in
from jsr.errors import InputError
from jsr.evaluation import comparison, text_tables
from jsr.evaluation.comparison import Contest
from jsr.evaluation.outputs import is_outputs_folder
from jsr.evaluation.protocol import Protocol
from jsr.evaluation.report import PAGE, Report
from jsr.inference.bursts.merger import MOST_FRAMES
from jsr.inference.model import Model
from jsr.inference.previews import before_and_after, save_picture
from jsr.io.files import write_text
from jsr.io.images import SUFFIXES

type Name = str | os.PathLike[str]


class Evaluation(dict[str, Any]):
    """What `jsr eval --json` writes: `scores["psnr"]`, or for several models or sets `scores["results"]`.

    Printing it gives the command's tables.
    """

    text = ""

    def __str__(self) -> str:
        return self.text


def evaluate(
    model: Name | Model | Iterable[Name | Model],
    data: Name | Iterable[Name],
    *,
    lr: Name | Iterable[Name] | None = None,
    degradation: Degradation | None = None,
    burst: int | None = None,
    scale: int | None = None,
    self_ensemble: bool = False,
    precision: str | None = None,
    keep_readings: bool | None = None,
    protocol: Literal["standard", "matlab-y"] = "standard",
    peak: float | None = None,
    json: Name | None = None,
    picture: Name | None = None,
    report: Name | None = None,
) -> Evaluation:
    """Score one or more models on one or more sets of images. The options are those of `jsr eval`."""
    names, sources, partners = _listed(model), _listed(data), _listed(lr or [])
    json, picture, report = (Path(name).expanduser() if name else None for name in (json, picture, report))
    _check_outputs(json, picture, [*sources, *partners, *filter(is_outputs_folder, names)])
    if not (names and sources):
        raise InputError("Give at least one model and one set of images.")
    if partners and len(partners) != len(sources):
        raise InputError(f"There are {len(sources)} sets and {len(partners)} --lr folders; give one for each.")
    if degradation not in (None, *DEGRADATIONS) or protocol not in ("standard", "matlab-y"):
        raise InputError(f"Use a degradation among {', '.join(DEGRADATIONS)}, and the protocol standard or matlab-y.")
    if burst is not None and not 2 <= burst <= MOST_FRAMES:
        raise InputError(f"--burst is {burst}; use 2 to {MOST_FRAMES} frames.")
    if burst and (partners or degradation not in (None, "sensor")):
        raise InputError("--burst makes its own LR images; leave out --lr and --degradation.")
    page = Report(report) if report else None
    contests = []
    for each, models in comparison.open_contestants(names, scale, self_ensemble, precision).items():
        if burst:
            models, degradation = comparison.with_bursts(models, burst), "sensor"
        made_by = degradation or ("bicubic" if partners else comparison.usual_degradation(models))
        contests += [
            comparison.prepare(models, source, folder, made_by, Protocol(each, protocol, peak), keep_readings, subset)
            for source, folder in dict(itertools.zip_longest(sources, partners, fillvalue="")).items()
            for subset in ([""] if folder else sets_in(source))
        ]

    sample = None
    with tqdm(total=sum(len(contest.names) for contest in contests), unit="image", leave=False, disable=None) as bar:
        for contest in contests:
            for pair, results in comparison.run(contest):
                if picture and not sample:
                    sample = before_and_after(pair, results[0])
                if page:
                    page.add(contest, pair, results)
                bar.update()

    scores = _summarise(contests, sources[0] if len(names) == len(sources) == 1 and not burst else "")
    if json:
        write_text(json, dumps(scores, indent=1, allow_nan=False) + "\n")
    if picture and sample:
        save_picture(sample, picture)
        scores.text += f"\nWrote {picture}"
    if report and page:
        page.write(contests)
        scores.text += f"\nWrote {report / PAGE}"
    return scores


def _listed(given: Any) -> list[Any]:
    several = [given] if isinstance(given, str | os.PathLike | Model) else given
    return [each if isinstance(each, Model) else os.fspath(each) for each in several]


def _check_outputs(json: Path | None, picture: Path | None, folders: Sequence[str]) -> None:
    for flag, path in (("--json", json), ("--picture", picture)):
        if path and path.is_dir():
            raise InputError(f"{flag} is the folder {path}; give a file's name.")
    if json and json.suffix.lower() in {*SUFFIXES, ".safetensors"}:
        raise InputError(f"--json is {json}, the name of an image or of weights; give a .json name.")
    if picture and picture.suffix.lower() != ".png":
        raise InputError(f"--picture is {picture}; give a name that ends in .png.")
    for folder in filter(None, folders):
        if picture and picture.resolve().is_relative_to(Path(folder).expanduser().resolve()):
            raise InputError(f"--picture is inside {folder}, where it would replace or join the images; move it.")


def _summarise(contests: Sequence[Contest], only_source: str) -> Evaluation:
    """One model on one source is shown image by image. Several models or sets get the papers' kind of table."""
    scores, parts = Evaluation(), []
    if only_source:
        scores |= (whole := comparison.pooled(contests, only_source)).to_json(0)
        parts.append(_by_image(whole))
    if not only_source or len(contests) > 1:
        scores["results"] = [each.to_json(index) for each in contests for index in range(len(each.scores))]
        parts.append(f"{text_tables.plain(comparison.summary(contests))}\n{comparison.footnote(contests)}")
    scores.text = "\n\n".join(parts)
    for contest in contests:
        table, note = comparison.thermometry_table(contest)
        if table:
            scores.text += f"\n\n{contest.source} at ×{contest.contestants[0].scale}\n{text_tables.plain(table)}{note}"
    return scores


def _by_image(contest: Contest) -> str:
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
    return f"{comparison.label(model)} ×{model.scale} on {contest.source}\n\n" + "\n".join(lines)
