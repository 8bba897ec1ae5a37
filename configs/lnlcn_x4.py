"""LNLCN ×4 by the paper's recipe: 840,000 steps of L1 and the contrastive loss on DIV2K, then 56,000 with ATG.

python train.py --config=configs/lnlcn_x4.py [--config.data.train=FOLDER] [--config.model.groups=10]
"""

from ml_collections import ConfigDict

from jsr import config

STEPS = 840_000


def get_config() -> ConfigDict:
    c = config.base()
    c.scale = 4

    c.model.name = "lnlcn"
    c.model.width = 64
    c.model.blocks = 10

    c.data.train = "tfds:div2k"
    c.augment.permute_channels = True
    c.augment.channel_offset = 0.1
    c.augment.moda = ()

    c.optimizer.name = "adam"
    c.optimizer.learning_rate = 1e-4
    c.optimizer.halve_every = 200_000 / STEPS
    c.optimizer.beta2 = 0.99

    c.train.steps = STEPS
    c.train.batch_size = 16
    c.train.contrastive = 1e-3
    c.train.contrastive_from = 100_000 / STEPS
    c.train.validations = 84
    c.train.checkpoint_seconds = 600.0

    c.atg.share = 56_000 / STEPS
    return c
