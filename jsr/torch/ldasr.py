"""LDASRNet and its variants, layer for layer as the paper draws them."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_UPSAMPLER_WIDTH = 24


def stage_factors(scale: int) -> tuple[int, ...]:
    return {4: (2, 2), 6: (2, 3), 8: (2, 2, 2)}.get(scale, (scale,))


def activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2)


class PixelAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + x * self.gate(x).sigmoid()


class Block(nn.Module):
    def __init__(self, settings: dict[str, Any], branches: Sequence[str]) -> None:
        super().__init__()
        width, size = settings["width"], settings["plain_size"]
        taps = int((math.log2(width) + 1) / 2) // 2 * 2 + 1
        self.branches, self.fusion = tuple(branches), settings["fusion"] if len(branches) == 2 else None
        self.enter = nn.Conv2d(width, width, 1, bias=False)
        if self.fusion == "dynamic":
            self.mix_taps = nn.Conv1d(1, 1, taps, padding=taps // 2)
            self.mix_dense = nn.Linear(width, 2, bias=False)
        if self.fusion == "adaptive":
            self.adaptive = nn.ParameterDict({"shares": nn.Parameter(torch.ones(2))})
        if {"attention", "channel"} & {*branches}:
            self.channel_taps = nn.Conv1d(1, 1, taps, padding=taps // 2, bias=False)
        if {"attention", "pixel"} & {*branches}:
            self.pixel = PixelAttention(width)
        if "plain" in branches:
            self.plain = nn.Conv2d(width, width, size, padding=size // 2, bias=False)
        self.leave = nn.Conv2d(2 * width if self.fusion == "concat" else width, width, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        h = activate(self.enter(x))
        means = h.mean((2, 3))[:, None]
        return x + self.leave(activate(self._fuse([self._branch(name, h, means) for name in self.branches], means)))

    def _branch(self, name: str, h: Tensor, means: Tensor) -> Tensor:
        if name == "plain":
            return self.plain(h)
        if name != "pixel":
            h = h * self.channel_taps(means).sigmoid()[:, 0, :, None, None]
        return h if name == "channel" else self.pixel(h)

    def _fuse(self, paths: list[Tensor], means: Tensor) -> Tensor:
        if self.fusion == "dynamic":
            mix = self.mix_dense(self.mix_taps(means).relu()[:, 0]).softmax(-1).to(means.dtype)[..., None, None]
            return mix[:, :1] * paths[0] + mix[:, 1:] * paths[1]
        if self.fusion == "adaptive":
            return self.adaptive["shares"][0] * paths[0] + self.adaptive["shares"][1] * paths[1]
        return torch.cat(paths, 1) if self.fusion == "concat" else sum(paths[1:], paths[0])


class Stage(nn.Module):
    def __init__(self, width: int, factor: int) -> None:
        super().__init__()
        self.factor = factor
        self.spread = nn.Conv2d(width, _UPSAMPLER_WIDTH, 3, padding=1)
        self.pixel = PixelAttention(_UPSAMPLER_WIDTH)
        self.refine = nn.Conv2d(_UPSAMPLER_WIDTH, _UPSAMPLER_WIDTH, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.spread(F.interpolate(x, scale_factor=self.factor, mode="nearest"))
        return activate(self.refine(activate(self.pixel(x))))


class LDASRNet(nn.Module):
    def __init__(self, scale: int, settings: dict[str, Any]) -> None:
        super().__init__()
        self.scale, width = scale, settings["width"]
        self.stem = nn.Conv2d(settings["channels"], width, 3, padding=1)
        self.blocks = nn.Sequential(*(Block(settings, names) for names in settings["branches_by_block"]))
        self.trunk = nn.Conv2d(width, width, 3, padding=1)
        stages = [Stage(_UPSAMPLER_WIDTH if i else width, factor) for i, factor in enumerate(stage_factors(scale))]
        self.stages = nn.Sequential(*stages)
        self.out = nn.Conv2d(_UPSAMPLER_WIDTH, settings["channels"], 3, padding=1)

    def forward(self, lr: Tensor) -> Tensor:
        x = self.stem(lr)
        x = self.out(self.stages(x + self.trunk(self.blocks(x))))
        return x + F.interpolate(lr, scale_factor=self.scale, mode="bilinear")
