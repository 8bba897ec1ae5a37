"""Pixels without a measurement. They are hidden from the model, and come back in the same shape."""

import numpy as np
import scipy


def fill(image: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Give each hole its nearest measurement, so that the model sees no edge there. Both are (h, w, c)."""
    filled = image.copy()
    for channel in range(image.shape[2]):
        if holes[..., channel].all():
            filled[..., channel] = 0
        elif holes[..., channel].any():
            nearest = scipy.ndimage.distance_transform_edt(
                holes[..., channel], return_distances=False, return_indices=True
            )
            filled[..., channel] = image[..., channel][tuple(nearest)]
    return filled


def enlarge(array: np.ndarray, scale: int) -> np.ndarray:
    return array.repeat(scale, 0).repeat(scale, 1)


def reopen(result: np.ndarray, image: np.ndarray, holes: np.ndarray, scale: int) -> None:
    """Put each hole's own marker back, in place."""
    for row in range(scale):
        for column in range(scale):
            np.copyto(result[row::scale, column::scale], image, where=holes)


def avoid_marker(result: np.ndarray, filled: np.ndarray, marker: float, scale: int) -> None:
    """A result that lands on the nodata value would be a new hole. Step it towards its source pixel, in place."""
    rows, columns, channels = np.nonzero(result == marker)
    hits, sources = result[rows, columns, channels], filled[rows // scale, columns // scale, channels]
    if result.dtype.kind == "f":
        result[rows, columns, channels] = np.nextafter(hits, sources)
    elif result.dtype.kind in "iu":
        result[rows, columns, channels] = hits + (sources > hits) - (sources < hits)
