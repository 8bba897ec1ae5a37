"""FSRCNN ×2, by the LDASRNet paper's recipe."""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("ldasr_x2")
    c.model.name = "fsrcnn"
    c.model.channels = 1
    return c
