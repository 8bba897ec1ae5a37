"""The shipped ×2 weights, fine-tuned for what real cameras give: blur, noise and column stripes.

python train.py --config=configs/ldasr_camera_x2.py --config.data.train=FOLDER
"""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("ldasr_fast_x2")
    c.data.degradation = "camera"
    c.data.holdout = 24
    c.data.lr_patch = 32
    c.optimizer.learning_rate = 1e-3
    c.train.init_from = "ldasr-x2"
    c.train.steps = 3000
    c.train.batch_size = 8
    c.train.ema = 0.995
    c.train.validations = 6
    return c
