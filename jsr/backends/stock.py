"""The LDASRNet that the hand-written kernels compute. They do not check their indices, so its shapes come first."""

import math
from collections.abc import Mapping
from typing import Any

from jsr.config import Config
from jsr.errors import first_few
from jsr.resampling import stage_factors

LEAKY_SLOPE, _UPSAMPLER_WIDTH = 0.2, 24


def ldasr_refusal(config: Config, weights: Mapping[str, Any]) -> str:
    """Why these weights are not those of LDASRNet as the paper draws it, or nothing if they are."""
    if config.model.name != "ldasr":
        return "it knows only LDASRNet"
    found = {name: array.shape for name, array in weights.items()}
    other = sorted({name for name, _ in found.items() ^ _shapes(config).items()})
    return f"its layers are not the paper's ({first_few(other, 1)})" if other else ""


def _shapes(config: Config) -> dict[str, tuple[int, ...]]:
    channels, width, narrow = config.model.channels, config.model.width, _UPSAMPLER_WIDTH
    taps, pointwise = int((math.log2(width) + 1) / 2) // 2 * 2 + 1, (1, 1, width, width)
    biased: dict[str, tuple[int, ...]] = {
        "stem": (3, 3, channels, width),
        "trunk": (3, 3, width, width),
        "out": (3, 3, narrow, channels),
    }
    bare: dict[str, tuple[int, ...]] = {}
    for block in (f"blocks_{index}" for index in range(config.model.blocks)):
        biased |= {f"{block}/pixel/gate": pointwise, f"{block}/mix_taps": (taps, 1)}
        bare |= {f"{block}/enter": pointwise, f"{block}/leave": pointwise, f"{block}/plain": (3, 3, width, width)}
        bare |= {f"{block}/mix_dense": (width, 2), f"{block}/channel_taps": (taps, 1)}
    for index, _ in enumerate(stage_factors(config.scale)):
        biased[f"stages_{index}/spread"] = (3, 3, narrow if index else width, narrow)
        biased[f"stages_{index}/pixel/gate"] = (1, 1, narrow, narrow)
        biased[f"stages_{index}/refine"] = (3, 3, narrow, narrow)
    kernels = {f"{layer}/kernel": shape for layer, shape in (biased | bare).items()}
    return kernels | {f"{layer}/bias": shape[-1:] for layer, shape in biased.items()}
