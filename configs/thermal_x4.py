"""The shipped ×4 weights, fine-tuned for a sensor's readings.

python train.py --config=configs/thermal_x4.py --config.data.train=FOLDER
"""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("thermal_x2")
    c.scale = 4
    c.train.init_from = "ldasr-x4"
    c.train.steps = 1500
    return c
