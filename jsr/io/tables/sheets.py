"""A program that prints a workbook as lines of JSON: each visible sheet's name, then its rows of cells as text.

It runs by itself and under limits, because calamine makes room for every cell between a sheet's corners, trusts the
sizes in a damaged .xls, and ends the process if memory runs out. It imports nothing of jsr's, and so starts quickly.
"""

import contextlib
import json
import os
import sys


def _limit(size: int) -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):  # Not every system has these.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (20 + size // 100_000,) * 2)
        resource.setrlimit(resource.RLIMIT_AS, (600_000_000 + 100 * size,) * 2)


def _text(cell: object) -> str:
    # A spreadsheet keeps 15 digits. Any more are the noise of its arithmetic.
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).replace("\0", "")


def main(path: str) -> None:
    import python_calamine as calamine

    _limit(os.path.getsize(path))
    with open(path, "rb") as file:  # By its content, whatever its suffix.
        book = calamine.CalamineWorkbook.from_filelike(file)
    for each in book.sheets_metadata:
        if each.typ == calamine.SheetTypeEnum.WorkSheet and each.visible == calamine.SheetVisibleEnum.Visible:
            print(json.dumps(each.name))
            sheet = book.get_sheet_by_name(each.name, load_merged_cells=False)
            for row in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
                cells = ["#N/A" if isinstance(cell, calamine.CellError) else _text(cell) for cell in row]
                print(json.dumps(cells if any(cells) else ["", ""]))


if __name__ == "__main__":
    main(sys.argv[1])
