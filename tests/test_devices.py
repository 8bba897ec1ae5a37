import subprocess
import sys
from types import SimpleNamespace

import jax
import pytest

from jsr import InputError, JsrError, devices, errors
from jsr.data.sources import open_source
from jsr.training import loop
from tests.helpers import ROOT, tiny_config


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        (SimpleNamespace(platform="cpu"), "float32"),
        (SimpleNamespace(platform="gpu", compute_capability="7.5"), "float32"),
        (SimpleNamespace(platform="gpu", compute_capability="8.0"), "bfloat16"),
        (SimpleNamespace(platform="gpu", compute_capability="12.0"), "bfloat16"),
        (SimpleNamespace(platform="gpu", compute_capability="gfx90a"), "bfloat16"),
        (SimpleNamespace(platform="tpu"), "bfloat16"),
    ],
)
def test_auto_is_bfloat16_only_where_the_device_multiplies_it(device, precision):
    assert devices.training_precision(device) == precision


def test_a_gpu_is_described_with_its_memory_and_precision(monkeypatch):
    memory = {"bytes_limit": 11_860_000_000}
    t4 = SimpleNamespace(platform="gpu", compute_capability="7.5", device_kind="Tesla T4", memory_stats=lambda: memory)
    monkeypatch.setattr(jax, "local_devices", lambda: [t4])
    assert all(words in devices.describe() for words in ("1 × Tesla T4", "11.9 GB", "picks float32"))


def test_an_old_jaxlib_is_refused_in_words(tmp_path):
    code = "import jax, jaxlib, runpy; jaxlib.__version__ = '0.7.2'; runpy.run_path('train.py', run_name='__main__')"
    command = [sys.executable, "-c", code, "--config=demo", f"--workdir={tmp_path}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.startswith("error: jsr needs JAX 0.11 or newer, and this is jaxlib 0.7.2.")


def test_a_run_that_exhausts_the_memory_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "Trainer", lambda config: jax.numpy.zeros((2**25, 2**25)).block_until_ready())
    with pytest.raises(JsrError, match=r"too little memory .*train\.accumulate"):
        loop.train(tiny_config(), tmp_path)


@pytest.mark.parametrize(
    ("system", "version", "cause"),
    [
        ("darwin", (3, 14), "only on Linux"),
        ("linux", (3, 15), "for Python 3.15"),
        ("linux", (3, 14), "[tfds]"),
    ],
)
def test_where_tfds_cannot_be_had_the_error_says_why_and_points_to_a_folder(system, version, cause, monkeypatch):
    monkeypatch.setattr(errors, "sys", SimpleNamespace(platform=system, version_info=version))
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(InputError) as error:
        open_source("tfds:div2k", 2)
    assert cause in str(error.value)
    assert "folder" in str(error.value).split(cause)[1]
