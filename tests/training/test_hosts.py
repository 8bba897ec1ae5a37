"""Two real processes on loopback, with two CPU devices each, and run folders in a bucket."""

import re
import signal
import socket

import fsspec
import numpy as np
import pytest
from etils import epath
from fsspec.implementations.memory import MemoryFileSystem

import jsr
from jsr.training import loop
from jsr.training.checkpoints import Checkpoints
from jsr.training.logs import read_history
from tests.helpers import TINY, StopAt, finish, folder_of_pictures, start_script, tiny_config, wait_for

SETTINGS = TINY | {"train.steps": 200, "train.log_every": 1, "augment.moda": "mixup,cutmix", "model.blocks": 1}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    frames, started = folder_of_pictures(tmp_path_factory.mktemp("frames")), []

    def start(folder, processes=2, second="--config.data.device_gigabytes=0"):
        """The second process reads its patches from disk, as it would from a set too large for its devices."""
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            place = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2"]
        flags = ["--config=ldasr_x2", f"--workdir={folder}", f"--config.data.train={frames}"]
        flags += [f"--config.{key}={value}" for key, value in SETTINGS.items()]
        each = [[*place, "--process-id=0"], [*place, "--process-id=1", second]] if processes == 2 else [[]]
        env = {"JAX_NUM_CPU_DEVICES": str(processes), "no_proxy": "127.0.0.1"}
        started.extend(start_script("train.py", *flags, *own, env=env) for own in each)
        return started[-processes:]

    yield start
    for process in started:
        process.kill()


def test_two_processes_train_as_one_does_through_a_signal_and_a_kill(start, tmp_path):
    finish(*start(tmp_path / "one", processes=1))
    leader, follower = map(finish, start(tmp_path / "two"))
    assert "4 × cpu, in 2 processes" in leader
    assert "validation" not in follower
    one, two = (jsr.load(tmp_path / name / "latest.safetensors").weights for name in ("one", "two"))
    for name, array in one.items():
        np.testing.assert_allclose(two[name], array, atol=1e-4, err_msg=name)

    leader, follower = start(tmp_path / "broken")
    wait_for(leader, "step 50: validation")
    follower.send_signal(signal.SIGTERM)
    stopped = re.search(r"Stopped by SIGTERM. Step (\d+) is saved", finish(leader, 143))[1]
    finish(follower, 143)
    leader, follower = start(tmp_path / "broken")
    wait_for(leader, f"Resuming from step {stopped} ")
    wait_for(leader, "validation PSNR")
    follower.kill()
    leader.communicate(timeout=200)
    assert leader.returncode != 0
    finish(follower, -signal.SIGKILL)
    leader, _ = map(finish, start(tmp_path / "broken"))
    assert "Resuming from step" in leader
    np.testing.assert_equal(jsr.load(tmp_path / "broken/latest.safetensors").weights, two)
    steps = [[row["step"] for row in read_history(tmp_path / name)] for name in ("one", "broken")]
    assert steps[0] == steps[1]
    assert "Finished all 200 steps" in finish(*start(tmp_path / "broken", processes=1))


def test_one_processs_bad_input_stops_both_with_its_cause(start, tmp_path):
    for process in start(tmp_path / "run", second=f"--config.data.train={tmp_path}/absent"):
        assert "absent is not a folder" in finish(process, 2)


def test_processes_that_would_compile_different_programs_stop_and_say_why(start, tmp_path):
    for process in start(tmp_path / "run", second="--config.train.rematerialise=True"):
        assert "differ in train.rematerialise" in finish(process, 2)


def test_bad_addresses_are_named(cli):
    cli("train", "--config=demo", "--coordinator=node1").refused("HOST:PORT")
    cli("train", "--config=demo", "--processes=2", "--process-id=2").refused("count them from 0")


class Bucket(MemoryFileSystem):
    """Whole files in memory, which cannot be added to."""

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("gs://"))

    def _open(self, path, mode="rb", **options):
        assert "a" not in mode
        return super()._open(path, mode, **options)


def test_a_run_in_a_bucket_stops_resumes_and_loads(tmp_path, monkeypatch):
    given = []

    def local_checkpoints(folder):  # Orbax reaches a bucket through TensorStore, which has no such stand-in.
        given.append(folder)
        return Checkpoints(tmp_path / "checkpoints")

    real = fsspec.filesystem
    monkeypatch.setattr(fsspec, "filesystem", lambda name, **_: Bucket() if name == "gcs" else real(name))
    monkeypatch.setattr("jsr.io.files.require", lambda *_: None)
    monkeypatch.setattr(loop, "Checkpoints", local_checkpoints)
    config = tiny_config(data__train=folder_of_pictures(tmp_path / "frames"), train__steps=20, train__log_every=1)
    monkeypatch.chdir(tmp_path / "frames")
    assert loop.train(config, "gs://bucket/run", StopAt(5)).step == 6
    model, history = jsr.train(config, "gs://bucket/run")
    assert (model.notes["step"], len(history)) == (20, 21)
    assert read_history(folder := epath.Path("gs://bucket/run")) == history
    assert given == [folder / "checkpoints"] * 2
    assert [*(folder / "tensorboard").iterdir()] and [*(folder / "samples").iterdir()]
    assert not [path for path in (tmp_path / "frames").iterdir() if path.suffix != ".png"]
