"""Tables as text. Names that users chose stay text in each form. The first row is the header."""

import csv as csv_module
import io
import re
from collections.abc import Sequence
from typing import Any

type Cells = Sequence[Sequence[str]]

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "\n": " "},
    **{"±": r"$\pm$", "≈": r"$\approx$", "×": r"$\times$"},
}


def csv(rows: Sequence[Sequence[Any]]) -> str:
    """Numbers at full precision. An apostrophe keeps a spreadsheet from running text as a formula."""
    csv_module.writer(text := io.StringIO(), lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def plain(cells: Cells, names: int = 1) -> str:
    """The first columns hold names, and the rest numbers."""
    return "".join("  ".join(row).rstrip() + "\n" for row in _aligned(cells, names))


def markdown(cells: Cells) -> str:
    header, *rows = _aligned([[escape_markdown(cell) for cell in row] for row in cells], 1)
    rule = ["-" * len(header[0]), *("-" * (len(cell) - 1) + ":" for cell in header[1:])]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]&$~])", r"\\\1", text).replace("\n", " ")


def latex(cells: Cells, caption: str) -> str:
    escapes = str.maketrans(_LATEX)
    header, *rows = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in cells)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}"
    body = [opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join(
        [r"\begin{table}", r"\centering", rf"\caption{{{caption.translate(escapes)}}}", *body, "\\end{table}\n"]
    )


def _aligned(cells: Cells, names: int) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [[(cell.ljust if i < names else cell.rjust)(widths[i]) for i, cell in enumerate(row)] for row in cells]
