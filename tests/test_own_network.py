import json
import re
import shlex
import subprocess
import sys

import jax
import numpy as np
import pytest
import torch
from flax import linen as nn

import jsr
from jsr import InputError, JsrWarning, config_files, models
from jsr.backends import Task, flax
from jsr.backends.tiles.by_reach import ByReach
from jsr.config import Config
from jsr.inference.model import Network
from jsr.io.weights import write_weights
from jsr.models import cost
from jsr.training.loop import train
from tests import own_networks
from tests.helpers import ROOT, StopAt, folder_of_pictures, needs, opened, picture, save, texture


def config_of(name, **settings):
    return Config.from_dict({"scale": 2, "model.name": name, "model.channels": 1} | settings)


def network_of(name, **settings):
    config = config_of(name, **settings)
    return Network(name, config, models.random_weights(config))


def by_module(model, lr):
    module, variables = model.flax()
    multiple = 4 if model.config.model.name == "unet" else 1
    padded = np.pad(lr, ((0, -lr.shape[0] % multiple), (0, -lr.shape[1] % multiple), (0, 0)), "edge")
    mode = {"train": False} if model.config.model.name == "global" else {}
    sr = jax.jit(lambda lr: module.apply(variables, lr, **mode))(padded[None])[0]
    return np.asarray(sr)[: lr.shape[0] * model.scale, : lr.shape[1] * model.scale]


def test_the_manuals_example_runs_as_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, commands, python = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/own-network.md").read_text("utf-8"), re.S)
    (tmp_path / "mine.py").write_text(code)
    save(tmp_path / "photo.png", picture(70, 90))
    said = [cli(*shlex.split(line)[1:]).succeeded() for line in commands.splitlines()]
    assert "model.depth = 3" in said[1]
    assert "back end: flax, for a 640×512 frame" in said[1]
    assert "back end: tiles, for a 1280×1024 frame" in said[1]
    assert "tiles runs, with a measured reach of 4 pixels" in said[1]
    exec(python, names := {"jsr": jsr})
    assert names["scores"]["psnr"] > jsr.evaluate("bicubic", "synthetic", scale=2)["psnr"] + 0.3
    assert f"{names['scores']['psnr']:.2f}" in said[2]
    assert np.abs(opened(names["results"][0]).astype(int) - opened(tmp_path / "photo_x2.png")).max() <= 1
    first = json.loads((tmp_path / "runs/mine/metrics.jsonl").read_text().splitlines()[0])
    assert first["loss"] == pytest.approx(first["loss_l1"] + 0.1 * first["loss_cauchy"], rel=1e-5)


def test_unknown_weights_say_how_to_bring_their_code_and_an_entry_point_does(tmp_path):
    write_weights(tmp_path / "m.safetensors", network_of("placed").to_file())
    code = "import sys, jsr.cli.main as m; sys.path += sys.argv[1:]; sys.exit(m.main(['info', 'm.safetensors']))"

    def info(*paths):
        return subprocess.run([sys.executable, "-c", code, *paths], cwd=tmp_path, capture_output=True, text=True)

    assert re.match(r"error: m.safetensors: The network 'placed' is not known.*--plugin=FILE", info().stderr)
    (about := tmp_path / "site/lab-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[jsr.plugins]\nlab = own_networks\n")
    assert "back end: flax" in info(about.parent, ROOT / "tests").stdout


@pytest.mark.parametrize(
    ("name", "settings", "reach"),
    [
        ("local", {}, (7, 1)),
        ("local", {"model.dilation": 5, "scale": 3}, (13, 1)),
        ("unet", {}, (5, 4)),
        ("global", {}, None),
        ("placed", {}, None),
    ],
)
def test_tiles_follow_the_measured_reach_and_are_exact(name, settings, reach):
    model, lr = network_of(name, **settings), np.float32(texture(61, 83, channels=1) * np.linspace(0, 1, 83)[:, None])
    backend = model.backends.choose(task := Task((61, 83), tile=16))
    assert (backend.reach if isinstance(backend, ByReach) else None) == reach
    np.testing.assert_allclose(backend.run(lr, task), by_module(model, lr), atol=1e-5)


def test_a_frame_that_cannot_fit_gets_overlapping_tiles_and_a_warning(monkeypatch):
    model, image = network_of("global"), np.float32(texture(200, 210))
    monkeypatch.setattr(flax, "_device_bytes", lambda: 32 * 4 * 130**2)
    with pytest.warns(JsrWarning, match="not exact"):
        result = model.upscale(image, keep_readings=False)
    assert 0 < np.std(result - (whole := by_module(model, image[..., None])[..., 0])) < whole.std()


