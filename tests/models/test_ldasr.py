import jax
import numpy as np
import pytest

from jsr import config_files, models
from jsr.models import cost
from tests.helpers import tiny_config


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 350_931),
        ({"scale": "3"}, 339_915),
        ({"scale": "2"}, 339_915),
        ({"model.plain_size": "1"}, 146_131),
        ({"model.width": "32"}, 232_811),
        ({"model.branches": "plain"}, 323_299),
        ({"model.attention_blocks": "none"}, 323_299),
        ({"model.attention_blocks": "even"}, (323_299 + 350_931) // 2),
        ({"model.branches": "attention"}, 119_187),
        ({"model.fusion": "concat"}, 375_187),
        ({"model.fusion": "add"}, 349_587),
        ({"model.fusion": "adaptive"}, 349_587 + 2 * 16),  # The paper leaves its two scalars a block uncounted.
        ({"model.branches": "channel,plain", "model.fusion": "add"}, 323_347),
        ({"model.branches": "pixel,plain", "model.fusion": "add"}, 349_539),
        ({"model.branches": "channel,plain"}, 324_691),
        ({"model.branches": "pixel,plain"}, 350_883),
        ({"model.branches": "channel,pixel"}, 120_531),
    ],
    ids=str,
)
def test_parameter_counts_are_the_papers(settings, count):
    assert models.count_parameters(config_files.load("ldasr_x4", settings)) == count


@pytest.mark.parametrize(("scale", "billions"), [(2, 29.5), (3, 15.7), (4, 10.9)])
def test_multiply_adds_are_the_papers(scale, billions):
    count = cost.multiply_adds(config_files.load(f"ldasr_x{scale}"), 480, 640)
    assert round(count / 1e9, 1) == billions


def test_weights_start_as_pytorchs_do():
    weights = models.initial_weights(tiny_config(model__width=40), jax.random.key(0))
    kernel, bound = np.asarray(weights["blocks_0/plain/kernel"]), 360**-0.5
    assert np.abs(kernel).max() <= bound
    assert kernel.std() == pytest.approx(bound / 3**0.5, rel=0.02)
    assert not np.array_equal(kernel, weights["blocks_1/plain/kernel"])
    assert not weights["out/kernel"].any()  # The fast recipe's.
