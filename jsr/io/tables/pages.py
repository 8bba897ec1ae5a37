"""Rows as pages: their frames, checked for numbers that could be read in two ways."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

import numpy as np

from jsr.errors import InputError
from jsr.io.raster import Raster, Recording
from jsr.io.tables import grids, logs, titles
from jsr.io.tables.cells import SUFFIX
from jsr.io.tables.layout import Frame, Style
from jsr.io.tables.rows import Rows, find_readings

_EXPONENT = re.compile(r"[\d.,][eE]")
_FEWEST_DECIMALS, _MOST_DECIMALS = 3, 9


@np.errstate(all="ignore")  # Differences of absurd numbers overflow.
def pages_of(rows: Rows, style: Style) -> Sequence[Raster]:
    readings = find_readings(rows)
    frames = logs.find(rows, readings) or grids.find(rows, readings)
    first = frames.frame(0)
    style, whole = _notation((frames.frame(index) if index else first for index in range(frames.total)), style)
    _refuse_ambiguous(first, style)
    style = dataclasses.replace(style, unit=titles.unit_of(style.suffix) or titles.stated_unit(frames.titles))

    def page(frame: Frame) -> Raster:
        pixels = (frame.values.astype(np.int32) if whole else frame.values)[..., None]
        own = dataclasses.replace(style, place=frame.place)
        return Raster(pixels, unit=style.unit, note=frames.note, style={"table": own})

    return [page(first)] if frames.total == 1 else Recording(frames.total, lambda index: page(frames.frame(index)))


def _notation(frames: Iterable[Frame], style: Style) -> tuple[Style, bool]:
    """How the numbers are written, and whether all are whole. Every frame is read, so that a fault shows at once."""
    marks: dict[str, int] = {}
    suffixes, decimals, fits = set(), _FEWEST_DECIMALS, True
    for frame in frames:
        fits = fits and bool((np.abs(frame.values) < 2**31).all())
        for line, text in frame.written:
            marks = {mark: line for mark in ".," if mark in text} | marks
            if ("e" in text or "E" in text) and _EXPONENT.search(text):
                decimals, fits = _MOST_DECIMALS + 1, False
            while marks and decimals <= _MOST_DECIMALS and re.search(rf"[.,][0-9]{{{decimals + 1}}}", text):
                decimals += 1
            ends = (text.partition("\0")[0], text.rpartition("\0")[2])
            suffixes |= {match[0] for cell in ends if (match := SUFFIX.search(cell.strip()))}
    if len(marks) > 1:
        raise InputError(
            f"line {marks['.']} has a decimal point and line {marks[',']} a comma; use one, and no digit grouping"
        )
    if len({titles.unit_of(suffix) for suffix in suffixes}) > 1:
        raise InputError(f"its cells have different units ({', '.join(map(repr, sorted(suffixes)))})")
    style = dataclasses.replace(
        style,
        decimal=next(iter(marks), "."),
        decimals=decimals if decimals <= _MOST_DECIMALS else None,
        suffix=min(suffixes, default=""),
    )
    return style, fits and not marks


def _refuse_ambiguous(frame: Frame, style: Style) -> None:
    values = frame.values
    if any(mark in text for _, text in frame.written for mark in ".,"):
        if style.separator and _looks_grouped(cell.strip() for _, text in frame.written for cell in text.split("\0")):
            raise InputError(
                "its three digits after a mark may be decimals or thousands; export it without digit grouping"
            )
    elif style.separator == "," and _looks_split(values):
        raise InputError("commas seem to be both its separator and its decimal mark; export it with semicolons or tabs")
    if values.shape[1] == 3 and len(values) >= 12:
        columns, rows = (len(np.unique(values[:, axis])) for axis in (0, 1))
        if min(columns, rows) > 1 and columns * rows == len(values):
            raise InputError("it lists one pixel on each row; export it as a grid, with a cell for each pixel")


def _looks_grouped(cells: Iterable[str]) -> bool:
    """`999` beside `1,002`: every marked number has three more digits, and the plain ones are all far larger."""
    plain = False
    for cell in cells:
        if not re.fullmatch(r"[1-9][0-9]{2}|[1-9][0-9]?[.,][0-9]{3}", cell):
            return False
        plain = plain or len(cell) == 3
    return plain


def _looks_split(values: np.ndarray) -> bool:
    """`20,5,21,3` may be two readings. Then every second column is unlike its neighbours, and never negative."""
    if values.shape[1] % 2 or values.shape[1] < 8 or values.size < 64 or (values[:, 1::2] < 0).any():
        return False
    wholes, fractions = (np.abs(np.diff(values[:, start::2])).mean() for start in (0, 1))
    return bool(min(fractions, np.abs(np.diff(values)).mean()) > 3 * wholes + 0.5)
