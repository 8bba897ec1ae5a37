"""Several recordings as one."""

import bisect
import itertools
from collections.abc import Sequence

from jsr.io.raster import Raster, Recording


def joined(parts: Sequence[Sequence[Raster]]) -> Recording:
    starts = [0, *itertools.accumulate(map(len, parts))]

    def frame(index: int) -> Raster:
        part = bisect.bisect(starts, index) - 1
        return parts[part][index - starts[part]]

    return Recording(starts[-1], frame)
