"""Tables in spreadsheets: .xlsx, and for reading also .xlsb, .xls and .ods."""

import contextlib
import datetime
import itertools
import json
import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jsr.errors import InputError, first_few
from jsr.io import zips
from jsr.io.chains import joined
from jsr.io.raster import Raster, Recording
from jsr.io.tables import sheets
from jsr.io.tables.layout import Style, lay_out, style_of
from jsr.io.tables.pages import pages_of
from jsr.io.tables.rows import NotATableError, Rows

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384

_OLD_EXCEL = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # Word's too, and that of any workbook with a password.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")
_MOMENTS: dict[str, tuple[Any, str]] = {
    r"\d{4}-\d\d-\d\d": (datetime.date, "yyyy-mm-dd"),
    r"\d\d:\d\d:\d\d(\.\d+)?": (datetime.time, "hh:mm:ss.000"),
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?": (datetime.datetime, "yyyy-mm-dd hh:mm:ss.000"),
}
_LATIN1 = {0xDC00 + byte: byte for byte in range(128, 256)}  # For the bytes of a title that were not UTF-8.


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(100)
    if head.startswith(_OLD_EXCEL):
        return path.suffix.lower() in (".xls", ".xlsx")
    return b"opendocument.spreadsheet" in head or zips.holds(path, "xl/workbook.*", ".xlsx")


def read_workbook(path: Path) -> Sequence[Raster]:
    """The frames of each sheet in turn. Sheets of notes and summaries are passed over."""
    if zips.is_zip(path):
        with zips.opened(path):  # It checks the declared sizes.
            pass
    found = dict(_sheets(path))
    sizes = {name: rows.summary["numbers"].sum() for name, rows in found.items()}
    largest = max(sizes.values(), default=0)
    parts = {}
    for name, rows in found.items():
        if sizes[name] >= min(max(64, largest / 100), largest):
            try:
                with contextlib.suppress(NotATableError):
                    parts[name] = pages_of(rows, Style(sheet=name))
            except InputError as error:
                raise InputError(f"in sheet {name!r}, {re.sub(r'\bline(s?)\b', r'row\1', str(error))}") from None
    if not parts:
        raise NotATableError
    pages = joined(list(parts.values()))
    passed = [name for name, rows in found.items() if len(rows) and name not in parts]
    note = f"sheets with no frame are left out: {first_few(passed)}" if passed else ""
    return Recording(len(pages), lambda index: pages[index].noting(note))


def _sheets(path: Path) -> Iterator[tuple[str, Rows]]:
    with tempfile.TemporaryFile() as printed:
        command = [sys.executable, "-P", sheets.__file__, str(path)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=printed, stderr=subprocess.PIPE, check=False)
        if done.returncode:
            raise InputError(_cause(done.stderr.decode(errors="replace")))
        printed.seek(0)
        name = ""
        for is_name, group in itertools.groupby(map(json.loads, printed), lambda line: isinstance(line, str)):
            if is_name:
                *_, name = group
            else:
                yield name, Rows(group)


def _cause(complaint: str) -> str:
    if "PasswordError" in complaint:
        return "it has a password; save a copy without one"
    if re.search("Cell limit|[Mm]emory", complaint):
        return "it is damaged, or has cells far outside its table; copy the table to a new workbook"
    return f"it is damaged ({complaint.strip().rpartition('\n')[2].split(': ', 1)[-1][:200] or 'it has no end'})"


def write_workbook(path: Path, pages: Sequence[Raster]) -> None:
    """Each page on the sheet that it came from. Other pages go down one sheet, and on to the next when it is full."""
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder, path.open("wb") as file:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        moments = {kind: book.add_format({"num_format": shown}) for kind, shown in _MOMENTS.values()}
        sheet, name, row = None, "", 0
        for index, page in enumerate(pages):
            style, (height, width, _) = style_of(page), page.pixels.shape
            rows = len(style.place.above) + 1 + height
            if rows > MOST_ROWS or len(style.place.before) + width > MOST_COLUMNS:
                raise InputError(f"a sheet cannot hold {width}×{height} cells; write .csv or .tif")
            if starts := (sheet is None or style.sheet != name or row + rows > MOST_ROWS):
                name, row = style.sheet, 0
                sheet = book.add_worksheet(_sheet_name(name, [each.name for each in book.worksheets()]))
            block = lay_out(page, index, len(pages), starts, MOST_COLUMNS)
            for before, values, after in itertools.chain(
                ((cells, np.empty(0), []) for cells in block.titles), block.rows
            ):
                for column, cell in itertools.chain(enumerate(before), enumerate(after, len(before) + len(values))):
                    _write_cell(sheet, row, column, cell, moments)
                _write_values(sheet, row, len(before), values, style.decimals, block.suffix.translate(_LATIN1))
                row += 1
        book.close()


def _sheet_name(wanted: str, taken: list[str]) -> str:
    stem = re.sub(r"[\[\]:*?/\\]", " ", wanted).strip("'")[:31] or "Frames"
    names = (stem if number == 1 else f"{stem[:24]} {number}" for number in itertools.count(1))
    return next(name for name in names if name.lower() not in map(str.lower, taken))


def _write_values(sheet: Any, row: int, start: int, values: np.ndarray, decimals: int | None, suffix: str) -> None:
    if values.dtype.kind == "f" and (decimals or values.itemsize <= 4):  # Or float32's 20.1 shows as 20.10000038.
        values = values.astype(float).round(decimals) if decimals else values.astype(str).astype(float)
    for column, value in enumerate(values.astype(float).tolist(), start):
        if not math.isfinite(value):
            sheet.write_string(row, column, "NaN")  # Sums pass over it, and a hole at the edge keeps its place.
        elif suffix:
            sheet.write_string(row, column, f"{value:.15g}{suffix}")
        else:
            sheet.write_number(row, column, value)


def _write_cell(sheet: Any, row: int, column: int, cell: str, moments: dict[Any, Any]) -> None:
    """Numbers and times become such again. All else is text, and never a formula or a link."""
    if _NUMBER.fullmatch(cell):
        sheet.write_number(row, column, float(cell.replace(",", ".")))
        return
    for pattern, (kind, _) in _MOMENTS.items():
        if re.fullmatch(pattern, cell):
            with contextlib.suppress(ValueError):
                sheet.write_datetime(row, column, kind.fromisoformat(cell), moments[kind])
                return
    if cell:
        sheet.write_string(row, column, cell.translate(_LATIN1))
