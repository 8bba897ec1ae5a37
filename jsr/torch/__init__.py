"""jsr's networks in PyTorch. This folder needs only torch, and can be copied into another project under any name."""

from .upscaler import Upscaler, load

__all__ = ["Upscaler", "load"]
