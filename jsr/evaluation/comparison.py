"""Several models on several sets of images."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jsr import parallel, units
from jsr.config import Degradation
from jsr.data.degradations import has_readings
from jsr.data.pairing import bare_name
from jsr.data.sources import Pair, Reader, open_source, read_each
from jsr.errors import InputError
from jsr.evaluation import bursts, thermometry
from jsr.evaluation.bursts import Merging
from jsr.evaluation.outputs import Outputs, is_outputs_folder
from jsr.evaluation.protocol import Protocol
from jsr.evaluation.scoring import Scores
from jsr.inference.foreign import Foreign
from jsr.inference.loading import BASELINES, PRETRAINED, load
from jsr.inference.model import Bicubic, Learned, Model, Network

_MOST_BYTES_KEPT = 500_000_000  # A larger set is read again for scoring.

Contestant = Model | Outputs | Merging


class Contest(NamedTuple):
    """The contestants of one scale on one set. Bicubic is always among them."""

    source: str
    degradation: str
    contestants: list[Contestant]
    scores: list[Scores]
    names: list[str]  # Of the images.
    pairs: Callable[[], Iterator[Pair]]
    keep_readings: bool
    subset: str = ""  # The set's name in a parent folder.

    def to_json(self, index: int) -> dict[str, Any]:
        model = self.contestants[index]
        about = {"model": label(model), "scale": model.scale, "data": self.source, "degradation": self.degradation}
        return about | self.scores[index].to_json()


def label(model: Contestant) -> str:
    if isinstance(model, Merging):
        return f"{label(model.model)}, {model.count} frames merged"
    return model.name + " with self-ensemble" * (isinstance(model, Learned) and model.self_ensemble)


def open_contestants(
    names: Sequence[Any], scale: int | None, self_ensemble: bool, precision: str | None
) -> dict[int, list[Contestant]]:
    """By scale, in the order given. Baselines and folders of results take the networks' scale."""
    folders = {name for name in names if str(name).lower() not in (*BASELINES, *PRETRAINED) and is_outputs_folder(name)}
    others = [name for name in names if name not in folders and str(name).lower() not in BASELINES]
    networks = {name: load(name, scale, self_ensemble=self_ensemble, precision=precision) for name in others}
    if not (scales := sorted({model.scale for model in networks.values()}) or ([] if scale is None else [scale])):
        kind = " is not a run's folder, and as a folder of results it" * (names[0] in folders)
        raise InputError(f"{names[0]}{kind} needs a scale; give one (--scale on the command line).")
    by_scale: dict[int, list[Contestant]] = {}
    for each in scales:
        bicubic = load("bicubic", each)
        opened: list[Contestant] = [
            networks.get(name) or (Outputs(name, each) if name in folders else load(name, each))
            for name in dict.fromkeys(names)
        ]
        opened = [model for model in opened if model.scale == each]
        by_scale[each] = opened if any(isinstance(model, Bicubic) for model in opened) else [*opened, bicubic]
    return by_scale


def with_bursts(contestants: Sequence[Contestant], count: int) -> list[Contestant]:
    """Each model gets a partner that merges, which comes first. Bicubic gets one only if it is alone."""
    if folders := [each.name for each in contestants if isinstance(each, Outputs)]:
        raise InputError(f"{folders[0]} holds results for other LR images than those of --burst; leave one out.")
    models = [each for each in contestants if isinstance(each, Model)]
    chosen = [model for model in models if not isinstance(model, Bicubic)] or models
    return [*(Merging(model, count) for model in chosen), *models]


def usual_degradation(contestants: Sequence[Contestant]) -> Degradation:
    """The one that the networks were trained for."""
    kinds = {model.config.data.degradation for model in contestants if isinstance(model, Network)}
    if len(kinds) > 1:
        raise InputError(f"The models were trained for {' and '.join(sorted(kinds))} LR images; give --degradation.")
    return kinds.pop() if kinds else "bicubic"


def prepare(
    contestants: list[Contestant],
    source: str,
    lr: str,
    degradation: Degradation,
    protocol: Protocol,
    keep_readings: bool | None = None,
    subset: str = "",
) -> Contest:
    """Every file is read first, so that a bad one is named before the slow part. `subset` is one of `sets_in`."""
    readers = open_source(source, contestants[0].scale, lr, degradation=degradation, subset=subset)
    source = os.path.join(source, subset) if subset else source
    burst = isinstance(contestants[0], Merging)

    def read(reader: Reader) -> list[Pair]:
        return [bursts.with_first_frame(pair) for pair in reader()] if burst else reader()

    names, kept, size = [], [], 0
    for pair in read_each(read, readers):
        protocol.check(pair)
        names.append(pair.name)
        if (size := size + pair.lr.nbytes + pair.hr.nbytes) <= _MOST_BYTES_KEPT:
            kept.append(pair)
    kept = kept if len(kept) == len(names) else []
    scores = [Scores(protocol, []) for _ in contestants]
    made = bursts.DEGRADATION if burst else "real pairs" if lr else degradation
    keep_readings = has_readings(degradation, bool(lr)) if keep_readings is None else keep_readings

    def pairs() -> Iterator[Pair]:
        return iter(kept) if kept else read_each(read, readers)

    return Contest(source, made, contestants, scores, names, pairs, keep_readings, subset)


