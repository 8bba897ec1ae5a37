"""Both notebooks, every cell, on simulated devices and with a stand-in for Colab's own module.

`make colab` names an environment with Colab's versions in JSR_COLAB, and each runtime is then a fresh copy of it.
Otherwise the runtime is this environment, and pip works out the whole installation but changes nothing.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import nbclient
import nbformat
import pytest

import jsr
from tests.helpers import ROOT, TINY, folder_of_pictures, texture

COLAB = os.environ.get("JSR_COLAB")
COLABS_MODULE = """
import os, shutil, types
def upload(target_dir=""):
    source = "to_upload" if target_dir else "package"
    shutil.copytree(source, target_dir or ".", dirs_exist_ok=True)
    return dict.fromkeys(os.listdir(source))
auth = output = None  # JAX imports the second.
drive = types.SimpleNamespace(mount=lambda place: None, flush_and_unmount=lambda: None)
files = types.SimpleNamespace(upload=upload, download=lambda path: shutil.unpack_archive(path, "downloaded"))
"""
DRY_RUN = {"PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # pip inverts the last.
AT_THE_START = """
import sys, numpy, PIL.Image, matplotlib.pyplot
from importlib import metadata
_owners = metadata.packages_distributions()
_loaded = {name: metadata.version(name) for module in sys.modules.copy() for name in _owners.get(module, ())}
"""
AT_THE_END = "assert {name: metadata.version(name) for name in _loaded} == _loaded, 'The runtime needs a restart.'"


@pytest.fixture
def new_runtime():
    """Each call gives a Python."""
    with tempfile.TemporaryDirectory(dir=COLAB and Path(COLAB).resolve().parent, prefix=".venv-runtime-") as folder:

        def new_runtime():
            if not COLAB:
                return sys.executable
            copy = shutil.copytree(COLAB, Path(tempfile.mkdtemp(dir=folder), "env"), True, copy_function=os.link)
            return str(copy / "bin/python")

        yield new_runtime


@pytest.fixture
def execute(tmp_path, new_runtime, monkeypatch):
    (tmp_path / "google").mkdir()
    (tmp_path / "google/colab.py").write_text(COLABS_MODULE)
    (kernel := tmp_path / "jupyter/kernels/runtime/kernel.json").parent.mkdir(parents=True)
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))

    def execute(name, devices=1, python=None, only_install=False, **settings):
        launch = [python or new_runtime(), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        kernel.write_text(json.dumps({"argv": launch, "display_name": "Runtime", "language": "python"}))
        notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4)
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"][: 2 if only_install else None]
        cells[0].source += "".join(f"\n{key} = {value!r}" for key, value in settings.items())
        notebook.cells = [nbformat.v4.new_code_cell(AT_THE_START), *cells, nbformat.v4.new_code_cell(AT_THE_END)]
        env = {"JAX_NUM_CPU_DEVICES": str(devices), "IPYTHONDIR": str(tmp_path / "ipython"), "PIP_REPORT": "pip.json"}
        (report := tmp_path / "pip.json").unlink(missing_ok=True)
        place = {"metadata": {"path": tmp_path}}
        client = nbclient.NotebookClient(notebook, timeout=900, kernel_name="runtime", resources=place)
        client.execute(env=os.environ | env | ({} if COLAB else DRY_RUN))
        outputs = [output for cell in notebook.cells for output in cell.outputs]
        text = "".join(output.get("text", "") for output in outputs)
        assert report.exists(), text
        assert '"name": "jsr"' in report.read_text(encoding="utf-8")
        return text, sum("image/png" in output.get("data", {}) for output in outputs)

    return execute


@pytest.fixture
def source(tmp_path):
    """jsr's files, in a git repository with a space in its name."""
    folder = tmp_path / "my jsr"
    for name in ("jsr", "configs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit --message=all"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


def test_the_training_notebook_trains_on_eight_devices_and_picks_up_in_a_new_runtime(execute, tmp_path, source):
    frames = str(folder_of_pictures(tmp_path / "my frames"))
    settings = {"SETTINGS": TINY | {"train.steps": 60, "train.batch_size": 8}, "RUN": str(tmp_path / "My Drive/run")}
    settings |= {"TRAINING_FRAMES": frames, "TEST_FRAMES": frames}
    text, pictures = execute("train_on_tpu", 8, **settings, REPOSITORY=str(source))
    assert all(words in text for words in ("Device: the CPU", "very slow", "on 8 × cpu", "mean of 6"))
    assert (pictures, jsr.torch.load(tmp_path / "My Drive/run/model.pt").scale) == (2, 3)
    shutil.rmtree(tmp_path / "My Drive/run/checkpoints/60/default")  # The runtime was lost during its upload.
    text, _ = execute("train_on_tpu", 1, **settings, REPOSITORY=f"git+{source.as_uri()}")
    assert all(words in text for words in ("Resuming from step 50", "Finished all 60 steps"))


def test_the_upscaling_notebook_shows_and_returns_each_file(execute, tmp_path, source):
    shutil.make_archive(tmp_path / "package/jsr (1)", "zip", source.parent, source.name)
    folder_of_pictures(tmp_path / "to_upload", 1)
    (tmp_path / "to_upload/roof $(1).csv").write_text(
        "\n".join(";".join(f"{v:.2f}" for v in row) for row in texture(12, 16))
    )
    (tmp_path / "to_upload/broken.png").write_text("text")
    text, pictures = execute("upscale")
    assert ("2 upscaled, 1 failed" in text, pictures) == (True, 2)
    assert len((tmp_path / "downloaded/roof $(1)_x2.csv").read_text().splitlines()) == 24


def test_both_notebooks_install_in_the_same_way():
    first, second = (nbformat.read(path, 4).cells[3].source for path in (ROOT / "notebooks").glob("*.ipynb"))
    assert all(line.startswith("extras") for line in set(first.splitlines()) ^ set(second.splitlines()))


def write_empty_wheel(folder, name, version):
    files = {"METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}", "WHEEL": "Wheel-Version: 1.0"}
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file, text in (files | {"RECORD": ""}).items():
            wheel.writestr(f"{name}-{version}.dist-info/{file}", text)


if COLAB:

    @pytest.mark.parametrize("plugin", ["jax-cuda12-plugin==0.7.2", "jax-cuda13-plugin==0.11.1", "libtpu==0.0.21.1"])
    def test_the_devices_plugin_moves_with_jax(plugin, execute, new_runtime, source, tmp_path, monkeypatch):
        for version in ("0.0.21.1", *(f"0.0.{number}.999" for number in range(22, 200))):
            write_empty_wheel(tmp_path, "libtpu", version)  # The real ones are large, and of no use without a TPU.
        monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path} {os.environ.get('PIP_FIND_LINKS', '')}")
        pip = [python := new_runtime(), "-m", "pip"]
        subprocess.run([*pip, "install", "--quiet", plugin], check=True)
        subprocess.run([*pip, "wheel", "--quiet", "--no-deps", "."], cwd=source, check=True)
        execute("train_on_tpu", python=python, only_install=True, REPOSITORY=next(source.glob("*.whl")).as_uri())
        code = "from jsr.machine import *; m = examine(); print(*mismatched_packages(m), m.versions['torch'])"
        assert subprocess.check_output([python, "-I", "-c", code], text=True) == "2.11.0\n"
