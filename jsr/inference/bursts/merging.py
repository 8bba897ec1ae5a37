"""One band of a burst, from its frames to the result."""

from collections.abc import Mapping

import numpy as np

from jsr import units
from jsr.inference.bursts import planes, screening
from jsr.inference.bursts.account import Account
from jsr.inference.bursts.finishing import finish
from jsr.inference.bursts.fitting import Fit

_LEAST_FITTING = 0.1  # The share of a frame's pixels below which it is not said to have been used.


def merge_plane(
    own: np.ndarray, others: Mapping[int, np.ndarray], single: np.ndarray, reference: int
) -> tuple[np.ndarray, Account]:
    """The frames are (h, w) with NaN in their holes. `single` is the enlargement of `own`, frame `reference`."""
    measured = own[np.isfinite(own)]
    if not measured.size or not (levels := units.standard(measured)).unit:
        return single, Account(reference, {}, dict.fromkeys(others, "did not fit"))
    first = screening.normalised(own, levels)
    kept, dropped = screening.screen(first, {k: screening.normalised(frame, levels) for k, frame in others.items()})
    if not kept:
        return single, Account(reference, {}, dropped)

    fit, moved = Fit([first, *kept.values()], levels.normalise(single)), {}
    for number, frame, fits in zip(kept, fit.frames[1:], fit.fits[1:], strict=True):
        if fits.mean() < _LEAST_FITTING * first.known.mean():
            dropped[number] = "did not fit"
        else:
            moved[number] = planes.typical(np.hypot(*frame.motion))
    if not moved:
        return single, Account(reference, {}, dropped)
    result = levels.restore(finish(fit, (own - levels.origin) / levels.unit))
    return result, Account(reference, dict(sorted(moved.items())), dropped, levels.unit * fit.noise.reading**0.5)
