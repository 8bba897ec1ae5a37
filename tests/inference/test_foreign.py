"""Other tools' models, in files that are made here."""

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from onnx import TensorProto, helper, numpy_helper
from scipy import ndimage
from spandrel.architectures.Compact import Compact

import jsr
from jsr import InputError, JsrWarning
from jsr.backends import foreign
from tests.helpers import block_means, folder_of_pictures, needs, opened, picture, save, texture


def graph(path, shape, *steps, kind=TensorProto.FLOAT):
    """Each step is an operator, its constant inputs and its attributes."""
    needs("onnxruntime")
    nodes, constants = [], []
    for index, (operator, inputs, attributes) in enumerate(steps):
        names = ["" if each is None else f"c{index}_{n}" for n, each in enumerate(inputs)]
        constants += [numpy_helper.from_array(each, name) for each, name in zip(inputs, names, strict=True) if name]
        nodes.append(helper.make_node(operator, [f"x{index}", *names], [f"x{index + 1}"], **attributes))
    ends = [[helper.make_tensor_value_info(*each)] for each in (("x0", kind, shape), (f"x{len(steps)}", kind, None))]
    made = helper.make_graph(nodes, "made", *ends, constants)
    onnx.save(helper.make_model(made, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), path)
    return path


def enlarge(*factors):
    return "Resize", [None, np.float32(factors)], {"mode": "linear"}


BY_3 = enlarge(1, 1, 3, 3)
IN_FOURS = ("SpaceToDepth", [], {"blocksize": 4}), ("DepthToSpace", [], {"blocksize": 4})
KINDS = {
    "grey": (["n", 1, "h", "w"], BY_3),
    "rgb": ([1, 3, "h", "w"], BY_3),
    "channels last": (["n", "h", "w", 3], enlarge(1, 3, 3, 1)),
    "fixed": ([2, 3, 24, 32], BY_3),
    "fixed and larger": ([1, 1, 64, 80], BY_3),
    "multiples": (["n", "c", "h", "w"], *IN_FOURS, BY_3),
    "0 to 255": ([1, 3, "h", "w"], BY_3, ("Round", [], {})),
}


@pytest.mark.parametrize("kind", KINDS)
def test_an_onnx_upscaler_is_found_out_by_running_it(kind, tmp_path):
    model, image = jsr.load(graph(tmp_path / "m.ONNX", *KINDS[kind])), picture(37, 50)
    assert model.scale == 3
    wanted = ndimage.zoom(np.float64(image), 3, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(model.upscale(image), wanted, atol=0.51)
    celsius = 18 + 9 * texture(37, 50)
    np.testing.assert_allclose(block_means(model.upscale(celsius), 3), celsius, atol=1e-6)


def test_a_large_frame_goes_in_tiles_and_says_so(tmp_path, monkeypatch):
    model, image = jsr.load(graph(tmp_path / "m.onnx", *KINDS["multiples"])), picture(150, 170)
    whole = model.upscale(image)
    monkeypatch.setattr(foreign, "_MOST_PIXELS_WHOLE", 1000)
    with pytest.warns(JsrWarning, match="not exact"):
        np.testing.assert_array_equal(model.upscale(image, tile=30), whole)


@pytest.mark.parametrize(
    ("shape", "step", "message"),
    [
        ([1, 3, "h", "w"], ("Relu", [], {}), r"turns a height, width and channels of \(67, 83, 3\) into \(67, 83, 3\)"),
        ([1, 3, 224, 224], ("Flatten", [], {}), "no batch of images"),
        ([1, 10], ("Relu", [], {}), "not one batch of images"),
        ([1, 5, 8, 8], BY_3, "neither 1 nor 3 channels"),
    ],
)
def test_an_onnx_file_that_is_no_upscaler_is_named(shape, step, message, tmp_path):
    with pytest.raises(InputError, match=rf"m.onnx is no upscaler.*{message}"):
        jsr.load(graph(tmp_path / "m.onnx", shape, step))


@pytest.mark.parametrize("name", ["m.pth", "m.safetensors", "old.pt"])
def test_weights_that_spandrel_knows_serve_in_every_command(name, cli, tmp_path):
    torch.manual_seed(0)
    network, path = Compact(num_feat=8, num_conv=1, upscale=2), tmp_path / name
    if ".pt" in name:
        torch.save({"params_ema": network.state_dict()}, path, _use_new_zipfile_serialization=name != "old.pt")
    else:
        safetensors.torch.save_file(network.state_dict(), path)
    image = picture(20, 27, channels=3)
    cli("upscale", save(tmp_path / "a.png", image), f"--model={path}").succeeded()
    wanted = network(torch.tensor(image / 255).float().permute(2, 0, 1)[None])[0].permute(1, 2, 0).detach()
    np.testing.assert_allclose(opened(tmp_path / "a_x2.png"), 255 * wanted.clamp(0, 1), atol=0.51)
    frames, count = folder_of_pictures(tmp_path / "frames", 2), sum(each.numel() for each in network.parameters())
    table = cli("eval", "--model", path, "ldasr-x2", f"--data={frames}", f"--report={tmp_path}/report").succeeded()
    assert f"{count:,}" in table
    assert "Compact ×2" in cli("info", path).succeeded()


def test_other_files_are_refused_and_none_runs_code(cli, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"params": Trap()}, tmp_path / "trap.pth")
    cli("info", tmp_path / "trap.pth").refused("not a PyTorch file of plain tensors")
    torch.save({"params": Trap()}, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    cli("info", tmp_path / "old.pth").refused("forbidden")
    assert not (tmp_path / "ran").exists()
    torch.save(Compact(num_feat=8, num_conv=1, upscale=1).state_dict(), tmp_path / "denoiser.pth")
    cli("info", tmp_path / "denoiser.pth").refused("denoiser.pth is no upscaler", "×1")
    needs("onnxruntime")
    (tmp_path / "text.onnx").write_text("a model")
    cli("info", tmp_path / "text.onnx").refused("text.onnx cannot be read as ONNX")
