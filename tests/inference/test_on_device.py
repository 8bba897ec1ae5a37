"""The way that a GPU takes, here on a CPU."""

import numpy as np
import pytest

import jsr
from jsr import InputError, models, runtime, units
from jsr.backends import choosing
from jsr.config import Config
from jsr.errors import DivergedError
from jsr.inference import on_device
from jsr.inference.model import Network
from tests import own_networks  # noqa: F401 (registers them)
from tests.helpers import picture, random_network, texture, tiny_config

SCENE = 18 + 4 * texture(12, 16)


@pytest.fixture
def both_ways(monkeypatch):
    """The results by way of the host and of the device, and whether the device finished the frame itself."""

    def upscale(model, image, **options):
        real, finished = on_device.upscale, []

        def watched(*arguments, **named):
            finished.append((result := real(*arguments, **named)) is not None)
            return result

        monkeypatch.setattr(choosing, "ORDER", choosing.ORDER[-1:])
        monkeypatch.setattr(runtime, "on_cpu", lambda: False)  # One pass of the network both ways, and not tiles.
        expected = model.upscale(image, **options)
        with monkeypatch.context() as patch:
            patch.setattr(runtime, "on_gpu", lambda: True)
            patch.setattr(on_device, "upscale", watched)
            return expected, model.upscale(image, **options), finished == [True]

    return upscale


@pytest.mark.parametrize(
    ("image", "tolerance"),
    [(np.float32(SCENE), 1e-4), (SCENE + 1e9, 1e-4), (np.uint16(2900 * SCENE), 1), (np.int8(30 * SCENE - 600), 1)],
)
@pytest.mark.parametrize("as_in_video", [False, True])
def test_an_ordinary_frame_comes_out_as_on_the_host(both_ways, image, tolerance, as_in_video):
    levels = units.Levels(float(image.mean()) + 1, 3 * float(image.std())) if as_in_video else None
    expected, result, finished = both_ways(random_network(tiny_config()), image, levels=levels)
    assert finished
    assert (result.dtype, result.flags.writeable) == (image.dtype, True)
    np.testing.assert_allclose(result.astype(float), expected, rtol=0, atol=tolerance)
    assert result.mean(dtype=float) == pytest.approx(expected.mean(dtype=float), rel=0, abs=tolerance / 20)


@pytest.mark.parametrize("name", ["local", "unet", "global"])
def test_a_users_network_computes_as_it_does_outside_the_programs_float64(both_ways, name):
    config = Config.from_dict({"scale": 2, "model.name": name, "model.channels": 1, "model.normalise": "standard"})
    expected, result, finished = both_ways(Network(name, config, models.random_weights(config)), SCENE[:11, :15])
    assert finished
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4)


def test_a_picture_by_the_papers_recipe_keeps_its_drift(both_ways):
    expected, result, finished = both_ways(random_network(tiny_config("ldasr_x2")), picture(12, 16, 0, 3) / 255)
    assert finished
    np.testing.assert_allclose(result, expected, atol=2e-5)


def test_a_flat_colour_stays_flat_as_on_the_host(both_ways):
    model, image = random_network(tiny_config("ldasr_x2")), picture(12, 16, 0, 3) / 255
    model.notes, image[:6] = {"keeps_flat_colours": True}, (0.1, 0.5, 0.9)
    expected, result, finished = both_ways(model, image)
    assert finished
    assert (result[:10] == image[0, 0]).all()
    np.testing.assert_allclose(result, expected, atol=2e-5)


@pytest.mark.parametrize(("odd", "on_the_device"), [(600, True), (-270, True), (np.nan, False)])
def test_only_holes_go_back_to_the_host(both_ways, odd, on_the_device):
    image = SCENE.copy()
    image[3, 4] = odd
    expected, result, finished = both_ways(random_network(tiny_config()), image)
    assert finished == on_the_device
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-3)


def test_a_diverged_network_is_not_rounded_into_a_result(monkeypatch):
    sound = random_network(tiny_config())
    model = Network("broken", sound.config, sound.weights | {"out/bias": np.float32([np.inf])})
    monkeypatch.setattr(choosing, "ORDER", choosing.ORDER[-1:])
    monkeypatch.setattr(runtime, "on_gpu", lambda: True)
    with pytest.raises(DivergedError, match="broken"):
        model.upscale(np.uint8(SCENE))


def test_bfloat16_rounds_a_little_and_keeps_the_mean(model):
    image = np.float32(18 + 4 * texture(60, 80))
    result = jsr.load("ldasr-x2", precision="bfloat16").upscale(image)
    assert 0 < np.std(result - model.upscale(image)) < 0.01 * image.std()
    assert result.mean(dtype=float) == pytest.approx(image.mean(dtype=float), abs=1e-5)
    with pytest.raises(InputError, match="precision is 'half'"):
        jsr.load("ldasr-x2", precision="half")


@pytest.mark.parametrize("name", ["ldasr_fast_x2", "lnlcn_x2"])
def test_bfloat16_works_in_tiles(name):
    exact, rounded, image = random_network(tiny_config(name)), random_network(tiny_config(name)), texture(20, 30)
    rounded.precision = "bfloat16"
    assert np.std(rounded.upscale(image, tile=16) - (wanted := exact.upscale(image))) < 0.03 * wanted.std()
