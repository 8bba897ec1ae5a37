"""A researcher edits a copy of the package."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import jsr
from jsr.io.weights import write_weights
from tests.helpers import ROOT, random_network, texture, tiny_config

# Each result is held against Module.apply, and must not be the stock network's.
CHECK = """
import sys, warnings
import jax, numpy as np, torch
import jsr

with warnings.catch_warnings(record=True) as said:
    model = jsr.load("m.safetensors")
assert "edited since" in str(said[0].message)
warnings.simplefilter("ignore")
image, stock = np.load("image.npy"), np.load("stock.npy")
module, variables = model.flax()
wanted = np.asarray(jax.jit(module.apply)(variables, image[None])[0])
assert np.abs(wanted - stock).max() > 1e-3
results = [model.upscale(image, tile=tile, keep_readings=False) for tile in (None, 12)]
jsr.export(model, "m.pt")
results.append(jsr.torch.load("m.pt")(torch.from_numpy(image).permute(2, 0, 1)[None])[0].permute(1, 2, 0).detach())

from jsr.training.step import Trainer
trainer = Trainer(model.config)
state = trainer.initial_state(model.weights)
results.append(jax.jit(trainer.predict)(state.weights, state.fixed, image[None], state.key).sr[0])
for result in results:
    np.testing.assert_allclose(result, wanted, atol=1e-4)
"""


@pytest.fixture
def run_copy(tmp_path):
    shutil.copytree(ROOT / "jsr", tmp_path / "jsr")  # With the files' times, so that Numba's cache still serves.

    def run(*arguments):
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    return run


def edit(path, before, after):
    text = path.read_text("utf-8")
    assert before in text
    path.write_text(text.replace(before, after), "utf-8")


@pytest.mark.parametrize(
    ("recipe", "file", "before", "after"),
    [
        ("ldasr_x2", "ldasr.py", "nn.leaky_relu(x, 0.2)", "nn.gelu(x)"),
        ("ldasr_x3", "layers.py", '"SAME", dimension_numbers', '"SAME", rhs_dilation=(2, 2), dimension_numbers'),
        ("lnlcn_x2", "lnlcn.py", "self.body(x, source)[0]", "self.body(x, source)[0] - x"),
    ],
)
def test_every_way_runs_the_edited_maths_and_says_so(recipe, file, before, after, run_copy, tmp_path):
    model, image = random_network(tiny_config(recipe)), np.float32(texture(26, 31, channels=3))
    write_weights(tmp_path / "m.safetensors", model.to_file())
    np.save(tmp_path / "image.npy", image)
    np.save(tmp_path / "stock.npy", model.upscale(image, keep_readings=False))
    edit(tmp_path / "jsr/models" / file, before, after)
    run_copy("-c", CHECK)


def test_the_verdict_is_cached_and_reaches_files_without_a_probe(run_copy, tmp_path):
    code = "import sys, jsr; jsr.load(sys.argv[1]).upscale([[1.0, 2], [3, 5]]); print('jax' in sys.modules)"
    old = str(ROOT / "tests/stored/0.1/ldasr.safetensors")
    edit(tmp_path / "jsr/models/ldasr.py", "(Fig. 3)", "(Figure 3)")
    assert [(done.stdout, done.stderr) for done in (run_copy("-c", code, old) for _ in "12")] == [
        ("True\n", ""),
        ("False\n", ""),
    ]
    edit(tmp_path / "jsr/models/ldasr.py", "nn.leaky_relu(x, 0.2)", "nn.relu(x)")
    done = run_copy("-m", "jsr", "info", old)
    assert done.stderr.startswith("warning: The network ldasr has been edited since")
    assert "numba refuses: it differs from the Flax module" in done.stdout
    assert "back end: blockwise" in done.stdout


def test_deleting_the_back_ends_folders_changes_only_the_speed(run_copy, tmp_path, model):
    for folder in ("cpu", "tiles", "triton"):
        shutil.rmtree(tmp_path / "jsr/backends" / folder)
    np.save(tmp_path / "a.npy", image := np.float32(20 + texture(20, 24)))
    run_copy("-m", "jsr", "upscale", "a.npy", "--model=ldasr-x2", "--tile=8", "--out=b.npy")
    np.testing.assert_allclose(np.load(tmp_path / "b.npy"), model.upscale(image), atol=1e-5)
    flags = [
        "--config.train.steps=1",
        "--config.model.blocks=1",
        "--config.data.train=" + str(ROOT / "tests/stored/0.1/frames"),
    ]
    run_copy(
        "-m",
        "jsr",
        "train",
        f"--config={ROOT}/configs/ldasr_x2.py",
        "--config.data.lr_patch=8",
        "--config.augment.moda=none",
        *flags,
    )
    assert jsr.load(tmp_path / "runs/ldasr_x2").notes["step"] == 1
