"""LNLCN. Its covariances and its attention stay in float32 under autocast."""

import contextlib
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .ldasr import stage_factors

_DIV2K_MEAN = (0.4488, 0.4371, 0.4040)


def _conv(inputs: int, outputs: int, size: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2)


def _rows(x: Tensor) -> Tensor:
    """(b, c, h, w) to (b, pixels, c), in at least float32."""
    return x.flatten(2).transpose(1, 2).to(torch.promote_types(x.dtype, torch.float32))


def _without_autocast(x: Tensor) -> Any:
    device = x.device.type
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else contextlib.nullcontext()


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _conv(width, width), _conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x).relu())


class SOCA(nn.Module):
    """A channel gate, from the square root of the channels' covariance."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = max(width // 16, 1)
        self.squeeze, self.excite = _conv(width, hidden, 1), _conv(hidden, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        with _without_autocast(x):
            rows = _rows(x)
            rows = rows - rows.mean(1, keepdim=True)
            covariance = rows.transpose(1, 2) @ rows / rows.shape[1]
            identity = torch.eye(x.shape[1], dtype=rows.dtype, device=x.device)
            trace = (covariance * identity).sum((1, 2), keepdim=True) + 1e-8
            root, inverse_root = covariance / trace, identity
            for _ in range(5):  # Newton-Schulz.
                step = 1.5 * identity - 0.5 * (inverse_root @ root)
                root, inverse_root = root @ step, step @ inverse_root
            z = (root * trace.sqrt()).mean(1)[..., None, None]
        return x * self.excite(self.squeeze(z.to(x.dtype)).relu()).sigmoid()


class LNLCA(nn.Module):
    """Non-local attention through random features, linear in the number of pixels."""

    random_features: Tensor

    def __init__(self, width: int, features: int, amplification: float) -> None:
        super().__init__()
        self.length = amplification**0.5
        self.query, self.key = _conv(width, width // 4, 1), _conv(width, width // 4, 1)
        self.value, self.embed = _conv(width, width), _conv(width, width)
        self.hidden, self.similarity = _conv(width, features, 1), _conv(features, features, 1)
        self.register_buffer("random_features", torch.randn(features, width // 4))

    def forward(self, x: Tensor) -> Tensor:
        queries, keys = (self.length * F.normalize(_rows(f(x)), dim=-1, eps=5e-5) for f in (self.query, self.key))
        values, learned = _rows(self.value(x)), _rows(self.similarity(self.hidden(self.embed(x).relu()).relu()))
        with _without_autocast(x):
            omega = self.random_features.to(keys.dtype).T
            logits = keys @ omega - 0.5 * keys.square().sum(-1, keepdim=True)
            largest = logits.amax(1, keepdim=True).detach()
            weights = (logits - largest).exp()
            mass = weights.sum(1, keepdim=True)
            context = weights.transpose(1, 2) @ values / mass.transpose(1, 2)
            attended = (queries @ omega + learned + (largest + mass.log())).softmax(-1) @ context
        return x + 0.1 * attended.transpose(1, 2).reshape(x.shape).to(x.dtype)


class Group(nn.Module):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        width = settings["width"]
        self.blocks = nn.Sequential(*(ResidualBlock(width) for _ in range(settings["blocks"])))
        self.soca = SOCA(width)
        self.lnlca = (
            LNLCA(width, settings["features"], settings["amplification"]) if settings["non_local"] else nn.Identity()
        )
        self.leave = _conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.leave(self.lnlca(self.soca(self.blocks(x))))


class ShuffleConv(nn.Conv2d):
    def __init__(self, width: int, factor: int) -> None:
        super().__init__(width, width * factor**2, 3, padding=1)
        self.factor = factor

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(super().forward(x), self.factor)


class LNLCN(nn.Module):
    mean: Tensor

    def __init__(self, scale: int, settings: dict[str, Any]) -> None:
        super().__init__()
        width, channels = settings["width"], settings["channels"]
        mean = torch.tensor(_DIV2K_MEAN).reshape(channels, -1).mean(1) * (settings["normalise"] == "range")
        self.register_buffer("mean", mean[:, None, None], persistent=False)
        self.stem = _conv(channels, width)
        self.gamma = nn.Parameter(torch.zeros(1))
        self.groups = nn.ModuleList(Group(settings) for _ in range(settings["groups"]))
        self.stages = nn.Sequential(*(ShuffleConv(width, factor) for factor in stage_factors(scale)))
        self.out = _conv(width, channels)

    def forward(self, lr: Tensor) -> Tensor:
        x = self.stem(lr - self.mean)
        source = self.gamma.to(x.dtype) * x
        for group in self.groups:
            x = group(x) + source
        return self.out(self.stages(x + source)) + self.mean
