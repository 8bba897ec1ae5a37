"""Temperature tables, as camera software, loggers and spreadsheets write them. A result keeps its input's layout.

`text` and `workbooks` turn a file into `rows`. `logs` or `grids` finds the frames in those, and `pages` makes rasters.
"""

from jsr.io.tables.rows import NotATableError
from jsr.io.tables.text import is_text, read, write
from jsr.io.tables.workbooks import MOST_COLUMNS, MOST_ROWS, is_workbook, read_workbook, write_workbook

__all__ = [
    "MOST_COLUMNS",
    "MOST_ROWS",
    "NotATableError",
    "is_text",
    "is_workbook",
    "read",
    "read_workbook",
    "write",
    "write_workbook",
]
