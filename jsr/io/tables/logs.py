"""Logs with a whole frame in each row, perhaps under a header and beside a time and other readings."""

import collections
import math
import re
from typing import NamedTuple

import numpy as np

from jsr.errors import InputError
from jsr.io import sensors
from jsr.io.sensors import Shape
from jsr.io.tables import titles
from jsr.io.tables.cells import TEXT
from jsr.io.tables.layout import Frame, Frames, Heading, Place
from jsr.io.tables.rows import Readings, Row, Rows, padded, refuse_text

_FEWEST_PIXELS = 16
_MOST_OTHERS = 8  # Columns beside the pixels, where no header tells them apart.
_DIGITS = re.compile(r"([0-9]{1,9})")
_CLOCK = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d{8}[_T]\d")
_TIME_NAME = re.compile(r"time|date|stamp|frame|zeit|epoch|elapsed|millis|^\W*(?:t|ts|ms|sec\w*)\b", re.IGNORECASE)
_PIXEL_NAME = re.compile(r"(?:^|[\W_])(?:p|px|pix|pixel)[\W_]*\{pixel", re.IGNORECASE)


class _Names(NamedTuple):
    """The columns that a header numbers, such as `p0` to `p767`, or `r0c0` to `r23c31`."""

    columns: np.ndarray  # In the order of the pixels.
    name: str
    first: int
    shape: Shape | None


def find(rows: Rows, readings: Readings) -> Frames | None:
    """The frames, if this is a log and not a grid."""
    indices, width = readings.indices, readings.width
    if width < _FEWEST_PIXELS or not len(indices):
        return None
    indices = indices[(rows.summary["numbers"][indices] > 0).argmax() :]  # A row of units may be all dashes.
    headers = [rows[index] for index in range(max(indices[0] - 3, 0), indices[0])]
    names, header = next(((found, row) for row in headers[::-1] if (found := _names(row))), (None, None))
    lengths = rows.summary["length"][indices]
    if header and names and not width <= len(header.cells) <= lengths.max():
        names = header = None  # Its names do not stand above their columns.
    sample = [rows[index] for index in indices[sensors.sampled(len(indices))]]
    sample = [row for row in sample if len(row.cells) >= width] or sample
    width = len(header.cells) if header else width
    values = padded([row.values for row in sample], width)
    candidates = names.columns if names else np.flatnonzero((values == TEXT).mean(0) <= 0.5)
    keys = rows.summary["key"][indices]
    if ((keys != keys[0]).argmax(), len(candidates)) in sensors.SHAPES:
        return None  # Each time stands beside all the rows of a grid.
    others = np.setdiff1d(np.arange(width), candidates)
    timed = not readings.axes or bool(header and _TIME_NAME.search(header.cells[0]))
    timed = timed and _is_timed(sample, values, others, header, len(indices))

    columns, shape = candidates, names.shape if names else None
    if not shape:
        stated = titles.stated_size(rows[index].cells for index in range(indices[0]))
        if stated and math.prod(stated) > len(candidates):
            return None
        named = bool(names and _PIXEL_NAME.search(names.name))
        columns, shape = _find_pixels(values, candidates, len(indices), timed, named, stated)
    if shape:
        return _frames(rows, readings._replace(indices=indices), columns, shape, by_name=bool(names))
    if timed and len(np.unique(keys)) > len(indices) / 2:
        raise InputError(
            f"it has a time on each row, but its {len(candidates)} columns of numbers make no frame of a known size; "
            'state the size in rows above them, such as "width,32" and "height,24"'
        )
    return None


def _names(row: Row) -> _Names | None:
    parts = [_DIGITS.split(cell.strip()) for cell in row.cells]
    stems = [tuple(each[::2]) for each in parts]
    ((stem, size),) = collections.Counter(stems).most_common(1)
    if size < _FEWEST_PIXELS or len(stem) < 2:
        return None
    columns = np.array([column for column, own in enumerate(stems) if own == stem])
    numbers = np.array([list(map(int, parts[column][1::2])) for column in columns])
    varying = [place for place in range(numbers.shape[1]) if np.ptp(numbers[:, place])]
    if len(varying) not in (1, 2):
        return None
    if len(varying) == 2 and re.search(
        r"(?:x|(?<![a-z])c|col|column)[\W_]*$", stem[varying[0]].lower().replace("px", "")
    ):
        varying.reverse()
    places = numbers[:, varying] - numbers[:, varying].min(0)
    sides = (places.max(0) + 1).tolist()
    if math.prod(sides) != size or len(np.unique(places, axis=0)) != size:
        return None
    columns = columns[np.lexsort(places.T[::-1])]
    pieces = [_literal(piece) for piece in parts[columns[0]]]
    for place, field in zip(varying, ("pixel",) if len(varying) == 1 else ("row", "column"), strict=True):
        pieces[2 * place + 1] = f"{{{field}:0{len(pieces[2 * place + 1])}}}"
    shape = (sides[0], sides[1]) if len(sides) == 2 else None
    return _Names(columns, "".join(pieces), int(numbers[:, varying].min()), shape)


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _is_timed(sample: list[Row], values: np.ndarray, others: np.ndarray, header: Row | None, count: int) -> bool:
    """Whether a column holds times: by its name, by how they are written, or as numbers that rise far from the rest."""
    for column in others[: 2 * _MOST_OTHERS]:
        if header and _TIME_NAME.search(header.cells[column]):
            return True
        if all(_CLOCK.search("".join(row.cells[column : column + 1])) for row in sample):
            return True
    levels = sensors.filled(values)
    rising = (np.diff(levels, axis=0) > 0).all(0)
    if len(values) > 2 and rising.mean() > 0.25:
        return False
    steps = np.abs(np.diff(levels))
    least = np.median(steps.mean(0)) * (5 if len(values) >= 8 else 50)
    # Row numbers rise too, and a picture may have them.
    numbered = np.isin(values[0], (0, 1)) & (values == values.round()).all(0) & (values[-1] < count + 1)
    times = rising & ~numbered & np.isfinite(values).all(0)
    return any(times[end] and np.median(steps[:, end]) > least > 0 for end in (0, -1))