def run(contest: Contest) -> Iterator[tuple[Pair, list[np.ndarray]]]:
    """Fills the contest's scores, and yields each pair with its results. Scoring overlaps the next pair's networks."""
    scale = contest.contestants[0].scale
    bare = {bare_name(re.sub(r" page \d+$", "", name), scale) for name in contest.names}

    def result(model: Contestant, pair: Pair) -> np.ndarray:
        if isinstance(model, Model):
            return model.upscale(pair.lr, keep_readings=contest.keep_readings)
        return model.result(pair) if isinstance(model, Merging) else model.result(pair, contest.source, bare)

    def results(pair: Pair) -> tuple[Pair, list[np.ndarray]]:
        return pair, [result(model, pair) for model in contest.contestants]

    def measure(found: tuple[Pair, list[np.ndarray]]) -> Any:
        pair, images = found
        temperatures = [thermometry.measure(pair, sr) if units.holds_readings(pair.hr) else None for sr in images]
        return found, [contest.scores[0].protocol.score(pair.name, sr, pair.hr) for sr in images], temperatures

    for found, *measured in parallel.ahead(measure, map(results, contest.pairs()), parallel.helpers()):
        for scores, image, temperatures in zip(contest.scores, *measured, strict=True):
            scores.images.append(image)
            if temperatures:
                scores.thermometry[image.name] = temperatures
        yield found


def pooled(contests: Sequence[Contest], source: str) -> Contest:
    """The scored sets of one folder, as one set."""
    scores = [
        Scores(
            each[0].protocol,
            [image for part in each for image in part.images],
            {name: found for part in each for name, found in part.thermometry.items()},
        )
        for each in zip(*(contest.scores for contest in contests), strict=True)
    ]
    return contests[0]._replace(source=source, scores=scores)


def summary(contests: Sequence[Contest]) -> list[list[str]]:
    """The papers' kind of table: a row for each model, and PSNR / SSIM for each set."""
    sources = list(dict.fromkeys(contest.source for contest in contests))
    titles = list(dict.fromkeys(contest.subset or contest.source for contest in contests))
    rows = [["Model", "Scale", "Parameters", "Multiply-adds", *(titles if len(titles) == len(sources) else sources)]]
    for first in range(0, len(contests), len(sources)):
        same_scale = contests[first : first + len(sources)]
        for index, model in enumerate(same_scale[0].contestants):
            means = [contest.scores[index].means() for contest in same_scale]
            rows.append(
                [label(model), f"×{model.scale}", *_cost(model), *(f"{m['psnr']:.2f} / {m['ssim']:.4f}" for m in means)]
            )
    return rows


def thermometry_table(contest: Contest) -> tuple[list[list[str]], str]:
    """A row for each model, and a note. There are no rows for pictures."""
    found = zip(contest.contestants, map(Scores.overall_thermometry, contest.scores), strict=True)
    rows = [[label(model), *overall.cells()] for model, overall in found if overall]
    note = "In the files' own units. The errors are means over the frames, and the other columns the worst frame's."
    if not contest.keep_readings:
        note += "\nNetworks are bare here. For what `jsr upscale` gives, score with --degradation=sensor."
    return rows and [["Thermometry", *thermometry.COLUMNS], *rows], note


def footnote(contests: Sequence[Contest]) -> str:
    from jsr.models import cost  # Here, so that scoring one model on a CPU does not wait for JAX.

    methods = dict.fromkeys(
        f"At ×{c.contestants[0].scale}: LR by {c.degradation}; protocol {c.scores[0].protocol.describe()}."
        for c in contests
    )
    exact = sum(scores.exact for contest in contests for scores in contest.scores)
    lines = [
        f"PSNR in dB / SSIM. Multiply-adds are for a {cost.COUNTED_SIZE[1]}×{cost.COUNTED_SIZE[0]} output.",
        *methods,
    ]
    return "\n".join(lines + [f"{exact} came back exactly; their infinite PSNR is left out of the mean."] * bool(exact))


def _cost(model: Contestant) -> tuple[str, str]:
    if isinstance(model, Foreign) and model.upscaler.parameters:
        return f"{model.upscaler.parameters:,}", ""
    if not isinstance(model, Network):
        return "", ""
    from jsr import models
    from jsr.models import cost

    count = cost.multiply_adds(model.config, *cost.COUNTED_SIZE) * (8 if model.self_ensemble else 1)
    return f"{models.count_parameters(model.config):,}", f"{count / 1e9:,.1f} G"
