import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jsr
from jsr import units
from jsr.backends.cpu import lanes
from jsr.backends.cpu.strips.layers import Pointwise
from jsr.data import synthetic
from tests.helpers import random_network, tiny_config

ROWS, COLUMNS = np.indices((72, 96))
GRAIN = np.random.default_rng(0).normal(size=ROWS.shape)
ORDINARY = synthetic.scene(3)[:144, :192, 0].astype(np.float64)
HARD = {
    "noise": GRAIN > 0,
    "board": (ROWS + COLUMNS) % 2,
    "board beside a blob": (ROWS + COLUMNS) % 2 + 4 * np.exp(-((ROWS - 20) ** 2 + (COLUMNS - 70) ** 2) / 60),
    "wires": GRAIN + 500 * (ROWS == COLUMNS % 40),
    "spot": GRAIN + 3000 * ((ROWS == 40) & (COLUMNS == 50)),
    "fire": GRAIN + 500 * (abs(ROWS - 40) + abs(COLUMNS - 50) < 6),
}


@pytest.fixture(autouse=True)
def on_any_cpu(monkeypatch):
    monkeypatch.setattr(lanes, "FAST_INTEGERS", True)


def halved(frame):
    return frame.reshape(len(frame) // 2, 2, -1, 2).mean((1, 3))


def moved(model, frame, **options):
    """The largest difference from float32, as a share of the span."""
    auto, exact = (jsr.load(model, precision=each).upscale(frame, **options) for each in ("auto", "float32"))
    return np.abs(auto - exact).max() / np.ptp(frame)


@given(st.integers(8, 64), st.integers(32, 41), st.floats(-10, 10), st.integers(0, 99))
def test_integer_products_are_near_exact_ones_and_cannot_overflow(quarter, outputs, power, seed):
    """The largest sum comes from a pixel that is parallel to a column, and the largest integer from a lone value."""
    random = np.random.default_rng(seed)
    matrix, x = random.normal(size=(4 * quarter, outputs)), lanes.empty(1, 4, 4 * quarter)
    matrix[1:, -1] *= seed % 2
    x[:] = random.normal(size=x.shape)
    x[0, 0, :, 0], x[0, 0, :, 1], x[0, 1, :, 0], x[0, 1, 1:, 1] = matrix[:, 0], -matrix[:, 0], 0, 0
    x *= 10**power
    found = Pointwise(matrix, np.zeros(outputs), in_integers=True)(x)[:, :, :outputs]
    bound = np.linalg.norm(x, axis=2, keepdims=True) * np.linalg.norm(matrix, axis=0)[:, None]
    assert (np.abs(found - np.einsum("rcil,io->rcol", x, matrix)) <= 1e-4 * bound).all()


@pytest.mark.parametrize("name", ["thermal-x2", "thermal-x4", "ldasr-x3", "ldasr-camera-x4"])
def test_no_pixel_of_a_hard_scene_moves_by_a_thousandth_of_its_span(name):
    model = jsr.load(name)
    assert {scene: share for scene in HARD if (share := moved(model, 20.0 + HARD[scene])) > 1e-3} == {}


def test_an_ordinary_frame_takes_integers_and_scores_the_same():
    errors = [np.std(jsr.upscale(halved(ORDINARY), precision=each) - ORDINARY) for each in ("auto", "float32")]
    assert 0 < abs(20 * np.log10(errors[0] / errors[1])) < 0.01


def test_a_nearly_flat_frame_among_a_videos_livelier_ones_stays_in_float32():
    assert moved("thermal-x2", 20 + 1e-3 * GRAIN, levels=units.Levels(20, 5)) == 0


def test_weights_that_magnify_rounding_stay_in_float32():
    assert (
        moved(random_network(tiny_config("ldasr_fast_x2", model__width=32), gain=6.0), 20 + GRAIN, keep_readings=False)
        == 0
    )


def test_a_cpu_without_the_instructions_stays_in_float32(monkeypatch):
    monkeypatch.setattr(lanes, "FAST_INTEGERS", False)
    assert moved("thermal-x2", ORDINARY) == 0


def test_the_command_takes_a_precision_and_its_default_is_auto(tmp_path):
    np.save(source := tmp_path / "a.npy", frame := halved(ORDINARY))
    for options, precision in (([], "auto"), (["--precision=float32"], "float32")):
        jsr.command("upscale", source, f"--out={tmp_path / precision}.npy", *options)
        np.testing.assert_array_equal(np.load(tmp_path / f"{precision}.npy"), jsr.upscale(frame, precision=precision))
    assert jsr.load(jsr.load("thermal-x2", precision="float32"), self_ensemble=True).precision == "float32"
