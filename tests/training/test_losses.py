import jax
import numpy as np
import pytest
import torch
from skimage.metrics import mean_squared_error, structural_similarity

import jsr
from jsr import InputError
from jsr.training import losses
from jsr.training.step import Trainer
from tests.helpers import texture, tiny_config

HR = np.float32([texture(20, 27, seed, 3) for seed in (0, 1)])
SR = np.float32(HR + np.random.default_rng(0).normal(0, 0.05, HR.shape) * [[[[1]]], [[[3]]]])
ERROR = np.float64(SR) - HR
WINDOW = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "channel_axis": 2}
WANTED = {
    "l1": np.abs(ERROR).mean(),
    "l2": np.mean(ERROR**2),
    "rms": np.mean([np.linalg.norm(each) / each.size**0.5 for each in ERROR]),
    "psnr": np.mean([10 * np.log10(mean_squared_error(*pair) + 0.004**2) for pair in zip(SR, HR, strict=True)]),
    "charbonnier": np.hypot(ERROR, 1e-3).mean(),
    "ssim": 1 - np.mean([structural_similarity(*pair, **WINDOW) for pair in zip(SR, HR, strict=True)]),
    "gradient": (abs(ERROR[:, 1:] - ERROR[:, :-1]).mean() + abs(ERROR[:, :, 1:] - ERROR[:, :, :-1]).mean()) / 2,
    "fft": torch.view_as_real(torch.fft.rfft2(torch.from_numpy(ERROR), dim=(1, 2), norm="ortho")).abs().mean().item(),
}


@pytest.mark.parametrize("name", WANTED)
def test_each_term_has_its_value_and_a_finite_slope_on_a_small_exact_patch(name):
    ((_, _, term),) = losses.parse(name)
    assert jax.jit(term)(SR, HR) == pytest.approx(WANTED[name], rel=1e-4)
    flat = np.zeros((1, 8, 8, 1), np.float32)
    assert np.isfinite(jax.jit(jax.grad(term))(flat, flat)).all()


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("l1 + 0.1*ssim", {"l1": 1, "ssim": 0.1}),
        (" 5E-2 * FFT+L2*2 ", {"fft": 0.05, "l2": 2}),
        ("l1 + .5*l1 - 1e+0*rms", {"l1": 1.5, "rms": -1}),
    ],
)
def test_a_sum_is_read(text, weights):
    assert {term.name: term.weight for term in losses.parse(text)} == weights


@pytest.mark.parametrize("text", ["", "l1 +", "l1 ssim", "l1*ssim", "0,1*l1", "0*l1", "1e999*l1", "exit()", "simm"])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match=r"train\.loss"):
        losses.parse(text)


def test_a_users_term_must_give_one_number():
    jsr.loss("per_pixel")(lambda sr, hr: sr - hr)
    with pytest.raises(InputError, match="per_pixel must give one number"):
        Trainer(tiny_config(train__loss="per_pixel"))
