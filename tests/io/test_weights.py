import json

import numpy as np
import pytest
import safetensors.numpy

import jsr
from jsr import InputError
from jsr.inference.loading import PRETRAINED
from jsr.io.files import whole_or_nothing
from jsr.io.weights import WeightsFile, read_weights, write_weights
from tests.helpers import tiny_config


def test_a_transposed_array_and_the_config_come_back(tmp_path):
    kernel = np.arange(6, dtype=np.float32).reshape(2, 3).T
    write_weights(tmp_path / "w", WeightsFile(tiny_config(), {"kernel": kernel}, {"step": 3}))
    config, weights, notes, _ = read_weights(tmp_path / "w")
    np.testing.assert_array_equal(weights["kernel"], kernel)
    assert (config, notes) == (tiny_config(), {"step": 3})


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "holds no jsr model"),
        ({"format": 2}, "format 2.*upgrade jsr"),
        ({"format": 1, "config": {}, "notes": {}}, "does not fit the network ldasr"),
    ],
)
def test_foreign_weights_are_refused(tmp_path, metadata, message):
    safetensors.numpy.save_file({"x": np.zeros(1)}, tmp_path / "w", metadata and {"jsr": json.dumps(metadata)})
    with pytest.raises(InputError, match=message):
        jsr.load(tmp_path / "w")


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_or_nothing(tmp_path / "a.txt") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "old"}


@pytest.mark.parametrize("name", PRETRAINED)
def test_shipped_weights_pass_the_checks_of_any_other_file(name, tmp_path):
    (copy := tmp_path / "copy.safetensors").write_bytes(PRETRAINED[name].read_bytes())
    assert jsr.load(copy).scale == int(name[-1])
    card = PRETRAINED[name].with_name(f"{name.rpartition('-')[0]}.md")
    assert name in card.read_text(encoding="utf-8").splitlines()[0]
