import numpy as np
import torch

from jsr.exporting.to_torch import twin as twin_of
from jsr.inference import inside
from jsr.io.weights import WeightsFile, write_weights
from tests.helpers import opened, picture, random_network, save, texture, tiny_config


def test_the_weights_and_maps_are_those_inside_the_pytorch_twin():
    model = random_network(tiny_config(model__blocks=3, model__attention_blocks="1,3"))
    lr = inside.as_input(model, texture(9, 12, channels=1))
    twin, seen = twin_of(WeightsFile(model.config, model.weights, {})).network, {}
    for name in ("mix_dense", "channel_taps", "pixel.gate"):
        twin.blocks[2].get_submodule(name).register_forward_hook(lambda _, __, y, name=name: seen.update({name: y[0]}))
    with torch.no_grad():
        twin(torch.tensor(lr).permute(2, 0, 1)[None])
    _, plain, last = inside.blocks(model, lr)
    assert plain == ({"plain": 1}, None)
    np.testing.assert_allclose([last.weights["attention"], last.weights["plain"]], seen["mix_dense"].softmax(0), 1e-5)
    gain = seen["channel_taps"].sigmoid().view(-1, 1, 1) * (1 + seen["pixel.gate"].sigmoid())
    np.testing.assert_allclose(last.attention, gain.mean(0), atol=1e-5)


def test_the_command_plots_both_networks(cli, tmp_path):
    model, image = random_network(tiny_config("lnlcn_x2")), save(tmp_path / "a.png", picture(10, 14, 0, 3))
    views = inside.groups(model, inside.as_input(model, opened(image)), 13, 2)
    np.testing.assert_allclose(np.sum(views, (1, 2)), [1, 1], 1e-5)
    write_weights(weights := tmp_path / "m.safetensors", WeightsFile(model.config, model.weights, {}))
    cli("inspect", weights, image, f"--out={tmp_path}/where.png", "--pixel=13,2").succeeded()
    assert opened(tmp_path / "where.png").std() > 10
    cli("inspect", weights, image, f"--out={tmp_path}/b.png", "--pixel=2,13").refused("(2, 13) lies outside its 14×10")
    cli("inspect", "ldasr-x2", image, f"--out={image}", "--overwrite").refused("is the input")
    cli("inspect", "ldasr-x2", image, f"--out={tmp_path}/blocks.svg").succeeded()
    assert "Block 16" in (tmp_path / "blocks.svg").read_text(encoding="utf-8")
