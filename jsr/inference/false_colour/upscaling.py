"""The model that upscales a picture's levels, and leaves what is drawn over them to a model of colour."""

import hashlib

import numpy as np
import scipy

from jsr import units
from jsr.data.resize import imresize
from jsr.inference import holes
from jsr.inference.false_colour import curves
from jsr.inference.false_colour.recognition import Palette
from jsr.inference.false_colour.undoing import Undone, undo
from jsr.inference.model import Bicubic, Model, Options

_BAND_PIXELS, _MARGIN = 2**17, 8


class FalseColour(Model):
    """Upscales (h, w, 3) uint8 pictures that were saved through `palette`."""

    def __init__(self, palette: Palette, levels_model: Model, colour_model: Model) -> None:
        self.palette, self.levels_model, self.colour_model = palette, levels_model, colour_model
        self.name, self.scale = f"{levels_model.name} through the {palette.name} palette", levels_model.scale

    @property
    def digest(self) -> str:
        curve = hashlib.sha256(self.palette.curve.tobytes()).hexdigest()[:16]
        return f"{curve} {self.levels_model.digest} {self.colour_model.digest}"

    def _upscale(self, image: np.ndarray, valid: np.ndarray, options: Options) -> np.ndarray:
        if image.dtype != np.uint8 or image.shape[2] != 3:
            return self.colour_model.upscale(image, tile=options.tile)
        undone, s = undo(image, self.palette.curve), self.scale
        cover = _cover(undone.drawn)
        if undone.damage == "mixed" or cover.any():
            result = self.colour_model.upscale(image, tile=options.tile)
        else:
            result = np.zeros((len(image) * s, image.shape[1] * s, 3), np.uint8)
        if undone.damage != "mixed":
            levels = self._upscale_levels(undone, options.tile)
        # Even the calmest colours are off the curve in a resized JPEG, and then the curve has nothing to add.
        trust = float(np.interp(np.quantile(curves.norm(undone.rest), 0.25), (0.3, 0.7), (0.8, 0)))
        # Fractional colours take twelve bytes a pixel, so they are held for one band of rows at a time.
        step, channels, result = max(_BAND_PIXELS // image.shape[1], 4 * _MARGIN), result, result.copy()
        for top in range(0, len(image), step):
            first, last = max(top - _MARGIN, 0), top + step + _MARGIN
            rows, new_rows = slice(first, last), slice(first * s, last * s)
            plain = channels[new_rows].astype(np.float32)
            if undone.damage == "mixed":
                band = self._unmixed(plain, image[rows], undone.curve, trust)
            else:
                band = curves.paint(undone.curve, levels[new_rows]) + self._enlarged(undone.rest[rows])
            band += self._enlarged(cover[rows, :, None]).clip(0, 1) * (plain - band)
            result[top * s : (top + step) * s] = units.cast(band[(top - first) * s :][: step * s], np.uint8)
        return result

    def _upscale_levels(self, undone: Undone, tile: int | None) -> np.ndarray:
        """The mean of two models' levels, since the picture does not say how sharp its camera was."""
        top = len(undone.curve) - 1
        levels = holes.fill(undone.levels[..., None] / top, undone.drawn[..., None])[..., 0]
        # A codec's noise is better smoothed than sharpened twice.
        second = Bicubic(self.scale) if undone.damage == "jpeg" else self.colour_model
        result = self.levels_model.upscale(levels, tile=tile, keep_readings=False)
        # Turned round, a network makes other errors, which the mean then halves.
        result += second.upscale(levels[::-1, ::-1], tile=tile, keep_readings=False)[::-1, ::-1]
        result *= top / 2
        return result

    def _unmixed(self, upscaled: np.ndarray, image: np.ndarray, curve: np.ndarray, trust: float) -> np.ndarray:
        """Draw upscaled colours towards the palette, while the input stays their mean. Mixed colours have no level."""
        result = curves.paint(curve, curves.locate(curve, upscaled))
        for _ in range(2):
            result += self._enlarged(image - imresize(result, *image.shape[:2]))
        return upscaled + trust * (result - upscaled)

    def _enlarged(self, image: np.ndarray) -> np.ndarray:
        return imresize(image, image.shape[0] * self.scale, image.shape[1] * self.scale)


def _cover(drawn: np.ndarray) -> np.ndarray:
    """The colour model's share of each pixel. It takes in outlines, and an inset's chance matches with the palette."""
    crowded = scipy.ndimage.uniform_filter(drawn.astype(np.float32), 9) > 0.3
    return scipy.ndimage.uniform_filter(scipy.ndimage.maximum_filter(drawn | crowded, 5).astype(np.float32), 3)