def _find_pixels(
    values: np.ndarray, candidates: np.ndarray, count: int, timed: bool, named: bool, stated: Shape | None
) -> tuple[np.ndarray, Shape | None]:
    """The columns that are pixels, and the shape that they make."""
    levels = sensors.filled(values[:, candidates])
    total = len(candidates)
    fitting = [
        shape
        for shape in ([stated] if stated else sensors.SHAPES)
        if 0 <= total - math.prod(shape) <= min(_MOST_OTHERS, total // 8)
    ]
    if fitting and (stated or not named):
        height, width = max(fitting, key=math.prod)
        spans = [slice(start, start + height * width) for start in range(total - height * width + 1)]

        noise = np.log(np.abs(np.diff(levels, axis=0)).sum(0) + 1e-9)
        oddness = np.abs(noise - np.median(noise)).clip(1.5, 3)

        def misfit(span: slice) -> float:
            """A stray column makes a spike and flickers unlike a pixel. A frame that is out of step has an edge."""
            frames = levels[:, span].reshape(-1, height, width)
            roughness = sum(np.square(np.diff(frames, axis=axis)).mean() for axis in (1, 2))
            return math.log(roughness + 1e-30) + oddness[span].sum() / 5

        spans = [min(spans, key=misfit)]
        if stated:
            return candidates[spans[0]], stated
    else:
        spans = [slice(None), *[slice(1, None), slice(-1)] * (timed and not named)]
    for span in spans:
        sure = timed or (named and not 0.5 < count / total < 2)
        if total >= _FEWEST_PIXELS and (shape := sensors.frame_shape(levels[:, span], count, sure)):
            return candidates[span], shape
    return candidates, None


def _frames(rows: Rows, readings: Readings, columns: np.ndarray, shape: Shape, by_name: bool) -> Frames:
    indices, start, end = readings.indices, int(columns.min()), int(columns.max()) + 1
    summary = rows.summary[indices]
    # Without a header, only a row's length shows that its cells are in their places.
    whole = (summary["length"] >= max(end, readings.width)) & (by_name | (summary["width"] <= readings.width))
    # A capture of a serial port starts and ends in the middle of a row.
    broken = np.flatnonzero(~whole)
    if (inner := broken[(broken > 0) & (broken < len(whole) - 1)]).size or not whole.any():
        row = summary[(inner if inner.size else broken)[0]]
        raise InputError(f"line {row['line']} has {row['width']} values, but most lines have {readings.width}")
    first, last = (-1 if whole[0] else indices[0]), indices[-1]
    indices = indices[whole]
    beside = np.setdiff1d(np.arange(start, end), columns).tolist()
    order = columns.tolist()

    def heading(row: Row) -> list[str] | Heading:
        if len(row.cells) < len(columns):
            return row.cells
        names = _names(row)
        own = names.columns if names and len(names.columns) >= len(columns) else columns
        cells, taken = row.cells + [""] * (end - len(row.cells)), set(own.tolist())
        texts = {cells[column].strip() for column in taken}
        name = names.name if names else _literal(texts.pop()) if len(texts) == 1 else "" if "" in texts else "p{pixel}"
        after = [cell for column, cell in enumerate(cells) if column > own.min() and column not in taken]
        return Heading(cells[: own.min()], name, names.first if names else 0, after, len(own) - len(columns))

    def frame(index: int) -> Frame:
        row = rows[indices[index]]
        cells = row.cells + [""] * (end - len(row.cells))
        refuse_text(row, columns[columns < len(row.cells)])
        between = range((indices[index - 1] if index else first) + 1, indices[index])
        above = tuple(heading(rows[each]) for each in between)
        after = (*(cells[column] for column in beside), *cells[end:])
        place = Place(above, tuple(cells[:start]), after, in_row=True)
        values = padded([row.values], end)[0, columns].reshape(shape)
        return Frame(values, [(row.line, "\0".join([cells[column] for column in order]))], place)

    above = [[row.name] if isinstance(row, Heading) else row for row in frame(0).place.above]
    notes = [f"each row is read as a frame of {shape[1]}×{shape[0]}"]
    notes += [f"line {summary['line'][each]} is cut short, and left out" for each in broken]
    notes.append(rows.cut_short_after(last))
    return Frames(len(indices), frame, above, "; ".join(filter(None, notes)))
