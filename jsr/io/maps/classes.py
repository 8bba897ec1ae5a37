"""Whether a layer's numbers are names or flags, between which there is nothing."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jsr import temperatures
from jsr.io.raster import Raster

_DECLARING_TAGS = {"flag_values", "flag_masks", "flag_meanings", "class_names"}
_WORDS = re.compile(
    r"qa|qc|qf|dqf|quality|(?:bit)?flags?|(?:[a-z]|bit|land|sea|cloud|water)?masks?|class(?:es|ified|ification)?"
    r"|categor(?:y|ies)|scl|udm|landcover|landuse|worldcover|lulc|lccs|nlcd|labels?|codes?|ids?|types?|zones?"
)
_FEW, _FEW_WITH_A_NAME = 32, 256


def are_classes(like: Raster, name: str, file_name: str, tags: Mapping[str, Any], pieces: Iterable[Raster]) -> bool:
    """By what the file declares; or whole numbers under a telling name; or a few numbers that lie in patches."""
    if _DECLARING_TAGS & {key.lower() for key in tags} or tags.get("LAYER_TYPE") == "thematic":
        return True
    if like.pixels.shape[2] > 1 or temperatures.unit_named(like.unit) or (like.gain, like.offset) != (1, 0):
        return False
    named = _is_telling(" ".join([name, *(str(tags.get(key, "")) for key in ("long_name", "standard_name"))]))
    # A file's name says less than a band's: `zone_3.tif` may hold counts.
    hinted = _is_telling(file_name)
    values: set[float] = set()
    steps = np.zeros(3, np.int64)  # Between neighbours: none, of one, and larger.
    for piece in pieces:
        plane = np.where(piece.holes(), np.nan, piece.pixels.astype(np.float64))[..., 0]
        if piece.alpha is not None:
            plane[piece.alpha[..., 0] == 0] = np.nan
        known = plane[np.isfinite(plane)]
        if (known % 1).any():
            return False
        if not named:
            values.update(np.unique(known)[: _FEW_WITH_A_NAME + 1].tolist())
            if len(values) > (_FEW_WITH_A_NAME if hinted else _FEW):
                return False
            for axis in (0, 1):
                step = np.abs(np.diff(plane, axis=axis))
                steps += (step == 0).sum(), (step == 1).sum(), (step > 1).sum()
    if named or len(values) == 2:
        return True
    # A coarsely rounded field also has few values, but passes through each on its way to the next.
    same, small, large = steps
    return bool(large > small / 4 and (same > 0.6 * steps.sum() or (hinted and len(values) <= _FEW)))


def _is_telling(name: str) -> bool:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    pairs = map(str.__add__, words, words[1:])  # As in "land cover".
    return any(_WORDS.fullmatch(word.lower()) for word in (*words, *pairs))
