from importlib import metadata

import numpy as np
import pytest

from jsr import machine
from jsr.backends.cpu import gradients
from jsr.training import trials

JAXLIB = metadata.version("jaxlib")
T4 = "Tesla T4, 550.54.15, 7.5, 0 MiB, 15360 MiB"
H100 = "NVIDIA H100 80GB HBM3, 580.65.06, 9.0, 0 MiB, 81559 MiB"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Puts a stand-in for nvidia-smi on the path."""

    def answering(text, status=0):
        (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{text}'\nexit {status}\n")
        program.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return answering


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes packages look installed."""

    def install(version, *names):
        for name in names:
            (folder := tmp_path / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
            (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


def test_a_sound_network_passes_and_one_with_a_wrong_gradient_fails(cli, driver, monkeypatch):
    # Only LDASRNet's layers are 40 wide. The CPU's side runs in another process, and keeps the true gradient.
    true = gradients._input_gradient
    monkeypatch.setattr(gradients, "_input_gradient", lambda dy, k: true(dy, k[::-1] if k.shape[3] == 40 else k))
    result = cli("check")
    result.refused("not to be trusted")
    assert all(words in result.out for words in ("Device: the CPU", "picks float32", f"jaxlib {JAXLIB}", "step time"))
    verdicts = {tuple(line.split()[1:3]): line.split()[0] for line in result.out.splitlines()[4:]}
    assert [verdict for (name, _), verdict in verdicts.items() if name == "LNLCN"] == ["ok"] * 6
    assert [verdicts["LDASRNet", part] for part in ("update", "resumes", "upscale")] == ["FAILED", "ok", "ok"]


def test_a_result_that_is_not_finite_fails():
    (finding,) = trials._compare("LNLCN", {"loss": np.array([np.nan])}, {"loss": np.ones(1)}, {"loss": 1})
    assert not finding.passed


@pytest.mark.parametrize(
    ("gpu", "plugin", "variables", "words"),
    [
        (T4, None, {}, f'pip install "jax-cuda12-plugin[with-cuda]=={JAXLIB}"'),
        (H100, None, {}, f'pip install "jax-cuda13-plugin[with-cuda]=={JAXLIB}"'),
        (T4, "jax-cuda13-plugin", {}, "too old for CUDA 13"),
        (T4.replace("550", "470"), "jax-cuda12-plugin", {}, "the driver is 470"),
        (T4, "jax-cuda12-plugin", {"CUDA_VISIBLE_DEVICES": ""}, "unset CUDA_VISIBLE_DEVICES"),
        (T4, "jax-cuda12-plugin", {"LD_LIBRARY_PATH": "/usr/local/cuda-11/lib64"}, "unset LD_LIBRARY_PATH"),
        (T4, "jax-cuda12-plugin", {}, "unset JAX_PLATFORMS"),
    ],
)
def test_a_gpu_that_jax_does_not_see_is_explained(gpu, plugin, variables, words, cli, driver, install, monkeypatch):
    driver(gpu)
    install(JAXLIB, *[plugin] * bool(plugin))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    result = cli("check")
    result.refused("not ready")
    assert all(each in result.out for each in (gpu, "FAILED JAX does not see the GPU", words))


def test_a_driver_that_does_not_answer_is_a_fault_only_where_a_gpu_is_wanted(driver, install):
    driver("NVIDIA-SMI has failed", 9)
    assert machine.why_on_cpu(machine.examine()) == []
    install(JAXLIB, "jax-cuda12-plugin")
    assert "driver does not answer" in machine.why_on_cpu(machine.examine())[0]


@pytest.mark.parametrize(
    ("version", "packages", "words"),
    [
        ("0.7.2", ["jax-cuda12-plugin"], f'is 0.7.2, but jaxlib is {JAXLIB}. Run: python -m pip install "jax-cuda12'),
        ("0.0.21.1", ["libtpu"], "libtpu is 0.0.21.1, which does not go with jax"),
        ("0.7.2", ["jaxlib"], "jaxlib is 0.7.2, which does not go with jax"),
        (JAXLIB, ["jax-cuda12-plugin", "jax-cuda13-plugin"], "pip uninstall jax-cuda13-plugin"),
    ],
)
def test_packages_that_do_not_go_together_are_named_with_the_cure(version, packages, words, cli, install):
    install(version, *packages)
    result = cli("check")
    result.refused("not ready")
    assert words in result.out
