"""The real command, in real processes."""

import shutil
import signal

import numpy as np
import pytest

from jsr.io.weights import read_weights
from tests.helpers import TINY, finish, folder_of_pictures, start_script, wait_for

# At a kink, rounding decides which slope a value near zero gets, and the optimiser then enlarges the difference.
WITHOUT_KINKS = """
import jax
from jsr import config_files
from jsr.models import ldasr

ldasr.activate = jax.nn.silu

def get_config():
    c = config_files.read("ldasr_fast_x2")
    c.train.rms_share = 1.0
    return c
"""


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    frames = folder_of_pictures(tmp_path_factory.mktemp("frames"))

    def start(folder, steps, *flags, devices=1, config="ldasr_fast_x2"):
        settings = TINY | {"data.train": frames, "train.steps": steps, "augment.moda": "mixup,cutmix"}
        flags = (
            f"--config={config}",
            f"--workdir={folder}",
            *(f"--config.{k}={v}" for k, v in settings.items()),
            *flags,
        )
        return start_script("train.py", *flags, env={"JAX_NUM_CPU_DEVICES": str(devices)})

    return start


def test_a_run_that_is_signalled_and_killed_ends_bit_for_bit_as_an_unbroken_one(start, tmp_path):
    finish(start(tmp_path / "unbroken", 1000))

    process = start(tmp_path / "broken", 1000)
    wait_for(process, "step 50: validation")
    process.send_signal(signal.SIGTERM)
    assert "is saved; the same command resumes" in finish(process, 143)
    # Saving at every step puts the kill inside a save or a deletion.
    process = start(tmp_path / "broken", 1000, "--config.train.checkpoint_seconds=0")
    wait_for(process, "validation PSNR")
    process.kill()
    finish(process, -signal.SIGKILL)
    assert "Resuming from step" in finish(start(tmp_path / "broken", 1000))

    for name in ("best.safetensors", "latest.safetensors"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()


def test_four_devices_train_the_same_model_as_one_and_one_opens_their_checkpoint(start, tmp_path):
    flags = ("--config.train.batch_size=8", "--config.train.accumulate=2", "--config.model.zero_output=false")
    (config := tmp_path / "smooth.py").write_text(WITHOUT_KINKS)
    finish(start(tmp_path / "one", 10, *flags, config=config))
    assert "4 × cpu" in finish(start(tmp_path / "four", 10, *flags, devices=4, config=config))
    one, four = (read_weights(tmp_path / name / "latest.safetensors").weights for name in ("one", "four"))
    for name, array in one.items():
        np.testing.assert_allclose(four[name], array, atol=1e-6, err_msg=name)

    moved = shutil.move(tmp_path / "four", tmp_path / "moved")
    output = finish(start(moved, 10, *flags, "--config.train.accumulate=1", config=config))
    assert "Finished all 10 steps" in output
    assert "Compiling" not in output


def test_a_batch_that_the_devices_do_not_divide_is_refused(start, tmp_path):
    output = finish(start(tmp_path / "run", 10, "--config.train.batch_size=6", devices=4), 2)
    assert output == "error: train.batch_size is 6, which does not divide among 4 devices; use a multiple of 4.\n"
