"""Thermal pictures that were saved through a palette: find the palette, undo it, upscale the levels, colour again."""

from jsr.inference.false_colour.recognition import Palette, recognise
from jsr.inference.false_colour.upscaling import FalseColour

__all__ = ["FalseColour", "Palette", "recognise"]
