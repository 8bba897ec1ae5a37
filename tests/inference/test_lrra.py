import numpy as np
from scipy import ndimage

import jsr
from jsr.inference.lrra import deconvolve
from tests.helpers import texture


def blur(image):
    return ndimage.gaussian_filter(image, 0.3, radius=1, mode="reflect")


def test_with_both_exponents_at_one_it_is_lucy_richardson():
    observed = estimate = 0.1 + np.random.default_rng(0).random((13, 22))
    for _ in range(8):
        estimate = estimate * blur(observed / blur(estimate))
    np.testing.assert_allclose(deconvolve(observed, 1, 1), estimate, atol=1e-12)
    assert np.abs(deconvolve(observed, 1, 0.9) - estimate).max() > 1e-4


def test_it_undoes_its_blur_and_keeps_the_units():
    sharp = 0.1 + texture(30, 40)
    assert np.std(deconvolve(blur(sharp)) - sharp) < 0.01 * np.std(blur(sharp) - sharp)
    model, celsius = jsr.load("lrra", 3), 40 * texture(12, 16) - 25
    np.testing.assert_allclose(model.upscale(celsius + 273.15) - 273.15, model.upscale(celsius), atol=1e-4)
    assert 0 < np.abs(model.upscale(celsius) - jsr.load("bicubic", 3).upscale(celsius)).max() < 0.1
    assert (model.upscale(np.full((4, 5), 9, np.uint8)) == 9).all()
