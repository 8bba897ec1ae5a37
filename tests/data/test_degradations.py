import numpy as np
import pytest

import jsr
from jsr import InputError
from jsr.data.degradations import blur_downscale, camera
from jsr.data.sources import open_source, read_all
from jsr.evaluation.scoring import score
from tests.helpers import block_means, opened, texture, tiny_config


def test_bd_is_the_sum_that_defines_it():
    hr = texture(12, 15, channels=2)
    taps = np.exp(-np.add.outer(np.arange(-3, 4) ** 2, np.arange(-3, 4) ** 2) / (2 * 1.6**2))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(hr, ((3, 3), (3, 3), (0, 0)), "edge"), (7, 7), (0, 1))
    np.testing.assert_allclose(blur_downscale(hr, 3), (windows * taps).sum((3, 4))[1::3, 1::3] / taps.sum())


def test_bd_gives_the_published_lr_images_and_bicubics_score(shared):
    pairs = read_all(open_source(str(shared / "data/rgb/set5"), 3, degradation="bd"))
    errors = np.concatenate(
        [(opened(shared / "data/oracles/set5_bd_x3" / p.name) - p.lr.astype(int)).ravel() for p in pairs]
    )
    assert np.abs(errors).sum() <= 1  # One value lies on a half.
    assert round(score(jsr.load("bicubic", 3), pairs).psnr, 2) == 28.79


def test_bd_is_refused_at_other_scales():
    with pytest.raises(InputError, match="defined at scale 3"):
        tiny_config(data__degradation="bd")


def test_the_camera_is_repeatable_centred_noisy_and_striped():
    stripes, noises = [], []
    for seed in range(30):
        hr = np.add.outer(np.arange(192.0), 2 * np.arange(128.0))[..., None] + seed  # Blur leaves a ramp as it is.
        lr = camera(hr, 2)
        np.testing.assert_array_equal(lr, camera(hr.copy(), 2))
        error = (lr - block_means(hr, 2))[5:-5, 5:-5, 0] / lr.std()
        assert abs(error.mean()) < error.std() / 3
        noises.append((error - error.mean(0)).std())
        stripes.append(error.mean(0).std() / error.mean(1).std())
    assert 0.004 < min(noises) < 0.01 < 0.04 < max(noises) < 0.09
    assert np.median(stripes) > 2
