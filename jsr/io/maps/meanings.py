"""What a layer's numbers mean: readings, differences of readings, or classes, between which there is nothing."""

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
_DIFFERENCES = re.compile(
    r"anom(?:aly|alies)?|err(?:ors?)?|unc(?:ertainty)?|deviation|std(?:ev)?|bias|diff(?:erence)?|delta|dt|range|rmse?"
)
DIFFERENCE = " (difference)"
_FEW, _FEW_WITH_A_NAME = 32, 256


def unit_of(stated: str, name: str, tags: Mapping[str, Any]) -> str:
    """A difference of temperatures gets a unit of its own, as the shift between two scales' zeros would spoil it."""
    if not (unit := temperatures.unit_named(stated)):
        return stated
    title = re.sub(r"(?i)bias.?(corr|adj)", "", _title(name, tags))
    return unit + DIFFERENCE * _has_word(title, _DIFFERENCES)


def are_classes(like: Raster, name: str, file_name: str, tags: Mapping[str, Any], pieces: Iterable[Raster]) -> bool:
    """By what the file declares; or whole numbers under a telling name; or a few numbers that lie in patches."""
    if _DECLARING_TAGS & {key.lower() for key in tags} or tags.get("LAYER_TYPE") == "thematic":
        return True
    if like.pixels.shape[2] > 1 or temperatures.unit_named(like.unit) or like.is_packed:
        return False
    named = _has_word(_title(name, tags), _WORDS)
    # A file's name says less than a band's: `zone_3.tif` may hold counts.
    hinted = _has_word(file_name, _WORDS)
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


def _title(name: str, tags: Mapping[str, Any]) -> str:
    return " ".join([name, *(str(tags.get(key, "")) for key in ("long_name", "standard_name"))])


def _has_word(name: str, wanted: re.Pattern[str]) -> bool:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    pairs = map(str.__add__, words, words[1:])  # As in "land cover".
    return any(wanted.fullmatch(word.lower()) for word in (*words, *pairs))
