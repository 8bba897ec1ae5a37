import functools

import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

import jsr
from jsr.data import synthetic
from jsr.data.bursts import Camera
from jsr.inference.bursts import kernels, motion, planes
from jsr.inference.bursts.api import merge_with_account
from jsr.inference.bursts.sensor import Sensor


@functools.cache
def scene(seed=2000):
    """In °C, 96×132, with detail down to its pixels."""
    return synthetic.scene(seed)[:192, :264, 0].reshape(96, 2, 132, 2).mean((1, 3)) / 10


def means(fine, scale=2):
    return fine.reshape(len(fine) // scale, scale, -1, scale).mean((1, 3))


def gain(merged, frame, truth, window=np.s_[12:-12, 12:-12]):
    """In dB over the frame upscaled alone."""
    single = jsr.upscale(frame, len(truth) // len(frame))
    return 10 * np.log10(np.square(single - truth)[window].mean() / np.square(merged - truth)[window].mean())


def with_a_box(left, heat):
    box = np.zeros(scene().shape)
    box[34:62, left : left + 18] = heat
    return scene() + scipy.ndimage.gaussian_filter(box, 0.8)


@pytest.mark.parametrize(
    ("camera", "scale", "count", "least"),
    [
        (Camera(), 2, 12, 5),
        (Camera(), 3, 12, 4),
        (Camera(), 4, 16, 3),
        (Camera(), 2, 2, 0),
        (Camera(shake=8, turn=0.04), 2, 12, 4),
        (Camera(drift=0.1), 2, 12, 5),
        (Camera(noise=0, pattern=0), 2, 8, 5),
        (Camera(noise=0.1), 2, 8, 3),
        (Camera(smear=1.5), 2, 8, 1),
        (Camera(lens=0.4), 2, 8, 0),
    ],
)
def test_a_burst_beats_its_first_frame(camera, scale, count, least):
    frames = camera.shoot([scene()] * count, scale, 1)
    assert gain(jsr.merge(frames, scale), frames[0], scene()) > least


def test_a_fixed_pattern_is_taken_out():
    frames = Camera(pattern=0.04).shoot([scene()] * 12, 2)
    stripes = [(x - means(scene())).mean(0)[4:-4].std() for x in (frames[0], means(jsr.merge(frames)))]
    assert stripes[1] < 0.5 * stripes[0]


def test_repeated_frozen_and_blank_frames_are_dropped():
    frames = Camera(drift=0.02, repeated=(1, 4), shutter=(7, 8)).shoot([scene()] * 14, 2)
    frames[11] = np.random.default_rng(0).normal(20, 0.03, frames[0].shape)
    frames[12] = np.nan
    merged, account = merge_with_account(frames)
    assert account.dropped == dict.fromkeys((1, 4, 7, 8), "repeated") | {11: "blank", 12: "blank"}
    assert "Used 8 of 14 frames" in str(account)
    assert gain(merged, frames[0], scene()) > 4


@pytest.mark.parametrize("heat", [0.2, 5, 500])
@pytest.mark.parametrize("lefts", [[20 + 7 * k for k in range(10)], [20] + [80] * 9], ids=["passes", "jumps"])
def test_what_moves_leaves_no_ghost(lefts, heat):
    scenes = [with_a_box(left, heat) for left in lefts]
    frames = Camera(noise=0.01 * scene().std() / scenes[0].std(), pattern=0).shoot(scenes, 2)
    merged = jsr.merge(frames)
    assert gain(merged, frames[0], scenes[0]) > 0
    for left in (20, 80):
        assert abs((merged - scenes[0])[38:58, left + 4 : left + 14].mean()) < 0.05 * heat


def test_a_drive_is_followed_where_near_things_pass_faster():
    y, x = np.indices(scene().shape, float)
    speed = 0.3 + 1.5 * np.square(y / 96)
    views = [
        scipy.ndimage.map_coordinates(scene(), [y + 0.37 * k, x + speed * k], mode="reflect") for k in range(-4, 5)
    ]
    frames = np.stack([means(view) for view in views]) + np.random.default_rng(0).normal(0, 0.02, (9, 48, 66))
    assert gain(jsr.merge(frames, reference=4), frames[4], scene()) > 2


def test_the_account_gives_the_motion_and_the_noise():
    shifts = [(0, 0), (0.6, 0), (-3, 4), (1, -1), (0.5, 2.5), (-1.3, 0.4)]
    frames = np.stack([means(scipy.ndimage.shift(scene(), shift, mode="reflect")) for shift in shifts])
    _, account = merge_with_account(frames + np.random.default_rng(0).normal(0, 0.05, frames.shape))
    np.testing.assert_allclose(list(account.moved.values()), np.hypot(*np.transpose(shifts[1:])) / 2, atol=0.03)
    assert account.noise == pytest.approx(0.05, rel=0.25)
    assert not account.tripod


def test_a_tripod_gives_less_noise_and_says_so():
    frames = Camera(shake=0, turn=0, noise=0.05, pattern=0).shoot([scene()] * 9, 2)
    merged, account = merge_with_account(frames)
    assert account.tripod and "no new detail" in str(account)
    assert (means(merged) - means(scene())).std() < 0.5 * (frames[0] - means(scene())).std()


def test_readings_hold_within_their_noise():
    frames = Camera(drift=0.1).shoot([scene()] * 10, 2)
    moved, noise = means(jsr.merge(frames)) - frames[0], np.hypot(0.01, 0.004 * 2**0.5) * scene().std()
    assert moved.std() < 1.1 * noise
    assert np.abs(moved).max() < 4 * noise
    assert abs(moved.mean()) < 0.1 * noise


def test_the_edge_of_a_fire_does_not_ring():
    y, x = np.indices(scene().shape)
    truth = scene() + 580 * scipy.ndimage.gaussian_filter(1.0 * (np.hypot(y - 45, x - 60) < 20), 0.7)
    frames = Camera(noise=3e-4, pattern=0).shoot([truth] * 10, 2)
    merged = jsr.merge(frames)
    assert frames.min() - 0.2 < merged.min() and merged.max() < truth.max() + 0.01 * 580
    assert gain(merged, frames[0], truth) > 0


def test_a_lone_jagged_horizon_gets_no_false_detail():
    y, x = np.indices(scene().shape)
    truth = scene() / 50 - 65 * scipy.ndimage.gaussian_filter(1.0 * (y < 35 + 0.2 * x), 0.7)
    frames = Camera().shoot([truth] * 10, 2)
    assert gain(jsr.merge(frames), frames[0], truth) > -0.01


def test_a_spot_that_the_reference_straddles_rises_beyond_its_bounds():
    y, x = np.indices(scene().shape)
    truth = scene() + 40 * np.exp(-(np.square(y - 41.5) + np.square(x - 61.5)) / 1.5)
    frames = Camera().shoot([truth] * 16, 2)
    assert gain(jsr.merge(frames), frames[0], truth, np.s_[38:46, 58:66]) > 3


def test_order_and_units_do_not_matter():
    frames = Camera().shoot([scene()] * 5, 2)
    merged = jsr.merge(frames)
    np.testing.assert_array_equal(jsr.merge(frames[[3, 1, 0, 4, 2]], reference=2), merged)
    np.testing.assert_allclose(jsr.merge(frames * 1e-3 + 300), merged * 1e-3 + 300, atol=2e-5, rtol=0)


def test_holes_and_dtype_are_kept():
    frames = (Camera().shoot([scene()] * 8, 2) * 100).astype(np.uint16)
    frames[0, 20:24, 30:33] = frames[1:, 10:14, 40:50] = 65535
    merged = jsr.merge(frames, nodata=65535)
    assert merged.dtype == np.uint16
    np.testing.assert_array_equal(merged == 65535, (frames[0] == 65535).repeat(2, 0).repeat(2, 1))
    assert np.abs(merged - 100 * scene())[16:32, 76:104].std() < 0.05 * 100 * scene().std()
    masked = jsr.merge(np.ma.masked_equal(frames, 65535))
    np.testing.assert_array_equal(masked.filled(65535), merged)


@pytest.mark.parametrize("count", [1, 3])
def test_without_another_view_the_result_is_the_single_frames(count):
    frame = means(scene())
    np.testing.assert_array_equal(jsr.merge([frame] * count), jsr.upscale(frame))


@pytest.mark.parametrize(
    ("frames", "options", "words"),
    [
        (lambda a: [a, a[1:]], {}, r"frames\[1\] is 66×47, and frames\[0\] is 66×48"),
        (lambda a: [a, np.roll(a, 1, 0), means(scene(2001))], {}, r"frames\[2\] shows another scene than frames\[0\]"),
        (lambda a: a, {}, r"frames\[0\] has shape \(66,\)"),
        (lambda a: [], {}, "no frames"),
        (lambda a: [a[:8, :8]] * 2, {}, "8×8 are too small"),
        (lambda a: [a] * 129, {}, "limit at that size is 128"),
        (lambda a: [a, a], {"reference": 2}, "from 0 to 1"),
        (lambda a: [a, a], {"scale": 5}, "scale is 5"),
    ],
)
def test_bad_bursts_are_refused(frames, options, words):
    with pytest.raises(jsr.InputError, match=words):
        jsr.merge(frames(means(scene())), **options)


@settings(max_examples=15)
@given(st.integers(16, 30), st.integers(16, 30), st.integers(2, 4), st.sampled_from([0, 1]), st.floats(0, 0.9))
def test_featureless_frames_with_holes_stay_near_their_readings(height, width, count, noise, share):
    random = np.random.default_rng(height)
    frames = 20 + noise * random.normal(size=(count, height, width))
    frames[1:][random.random(frames[1:].shape) < share] = np.nan
    merged, _ = merge_with_account(frames, model=jsr.load("bicubic", 2))
    assert np.abs(merged - 20).max() <= 8 * noise + 1e-9


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_sensor_reads_what_scipy_shifts_and_bins(scale):
    sensor, shift = Sensor(scale), np.float32([0.3, -0.45])
    expected = means(scipy.ndimage.shift(scene(), -shift * scale, mode="reflect"), scale)
    places = motion.places(motion.still(expected.shape) + shift[:, None, None], expected.shape)
    read = planes.look(sensor.grid(sensor.scene(scene())), sensor.on_grid(places))[0]
    np.testing.assert_allclose(read[3:-3, 3:-3], expected[3:-3, 3:-3], atol=2e-3 * scene().std())


@pytest.mark.parametrize("scale", [2, 3])
def test_the_echo_is_the_transpose_of_the_reading(scale):
    random, sensor = np.random.default_rng(0), Sensor(scale)
    fine, values = sensor.scene(random.normal(size=(9 * scale, 14 * scale))), random.random((9, 14), np.float32)
    places = sensor.on_grid(np.float32(np.indices((9, 14)) + random.uniform(-0.5, 0.5, (2, 9, 14))))
    onto = np.zeros_like(fine)
    kernels.echo(np.zeros_like(fine), values, places, np.ones_like(values), onto, np.zeros_like(values))
    read = planes.look(sensor.grid(fine), places)[0]
    assert (sensor.from_grid(onto) * fine).sum() == pytest.approx((read * values).sum(), abs=1e-4)
