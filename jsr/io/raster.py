"""One image as a file holds it: the values, and what gives them their meaning."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jsr import units
from jsr.errors import InputError
from jsr.io.metadata import Metadata

MAX_PIXELS = 200_000_000  # Of one image.
MAX_VALUES = 2_000_000_000  # Of all the pages and channels of one file.

# How to view a picture that EXIF says is stored turned: swap the axes, then step along rows and columns.
_ORIENTATIONS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


class Sensor(NamedTuple):
    """Of a page that is a thermal camera's own data."""

    maker: str
    conditions: Mapping[str, float]  # Emissivity and the like, as far as they are known.
    adjustable: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class Raster:
    pixels: np.ndarray  # (h, w, c), upright, in the machine's byte order.
    alpha: np.ndarray | None = None  # (h, w, 1), of the same dtype.
    premultiplied: bool = False
    nodata: float | None = None
    maximum: int | None = None  # Where the file declares one below the dtype's.
    unit: str = ""  # Of `offset + gain * pixels`. Temperatures and counts are spelt as in jsr.temperatures.
    gain: float = 1.0
    offset: float = 0.0
    classes: bool = False  # The values are names or flags, which must not be interpolated.
    on_map: bool = False
    icc_profile: bytes | None = None
    metadata: Metadata = dataclasses.field(default_factory=Metadata)
    sensor: Sensor | None = None
    cmyk: bool = False
    lossy: bool = False  # Compression has taken its finest detail.
    note: str = ""  # What the user should know of how the file was read.
    advice: str = ""  # Sentences that hold for all files of its kind, so a job says them once.
    record: Mapping[str, str] = dataclasses.field(default_factory=dict)  # How a result was made.
    enlarged: int = 1  # How many times finer `pixels` is than the file that `style` describes.
    style: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # For the writer of the same format.

    def holes(self) -> np.ndarray:
        """Where `pixels` holds no measurement."""
        missing = ~np.isfinite(self.pixels)
        if self.nodata is not None:
            missing |= self.pixels == nodata_marker(self.nodata, self.pixels.dtype)
        return missing

    @property
    def is_packed(self) -> bool:
        return (self.gain, self.offset) != (1, 0)

    @property
    def is_rgb(self) -> bool:
        return self.pixels.shape[2] == 3 and units.is_colour(self.pixels)

    def noting(self, words: str) -> Self:
        return dataclasses.replace(self, note="; ".join(filter(None, (self.note, words))))

    def with_alpha(self) -> np.ndarray:
        """All the channels, and (h, w) if there is only one."""
        array = self.pixels if self.alpha is None else np.concatenate([self.pixels, self.alpha], 2)
        return np.ascontiguousarray(array[..., 0] if array.shape[2] == 1 else array)


class Recording(Sequence[Raster]):
    """Frames that are made one at a time, whenever they are asked for, so that their number costs no memory."""

    def __init__(self, count: int, frame: Callable[[int], Raster]) -> None:
        self._count, self._frame = count, frame

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._count)[index]
        if isinstance(chosen, range):
            return Recording(len(chosen), lambda place: self._frame(chosen[place]))
        return self._frame(chosen)

    def __iter__(self) -> Iterator[Raster]:
        return map(self._frame, range(self._count))


def nodata_marker(nodata: float | None, dtype: np.dtype) -> Any:
    """`nodata` as pixels hold it. Files give float32's lowest number with too few digits, or too many."""
    if nodata is None or dtype.kind != "f" or not np.isfinite(nodata):
        return nodata
    limit = float(np.finfo(dtype).max)
    return dtype.type(np.copysign(limit, nodata) if abs(nodata) > limit * 0.99999 else nodata)


def check_size(height: int, width: int, layers: int = 1) -> None:
    """Call this on the declared size, before decoding. `layers` is channels times pages."""
    if min(height, width, layers) < 1:
        raise InputError(f"it declares an empty image ({width}×{height})")
    if height * width > MAX_PIXELS:
        raise InputError(f"it declares {width}×{height} pixels, and the limit is {MAX_PIXELS // 10**6} megapixels")
    if height * width * layers > MAX_VALUES:
        raise InputError(f"it declares {height * width * layers:,} values, and the limit is {MAX_VALUES:,}")


def upright(array: np.ndarray, orientation: Any) -> np.ndarray:
    """As (h, w, c) in the machine's byte order, turned as an EXIF or TIFF orientation asks."""
    swap, rows, columns = _ORIENTATIONS.get(orientation, (0, 1, 1))
    array = np.atleast_3d(array.astype(array.dtype.newbyteorder("="), copy=False))
    return (array.swapaxes(0, 1) if swap else array)[::rows, ::columns]
