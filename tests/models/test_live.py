import numpy as np
import pytest
import torch
from torch.nn import functional

import jsr
from jsr.backends import Task
from tests.helpers import random_network, texture, tiny_config


def in_pytorch(weights, lr, scale):
    def layer(name, x):
        kernel, bias = (torch.from_numpy(weights[f"{name}/{part}"]).double() for part in ("kernel", "bias"))
        return functional.conv2d(x, kernel.permute(3, 2, 0, 1), bias, padding=1)

    x = image = torch.from_numpy(lr).double()[None, None]
    for name in ("stem", "blocks_0", "blocks_1"):
        x = functional.leaky_relu(layer(name, x), 0.1)
    smooth = functional.interpolate(image, scale_factor=scale, mode="bilinear")
    return (functional.pixel_shuffle(layer("out", x), scale) + smooth)[0, 0].numpy()


@pytest.mark.parametrize(("scale", "tile"), [(2, None), (3, 16)])
def test_whole_and_in_tiles_it_matches_plain_pytorch(scale, tile):
    model = random_network(tiny_config(model__name="live", scale=scale))
    lr, task = np.float32(texture(29, 38)), Task((29, 38), tile)
    found = model.backends.choose(task).run(lr[..., None], task)[..., 0]
    np.testing.assert_allclose(found, in_pytorch(model.weights, lr, scale), atol=1e-5)


def test_it_exports(tmp_path):
    assert jsr.export(random_network(tiny_config(model__name="live")), tmp_path / "m.pt") < 3e-5
