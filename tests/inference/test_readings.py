"""Each input pixel is the mean of its new pixels, whatever the network says."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import jsr
from jsr import units
from jsr.inference import readings
from tests.helpers import block_means, picture, random_network, texture, tiny_config

AS_IT_IS = units.Levels(0, 1)
SCENE = 18 + 4 * texture(24, 32)


def limits(frame, scale):
    """The bounds by SciPy's own morphology, for each new pixel."""
    high, low = ndimage.maximum_filter(frame, 3), ndimage.minimum_filter(frame, 3)
    high, low = high + (high - ndimage.grey_opening(high, 5)) / 2, low - (ndimage.grey_closing(low, 5) - low) / 2
    return (np.kron(each, np.ones((scale, scale))) for each in (np.maximum(low, frame.min()), high))


def corrected(frame, guess, keep="readings"):
    return readings.finish_in_windows(frame[..., None], guess[..., None], AS_IT_IS, keep)[..., 0]


@st.composite
def cases(draw):
    """A frame with fires and cold patches, and a wild guess at its enlargement."""
    generator, scale = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.sampled_from([2, 3, 4]))
    frame = 20 + generator.normal(size=(draw(st.integers(1, 30)), draw(st.integers(1, 30))))
    for heat in draw(st.lists(st.sampled_from([600, -250, 30]), max_size=3)):
        top, left, rows, columns = generator.integers(0, 15, 4)
        frame[top : top + rows, left : left + columns] += heat
    guess = np.kron(frame, np.ones((scale, scale)))
    return frame, guess + draw(st.sampled_from([0.1, 5, 900])) * generator.normal(size=guess.shape), scale


@given(cases())
def test_every_reading_is_kept_within_bounds_and_nothing_is_colder_than_the_coldest(case):
    frame, guess, scale = case
    result, (low, high) = corrected(frame, guess), limits(frame, scale)
    np.testing.assert_allclose(block_means(result, scale), frame, rtol=0, atol=1e-9)
    assert ((low - 1e-9 <= result) & (result <= high + 1e-9)).all()
    assert result.min() >= frame.min()
    np.testing.assert_allclose(corrected(frame, guess, "bounds"), guess.clip(low, high), rtol=0, atol=1e-9)


@given(cases())
def test_the_correction_is_continuous(case):
    frame, guess, _ = case
    nudge, result = np.random.default_rng(0).uniform, corrected(frame, guess)
    nearby = corrected(frame + nudge(-1e-6, 1e-6, frame.shape), guess + nudge(-1e-6, 1e-6, guess.shape))
    np.testing.assert_allclose(nearby, result, rtol=0, atol=1e-4)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_a_smooth_error_is_taken_out_without_steps_at_the_cells_borders(scale):
    y, x = np.indices((20 * scale, 24 * scale)) / scale
    truth = 5 * x + 3 * y
    result = corrected(block_means(truth, scale), truth + 0.01 * (x - 9) ** 2 - 0.004 * x * y)
    inner = np.s_[3 * scale : -3 * scale]
    np.testing.assert_allclose(result[inner, inner], truth[inner, inner], rtol=0, atol=1e-9)


def test_windows_leave_no_seams():
    generator = np.random.default_rng(0)
    frame, guess = generator.standard_cauchy((150, 700, 2)), 9 * generator.normal(size=(450, 2100, 2))
    whole = readings.finish(frame, guess, AS_IT_IS, "readings", readings.extremes(frame))
    np.testing.assert_array_equal(readings.finish_in_windows(frame, guess, AS_IT_IS, "readings"), whole)


def test_a_spot_that_grows_hotter_moves_the_result_in_proportion(model):
    def with_spot(heat):
        frame = SCENE.copy()
        frame[10:12, 14:16] += heat
        return model.upscale(frame)

    results = np.array([with_spot(heat) for heat in np.arange(0, 40, 0.25)])
    assert np.abs(np.diff(results, axis=0)).max() < 0.25 * 2


@pytest.mark.parametrize("outlier", [1e4, -9999, 1e30])
def test_one_absurd_pixel_costs_no_other_its_reading(model, outlier):
    frame = SCENE.copy()
    frame[0, 0] = outlier
    result = model.upscale(frame)[12:, 12:]
    np.testing.assert_allclose(block_means(result, 2), frame[6:, 6:], rtol=0, atol=1e-9)
    assert 17 < result.min() < result.max() < 23


def test_integers_and_the_pixels_beside_holes_keep_their_readings(model):
    counts = (1000 * SCENE).astype(np.uint16)
    counts[5:9, 7:20] = 0
    assert np.abs(block_means(model.upscale(counts, nodata=0), 2) - counts).max() <= 0.5


@pytest.mark.parametrize(
    ("recipe", "degradation", "dtype", "channels", "kept"),
    [
        *[("ldasr_fast_x2", "bicubic", dtype, 1, "readings") for dtype in ("u2", "i2", "f4")],
        ("ldasr_fast_x2", "bicubic", "f4", 3, "readings"),
        ("ldasr_fast_x2", "bicubic", "u2", 5, "readings"),
        ("ldasr_x2", "bicubic", "f4", 1, "readings"),
        ("ldasr_fast_x2", "bicubic", "u1", 1, "nothing"),
        ("ldasr_fast_x2", "bicubic", "u2", 3, "nothing"),
        ("ldasr_x2", "bicubic", "f4", 3, "nothing"),
        ("ldasr_fast_x2", "camera", "f4", 1, "bounds"),
        ("ldasr_fast_x2", "camera", "u1", 1, "nothing"),
        ("ldasr_fast_x2", "sensor", "u1", 3, "readings"),
    ],
)
def test_the_weights_and_the_type_decide_what_is_kept(recipe, degradation, dtype, channels, kept):
    network = random_network(tiny_config(recipe, data__degradation=degradation), gain=1)
    image = picture(16, 20, channels=channels).astype(dtype)
    result, bare = network.upscale(image), network.upscale(image, keep_readings=False)
    assert np.array_equal(result, bare) == (kept == "nothing")
    assert (np.abs(block_means(result, 2) - image).max() <= 0.5) == (kept == "readings")


@pytest.mark.parametrize("name", ["bicubic", "lrra"])
def test_the_baselines_stay_bare(name):
    baseline = jsr.load(name, 2)
    np.testing.assert_array_equal(baseline.upscale(SCENE), baseline.upscale(SCENE, keep_readings=False))


@pytest.mark.parametrize("colour", [(255, 0, 0), (20, 200, 90), (255, 255, 255), (0, 0, 0)])
@pytest.mark.parametrize("name", ["lnlcn-small-x4", "ldasr-x4"])
def test_the_colour_weights_leave_a_flat_colour_flat_and_add_nothing_else(name, colour):
    drawing = np.full((90, 400, 3), colour, np.uint8)
    drawing[20:80, 190:210] = picture(60, 20, channels=3)
    model = jsr.load(name)
    held, bare = model.upscale(drawing), model.upscale(drawing, keep_readings=False)
    near = np.zeros(held.shape[:2], bool)
    near[4 * 19 : 4 * 81, 4 * 189 : 4 * 211] = True
    assert (held[~near] == colour).all()
    assert (bare[~near] != colour).any()
    low, high = (
        pick(drawing.astype(float), (3, 3, 1)).repeat(4, 0).repeat(4, 1)
        for pick in (ndimage.minimum_filter, ndimage.maximum_filter)
    )
    np.testing.assert_allclose(held, bare.clip(4 * low - 3 * high, 4 * high - 3 * low), atol=0)
