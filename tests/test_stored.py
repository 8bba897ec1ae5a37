"""Files that releases 0.1 and 0.4 wrote, with the results that those releases gave."""

import json
import shutil

import numpy as np
import pytest
import torch

import jsr
from jsr import probe
from jsr.backends.verifying import SHIPPED, probe_of
from jsr.config import Config
from jsr.inference.loading import CHECKED_SOURCE, PRETRAINED
from jsr.io.weights import read_weights
from tests.helpers import ROOT, opened

STORED = ROOT / "tests/stored"
IMAGE = np.float32(opened(STORED / "0.1/frames/0.png"))[:11, :13] / 255
pytestmark = pytest.mark.filterwarnings("error::jsr.JsrWarning")


@pytest.mark.parametrize(
    ("file", "result"),
    [("0.1/ldasr.safetensors", "0.1/ldasr"), ("0.4/ldasr.pt", "0.1/ldasr"), ("0.4/lnlcn.safetensors", "0.4/lnlcn")],
)
def test_weights_give_what_they_gave(file, result):
    found = jsr.load(STORED / file).upscale(IMAGE, keep_readings=False)
    np.testing.assert_allclose(found, np.load(STORED / f"{result}.npy"), atol=1e-5)


def test_an_export_opens_in_pytorch():
    found = jsr.torch.load(STORED / "0.4/ldasr.pt")(torch.from_numpy(IMAGE)[None, None])[0, 0].detach()
    np.testing.assert_allclose(found, np.load(STORED / "0.1/ldasr.npy"), atol=1e-5)


def test_an_unfinished_run_ends_where_it_would_have_and_records_its_code(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "0.1", tmp_path / "copy"))
    model, _ = jsr.train(Config.from_dict(json.loads((STORED / "0.1/run/run.json").read_text())["config"]), "run")
    for name, wanted in read_weights(STORED / "0.1/ldasr.safetensors").weights.items():
        np.testing.assert_allclose(model.weights[name], wanted, atol=2e-5, err_msg=name)
    (code,) = json.loads((tmp_path / "copy/run/run.json").read_text())["code"]
    assert code["version"] == jsr.__version__
    assert not (ROOT / ".git").exists() or len(code["commit"].removesuffix("-dirty")) == 40


@pytest.mark.parametrize("path", sorted(SHIPPED.rglob("*.safetensors")), ids=lambda path: path.stem)
def test_the_shipped_weights_give_their_probes(path):
    config, weights, _, stored = read_weights(path)
    found = probe_of(config, weights)
    assert probe.distance(found.output, stored.output) < probe.TOLERANCE
    assert found.digest == stored.digest
    assert CHECKED_SOURCE.read_text().strip() == probe.STOCK_SOURCE, "Run python tools/checked_source.py"


@pytest.mark.parametrize("name", PRETRAINED)
def test_the_shipped_weights_hold_every_setting_of_their_network(name):
    """They open without JAX, which alone could add a newer one. Their digest would then depend on the process."""
    config = read_weights(PRETRAINED[name]).config
    assert config.nested()["model"] == config.replace({}).nested()["model"], "Write the file again with jsr export"
