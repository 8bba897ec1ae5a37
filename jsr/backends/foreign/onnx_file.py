"""An upscaler in an ONNX file. What the file does not declare is found by running it."""

import functools
import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jsr.backends.foreign import Upscaler
from jsr.config import SCALES
from jsr.errors import InputError, require

_DTYPES = {f"tensor({name})": dtype for name, dtype in dict(float="f4", float16="f2", double="f8", uint8="u1").items()}
_MULTIPLES = (1, 2, 3, 4, 8, 16, 32, 64)
_RANGES = ((0, 1), (0, 255), (-1, 1))  # Black and white, most usual first.
_FAITHFUL = 0.03  # The most that an upscaler's result, reduced again, is from a smooth input.
_LEAST_SIDE = 16


class _Feed(NamedTuple):
    """One way to hand an image to the graph."""

    session: Any
    channels_first: bool
    black: float = 0
    white: float = 1

    def __call__(self, image: np.ndarray) -> np.ndarray:
        (entry,) = self.session.get_inputs()
        values, dtype = self.black + (self.white - self.black) * image, _DTYPES[entry.type]
        values = (values.round().clip(0, 255) if dtype == "u1" else values).astype(dtype)
        batch = (values.transpose(2, 0, 1) if self.channels_first else values)[None].repeat(
            _size(entry.shape[0]) or 1, 0
        )
        result = np.asarray(self.session.run(None, {entry.name: batch})[0], np.float32)
        if result.ndim != 4:
            raise ValueError(f"its output has the shape {result.shape}, which is no batch of images")
        result = result[0].transpose(1, 2, 0) if self.channels_first else result[0]
        return (result - self.black) / (self.white - self.black)


def open_onnx(path: Path) -> Upscaler:
    require(f"{path}, as an ONNX file,", "onnx", "onnxruntime")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Trying sizes makes it fail on purpose.
    providers = [each for each in onnxruntime.get_available_providers() if each.startswith(("CUDA", "CPU"))]
    try:
        session = onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # It has a class for each fault, and no base for them.
        raise InputError(f"{path} cannot be read as ONNX: {str(error)[:300]}") from error
    entries = session.get_inputs()
    if len(entries) != 1 or len(entries[0].shape) != 4 or entries[0].type not in _DTYPES:
        taken = " and ".join(f"{entry.type} {entry.shape}" for entry in entries) or "nothing"
        raise InputError(f"{path} is no upscaler: it takes {taken}, and not one batch of images.")
    faults = []
    for multiple, first, channels in itertools.product(_MULTIPLES, (True, False), (3, 1)):
        _, *sizes = map(_size, entries[0].shape)
        if sizes.pop(0 if first else 2) in (None, channels):
            try:
                return _tried(_Feed(session, first), channels, multiple, (sizes[0], sizes[1]))
            except Exception as error:
                faults.append(" ".join(str(error).split())[:200])
    raise InputError(f"{path} is no upscaler: {faults[0] if faults else 'it takes neither 1 nor 3 channels'}.")


def _size(declared: int | str | None) -> int | None:
    return declared if isinstance(declared, int) and declared > 0 else None


def _tried(feed: _Feed, channels: int, multiple: int, fixed: tuple[int | None, int | None]) -> Upscaler:
    free = (multiple * (length // multiple | 1) for length in (67, 83))  # Odd multiples.
    height, width = (side or other for side, other in zip(fixed, free, strict=True))
    rows, columns, _ = np.indices((height, width, channels))
    image = (0.5 + 0.2 * np.sin(rows / 5) + 0.2 * np.cos(columns / 7)).astype(np.float32)
    found = feed(image).shape
    if (scale := found[0] // height) not in SCALES[1:] or found != (height * scale, width * scale, channels):
        raise ValueError(f"it turns a height, width and channels of {image.shape} into {found}")

    @functools.cache
    def error(black: float, white: float) -> float:
        result = feed._replace(black=black, white=white)(image)
        return float(np.abs(result.reshape(height, scale, width, scale, -1).mean((1, 3)) - image).mean())

    black, white = next((each for each in _RANGES if error(*each) < _FAITHFUL), _RANGES[0])
    run = feed._replace(black=black, white=white)
    return Upscaler("an ONNX model", run.__call__, scale, channels, multiple, _LEAST_SIDE, fixed)
