"""Both notebooks, every cell, on simulated devices and with a stand-in for Colab's own module."""

import os

import nbclient
import nbformat
import pytest

import jsr
from tests.helpers import ROOT, TINY, folder_of_pictures, texture

COLAB = """
import shutil, types
def upload(target_dir=""):
    shutil.copytree("to_upload", target_dir, dirs_exist_ok=True)
output = None  # JAX imports it.
drive = types.SimpleNamespace(mount=lambda place: None, flush_and_unmount=lambda: None)
files = types.SimpleNamespace(upload=upload, download=lambda path: shutil.unpack_archive(path, "downloaded"))
"""


@pytest.fixture
def execute(tmp_path):
    (tmp_path / "google").mkdir()
    (tmp_path / "google/colab.py").write_text(COLAB)
    # pip works out the whole installation, and stops short of changing anything. Its negative flag is inverted.
    env = os.environ | {
        "PIP_DRY_RUN": "1",
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",
        "PIP_REPORT": "pip.json",
    }

    def execute(name, devices, **settings):
        notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4)
        notebook.cells[1].source += "".join(
            f"\n{k} = {v!r}" for k, v in (settings | {"REPOSITORY": ROOT.as_uri()}).items()
        )
        client = nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}})
        client.execute(env=env | {"JAX_NUM_CPU_DEVICES": str(devices), "IPYTHONDIR": str(tmp_path / "ipython")})
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert "jaxlib==" in (tmp_path / "keep.txt").read_text()
        assert '"name": "jsr"' in (tmp_path / "pip.json").read_text(encoding="utf-8")
        return "".join(o.get("text", "") for o in outputs), sum("image/png" in o.get("data", {}) for o in outputs)

    return execute


def test_the_training_notebook_trains_on_eight_devices_and_picks_up_on_one(execute, tmp_path):
    frames = str(folder_of_pictures(tmp_path / "my frames"))
    settings = {"SETTINGS": TINY | {"train.steps": 3, "train.batch_size": 8}, "RUN": str(tmp_path / "My Drive/run")}
    text, pictures = execute("train_on_tpu", 8, **settings, TRAINING_FRAMES=frames, TEST_FRAMES=frames)
    assert ("on 8 × cpu" in text, "mean of 6" in text, pictures) == (True, True, 2)
    assert jsr.torch.load(tmp_path / "My Drive/run/model.pt").scale == 3
    text, _ = execute("train_on_tpu", 1, **settings, TRAINING_FRAMES=frames, TEST_FRAMES=frames)
    assert ("Finished all 3 steps" in text, "Compiling" in text) == (True, False)


def test_the_upscaling_notebook_shows_and_returns_each_file(execute, tmp_path):
    folder_of_pictures(tmp_path / "to_upload", 1)
    (tmp_path / "to_upload/roof $(1).csv").write_text(
        "\n".join(";".join(f"{v:.2f}" for v in row) for row in texture(12, 16))
    )
    (tmp_path / "to_upload/broken.png").write_text("text")
    text, pictures = execute("upscale", 1)
    assert ("2 upscaled, 1 failed" in text, pictures) == (True, 2)
    assert len((tmp_path / "downloaded/roof $(1)_x2.csv").read_text().splitlines()) == 24
