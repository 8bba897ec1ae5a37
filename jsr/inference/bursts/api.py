"""Merging arrays from Python."""

import functools
import operator
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from jsr.errors import InputError
from jsr.inference.bursts.account import Account
from jsr.inference.bursts.merger import Merger, check_alike, check_size, with_nan
from jsr.inference.choices import choose
from jsr.inference.model import Model
from jsr.io.raster import Raster

_choose = functools.cache(choose)  # So that the weights are read once.


def merge(
    frames: Iterable[ArrayLike], scale: int = 2, *, reference: int = 0, nodata: float | None = None
) -> np.ndarray:
    """(n, h, w) to the view of `frames[reference]`, `scale` times larger and in the same dtype and units.

    The other frames may come in any order. The reference's NaN, infinities, `nodata` and mask stay holes.
    """
    return merge_with_account(frames, scale, reference=reference, nodata=nodata)[0]


def merge_with_account(
    frames: Iterable[ArrayLike],
    scale: int = 2,
    *,
    reference: int = 0,
    nodata: float | None = None,
    model: Model | None = None,
) -> tuple[np.ndarray, Account]:
    """As `merge`, with what happened to each frame. A `model` enlarges the reference, and sets the scale."""
    arrays = _checked(frames)
    if not -len(arrays) <= operator.index(reference) < len(arrays):
        raise InputError(f"The reference is {reference}; these frames count from 0 to {len(arrays) - 1}.")
    reference %= len(arrays)
    pages = [Raster(np.atleast_3d(np.ma.getdata(array)), nodata=nodata) for array in arrays]
    model = model or _choose(scale=scale).model_of(pages[reference])
    check_size(len(arrays), len(arrays[0]), arrays[0].shape[1], model.scale)
    others = {
        index: with_nan(page.pixels, page.holes() | np.atleast_3d(np.ma.getmaskarray(arrays[index])))
        for index, page in enumerate(pages)
        if index != reference
    }
    accounts: list[Account] = []
    result = Merger(model, others, reference, accounts.append).upscale(arrays[reference], nodata=nodata)
    accounts[0].refuse_strangers()
    return result, accounts[0]


def _checked(frames: Iterable[ArrayLike]) -> list[np.ndarray]:
    arrays = [np.asanyarray(frame) for frame in frames] if np.iterable(frames) else []
    if not arrays:
        raise InputError("There are no frames; give an array of (frames, height, width), or a list of frames.")
    for index, array in enumerate(arrays):
        if array.ndim not in (2, 3) or not array.size:
            raise InputError(f"frames[{index}] has shape {array.shape}; give frames of (height, width).")
        if array.dtype.kind not in "biuf":
            raise InputError(f"frames[{index}] has dtype {array.dtype}; give integers or floats.")
        check_alike(np.atleast_3d(array), f"frames[{index}]", np.atleast_3d(arrays[0]), "frames[0]")
    return arrays
