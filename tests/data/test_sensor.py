import jax
import numpy as np
import pytest

from jsr.data.augment import Batch
from jsr.data.sensor import as_a_sensor_sees
from jsr.data.sources import make_pair
from tests.helpers import block_means, texture


def test_a_sensors_pixel_is_the_mean_of_its_cell():
    pair = make_pair("", "", np.float32([[1, 2, 30, 30, 9], [3, 6, 30, 34, 9]])[..., None], None, 2, "sensor")
    np.testing.assert_array_equal(pair.lr, np.float32([[[3], [31]]]), strict=True)


@pytest.mark.parametrize("scale", [2, 3])
def test_training_pairs_vary_in_lens_noise_and_tails_and_keep_their_readings(scale):
    scene = texture(12 * scale, 12 * scale, channels=1) + 0.1 * np.random.default_rng(0).normal(size=(12 * scale, 1, 1))
    hr = np.float32([scene - scene.mean()] * 400)
    ones = np.ones((400, 12, 12, 1), np.float32)
    batch = jax.tree.map(np.asarray, jax.jit(as_a_sensor_sees)(jax.random.key(0), Batch(ones, hr, ones)))
    noise = np.array([np.std(lr - block_means(truth, scale)) for lr, truth in zip(batch.lr, batch.hr, strict=True)])
    assert noise.max() < 0.013
    assert (noise < 1e-6).mean() == pytest.approx(0.4, abs=0.08)
    assert (batch.hr == hr).all((1, 2, 3)).mean() == pytest.approx(0.85 * 0.75 * 0.55, abs=0.08)
    assert batch.hr.max() > 8 * hr.max()
    assert np.isfinite(batch.weight).all()
