import os
import subprocess
import sys

from tests.helpers import ROOT, TINY, folder_of_pictures


def test_an_installed_wheel_trains_and_upscales_outside_the_checkout(tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*install, "--target", site, ROOT], check=True)
    folder_of_pictures(tmp_path / "frames")

    def run(*arguments):
        env = os.environ | {"PYTHONPATH": str(site), "JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=env, text=True)

    assert str(site) in run("-c", "import jsr.config_files as c; print(c.stock()['ldasr_x3'])")
    flags = [f"--config.{key}={value}" for key, value in (TINY | {"train.steps": 2, "data.train": "frames"}).items()]
    run(site / "bin/jsr", "train", "--config=ldasr_fast_x2", *flags)
    assert (tmp_path / "runs/ldasr_fast_x2/best.safetensors").is_file()
    assert "96×80" in run(site / "bin/jsr", "upscale", "frames/0.png")
    for name in (
        "weights/ldasr-camera.md",
        "page/assets/index.html",
        "evaluation/report.html",
        "configs/tables/atg-steps.py",
    ):
        assert (site / "jsr" / name).is_file()


def test_help_imports_nothing_heavy():
    code = "import sys, jsr.cli.main; print(*{'jax', 'numpy', 'torch'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == ""


def test_upscaling_needs_no_extra_and_no_trainer():
    code = "import sys, jsr.inference.jobs; print(*{'torch', 'av', 'orbax', 'optax'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == ""
