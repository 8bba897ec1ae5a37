"""Which way a sensor's data must be turned to lie as its photo's picture does.

Cameras and editors turn the picture and leave the data, and no tag says so reliably. So the two are compared.
"""

import numpy as np
from PIL import Image

from jsr.io.raster import MAX_PIXELS, upright

_SIDE = 48  # Both are compared as squares of this side.
_ZOOMS = (1, 1.25, 1.6, 2, 3, 4)  # The picture may show only the data's middle.
_LEVEL, _SIDEWAYS = (1, 2, 3, 4), (6, 8, 5, 7)  # EXIF's orientations, with the usual ones first.
# Correlations. Unrelated scenes reach about 0.26.
_BETTER, _FAR_BETTER, _SAME_SCENE, _BEYOND_DOUBT = 0.1, 0.2, 0.33, 0.6


def to_match(values: np.ndarray, picture: Image.Image) -> int:
    """An EXIF orientation."""
    data_shape, picture_shape = np.log(values.shape[1] / values.shape[0]), np.log(picture.width / picture.height)
    sideways = abs(data_shape + picture_shape) < min(0.15, abs(data_shape - picture_shape))
    choices = _SIDEWAYS if sideways else _LEVEL + _SIDEWAYS * (values.shape[0] == values.shape[1])
    if picture.width * picture.height > MAX_PIXELS:
        return choices[0]
    picture.draft("RGB", (2 * _SIDE, 2 * _SIDE))
    try:
        shown = _edges(np.asarray(picture.convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.BOX), np.float32))
    except OSError:  # The data is whole, though its picture is not.
        return choices[0]
    if not sideways and np.vdot(_edges(_middle(values, 1)), shown).real > _BEYOND_DOUBT:
        return choices[0]
    views = [_middle(values, zoom) for zoom in _ZOOMS]
    alike = {way: max(np.vdot(_edges(upright(view, way)), shown).real for view in views) for way in choices}
    usual = choices[1] if sideways and alike[choices[1]] > alike[choices[0]] + _BETTER else choices[0]
    best = max(choices, key=alike.__getitem__)
    return best if alike[best] > max(alike[usual] + _FAR_BETTER, _SAME_SCENE) else usual


def _middle(values: np.ndarray, zoom: float) -> np.ndarray:
    image = Image.fromarray(np.nan_to_num(values.astype(np.float32), nan=np.nanmin(values)))
    margins = np.array(image.size) * (1 - 1 / zoom) / 2
    box = (*margins.tolist(), *(image.size - margins).tolist())
    return np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BOX, box))[..., None]


def _edges(image: np.ndarray) -> np.ndarray:
    """Their directions, as a unit vector. Doubled angles are alike in any palette, and the root tames printed text."""
    down, across = np.gradient(image, axis=(0, 1))
    field = np.square(across + 1j * down).sum(2)
    field /= (np.abs(field) + 1e-12) ** 0.75
    field -= field.mean()
    return field / (np.linalg.norm(field) or 1)
