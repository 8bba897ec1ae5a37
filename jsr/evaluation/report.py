"""A comparison as one self-contained HTML page, and its scores as CSV."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from jsr.data.sources import Pair
from jsr.errors import InputError
from jsr.evaluation import comparison, text_tables
from jsr.evaluation.comparison import Contest
from jsr.evaluation.thermometry import Thermometry
from jsr.inference.holes import enlarge
from jsr.inference.previews import PALETTE, busiest_window, paint, shown_range
from jsr.io.files import write_text
from jsr.units import collapse_grey

PAGE, SCORES = "index.html", "scores.csv"
MOST_PICTURED = 24  # Of each set, evenly spaced. The tables list every image.
_COLUMNS = ("model", "scale", "data", "image", "psnr", "ssim", "epi")
_BEGINNINGS = {PAGE: '<!doctype html>\n<meta name="generator" content="jsr">', SCORES: ",".join(_COLUMNS)}


class Report:
    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"--report is the file {folder}; give a folder.")
        for name, beginning in _BEGINNINGS.items():
            if (path := folder / name).exists() and not path.read_bytes().replace(b"\r", b"").startswith(
                beginning.encode()
            ):
                raise InputError(f"{path} is not from an earlier report, and would be replaced; give another --report.")
        self._folder = folder
        self._cards: dict[int, list[dict[str, Any]]] = {}

    def add(self, contest: Contest, pair: Pair, results: Sequence[np.ndarray]) -> None:
        """Called for each pair, once it is scored."""
        index, count = len(contest.scores[0].images) - 1, len(contest.names)
        if index * MOST_PICTURED % count < MOST_PICTURED:
            self._cards.setdefault(id(contest), []).append(_card(pair, results) | {"index": index})

    def write(self, contests: Sequence[Contest]) -> None:
        rows = [
            (comparison.label(model), model.scale, contest.source, *image[:4], *scores.thermometry.get(image.name, ()))
            for contest in contests
            for model, scores in zip(contest.contestants, contest.scores, strict=True)
            for image in scores.images
        ]
        extra = Thermometry._fields * any(len(row) > len(_COLUMNS) for row in rows)
        rows = [(*row, *[""] * (len(_COLUMNS + extra) - len(row))) for row in rows]
        write_text(self._folder / SCORES, text_tables.csv([_COLUMNS + extra, *rows]))
        pages = jinja2.Environment(loader=jinja2.PackageLoader("jsr.evaluation", "."), autoescape=True)
        page = pages.get_template("report.html").render(
            table=comparison.summary(contests),
            footnote=comparison.footnote(contests),
            sections=[(c, [*map(comparison.label, c.contestants)], self._cards[id(c)]) for c in contests],
            thermometry=comparison.thermometry_table,
            palette=_embedded(Image.fromarray(PALETTE.astype(np.uint8)[None])),
        )
        write_text(self._folder / PAGE, page)


def _card(pair: Pair, results: Sequence[np.ndarray]) -> dict[str, Any]:
    """The busiest part of the pair, with every view on one scale of values, and every error map on another."""
    window, scale = busiest_window(pair.hr), len(pair.hr) // len(pair.lr)
    colour = collapse_grey(pair.hr).shape[2] == 3
    low, high = shown_range(pair.hr if colour else pair.hr[window][..., :1])
    views = [image[window] for image in (enlarge(pair.lr, scale), *results, pair.hr)]
    errors = [np.abs(np.subtract(view, views[-1], dtype=np.float64)).mean(2) for view in views[1:-1]]
    worst = float(np.percentile(errors, 99.5)) or 1.0
    return {
        "name": pair.name,
        "corner": (window[1].start, window[0].start),
        "views": [_embedded(paint(view if colour else view[..., 0], low, high)) for view in views],
        "values": None if colour else (f"{low:.5g}", f"{high:.5g}"),
        "errors": [_embedded(paint(error, 0, worst)) for error in errors],
        "worst": f"{worst:.3g}",
    }


def _embedded(picture: Image.Image) -> str:
    # A palette picture takes a third of the room, and loses nothing.
    (picture.quantize() if picture.getcolors(256) else picture).save(encoded := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(encoded.getvalue()).decode()}"
