"""The small network for live video, trained from the start for a sensor's readings.

python train.py --config=configs/thermal_live_x2.py --config.data.train=FOLDER
"""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("thermal_x2")
    c.model.name = "live"
    c.model.blocks = 5
    c.data.device_gigabytes = 2.0
    c.optimizer.learning_rate = 3e-3
    c.optimizer.weight_decay = 0.02
    c.train.init_from = ""
    c.train.steps = 40_000
    c.train.precision = "float32"
    c.train.ema = 0.999
    c.train.validations = 10
    c.train.log_every = 500
    return c
