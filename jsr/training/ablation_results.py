"""An ablation's results as CSV, Markdown and LaTeX, with the learning curves."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jsr import models, plots
from jsr.ablation.tables import Table
from jsr.evaluation import text_tables
from jsr.io.files import write_text
from jsr.training.ablation_runs import Result

FILES = CSV, MARKDOWN, LATEX, CURVES = "results.csv", "results.md", "results.tex", "curves.png"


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
        count = models.count_parameters(own[0].run.config)
        rows.append(Row(arm.name, psnr, ssim, spread, ssim_spread, difference, within, len(own), count, arm.paper))
    return rows


def write(folder: Path, table: Table, results: Sequence[Result], test_source: str) -> str:
    """Returns the Markdown."""
    rows = summarise(table, results)
    cells = [["Arm", "Parameters", "PSNR", "SSIM", "Difference", "Paper's PSNR"], *map(_cells, rows)]
    cells[1][4] = ""
    note = _note(table, results[0], rows[0].seeds, test_source)
    markdown = f"{text_tables.markdown(cells)}\n{text_tables.escape_markdown(note)}\n"
    write_text(folder / CSV, text_tables.csv([Row._fields, *rows]))
    write_text(folder / MARKDOWN, markdown)
    write_text(folder / LATEX, text_tables.latex(cells, note))
    histories = {arm.name: [r.history for r in results if r.run.arm.name == arm.name] for arm in table.arms}
    plots.save(plots.learning_curves(histories), folder / CURVES)
    return markdown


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
    paper = f" The paper's figures are from its full training, on other data: {table.paper}." if table.paper else ""
    return f"×{config.scale}, {budget}, scored on {test_source or 'the validation frames'}. {spread}{paper}"
