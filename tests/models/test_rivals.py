import re

import numpy as np
import pytest
import torch
from spandrel.architectures.RCAN import RCAN

import jsr
from jsr import config_files, models
from jsr.backends import Task
from jsr.backends.flax import plainly
from jsr.io.torch_weights import from_state
from jsr.models import cost
from tests.helpers import random_network, texture

# Each one's own paper rounds its parameters to the second figure. The third is the LDASRNet paper's multiply-adds.
PAPERS = {
    "srcnn": (57_281, 57e3, 17.6),
    "fsrcnn": (12_809, 13e3, 1.0),
    "vdsr": (664_704, 665e3, 204.2),
    "carn": (1_591_939, 1592e3, 74.3),
    "imdn": (694_404, 694e3, None),
    "pan": (261_403, 261e3, None),
    "edsr": (40_729_603, 40.7e6, 3128.2),
    "rcan": (15_444_643, 15.4e6, 1176.6),
}


def small(name, **more):
    config = config_files.load(f"{name}_x2")
    sizes = {"model.width": 16, "model.blocks": 2, "model.groups": 2}
    return config.replace({key: size for key, size in sizes.items() if key in config.flat()} | more)


@pytest.mark.parametrize("name", PAPERS)
def test_counts_are_the_papers(name):
    config, (exact, printed, billions) = config_files.load(f"{name}_x2"), PAPERS[name]
    assert models.count_parameters(config) == exact == pytest.approx(printed, rel=0.015)
    assert not billions or cost.multiply_adds(config, 480, 640) / 1e9 == pytest.approx(billions, rel=0.003, abs=0.05)


@pytest.mark.parametrize("name", PAPERS)
def test_each_tiles_and_exports(name, tmp_path):
    model = random_network(small(name, scale=3), gain=1.5)
    lr = np.float32(texture(41, 54, channels=model.channels))
    backend = model.backends.choose(task := Task((41, 54), tile=24))
    assert backend.name == ("flax" if name in ("imdn", "rcan") else "tiles")  # Those two pool over the whole frame.
    np.testing.assert_allclose(backend.run(lr, task), plainly(model.config, model.weights, lr), atol=3e-5)
    assert jsr.export(model, tmp_path / "m.pt") < 3e-5


def test_rcan_is_spandrels():
    torch.manual_seed(0)
    theirs = RCAN(scale=4, n_resgroups=2, n_resblocks=2, n_feats=16, rgb_range=1)
    renames = {
        r"head\.0": "stem",
        r"body\.2": "trunk",
        r"body\.(\d)\.body\.2": r"groups.\1.leave",
        r"body\.(\d)\.body\.(\d)\.body": r"groups.\1.blocks.\2:",
        r"(.*):\.0": r"\1.first",
        r"(.*):\.2": r"\1.second",
        r"(.*):\.3\.conv_du\.0": r"\1.squeeze",
        r"(.*):\.3\.conv_du\.2": r"\1.excite",
        r"tail\.0\.0": "stages.0",
        r"tail\.0\.2": "stages.1",
        r"tail\.1": "out",
    }
    state = {name: tensor for name, tensor in theirs.state_dict().items() if "_mean" not in name}
    for pattern, ours in renames.items():
        state = {re.sub(f"^{pattern}", ours, name): tensor for name, tensor in state.items()}
    lr = np.float32(texture(13, 18, channels=3))
    wanted = theirs(torch.tensor(lr).permute(2, 0, 1)[None])[0].permute(1, 2, 0).detach()
    np.testing.assert_allclose(plainly(small("rcan", scale=4), from_state(state), lr), wanted, atol=1e-5)
