"""The marks that JPEG leaves in pixels. They outlast a crop and a screenshot, but not a resize."""

import itertools

import numpy as np

TO_YCC = np.array([[0.299, -0.168736, 0.5], [0.587, -0.331264, -0.418688], [0.114, 0.5, -0.081312]], np.float32)
TO_RGB = np.linalg.inv(TO_YCC)
_DCT = np.cos(np.pi / 8 * np.outer(np.arange(1, 8), np.arange(8) + 0.5)) / 2
_MOST_BLOCKS = 24  # Along each side.


def has_marks(picture: np.ndarray) -> bool:
    """Whether an (h, w, 3) picture was a JPEG at its present size."""
    if min(picture.shape[:2]) < 16:
        return False
    rows, columns = (
        8 * np.unique(np.linspace(0, size // 8 - 2, _MOST_BLOCKS).astype(np.intp))[:, None] + np.arange(16)
        for size in picture.shape[:2]
    )
    patches = picture[rows[:, None, :, None], columns[:, None]].reshape(-1, 16, 16, 3) @ TO_YCC
    return _has_blocks(patches[..., 0]) or _has_halved_chroma(patches[..., 1:])


def _has_blocks(luma: np.ndarray) -> bool:
    """Quantising zeroes a block's cosines, and only on the blocks' own grid."""
    sizes = [
        np.log(np.abs(_DCT @ luma[:, y : y + 8, x : x + 8] @ _DCT.T) + 0.5).mean()
        for y, x in itertools.product(range(8), repeat=2)
    ]
    least, second = np.sort(sizes)[:2]
    return bool(second - least > 0.015 + 0.25 / len(luma) ** 0.5)  # Few blocks differ by chance.


def _has_halved_chroma(chroma: np.ndarray) -> bool:
    """Chroma that was interpolated from every second column has no third difference at every second column."""
    sizes = np.abs(np.diff(chroma, 3, axis=2)).clip(max=16)
    even, odd = sizes[:, :, 0:-1:2].mean(), sizes[:, :, 1::2].mean()
    return bool(min(even, odd) < 0.8 * max(even, odd))
