"""LNLCN ×3 by the paper's recipe, on blurred and subsampled images (BD).

python train.py --config=configs/lnlcn_bd_x3.py [--config.data.train=FOLDER]
"""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("lnlcn_x3")
    c.data.degradation = "bd"
    return c
