"""The shipped ×3 weights, fine-tuned for a sensor's readings.

python train.py --config=configs/thermal_x3.py --config.data.train=FOLDER
"""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("thermal_x2")
    c.scale = 3
    c.train.init_from = "ldasr-x3"
    return c
