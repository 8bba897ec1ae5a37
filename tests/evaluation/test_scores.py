import json
import math

import numpy as np
import pytest
import safetensors.torch
from scipy import ndimage
from skimage import color, metrics

import jsr
from jsr import config_files
from jsr.backends.verifying import SHIPPED
from jsr.data.sources import make_pair, open_source, read_all
from jsr.evaluation.protocol import Protocol
from jsr.evaluation.scoring import score
from jsr.inference.defaults import default_model
from jsr.inference.model import Network
from jsr.io.torch_weights import from_state
from tests.helpers import picture, texture


def noisy(image):
    return image + np.random.default_rng(1).integers(0, 9, image.shape).astype(image.dtype)


@pytest.mark.parametrize(("channels", "dtype"), [(1, np.uint8), (3, np.uint8), (1, np.uint16)])
def test_scores_agree_with_scikit_image(channels, dtype):
    peak = np.iinfo(dtype).max
    hr = picture(40, 52, channels=channels).astype(dtype) * (peak // 255)
    sr = noisy(hr)
    a, b = ((color.rgb2ycbcr(x) if channels == 3 else x.astype(float))[3:-3, 3:-3, 0] for x in (sr, hr))
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    result = Protocol(border=3).score("", sr, hr)
    assert result.psnr == pytest.approx(metrics.peak_signal_noise_ratio(b, a, data_range=peak))
    assert result.ssim == pytest.approx(metrics.structural_similarity(a, b, data_range=peak, **window))
    assert result.epi == pytest.approx(np.corrcoef(*(ndimage.laplace(x)[1:-1, 1:-1].ravel() for x in (a, b)))[0, 1])


def test_rgb_is_scored_on_matlabs_luma():
    dark, light = (np.full((16, 16, 3), level, np.uint8) for level in (85, 170))
    assert Protocol(border=2).score("", dark, light).psnr == pytest.approx(10.86, abs=0.005)


def test_grey_copied_into_rgb_reads_higher():
    hr = picture(30, 30, channels=1)
    plain, luma = (Protocol(2, name).score("", noisy(hr), hr).psnr for name in ("standard", "matlab-y"))
    assert luma - plain == pytest.approx(1.32, abs=0.005)


def test_a_float_frames_score_does_not_depend_on_its_units():
    celsius = 20 + 90 * texture(30, 30, channels=1)
    first, second = (Protocol(2).score("", noisy(celsius) * a + b, celsius * a + b) for a, b in ((1, 0), (1.8, 32)))
    assert first[1:4] == pytest.approx(second[1:4])


def test_a_blank_frame_does_not_make_the_mean_infinite():
    pairs = [make_pair("", "", image, None, 2) for image in (np.zeros((30, 30, 1), np.uint8), picture(30, 30, 0, 1))]
    scores = score(jsr.load("bicubic", 2), pairs)
    assert (scores.images[0].psnr, scores.psnr, scores.exact) == (math.inf, scores.images[1].psnr, 1)
    assert json.loads(json.dumps(scores.to_json(), allow_nan=False))["images"][0]["psnr"] is None


@pytest.mark.parametrize(
    ("folder", "scale", "psnr"),
    [
        ("rgb/set5", 3, 30.40),
        ("rgb/set5", 4, 28.43),
        ("thermal/test/cidis", 2, 40.70),
        ("thermal/test/cidis", 3, 35.07),
        ("thermal/test/cidis", 4, 31.90),
    ],
)
def test_bicubic_gets_its_known_scores(shared, folder, scale, psnr):
    pairs = read_all(open_source(str(shared / "data" / folder), scale))
    assert score(jsr.load("bicubic", scale), pairs).psnr == pytest.approx(psnr, abs=0.005)


@pytest.mark.parametrize(("folder", "scale", "psnr"), [("set5", 2, 33.68), ("set14", 4, 26.00)])
def test_bicubic_in_floats_gets_the_scores_known_for_that(shared, folder, scale, psnr):
    """These figures round once at the end, where MATLAB's 8-bit enlargement rounds after each pass."""
    model, pairs = jsr.load("bicubic", scale), read_all(open_source(str(shared / "data/rgb" / folder), scale))
    results = [(model.upscale(pair.lr.astype(float)).round().clip(0, 255), pair.hr) for pair in pairs]
    assert np.mean([Protocol(scale).score("", *result).psnr for result in results]) == pytest.approx(psnr, abs=0.005)


@pytest.mark.parametrize(
    ("scale", "expected"), [(2, (45.944, 36.688, 45.003)), (3, (39.588, 33.510, 40.591)), (4, (35.358, 31.433, 37.319))]
)
def test_weights_trained_in_pytorch_get_the_scores_measured_there(shared, scale, expected):
    weights = from_state(safetensors.torch.load_file(shared / f"weights/ldasr_x{scale}.safetensors"))
    model = Network("", config_files.load(f"ldasr_fast_x{scale}"), weights)
    for name, psnr in zip(("cidis", "flir_adas", "hit_uav"), expected, strict=True):
        pairs = read_all(open_source(str(shared / "data/thermal/test" / name), scale))
        assert score(model, pairs).psnr == pytest.approx(psnr, abs=0.005)


@pytest.mark.parametrize("scale", [2, 4])
def test_under_their_degradation_the_camera_weights_beat_the_plain_ones_and_bicubic(shared, scale):
    pairs = read_all(open_source(str(shared / "data/thermal/test"), scale, degradation="camera")[::12])
    camera, *others = (
        score(jsr.load(name, scale), pairs).psnr for name in (f"ldasr-camera-x{scale}", f"ldasr-x{scale}", "bicubic")
    )
    assert camera > max(others) + 0.5


def test_colour_weights_get_their_cards_scores_and_the_better_ones_are_the_default(shared):
    sets = [read_all(open_source(str(shared / "data/rgb" / name), 4)) for name in ("set5", "set14")]
    scores = {name: [score(jsr.load(name), pairs) for pairs in sets] for name in ("lnlcn-small-x4", "ldasr-x4")}
    cells = " | ".join(f"{each.psnr:.2f} / {each.means()['ssim']:.4f}" for each in scores["lnlcn-small-x4"])
    assert f"| `lnlcn-small-x4` | {cells} |" in (SHIPPED / "lnlcn-small.md").read_text(encoding="utf-8")
    default, (other,) = scores.pop(default_model("colour", 4)), scores.values()
    assert all(ours.psnr > theirs.psnr for ours, theirs in zip(default, other, strict=True))
