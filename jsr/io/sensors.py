"""The sizes of thermal sensors' frames, and the signs that a row of numbers is a frame laid end to end."""

import math

import numpy as np

type Shape = tuple[int, int]  # Height and width.

# Of two with as many pixels, the commoner is first.
_SENSORS = [
    *((8, 8), (12, 16), (24, 32), (32, 32), (16, 16), (4, 16), (4, 4), (40, 60), (60, 80), (62, 80), (64, 80)),
    *((84, 120), (90, 120), (120, 160), (150, 200), (156, 206), (192, 256), (240, 320), (288, 384), (480, 640)),
    (512, 640),
]
SHAPES = list(dict.fromkeys((height * scale, width * scale) for scale in (1, 2, 3, 4) for height, width in _SENSORS))
CLEAR = 1.5  # Of `folding`. Pictures give about 1 or less.
MOST_SAMPLED = 48  # Rows, which are enough to judge a log by.

_PICTURE_ASPECTS = (1, 5 / 4, 4 / 3, 3 / 2, 16 / 9)


def sampled(count: int) -> np.ndarray:
    """Some of `count` places, evenly spread."""
    return np.linspace(0, count - 1, min(count, MOST_SAMPLED)).astype(int)


def filled(values: np.ndarray) -> np.ndarray:
    """Floats from -1 to 1, with the median in every hole."""
    values = np.array(values, np.float64)
    known = np.isfinite(values)
    values /= np.abs(values[known]).max(initial=0) or 1
    values[~known] = np.median(values[known]) if known.any() else 0
    return values


def difference(rows: np.ndarray, lag: int) -> float:
    """The mean difference between cells of a row that lie `lag` apart. It is never quite 0."""
    return float(np.abs(rows[:, lag:] - rows[:, :-lag]).mean()) + 1e-12


def folding(rows: np.ndarray, width: int) -> float:
    """How plainly each row is made of lines of `width` cells.

    Then a cell is more like the one a whole line on than the one half a line on, or the values jump where lines end.
    """
    steps = np.abs(np.diff(rows)).mean(0)
    ends, middles = (np.median(steps[start - 1 :: width]) for start in (width, width // 2))
    jumps = ends / (max(middles, np.delete(steps, np.s_[width - 1 :: width]).mean()) + 1e-12)
    return max(difference(rows, width // 2) / difference(rows, width), math.sqrt(jumps))


def _scores(rows: np.ndarray, shapes: list[Shape]) -> list[float]:
    """The `folding` of each shape. The mean of a still scene's rows shows it best, having the least noise."""
    views = [rows, rows.mean(0, keepdims=True)] if _is_still(rows) else [rows]
    return [max(folding(view, width) for view in views) for _, width in shapes]


def _is_still(rows: np.ndarray) -> bool:
    """Whether distant rows differ by noise alone, as neighbouring ones do. A picture's differ by more."""
    return 1e-9 < difference(rows.T, len(rows) // 2) < 1.15 * difference(rows.T, 1) if len(rows) > 1 else True


def frame_shape(rows: np.ndarray, count: int, timed: bool = False) -> Shape | None:
    """The shape of the frame in each of `count` rows, of which these are a sample. None if they are one picture."""
    size = rows.shape[1]
    known = [shape for shape in SHAPES if math.prod(shape) == size]
    if not known:
        return None
    shapes = known + [shape[::-1] for shape in known] * timed
    scores = _scores(rows, shapes)
    # It takes strong signs to overrule the commonest shape.
    chosen = int(np.argmax(scores)) if max(scores) > CLEAR * max(scores[0], 1) else 0
    best, score = shapes[chosen], scores[chosen]
    if timed:
        return best
    aspect = max(size, count) / min(size, count)
    if aspect in _PICTURE_ASPECTS:  # Such as 192×256, where a log would be a coincidence.
        return best if score > 2 * CLEAR else None
    # A bare wall has no lines to show. But a picture is smooth along its rows, and does not repeat them.
    step = difference(rows, 1)
    rough = difference(rows, best[1]) < 1.25 * step
    repeats = len(rows) > 3 and difference(rows.T, len(rows) // 2) < step / CLEAR
    unlike_a_picture = (rough or _is_still(rows)) if aspect > 4 else rough and repeats
    return best if score > CLEAR or (unlike_a_picture and size > 16) else None
