"""The rows of a file or a sheet, and which of them hold readings."""

import array
import tempfile
import threading
import weakref
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jsr.errors import InputError
from jsr.io.tables.cells import TEXT, counts, is_axis, values_of

_MOST_BYTES_IN_MEMORY = 16_000_000
_SUMMARY = np.dtype(
    [(name, np.int64) for name in ("start", "size", "line", "width", "length", "numbers", "texts", "key", "digest")]
)


class NotATableError(InputError):
    """Text with no block of numbers, such as a read-me file."""

    def __init__(self, message: str = "it holds no table of numbers, at least two rows by two columns") -> None:
        super().__init__(message)


class Row(NamedTuple):
    line: int
    cells: list[str]  # As written, without the empty ones at the end.
    values: np.ndarray  # Each cell's number, NaN or TEXT.


class Rows:
    """The rows that are not empty. A long file's wait on disk, and only their summary stays in memory.

    In `summary`, `length` counts the empty cells at the end and `width` does not. `key` is a hash of the first cell,
    and `digest` of the others.
    """

    def __init__(self, lines: Iterable[list[str]]) -> None:
        self._store = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._store.close)
        summary, firsts, self.ruled = array.array("q"), array.array("d"), array.array("q")
        for line, cells in enumerate(lines, 1):
            length = len(cells)
            while cells and not cells[-1].strip():
                cells.pop()
            if not cells:
                self.ruled.extend([line] * (length > 1))  # It is nothing but separators.
                continue
            text = "\0".join(cells)
            values = values_of(cells, text)
            start, size = self._store.tell(), self._store.write(values.tobytes() + text.encode(errors="surrogatepass"))
            numbers, texts = np.count_nonzero(np.isfinite(values)), np.count_nonzero(values == TEXT)
            key, digest = hash(cells[0]), hash(text[len(cells[0]) :])
            summary.extend((start, size, line, len(cells), length, int(numbers), int(texts), key, digest))
            firsts.append(values[0])
        self.summary, self.firsts = np.frombuffer(summary, _SUMMARY), np.frombuffer(firsts)

    def __len__(self) -> int:
        return len(self.summary)

    def __getitem__(self, index: int | np.integer) -> Row:
        start, size, line, width, *_ = self.summary[index].item()
        with self._lock:
            self._store.seek(start)
            stored = self._store.read(size)
        cells = stored[8 * width :].decode(errors="surrogatepass").split("\0")
        return Row(line, cells, np.frombuffer(stored, np.float64, width))

    def cut_short_after(self, index: int) -> str:
        """A note, if the file goes on past this row and ends in a stub of numbers."""
        stub = index + 1 < len(self) and not self.summary["texts"][-1]
        return f"line {self.summary['line'][-1]} is cut short, and left out" if stub else ""

    def values(self, indices: Iterable[int], width: int) -> np.ndarray:
        return padded([self[index].values for index in indices], width)


class Readings(NamedTuple):
    indices: np.ndarray  # Of the rows that hold them.
    width: int  # Of most of those rows.
    axes: bool  # The first column only places each row.


def padded(rows: list[np.ndarray], width: int) -> np.ndarray:
    """The rows as one array, cut to this width or filled out to it with holes."""
    values = np.full((len(rows), width), np.nan)
    for target, row in zip(values, rows, strict=True):
        target[: len(row)] = row[:width]
    return values


def find_readings(rows: Rows) -> Readings:
    widths, numbers, texts = (rows.summary[name] for name in ("width", "numbers", "texts"))
    numeric = widths[(numbers > 1) & (numbers > texts)]
    if not numeric.size:
        raise NotATableError
    width = int(np.bincount(numeric, numeric).argmax())
    # A row with a bad cell counts, so that it is reported and not taken for a title.
    long = (widths > 2 * texts) & ((numbers > 0) | (texts == 0))
    # A few numbers are a title, such as a frame's number and time, unless empty cells fill the row out.
    short = (texts == 0) & (widths > np.where((width >= 16) & (rows.summary["length"] < width), 7, 2))
    indices = np.flatnonzero(np.where(widths > width / 2, long, short))
    if len(indices) * width > 8 * widths[indices].sum():  # Holes would take far more memory than the file.
        raise NotATableError
    if len(indices) < 2:
        return Readings(indices, width, False)

    # A first row may only number or place the columns, and may come again above each frame.
    head, below = rows[indices[0]], rows[indices[1]].values
    repeats = rows.summary["digest"][indices] == rows.summary["digest"][indices[0]]
    under_head = indices[1 : 1 + np.argmax([*repeats[1:], True])]
    corner = head.values[0] == TEXT or not head.cells[0].strip()
    axes = corner and is_axis(head.values[1:]) and is_axis(rows.firsts[under_head])
    placed = np.flatnonzero(np.isfinite(head.values))
    numbered = counts(placed - placed[:1].sum()) and counts(head.values[placed])
    if axes or (numbered and not is_axis(below[placed[placed < len(below)]])):
        indices = indices[~repeats]
    return Readings(indices, width, bool(axes))


def refuse_text(row: Row, columns: slice | np.ndarray) -> None:
    if (found := np.arange(len(row.values))[columns][row.values[columns] == TEXT]).size:
        raise InputError(f"line {row.line} has {row.cells[found[0]].strip()[:30]!r} where a number should be")
