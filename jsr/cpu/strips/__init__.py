"""LDASRNet's upscaling. It does without JAX, which takes longer to import than most frames take to upscale."""

from jsr.config import ModelConfig
from jsr.cpu import GROUP


def suits(config: ModelConfig) -> bool:
    return config.has_usual_blocks() and config.width % GROUP == 0
