import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

import jsr
from jsr.exporting import formats
from jsr.io.weights import WeightsFile, write_weights
from tests.helpers import ROOT, needs, random_network, texture, tiny_config

CONFIGS = {
    "x2": tiny_config("ldasr_fast_x2"),
    "x3": tiny_config("ldasr_x3"),
    "x4": tiny_config("ldasr_fast_x4", model__fusion="concat"),
    "t": tiny_config("ldasr_x4", model__plain_size=1),
    "lnlcn": tiny_config("lnlcn_x3"),
}


@pytest.fixture
def exported(tmp_path):
    jsr.export("ldasr-x2", tmp_path / "m.pt")
    return tmp_path / "m.pt"


def unseen_sizes(model):
    """Batches as PyTorch lays them out, each with the bare network's result in JAX."""
    for batch, *size in ((2, 17, 23), (1, 131, 64), (1, 1, 40)):
        images = np.random.default_rng(1).random((batch, *size, model.config.model.channels), np.float32)
        results = np.stack([model.upscale(image, keep_readings=False) for image in images])
        yield images.transpose(0, 3, 1, 2), results.transpose(0, 3, 1, 2)


@pytest.mark.parametrize("name", CONFIGS)
def test_pytorch_agrees_with_jax_at_sizes_that_the_export_never_saw(name, tmp_path):
    model = random_network(CONFIGS[name])
    assert jsr.export(model, tmp_path / "m.pt") < 1e-4
    twin = jsr.torch.load(tmp_path / "m.pt")
    for images, expected in unseen_sizes(model):
        np.testing.assert_allclose(twin(torch.from_numpy(images)).detach(), expected, atol=1e-4, rtol=0)
    np.testing.assert_equal(jsr.load(tmp_path / "m.pt").weights, model.weights)
    torch._dynamo.reset()
    compiled = torch.compile(twin, backend="aot_eager", fullgraph=True)
    np.testing.assert_allclose(compiled(torch.from_numpy(images)).detach(), expected, atol=1e-4)


@pytest.mark.parametrize("name", CONFIGS)
def test_onnx_runtime_agrees_with_jax_at_sizes_that_the_export_never_saw(name, tmp_path):
    onnxruntime, model = needs("onnxruntime"), random_network(CONFIGS[name])
    assert jsr.export(model, tmp_path / "m.onnx") < 1e-4
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for images, expected in unseen_sizes(model):
        np.testing.assert_allclose(session.run(None, {"image": images})[0], expected, atol=1e-4, rtol=0)
    assert [opset.domain for opset in onnx.load(tmp_path / "m.onnx").opset_import] == [""]
    assert str(ROOT).encode() not in (tmp_path / "m.onnx").read_bytes()


def test_the_twin_keeps_temperatures_flat_frames_and_bands(exported, model):
    kelvin = np.float32(290 + 5 * texture(20, 24, channels=2))
    kelvin[..., 1] = 310
    images = torch.from_numpy(kelvin).permute(2, 0, 1)[None].requires_grad_()
    result = jsr.torch.load(exported)(images)
    expected = model.upscale(kelvin, keep_readings=False)
    np.testing.assert_allclose(result[0].permute(1, 2, 0).detach(), expected, atol=1e-4)
    result.sum().backward()
    assert images.grad.isfinite().all()


def test_weights_that_are_tuned_in_pytorch_come_back(exported, tmp_path):
    twin, lr = jsr.torch.load(exported), torch.rand(1, 1, 12, 16)
    before, optimizer = twin(lr), torch.optim.Adam(twin.parameters(), 1e-3)
    before.square().mean().backward()
    optimizer.step()
    torch.save(torch.nn.DataParallel(twin).state_dict(), tmp_path / "tuned.pth")
    assert (twin(lr) - before).abs().max() > 1e-3
    tuned = jsr.load(tmp_path / "tuned.pth").upscale(lr[0, 0].numpy(), keep_readings=False)
    np.testing.assert_allclose(tuned, twin(lr)[0, 0].detach(), atol=1e-4)


@pytest.mark.parametrize("key", ["params", "params_ema"])
def test_a_file_that_basicsr_saved_loads_and_its_average_is_preferred(key, exported, tmp_path, model):
    state = torch.load(exported)
    torch.save({"params": {name: 0 * tensor for name, tensor in state.items()}} | {key: state}, tmp_path / "net_g.pth")
    np.testing.assert_equal(jsr.load(tmp_path / "net_g.pth").weights, model.weights)


def test_a_copy_of_the_folder_needs_nothing_but_torch(exported, tmp_path):
    shutil.copytree(ROOT / "jsr/torch", tmp_path / "vendored")
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['jsr', 'jax', 'flax', 'numpy']));"
        "import torch, vendored; torch.load('m.pt', weights_only=True);"
        "print(*vendored.load('m.pt')(torch.rand(2, 1, 5, 7)).shape)"
    )
    assert subprocess.check_output([sys.executable, "-Wignore", "-c", code], cwd=tmp_path, text=True) == "2 1 10 14\n"


def test_an_export_that_fails_its_check_leaves_no_file(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("jsr.torch.upscaler._mean", lambda x: 1.01 * x.mean((1, 2, 3), keepdim=True))
    cli("export", "ldasr-x2", "--format=torch", f"--out={tmp_path}/m.pt").refused(
        "differs from its Flax module", "Nothing was"
    )
    assert not list(tmp_path.iterdir())


def test_the_command_writes_weights_without_the_owners_paths_and_replaces_nothing(cli, tmp_path):
    model = random_network(tiny_config(data__train="/home/someone/client/frames"))
    write_weights(source := tmp_path / "best.safetensors", WeightsFile(model.config, model.weights, {"step": 5}))
    cli("export", tmp_path, f"--out={source}").refused("exists", "--overwrite")
    cli("export", tmp_path, "--format", "safetensors", "--out", out := tmp_path / "m.safetensors").succeeded()
    assert b"someone" not in out.read_bytes()
    np.testing.assert_equal(jsr.load(out).weights, model.weights)


def test_bad_requests_are_named(cli, tmp_path, monkeypatch):
    cli("export", "ldasr-x2", "--format=onnx", f"--out={tmp_path}/m.pt").refused("end it in .onnx")
    cli("export", "ldasr-x2", f"--out={tmp_path}/m.bin").refused("--format")
    cli("export", "bicubic", f"--out={tmp_path}/m.pt").refused("no weights")
    monkeypatch.setitem(formats.FORMATS, "onnx", formats.FORMATS["onnx"]._replace(needs=("absent",)))
    cli("export", "ldasr-x2", f"--out={tmp_path}/m.onnx").refused("needs absent", ".[onnx]")
    torch.save({"weight": torch.ones(1)}, tmp_path / "other.pt")
    cli("info", tmp_path / "other.pt").refused("other.pt holds no jsr model")
    torch.save(torch.nn.Linear(1, 1), tmp_path / "pickled.pt")
    cli("info", tmp_path / "pickled.pt").refused("pickled.pt is not a PyTorch file of plain tensors")
