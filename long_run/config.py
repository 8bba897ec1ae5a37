"""One ×3 trunk, on one schedule that holds its rate and cools down once."""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("ldasr_fast_x3")
    c.data.train = "frames/train"
    c.data.val = "frames/val"
    c.data.device_gigabytes = 2.0

    c.optimizer.learning_rate = 1e-3
    c.optimizer.warmup = 0.002
    c.optimizer.cooldown = 0.3
    c.optimizer.weight_decay = 0.02

    c.train.init_from = "ldasr-x3"
    c.train.steps = 130_000
    c.train.batch_size = 8
    c.train.accumulate = 8
    c.train.seed = 20
    c.train.ema = 0.9995
    c.train.validations = 50
    c.train.log_every = 1000
    return c
