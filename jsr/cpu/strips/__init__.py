"""LDASRNet's upscaling. It does without JAX, which takes longer to import than most frames take to upscale."""

from jsr import runtime
from jsr.config import ModelConfig
from jsr.cpu import GROUP


def suits(config: ModelConfig, pixels: int) -> bool:
    """It holds two float32 feature maps. A frame too large for that goes in JAX's tiles, which hold one."""
    fits = 2 * 4 * config.width * pixels <= runtime.MOST_BYTES_IN_MEMORY
    return fits and config.has_usual_blocks() and config.width % GROUP == 0
