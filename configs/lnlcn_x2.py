"""LNLCN ×2 by the paper's recipe.

python train.py --config=configs/lnlcn_x2.py [--config.data.train=FOLDER]
"""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("lnlcn_x4")
    c.scale = 2
    return c