@pytest.mark.parametrize("name", ["local", "unet", "global", "placed"])
@pytest.mark.parametrize("suffix", [".pt", ".onnx"])
def test_a_network_without_a_twin_is_traced(name, suffix, tmp_path):
    model, path = network_of(name, **{"model.channels": 3, "scale": 3}), tmp_path / f"m{suffix}"
    runtime = needs("onnxruntime") if suffix == ".onnx" else None
    assert jsr.export(model, path) < 1e-4
    for batch, *size in ((3, 9, 12), (1, 50, 31)):
        images = np.random.default_rng(1).random((batch, 3, *size), np.float32)
        if runtime:
            found = runtime.InferenceSession(path).run(None, {"image": images})[0]
        else:
            found = jsr.torch.load(path)(torch.from_numpy(images)).detach()
        wanted = [by_module(model, image.transpose(1, 2, 0)).transpose(2, 0, 1) for image in images]
        np.testing.assert_allclose(found, np.stack(wanted), atol=2e-5)


def test_a_traced_module_is_fine_tuned_in_pytorch_and_comes_back(tmp_path):
    jsr.export(model := network_of("local"), tmp_path / "m.pt")
    module, lr = jsr.torch.load(tmp_path / "m.pt"), torch.rand(1, 1, 12, 16)
    module(lr).square().mean().backward()
    assert all(weight.grad.any() for weight in module.parameters())
    assert sum(weight.numel() for weight in module.parameters()) == models.count_parameters(model.config)
    torch.optim.Adam(module.parameters(), 1e-2).step()
    torch.save(module.state_dict(), tmp_path / "tuned.pt")
    tuned = jsr.load(tmp_path / "tuned.pt").upscale(lr[0, 0].numpy(), keep_readings=False)
    np.testing.assert_allclose(tuned, module(lr)[0, 0].detach(), atol=1e-5)


def test_a_weight_of_no_axes_survives_its_file(tmp_path):
    jsr.export(model := network_of("local"), tmp_path / "m.safetensors")
    assert jsr.load(tmp_path / "m.safetensors").weights["gain"] == model.weights["gain"]


def test_an_operation_that_cannot_be_exported_is_named(tmp_path):
    with pytest.raises(InputError, match="uses the operation cumsum"):
        jsr.export(network_of("spectral"), tmp_path / "m.pt")
    assert not list(tmp_path.iterdir())


def test_batch_norm_and_dropout_train_and_resume(tmp_path):
    settings = {"data.train": folder_of_pictures(tmp_path / "frames"), "data.lr_patch": 8, "augment.moda": ()}
    config = config_of("global", **settings, **{"train.steps": 8, "train.batch_size": 4, "train.accumulate": 2})
    train(config, tmp_path / "whole")
    assert train(config, tmp_path / "broken", StopAt(3)).step < 8
    train(config, tmp_path / "broken")
    whole, broken = (jsr.load(tmp_path / name).weights for name in ("whole", "broken"))
    np.testing.assert_equal(broken, whole)
    assert np.abs(whole["batch_stats:BatchNorm_0/mean"]).max() > 0.05
    assert whole["batch_stats:BatchNorm_0/var"].max() < 0.5


def test_multiply_adds_are_counted_from_the_module():
    each_pixel = 9 * 8 + 9 * 4 * 8 + 25 * 8 * 8 + 8 * 4 + 4 * (4 * 4)
    biases = 4 * 8 + 4 + 4
    assert cost.multiply_adds(config_of("local"), 40, 60) == 600 * (each_pixel + biases)


def test_fields_become_settings_and_another_networks_stay_behind():
    config = config_files.load("demo", {"model.name": "unet", "model.widths": "5,7"})
    assert models.build(config) == own_networks.UNet(3, (5, 7))
    assert config_files.load("demo").replace({"model.name": "local"}).model.width == 8
    for flags, message in [
        ({"model.widht": "3"}, "model.widht is not a setting of local. Did you mean model.width"),
        ({"model.blocks": "3"}, "applies only to model.name=ldasr"),
        ({"model.dilation": "far"}, "model.dilation is 'far'; use a whole number"),
        ({"train.rematerialise": "true"}, "with the field `rematerialise`"),
    ]:
        with pytest.raises(InputError, match=message):
            config_files.load("demo", {"model.name": "local"} | flags)


def test_a_faulty_network_is_named():
    class Unscaled(nn.Module):
        scale: int

        def __call__(self, lr):
            return lr if self.scale == 2 else lr.absent

    class Wide(Unscaled):
        channels: int = 64

    for name, module, message in ("ldasr", Unscaled, "already"), ("a", nn.Dense, "scale"), ("a", Wide, "`channels`"):
        with pytest.raises(InputError, match=message):
            jsr.network(name)(module)
    jsr.network("unscaled")(Unscaled)
    with pytest.raises(InputError, match=r"must turn \(2, 17, 23, 1\) into \(2, 34, 46, 1\)"):
        network_of("unscaled")
    with pytest.raises(InputError, match=r"AttributeError.*absent.*test_own_network.py, line \d+"):
        network_of("unscaled", scale=3)
