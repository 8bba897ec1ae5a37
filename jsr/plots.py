"""Figures, for notebooks and for the commands. Each is a Matplotlib figure, made without a window."""

import io
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import figure, ticker

from jsr.inference.inside import BlockView, GroupView
from jsr.io.files import as_path, whole_or_nothing

type History = Sequence[Mapping[str, Any]]

_MOST_MAPS = 20


class Figure(figure.Figure):
    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), dpi=110, layout="constrained")

    def _repr_png_(self) -> bytes:
        """A notebook shows it without pyplot."""
        self.savefig(encoded := io.BytesIO(), format="png")
        return encoded.getvalue()


def save(plot: Figure, path: str | os.PathLike[str]) -> None:
    with whole_or_nothing(as_path(path)) as partial:
        plot.savefig(partial)


def history(rows: History) -> Figure:
    """One run's learning curves."""
    return learning_curves({"": [rows]})


@matplotlib.rc_context({"text.parse_math": False})  # An arm's name is text, with or without dollar signs.
def learning_curves(arms: Mapping[str, Sequence[History]]) -> Figure:
    """Each arm's mean over its runs, in a band from their lowest to their highest."""
    plot = Figure(11, 4)
    lines = {}
    for axes, key, title in zip(
        plot.subplots(1, 2), ("psnr", "val_psnr"), ("Training patches", "Validation"), strict=True
    ):
        for number, (name, runs) in enumerate(arms.items()):
            curves = [
                {row["step"]: row[key] for row in run if row.get(key) is not None and row.get("phase") != "localiser"}
                for run in runs
            ]
            steps = sorted(set(curves[0]).intersection(*curves))
            values = np.array([[curve[step] for step in steps] for curve in curves])
            (lines[name],) = axes.plot(steps, values.mean(0), marker="." if len(steps) < 30 else "", color=f"C{number}")
            axes.fill_between(steps, values.min(0), values.max(0), color=f"C{number}", alpha=0.15, linewidth=0)
        axes.set(title=title, xlabel="Step", ylabel="PSNR (dB)")
        axes.grid(alpha=0.3)
    if len(arms) > 1:
        plot.legend(list(lines.values()), list(lines), loc="outside right upper")
    return plot


@matplotlib.rc_context({"text.parse_math": False})
def quality_against_cost(arms: Mapping[str, tuple[float, float, float, float]]) -> Figure:
    """Each arm's PSNR against its parameters, multiply-adds and seconds."""
    plot, dots = Figure(12, 4), {}
    titles = ("Parameters", "Multiply-adds", "Seconds")
    for column, (axes, title) in enumerate(zip(plot.subplots(1, 3, sharey=True), titles, strict=True), 1):
        for number, (name, values) in enumerate(arms.items()):
            marker = "osD^vP*Xph"[number % 10]
            (dots[name],) = axes.plot(values[column], values[0], marker, markersize=8, color=f"C{number}")
        axes.set(xlabel=title, ylabel="PSNR (dB)" if column == 1 else "")
        if np.isfinite([values[0] for values in arms.values()]).any():
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(ticker.EngFormatter())
            axes.xaxis.set_minor_formatter(ticker.NullFormatter())
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        axes.grid(alpha=0.3)
    plot.legend(list(dots.values()), list(dots), loc="outside right upper")
    return plot


def blocks(frame: np.ndarray, views: Sequence[BlockView]) -> Figure:
    """LDASRNet: how each block weighs its branches, and its attention map."""
    maps = {f"Block {n}": view.attention for n, view in enumerate(views, 1) if view.attention is not None}
    plot, top = _with_maps(frame, maps, "Mean gain of the attention, each on its own scale")
    for number, view in enumerate(views, 1):
        for side, (name, weight) in enumerate(view.weights.items()):
            colour = f"C{('attention', 'plain', 'channel', 'pixel', 'sequential').index(name)}"
            top[1].bar(number + 0.4 * (side - (len(view.weights) - 1) / 2), weight, 0.4, color=colour, label=name)
    top[1].set(title="Weights of the branches", xlabel="Block", xticks=range(1, len(views) + 1, len(views) // 32 + 1))
    handles = dict(zip(*top[1].get_legend_handles_labels()[::-1], strict=True))
    top[1].legend(handles.values(), handles, loc="upper left", bbox_to_anchor=(1, 1))
    return plot


def attention(frame: np.ndarray, views: Sequence[GroupView], column: int, row: int) -> Figure:
    """LNLCN: where one pixel attends, in each group and on average."""
    maps = {f"Group {number}": view * view.size for number, view in enumerate(views, 1)}
    plot, top = _with_maps(frame, maps, "Attention over its mean, each on its own scale")
    plot.colorbar(top[1].imshow(np.mean(list(maps.values()), 0), cmap="viridis"), ax=top[1])
    top[1].set(title=f"Where pixel ({column}, {row}) attends: the mean of the groups")
    for axes in top:
        axes.plot(column, row, "o", markersize=11, markerfacecolor="none", markeredgecolor="red", markeredgewidth=2)
    return plot


def _with_maps(frame: np.ndarray, maps: Mapping[str, np.ndarray], title: str) -> tuple[Figure, Any]:
    """The frame and one free pair of axes, above a grid of maps."""
    names = list(maps)[:: math.ceil(len(maps) / _MOST_MAPS) or 1]
    rows = max(math.ceil(len(names) / 4), 1)
    height = rows * (0.4 + 2.3 * min(frame.shape[0] / frame.shape[1], 1.5))
    plot = Figure(12, 3.6 + height)
    upper, lower = np.ravel(plot.subfigures(2, 1, height_ratios=(3.6, height)))  # type: ignore[arg-type]
    top = upper.subplots(1, 2)
    shades = (frame - frame.min()) / (np.ptp(frame) or 1)
    top[0].imshow(shades if frame.shape[2] == 3 else shades[..., 0], cmap="inferno")
    top[0].set(title="Input")
    lower.suptitle(title if maps else "No block has pixel attention")
    for place, name in enumerate(names, 1):
        axes = lower.add_subplot(rows, 4, place, title=name, xticks=[], yticks=[])
        low, high = np.percentile(maps[name], (0.5, 99.5))
        lower.colorbar(axes.imshow(maps[name], cmap="viridis", vmin=low, vmax=high), ax=axes, shrink=0.8)
    return plot, top
