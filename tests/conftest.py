import os
import signal
from pathlib import Path
from typing import NamedTuple

import hypothesis
import jax
import pytest

import jsr
from jsr import runtime
from jsr.cli.main import main

# Exactness is promised on a CPU, and tests must not depend on what else the machine has.
os.environ["JAX_PLATFORMS"] = "cpu"
jax.config.update("jax_platforms", "cpu")
runtime.reuse_freed_memory()
# Most of the time would go into compiling tiny programs. The test of the installed command does without both.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
jax.config.update("jax_disable_most_optimizations", True)
# Some tests send these, and a suite that is run in the background or under nohup starts by ignoring them.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_compilation_cache(tmp_path_factory):
    """New for each session, and shared among its workers."""
    own = tmp_path_factory.getbasetemp()
    os.environ["XDG_CACHE_HOME"] = str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache")
    runtime.cache_compilations()


@pytest.fixture
def shared():
    if not os.environ.get("JSR_SHARED"):
        pytest.skip("JSR_SHARED does not name the folder of real data")
    jax.config.update("jax_disable_most_optimizations", False)  # Real frames are large enough to repay them.
    yield Path(os.environ["JSR_SHARED"]).resolve()
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def accelerator_forms(monkeypatch):
    """Networks are traced as they are on a GPU or a TPU."""
    monkeypatch.setattr(runtime, "on_cpu", lambda: False)


@pytest.fixture(scope="session")
def model():
    return jsr.load("ldasr-x2")


@pytest.fixture(scope="session")
def thermal_model():
    return jsr.load("thermal-x2")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        """One line, which holds all these words, and a status that says so."""
        assert self.status != 0
        assert len(self.err.splitlines()) == 1, self.err
        for word in words:
            assert str(word) in self.err

    def succeeded(self):
        assert (self.status, self.err) == (0, "")
        return self.out


@pytest.fixture
def cli(capfd):
    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return Result(status, *capfd.readouterr())

    return run
