"""LNLCN ×3 by the paper's recipe.

python train.py --config=configs/lnlcn_x3.py [--config.data.train=FOLDER]
"""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("lnlcn_x4")
    c.scale = 3
    return c
