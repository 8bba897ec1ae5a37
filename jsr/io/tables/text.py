"""Tables in text, with any of the usual separators."""

import codecs
import collections
import contextlib
import csv
import heapq
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from jsr.errors import InputError
from jsr.io.raster import Raster
from jsr.io.tables.cells import SPREADSHEET_ERROR, TEXT, value_of, values_of
from jsr.io.tables.layout import Style, lay_out, style_of
from jsr.io.tables.pages import pages_of
from jsr.io.tables.rows import NotATableError, Rows

_SEPARATORS = ("\t", ";", "|", ",", " ")
_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LONGEST_LINE = 30_000_000
_LIST = re.compile(r"\[\s*-?[\d.]+[, ]|^[-\d.,\s]*\]+,?\s*$")  # As programs print one, perhaps over several lines.
# Before a row's first number, as in "12:00:01.250 -> 20.5,20.7" from a serial monitor.
_LABEL = re.compile(r"([^\t]{1,40}?(?:->|[:=](?=\s)|(?=\t)))\s*(-?\d+(?:\.\d+)?|-?\d+,\d+(?=;))(?=[,;] ?-?\d)")


def is_text(head: bytes) -> bool:
    return head[:2] in _UTF16 or b"\0" not in head


def read(path: Path) -> Sequence[Raster]:
    with path.open("rb") as file:
        encoding = _UTF16.get(file.read(2), "utf-8")
    with _open(path, "r", encoding) as file:
        bom = "\ufeff" * (file.read(1) == "\ufeff")
        separator = _find_separator(_lines(file))
        newline = "\r\n" if "\r\n" in (file.newlines or ()) else "\n"
        rows = Rows(_split(line, separator) for line in _lines(file))
    return pages_of(rows, Style(separator, newline, encoding, bom))


def _open(path: Path, mode: Literal["r", "w"], encoding: str) -> io.TextIOWrapper:
    """Titles in a code page pass through as they are."""
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    return path.open(mode, encoding=encoding, errors=errors, newline="")


def _lines(file: io.TextIOWrapper) -> Iterator[str]:
    file.seek(0)
    while line := file.readline(_LONGEST_LINE):
        if "\0" in line:
            raise InputError("it is not plain text; if it is a table, save it as UTF-8")
        if len(line) == _LONGEST_LINE:
            raise NotATableError(f"it has a line of over {_LONGEST_LINE:,} characters, and so is no table")
        yield line.rstrip("\r\n").removeprefix("\ufeff")


def _split(line: str, separator: str) -> list[str]:
    if line.startswith("#") and not SPREADSHEET_ERROR.match(line) and not re.match(r"#\s*[^\W\d]", line):
        return [line]  # A comment, whose numbers are not readings.
    if ("[" in line or "]" in line) and _LIST.search(line):
        line = re.sub(r'"?\[|\]"?', "", line)
    if separator == " ":
        return line.split()
    if (label := _LABEL.match(line)) and separator not in label[1] and line[label.end() :].startswith(separator):
        line = label[1] + separator + line[label.start(2) :]
    if '"' in line or " " in line:
        with contextlib.suppress(csv.Error):  # An endless field: this is not the separator, or not a row of the table.
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def _find_separator(lines: Iterable[str]) -> str:
    """The one that splits a sample of the lines into the most numbers, and the least text."""
    last: collections.deque[str] = collections.deque(maxlen=9)  # Titles may be longer than a small table's rows.

    def noted(line: str) -> str:
        last.extend([line] * bool(line))
        return line

    sample = [line[:4000] for line in (*heapq.nlargest(9, map(noted, lines), key=len), *last)]

    def fit(separator: str) -> int:
        rows = [values_of(cells, "\0".join(cells)) for line in sample if (cells := _split(line, separator))]
        tallies = [(np.isfinite(values).sum(), (values[1:] == TEXT).sum()) for values in rows]
        return sum(numbers for numbers, texts in tallies if numbers > 1 and texts <= numbers // 8)

    return max(_SEPARATORS, key=fit)


def write(path: Path, pages: Sequence[Raster]) -> None:
    with contextlib.ExitStack() as stack:
        for index, page in enumerate(pages):
            style = style_of(page)
            if not index:
                file = stack.enter_context(_open(path, "w", style.encoding))
                file.write(style.bom)
            separator = style.separator or ("," if path.suffix.lower() == ".csv" else "\t")
            decimal = style.decimal if style.separator else "."
            block = lay_out(page, index, len(pages), starts=not index)
            file.writelines(_joined(cells, separator) + style.newline for cells in block.titles)
            cell = _number_format(page.pixels.dtype, style.decimals) + block.suffix
            cell = f'"{cell}"' if decimal == separator else cell
            for before, values, after in block.rows:
                text = "\0".join([cell] * len(values)) % tuple(values.tolist())
                text = text.replace(".", decimal).replace(f"nan{block.suffix}", "NaN").replace("\0", separator)
                left, right = _joined([*before, "0"], separator)[:-1], _joined(["0", *after], separator)[1:]
                file.write(left + text + right + style.newline)


def _number_format(dtype: np.dtype, decimals: int | None) -> str:
    if dtype.kind != "f":
        return "%d"
    # Past 14 digits, printing takes three times as long.
    return f"%.{decimals}f" if decimals else "%.9g" if dtype.itemsize <= 4 else "%.14g"


def _joined(cells: list[str], separator: str) -> str:
    """The cells as a line, in which no text can become a spreadsheet's formula."""
    if len(cells) == 1 and cells[0].startswith("#") and not re.search(r"[,;\t]\s*\"?[-+=@]", cells[0]):
        return cells[0]
    text = io.StringIO()
    safe = [f"'{cell}" if re.match(r"\s*[-+=@]", cell) and value_of(cell) == TEXT else cell for cell in cells]
    csv.writer(text, delimiter=separator, lineterminator="\r\n").writerow(safe)
    return text.getvalue()[:-2]
