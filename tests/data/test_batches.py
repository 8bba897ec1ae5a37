import jax
import numpy as np
import pytest

from jsr import units
from jsr.data.batches import make_batch
from jsr.data.frames import cut, pack
from jsr.data.sources import make_pair
from tests.helpers import picture, texture, tiny_config

batch_at = jax.jit(make_batch, static_argnums=3)


def nearest_pair(lr, scale=2):
    """In such a pair any misalignment shows."""
    lr = np.atleast_3d(lr)
    return make_pair("", "", lr.repeat(scale, 0).repeat(scale, 1), lr, scale)


@pytest.mark.parametrize("wide", [False, True])
def test_patches_of_mixed_frames_equal_plain_slices(wide):
    images = [picture(30, 44, channels=1), (7500 + 200 * texture(48, 26, channels=3)).astype(np.uint16)]
    images += [1e7 + texture(24, 24, channels=1)] * wide
    pairs = [make_pair("", "", image, None, 2) for image in images]
    frames = jax.device_put(pack(pairs, tiny_config(model__channels=3)))
    assert frames.hr.dtype == (np.float32 if wide else np.uint16)
    for index, pair in enumerate(pairs):
        top, left = pair.lr.shape[0] - 8, 3
        for scale, image, buffer in ((1, pair.lr, frames.lr), (2, pair.hr, frames.hr)):
            window = image[top * scale :, left * scale : (left + 8) * scale].astype(float)
            expected = np.broadcast_to((window - pair.lr.mean()) / (2 * pair.lr.std()), (8 * scale, 8 * scale, 3))
            np.testing.assert_allclose(cut(frames, buffer, index, np.array([top, left]), 8), expected, atol=2e-5)


def test_a_one_channel_model_trains_on_each_channel_and_on_grey_once():
    grey = picture(10, 10, channels=1).repeat(3, 2)
    assert len(pack([nearest_pair(picture(10, 10, channels=3)), nearest_pair(grey)], tiny_config()).sizes) == 4


def test_the_batch_is_a_function_of_the_seed_and_the_step_and_stays_aligned():
    config = tiny_config(train__batch_size=32)
    frames = pack([nearest_pair(picture(20, 30, seed)) for seed in range(3)], config)
    first, again, later, other = (
        batch_at(frames, jax.random.PRNGKey(seed), step, config) for seed, step in ((0, 5), (0, 5), (0, 6), (1, 5))
    )
    np.testing.assert_array_equal(first.lr, again.lr)
    assert not np.array_equal(first.lr, later.lr)
    assert not np.array_equal(first.lr, other.lr)
    np.testing.assert_allclose(first.hr, first.to_hr(first.lr), atol=1e-6)


def test_every_position_is_drawn_and_none_outside_the_frame():
    config = tiny_config("ldasr_x2", train__batch_size=256, augment__moda=(), augment__flips=False)
    lr = np.arange(10 * 11, dtype=np.uint8).reshape(10, 11)
    corners = batch_at(pack([nearest_pair(lr)], config), jax.random.PRNGKey(0), 0, config).lr[:, 0, 0, 0]
    assert set(units.cast(np.float64(corners) * 255, int)) == set(lr[:3, :4].ravel())


def test_of_two_patches_the_one_with_more_edges_is_taken():
    config = tiny_config(train__batch_size=1024, augment__contrast_share=0.0)
    frames = pack([nearest_pair(picture(8, 8)), nearest_pair(np.zeros((8, 8), np.uint8))], config)
    lr = batch_at(frames, jax.random.PRNGKey(0), 0, config).lr
    assert (lr.std((1, 2, 3)) > 0).mean() == pytest.approx(0.75, abs=0.05)
