"""Grids with a cell for each pixel: one, or several down the file."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from jsr.errors import InputError
from jsr.io import sensors
from jsr.io.raster import check_size
from jsr.io.tables.cells import TEXT, counts, is_axis
from jsr.io.tables.layout import Frame, Frames, Place
from jsr.io.tables.rows import NotATableError, Readings, Row, Rows, padded, refuse_text

_FEWEST_ROWS = 4  # Of a frame that has no title of its own.
_MOST_LOOKED_AT = 8  # Frames, when judging whether they are one picture.
_NUMBERED = re.compile(r"[^\W\d].*\d|\d.*[^\W\d]|\d:\d")


class _Parts(NamedTuple):
    """Where each frame starts among the rows of readings, and what marks that."""

    starts: list[int]
    label: str = ""  # "first" if a cell names the frame on its first row, or "each" if on every row.
    adjoin: bool = False


def find(rows: Rows, readings: Readings) -> Frames:
    indices = readings.indices
    if len(indices) < 2:
        raise NotATableError
    end = indices[-1] + 1
    while end < len(rows) and not rows.summary["texts"][end]:  # A last row that was cut short.
        end += 1
    parts = _by_first_column(rows, readings) or _by_breaks(rows, readings) or _by_repetition(rows, readings)
    starts = parts.starts if parts else [0]
    spans = [(indices[a], indices[b - 1] + 1) for a, b in itertools.pairwise([*starts, len(indices)])]
    if not parts:
        spans = [(indices[0], end)]
    note = ""
    if parts and _ends_early(rows.summary[indices], starts):
        note = f"its last frame, from line {rows.summary['line'][spans.pop()[0]]}, is cut short, and left out"
    elif parts:
        note = rows.cut_short_after(indices[-1])
    label = parts.label if parts else ""
    margin = _margin([rows[index] for index in range(*spans[0])], readings.axes or bool(label))
    spacing = _spacing(rows, indices)

    def above(index: int) -> list[Row]:
        return [rows[each] for each in range(spans[index - 1][1] if index else 0, spans[index][0])]

    def frame(index: int) -> Frame:
        block = [rows[each] for each in range(*spans[index])]
        values, written = _cut(rows, block, spans[index], margin)
        line = int(rows.summary["line"][spans[index - 1][1] - 1]) if index else None
        titles: list[list[str]] = []
        for row in [*above(index), block[0]]:
            titles += [[]] * (0 if line is None else min((row.line - line) // spacing - 1, 3))
            line = row.line
            if row is not block[0] and _is_title(row, readings.width):
                titles.append(row.cells)
        before = tuple(block[0].cells[:1]) if label else ()
        return Frame(
            values, written, Place(tuple(titles), before, (), label == "each", False, bool(parts and parts.adjoin))
        )

    return Frames(len(spans), frame, [row.cells for row in above(0)], note)


def _ends_early(summary: np.ndarray, starts: list[int]) -> bool:
    """Whether the frames are all alike, but for a last one that lacks rows or the end of its last row."""
    *heights, height = np.diff([*starts, len(summary)]).tolist()
    first, last = summary[: heights[0]], summary[starts[-1] :]
    if len(set(heights)) > 1 or height > heights[0] or (height > 1 and last["width"].max() != first["width"].max()):
        return False
    return height < heights[0] or last["length"][-1] < min(first["length"].min(), last["length"][:-1].min())


def _is_title(row: Row, width: int) -> bool:
    """A full row of names or numbers only labels the columns."""
    labels = len(row.cells) >= max(width, 5) or (len(row.cells) >= width and np.isfinite(row.values[1:]).all())
    return not labels and not row.cells[0].lower().startswith(("sep=", "```"))


def _spacing(rows: Rows, indices: np.ndarray) -> int:
    """The usual step from one row's line to the next. Some programs leave every second line empty."""
    steps = np.diff(rows.summary["line"][indices])
    return int(np.sort(steps)[(len(steps) - 1) // 2])


def _regular(starts: np.ndarray, total: int) -> list[int] | None:
    """The starts of frames of one height, of which the last may be cut short, if `starts` has them all."""
    present = set(starts.tolist())
    for height in starts[(starts >= _FEWEST_ROWS)][:3].tolist():
        if present.issuperset(range(height, total, height)):
            return list(range(0, total, height))
    return None


def _by_first_column(rows: Rows, readings: Readings) -> _Parts | None:
    """Frames whose first column names them, or numbers their rows."""
    firsts, keys, total = rows.firsts[readings.indices], rows.summary["key"][readings.indices], len(readings.indices)
    named = np.flatnonzero(firsts == TEXT)
    # FLIR Tools writes "Frame 1" before a frame's first row, and nothing before the others.
    if not np.isfinite(firsts).any() and 1 < len(named) <= total / 2 and named[0] == 0:
        return _Parts(named.tolist(), "first")
    changes = np.flatnonzero(np.diff(keys)) + 1
    starts, label = _regular(changes, total), "each"
    if not starts or len(starts) != len(changes) + 1:
        starts, label = _regular(np.flatnonzero(keys == keys[0]), total), ""
        if not starts or not counts(firsts[: starts[1]]):
            return None
    values = sensors.filled(rows.values(readings.indices[: 2 * starts[1]], readings.width))
    steps = np.abs(np.diff(values)).mean(0)
    stands_apart = firsts[0] == TEXT or steps[0] > 3 * np.median(steps)
    return _Parts(starts, label) if stands_apart and total >= 2 * starts[1] else None


def _by_breaks(rows: Rows, readings: Readings) -> _Parts | None:
    """Frames with titles or empty rows between them."""
    indices, total = readings.indices, len(readings.indices)
    titled = np.flatnonzero(np.diff(indices) > 1) + 1
    gaps = np.flatnonzero(np.diff(rows.summary["line"][indices]) > _spacing(rows, indices)) + 1
    breaks = np.union1d(titled, gaps)
    if not breaks.size:
        return None
    regular = _regular(breaks, total)
    # A title that has a number, such as the frame's or its time. Any other may be a stray remark.
    numbered = {
        start
        for start in titled.tolist()
        if any(
            _NUMBERED.search(" ".join(rows[each].cells)[:200]) for each in range(indices[start - 1] + 1, indices[start])
        )
    }
    if regular and set(titled.tolist()) <= set(regular):
        height = regular[1]
        values = sensors.filled(rows.values(indices[: 2 * height], readings.width))
        seam, unalike = sensors.difference(values[height - 1 : height + 1].T, 1), sensors.difference(values.T, height)
        # An empty row that strays into a picture leaves two parts that join, and are unalike.
        halves = total == 2 * height and (
            titled.size or (height, readings.width) in sensors.SHAPES or unalike < 3 * seam
        )
        if total > 2 * height or halves or unalike < seam / 2:
            return _Parts(regular)
    starts = [start for start in breaks.tolist() if start in numbered or _jumps(rows, readings, start)]
    return _Parts([0, *starts]) if starts and np.diff([0, *starts]).min() >= (2 if numbered else _FEWEST_ROWS) else None


def _jumps(rows: Rows, readings: Readings, start: int) -> bool:
    """Whether the scene changes far more across this break than between the rows around it."""
    near = readings.indices[max(start - 4, 0) : start + 4]
    steps = np.abs(np.diff(sensors.filled(rows.values(near, readings.width)), axis=0)).mean(1)
    place = min(start, 4) - 1
    return len(steps) > 2 and steps[place] > 2.5 * np.delete(steps, place).max()


def _by_repetition(rows: Rows, readings: Readings) -> _Parts | None:
    """A sensor's frames with nothing between them."""
    total = len(readings.indices)
    for height, width in sensors.SHAPES:
        if width == readings.width and total % height == 0 and total > height:
            values = sensors.filled(rows.values(readings.indices[: _MOST_LOOKED_AT * height], width))
            if sensors.folding(values.T, height) > sensors.CLEAR * (
                1 if total > 2 * width else 2
            ):  # Or it is a portrait.
                return _Parts(list(range(0, total, height)), adjoin=True)
    return None


def _margin(block: list[Row], labelled: bool) -> int:
    """How many columns on the left are empty, or only number, place or name the rows."""
    margin = max(min(next(place for place, cell in enumerate(row.cells) if cell.strip()) for row in block), labelled)
    while True:
        column, following = padded([row.values[margin : margin + 2] for row in block], 2).T
        unnamed = not any("".join(row.cells[margin : margin + 1]).strip() for row in block[1:])
        names = (column == TEXT).all() or (unnamed and column[0] == TEXT)
        if not (names or (counts(column) and not is_axis(following))):
            return margin
        margin += 1


def _cut(rows: Rows, block: list[Row], span: tuple[int, int], margin: int) -> tuple[np.ndarray, list[tuple[int, str]]]:
    for row in block:
        refuse_text(row, slice(margin, None))
    summary = rows.summary[span[0] : span[1]]
    widths, widest = summary["width"], block[summary["width"].argmax()]
    width = len(widest.cells)
    holed = [row for row in block if np.isnan(row.values[margin:]).any()]
    gaps = any(not cell.strip() for row in holed for cell in row.cells[margin:])
    # Empty cells at a row's end are holes in a table that has others, or where most rows run on to the same end.
    if not gaps and (np.ptp(summary["length"]) or np.median(widths) < width) and (short := widths < width).any():
        row = block[short.argmax()]
        raise InputError(f"line {row.line} has {len(row.cells)} values, but line {widest.line} has {width}")
    lines = summary["line"]
    if gaps:  # Then a row of nothing but separators is a row of holes, and not a spacer.
        ruled = np.asarray(rows.ruled)
        lines = np.union1d(lines, ruled[slice(*np.searchsorted(ruled, lines[[0, -1]]))])
    if len(lines) < 2 or width - margin < 2 or len(lines) * width > 8 * widths.sum():
        raise NotATableError
    check_size(len(lines), width - margin)
    values = np.full((len(lines), width - margin), np.nan)
    for place, row in zip(np.searchsorted(lines, summary["line"]), block, strict=True):
        values[place, : max(len(row.values) - margin, 0)] = row.values[margin:]
    _refuse_cells_beside(np.isfinite(values), lines, widths - margin)
    return values, [(row.line, "\0".join(row.cells[margin:])) for row in block]


def _refuse_cells_beside(known: np.ndarray, lines: np.ndarray, widths: np.ndarray) -> None:
    """A few sums to the right of a table, past an empty column, are not pixels."""
    usual = int(np.median(widths))
    if 0 < usual < known.shape[1] and not known[:, usual].any() and known[:, usual:].any():
        line = lines[known[:, usual:].any(1).argmax()]
        raise InputError(f"line {line} has a number beside the table; move it above or below")
