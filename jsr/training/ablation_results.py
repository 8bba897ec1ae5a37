"""An ablation's results as CSV, Markdown and LaTeX, with its plots and crops."""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jsr import models, plots
from jsr.ablation.tables import Table
from jsr.evaluation import text_tables
from jsr.inference.holes import enlarge
from jsr.inference.previews import in_rows, save_picture
from jsr.io.files import local_copy, write_text
from jsr.models import cost
from jsr.training.ablation_runs import CROPS, Result

CSV, MARKDOWN, LATEX = "results.csv", "results.md", "results.tex"
CURVES, COSTS, PICTURE = "curves.png", "costs.png", "crops.png"
FILES = CSV, MARKDOWN, LATEX, CURVES, COSTS, PICTURE
_ZOOM = 4
_HEADER = ("Arm", "Parameters", "PSNR", "SSIM", "Difference", "EPI", "Multiply-adds", "Time", "Paper's PSNR")


class Row(NamedTuple):
    """Means over the seeds. A spread is their standard deviation, and one seed has none."""

    arm: str
    psnr: float
    ssim: float
    psnr_spread: float | None
    ssim_spread: float | None
    difference: float  # In PSNR, from the first arm.
    within_spread: bool | None
    seeds: int
    parameters: int
    paper_psnr: float | None
    epi: float
    multiply_adds: int  # This and the time are for an output of cost.COUNTED_SIZE.
    seconds: float


def summarise(table: Table, results: Sequence[Result]) -> list[Row]:
    rows: list[Row] = []
    for arm in table.arms:
        own = [result for result in results if result.run.arm.name == arm.name]
        scores = np.array([(result.psnr, result.ssim) for result in own])
        psnr, ssim = scores.mean(0).tolist()
        spread, ssim_spread = scores.std(0, ddof=1).tolist() if len(own) > 1 else (None, None)
        difference, within = psnr - (rows[0].psnr if rows else psnr), None
        if rows and spread is not None and math.isfinite(difference):
            within = abs(difference) <= math.hypot(spread, rows[0].psnr_spread or 0)
        config = own[0].run.config
        rows.append(
            Row(
                *(arm.name, psnr, ssim, spread, ssim_spread, difference, within, len(own)),
                parameters=models.count_parameters(config),
                paper_psnr=arm.paper_at(config.scale),
                epi=statistics.fmean(result.epi for result in own),
                multiply_adds=cost.multiply_adds(config, *cost.COUNTED_SIZE),
                seconds=statistics.median(result.seconds for result in own) * math.prod(cost.COUNTED_SIZE),
            )
        )
    return rows


def write(folder: Path, table: Table, results: Sequence[Result], test_source: str) -> str:
    """Returns the Markdown."""
    rows = summarise(table, results)
    cells = [list(_HEADER), *map(_cells, rows)]
    cells[1][4] = ""
    note = _note(table, results[0], rows[0].seeds, test_source)
    markdown = f"{text_tables.markdown(cells)}\n{text_tables.escape_markdown(note)}\n"
    write_text(folder / CSV, text_tables.csv([Row._fields, *rows]))
    write_text(folder / MARKDOWN, markdown)
    write_text(folder / LATEX, text_tables.latex(cells, note))
    histories = {arm.name: [r.history for r in results if r.run.arm.name == arm.name] for arm in table.arms}
    plots.save(plots.learning_curves(histories), folder / CURVES)
    points = {row.arm: (row.psnr, row.parameters, row.multiply_adds, row.seconds) for row in rows}
    plots.save(plots.quality_against_cost(points), folder / COSTS)
    _write_crops(folder / PICTURE, results[: len(rows)])
    return markdown


def _write_crops(path: Path, first_seed: Sequence[Result]) -> None:
    panels: dict[str, np.ndarray] = {}
    for result in first_seed:
        if not math.isnan(result.psnr):
            with local_copy(result.run.folder / CROPS) as copy, np.load(copy) as crops:
                truth, bicubic, own = (enlarge(crop, _ZOOM) for crop in crops.values())
            panels = {"The truth": truth, "Plain bicubic": bicubic} | panels | {result.run.arm.name: own}
    if panels:
        save_picture(in_rows(panels, panels["The truth"]), path)


def _cells(row: Row) -> list[str]:
    def with_spread(mean: float, spread: float | None, digits: int) -> str:
        return (
            "diverged"
            if math.isnan(mean)
            else f"{mean:.{digits}f}" + (f" ± {spread:.{digits}f}" if spread is not None else "")
        )

    return [
        row.arm,
        f"{row.parameters:,}",
        with_spread(row.psnr, row.psnr_spread, 3),
        with_spread(row.ssim, row.ssim_spread, 4),
        "" if math.isnan(row.difference) else f"{row.difference:+.3f}" + " ≈" * bool(row.within_spread),
        "" if math.isnan(row.epi) else f"{row.epi:.4f}",
        f"{row.multiply_adds / 1e9:,.1f} G",
        "" if math.isnan(row.seconds) else f"{row.seconds * 1e3:,.0f} ms",
        "" if row.paper_psnr is None else f"{row.paper_psnr:.{2 + (round(row.paper_psnr, 2) != row.paper_psnr)}f}",
    ]


def _note(table: Table, first: Result, seeds: int, test_source: str) -> str:
    config, side = first.run.config, first.run.config.data.lr_patch
    budget = f"{config.train.steps:,} steps of {config.train.batch_size} patches of {side}×{side}"
    spread = (
        f"± is the standard deviation over {seeds} seeds. ≈ marks a difference from the first arm that lies inside "
        "the two arms' combined spread."
        if seeds > 1
        else "One seed gives no spread, so no difference here is known to be more than noise."
    )
    height, width = cost.COUNTED_SIZE
    costs = f" Multiply-adds and time are for a {width}×{height} output, each by the fastest back end that suits it."
    paper = f" The paper's figures are from its full training, on other data: {table.paper}." if table.paper else ""
    return f"×{config.scale}, {budget}, scored on {test_source or 'the validation frames'}. {spread}{costs}{paper}"
