import io
import sys

import jax.monitoring
import numpy as np
import pytest

from jsr.training import progress
from jsr.training.monitor import Progress
from tests.helpers import TINY, folder_of_pictures, picture, save

COMPILED = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: COMPILED.append(event) if "jaxpr_to_mlir" in event else None
)


@pytest.fixture
def refuse(cli, tmp_path):
    """Nothing is compiled, and no run is left behind to get in the way of the corrected command."""

    def refuse(flags, *words):
        COMPILED.clear()
        cli("train", "--config", "ldasr_x3", "--workdir", tmp_path / "run", *flags).refused(*words)
        assert not COMPILED
        assert not (tmp_path / "run").exists()

    return refuse


def test_with_no_data_it_trains_on_synthetic_scenes_and_says_so_first(cli, tmp_path):
    COMPILED.clear()
    flags = [word for key, value in (TINY | {"train.steps": 2}).items() for word in (f"--config.{key}", value)]
    out = cli("train", "--config=ldasr_fast_x2", "--workdir", tmp_path, *flags).succeeded()
    assert "synthetic" in out.splitlines()[0]
    assert "\r" not in out
    assert COMPILED


def test_an_empty_or_missing_folder(refuse, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/.hidden.png").touch()
    refuse([f"--config.data.train={tmp_path}/empty"], "empty holds no images")
    refuse([f"--config.data.val={tmp_path}/missing"], "missing is not a folder")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.pgm", "a.webp"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_broken_image(refuse, tmp_path, name, kept):
    path = save(tmp_path / "frames" / name, picture(130, 130))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    refuse([f"--config.data.train={path.parent}"], path, "cannot be read")


def test_an_image_with_a_nan(refuse, tmp_path):
    path = save(tmp_path / "frames/a.tif", np.where(np.eye(130), np.nan, 20.0))
    refuse([f"--config.data.train={path.parent}"], path, "130 missing values")


def test_an_image_smaller_than_the_patch(refuse, tmp_path):
    path = save(tmp_path / "frames/a.png", picture(125, 300))
    refuse([f"--config.data.train={path.parent}"], path, "126-pixel patch", "data.lr_patch")


def test_an_unpaired_file(refuse, tmp_path):
    folder_of_pictures(tmp_path / "hr", 2)
    folder_of_pictures(tmp_path / "lr", 1)
    refuse([f"--config.data.train={tmp_path}/hr", f"--config.data.train_lr={tmp_path}/lr"], "no LR partner", "1.png")


def test_a_run_inside_its_own_data(refuse, tmp_path):
    refuse([f"--config.data.train={tmp_path}"], "is inside data.train")


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--config.train.step=5", "Did you mean train.steps"),
        ("--config.train.steps", "needs a value"),
        ("--workdri=x", "Did you mean --workdir"),
        ("--config.train.accumulate=5", "use a multiple of 5"),
        ("--config.train.init_from=nowhere", "train.init_from: nowhere is not a model"),
        ("--config=ldasr_x5", "ldasr_x4"),
    ],
)
def test_a_bad_flag(refuse, flag, words):
    refuse([flag], words)


def test_a_folder_with_another_programs_files(cli, tmp_path):
    (tmp_path / "metrics.jsonl").write_text("mine")
    cli("train", "--config=ldasr_x3", "--workdir", tmp_path).refused("holds metrics.jsonl")
    assert (tmp_path / "metrics.jsonl").read_text() == "mine"


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_loss_psnr_speed_and_time_left(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdout", stream)
    reporter = progress.make_reporter()
    reporter.progress(Progress(step=100, steps=400, loss=0.0125, psnr=33.5, steps_per_second=4))
    reporter.close()
    assert "loss 0.01250, PSNR 33.50 dB, 4.00 steps/s, 01:15 left" in stream.getvalue()
    assert ("\r" in stream.getvalue()) == terminal
