"""A small LNLCN ×4 that learns on a CPU. It has the modules and phases of the paper's, and a faster optimiser.

python train.py --config=configs/lnlcn_small_x4.py --config.data.train=FOLDER
"""

from ml_collections import ConfigDict

from jsr import config_files


def get_config() -> ConfigDict:
    c = config_files.read("lnlcn_x4")

    c.model.width = 32
    c.model.groups = 2
    c.model.blocks = 3
    c.model.features = 32

    c.data.train = "synthetic"
    c.data.lr_patch = 24
    c.augment.channel_offset = 0.0
    c.augment.candidates = 2

    c.optimizer.name = "muon"
    c.optimizer.learning_rate = 3e-3
    c.optimizer.schedule = "linear"
    c.optimizer.warmup = 0.02
    c.optimizer.clip_norm = 0.3

    c.train.steps = 3000
    c.train.batch_size = 8
    c.train.validations = 6

    c.atg.localiser_share = 0.4
    return c
