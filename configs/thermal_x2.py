"""The shipped ×2 weights, fine-tuned for a sensor's readings. `make thermal FRAMES=FOLDER` trains all three scales.

python train.py --config=configs/thermal_x2.py --config.data.train=FOLDER
"""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("ldasr_fast_x2")
    c.data.degradation = "sensor"
    c.data.lr_patch = 32
    c.optimizer.learning_rate = 4e-4
    c.train.init_from = "ldasr-x2"
    c.train.steps = 3000
    c.train.batch_size = 8
    c.train.ema = 0.995
    c.train.rms_share = 1.0
    c.train.validations = 1
    return c
