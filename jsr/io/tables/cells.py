"""What one cell holds: a number, a hole or text."""

import functools
import math
import re

import numpy as np

TEXT = math.inf  # Stands for text among a row's values, as NaN does for a hole.
DEGREE = "°º\udcb0\udcba"  # The last two are Latin-1's bytes.
SUFFIX = re.compile(rf"(?<=[\d.,])\s?(?:[{DEGREE}]\s?[CF]?|[CFK℃℉])$")
SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NV|[A-Z/0]+[!?])")

_MISSING = {"", "na", "n/a", "null", "none", "-", "--"}


def value_of(cell: str) -> float:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return _odd_value(cell)
    if "_" in cell:  # Python reads 20240131_1200 as a number.
        return TEXT
    return number if math.isfinite(number) else math.nan


def values_of(cells: list[str], text: str) -> np.ndarray:
    """Each cell's value. `text` is the cells, joined."""
    try:
        plain = text.replace(",", ".").split("\0") if "," in text else cells
        values = np.fromiter(map(float, plain), np.float64, len(cells))
        if "_" not in text and not np.isinf(values).any():
            return values
    except ValueError:
        pass
    return np.fromiter(map(value_of, cells), np.float64, len(cells))


@functools.lru_cache(4096)
def _odd_value(cell: str) -> float:
    bare = SUFFIX.sub("", cell.strip().replace("−", "-"), count=1)
    if bare.lower() in _MISSING or SPREADSHEET_ERROR.fullmatch(bare):
        return math.nan
    return TEXT if bare == cell or SUFFIX.search(bare) else value_of(bare)


def counts(values: np.ndarray) -> bool:
    """Whether these are 0, 1, 2... or 1, 2, 3..., either way round."""
    if len(values) < 3:
        return False
    rising = values if values[0] < values[-1] else values[::-1]
    return rising[0] in (0, 1) and bool((rising == rising[0] + np.arange(len(values))).all())


def is_axis(values: np.ndarray) -> bool:
    """Whether these are evenly spaced, to within rounding."""
    if len(values) < 2 or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool((np.abs(steps - steps[0]) < 0.1 * abs(steps[0])).all())
