"""Values keep their meaning, with the shipped weights."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jsr
from jsr import InputError, models
from jsr.inference.model import Network
from tests.helpers import block_means, picture, random_network, texture, tiny_config

SCENE = 18 + 4 * texture(32, 32)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i2", "i4", "u4", "i8", "f2", "f4", "f8", "?"])
def test_the_result_has_the_inputs_dtype_and_level(model, dtype):
    image = (SCENE > 20 if dtype == "?" else 5 * SCENE).astype(dtype)
    result = model.upscale(image)
    assert (result.dtype, result.shape) == (image.dtype, (64, 64))
    assert result.mean(dtype=float) == pytest.approx(image.mean(dtype=float), abs=0.05)


def test_sixteen_bits_are_not_crushed_whatever_their_range(model):
    ramp = np.linspace(29315, 29415, 32 * 32).reshape(32, 32).round().astype(np.uint16)
    assert 95 <= len(np.unique(model.upscale(ramp))) <= 106
    dim = model.upscale((200 * texture(32, 32)).astype(np.uint16))
    assert (dim.dtype, int(dim.max())) == (np.uint16, pytest.approx(200, abs=15))


def test_floats_are_not_clamped(model):
    result = model.upscale(np.linspace(-20, 150, 32 * 32, dtype=np.float32).reshape(32, 32))
    assert (result.min(), result.max()) == (pytest.approx(-20, abs=4), pytest.approx(150, abs=4))


def test_integers_do_not_wrap(model):
    result = model.upscale(np.tile(np.uint8([0] * 8 + [255] * 8), (16, 1)))
    assert result[:, :14].max() < 16
    assert result[:, 18:].min() > 239


@pytest.mark.parametrize("level", [np.uint16(30000), np.float32(299.18), 0.1, np.int64(2**62 + 1)])
def test_a_flat_frame_stays_exactly_flat(model, level):
    np.testing.assert_array_equal(model.upscale(np.full((32, 32), level)), np.full((64, 64), level), strict=True)


def test_counts_shifted_by_a_thousand_give_a_result_shifted_by_a_thousand(model):
    counts = (1500 * SCENE).astype(np.uint16)
    assert np.abs(model.upscale(counts + 1000).astype(int) - model.upscale(counts) - 1000).max() <= 1


def test_centikelvin_and_celsius_agree(model):
    centikelvin = model.upscale(((SCENE + 273.15) * 100).round().astype(np.uint16))
    np.testing.assert_allclose(centikelvin / 100 - 273.15, model.upscale(SCENE.astype(np.float32)), atol=0.02)


@given(gain=st.floats(1e-3, 1e3), offset=st.floats(-1e4, 1e4), seed=st.integers(0, 99), fire=st.booleans())
def test_a_change_of_units_commutes_with_upscaling_and_the_mean_stays(model, gain, offset, seed, fire):
    image = texture(32, 32, seed)
    image[4:7, 9:12] += 100 * fire
    result = model.upscale(image)
    np.testing.assert_allclose((model.upscale(gain * image + offset) - offset) / gain, result, atol=1e-4, rtol=1e-4)
    assert result.mean() == pytest.approx(image.mean(), abs=1e-6)


@pytest.mark.parametrize("side", [1, 4, 20])
@pytest.mark.parametrize("extreme", [600, -273])
def test_a_fire_or_a_cold_spot_does_not_spoil_the_rest(model, side, extreme):
    image = SCENE.copy()
    image[:side, :side] = extreme
    result, calm = model.upscale(image), model.upscale(SCENE)
    far = np.ones((64, 64), bool)
    far[: 2 * side + 8, : 2 * side + 8] = False
    if extreme < 0:  # The scene's coldest cell is then no longer held flat at the frame's minimum.
        far &= np.kron(SCENE.min() < SCENE, np.ones((2, 2), bool))
    assert np.abs(result - calm)[far].max() < 0.1
    np.testing.assert_allclose(block_means(result, 2), image, rtol=0, atol=1e-9)
    # No ring, and nothing below the coldest reading. Only a spot that the detector may have diluted rises, by half.
    room = (extreme - SCENE.min()) / 2 if side == 1 else 0
    assert image.min() <= result.min() < result.max() <= (extreme + room if extreme > 0 else 23)
    assert np.abs(result - 20).max() > 0.8 * abs(extreme - 20)


@pytest.mark.parametrize("name", ["ldasr-x2", "bicubic"])
@pytest.mark.parametrize(("marker", "nodata"), [(np.nan, None), (-9999, -9999), (np.inf, None)])
def test_a_hole_keeps_its_shape_and_marker_and_does_not_leak(name, marker, nodata):
    model, image = jsr.load(name, 2), SCENE.astype(np.float32)
    whole = model.upscale(image)
    image[10:12, 20:22] = marker
    result = model.upscale(image, nodata=nodata)
    np.testing.assert_array_equal(result[20:24, 40:44], np.full((4, 4), marker, np.float32))
    result[20:24, 40:44] = whole[20:24, 40:44]
    np.testing.assert_allclose(result, whole, atol=0.3)


def test_no_new_hole_appears_where_a_result_lands_on_the_nodata_value():
    model, image = jsr.load("bicubic", 2), np.where(texture(32, 32) > 0.5, 200, 1).astype(np.uint8)
    assert (model.upscale(image) == 0).any()
    assert (model.upscale(image, nodata=0) != 0).all()


def test_a_masked_array_stays_masked_and_a_frame_of_holes_stays_one(model):
    result = model.upscale(np.ma.masked_equal(np.where(np.eye(32), -1, SCENE), -1))
    np.testing.assert_array_equal(result.mask, np.kron(np.eye(32), np.ones((2, 2))))
    assert result.min() > 17
    assert np.isnan(model.upscale(np.full((5, 7), np.nan))).all()


@pytest.mark.parametrize("channels", [1, 3])
def test_grey_in_any_shape_gives_one_answer(model, channels):
    if channels == 3:
        config = tiny_config("ldasr_x2")
        model = Network("", config, models.initial_weights(config, jax.random.key(0)))
    grey = picture(24, 32)
    expected = model.upscale(grey)
    np.testing.assert_array_equal(model.upscale(grey[..., None]), expected[..., None])
    np.testing.assert_array_equal(model.upscale(np.dstack([grey] * 3)), np.dstack([expected] * 3))


def test_bands_go_through_one_at_a_time(model):
    bands = texture(32, 32, channels=5) * (1, 10, 100, 1000, 0) + (0, -5, 300, 0, 7)
    np.testing.assert_array_equal(model.upscale(bands), np.dstack([model.upscale(bands[..., c]) for c in range(5)]))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 3)])
def test_the_smallest_frames_work(model, shape):
    image = SCENE[: shape[0], : shape[1]]
    np.testing.assert_allclose(block_means(model.upscale(image), 2), image, atol=0.3)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros(5), "shape"),
        (np.zeros((0, 5)), "shape"),
        (np.zeros((3, 32, 32)), "channels first"),
        (np.zeros((4, 4), complex), "dtype complex"),
        (np.array([[1, -1e300]]), "give it as nodata"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "limit is 200 megapixels"),
    ],
)
def test_a_bad_array_is_refused(model, image, message):
    with pytest.raises(InputError, match=message):
        model.upscale(image)


def test_grey_in_three_channels_keeps_its_byte_order(model):
    image = (1000 * SCENE[..., None]).repeat(3, 2).astype(">u2")
    assert model.upscale(image).dtype == image.dtype


def test_the_digest_changes_with_all_that_changes_a_result():
    config = tiny_config(model__channels=3)
    weights = random_network(config).weights
    plain, renamed = Network("one", config, weights), Network("another", config, weights, {"step": 7})
    others = [
        Network("one", config, weights, {"keeps_flat_colours": True}),
        Network("one", config.replace({"model.normalise": "range"}), weights),
        Network("one", config.replace({"model.pooled": "input"}), weights),
        random_network(config, gain=1.0),
    ]
    assert plain.digest == renamed.digest
    assert len({model.digest for model in (plain, *others)}) == 5
