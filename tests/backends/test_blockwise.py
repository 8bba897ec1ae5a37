import tracemalloc

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jsr
from jsr import models, parallel, runtime
from jsr.backends import Task, choosing, windows
from jsr.backends.padding import Padded
from jsr.backends.tiles import blockwise
from tests.helpers import random_network, texture, tiny_config


@given(st.integers(1, 200), st.integers(1, 64), st.integers(0, 5))
def test_tiles_cover_each_pixel_once_and_see_all_that_it_reads(length, tile, reach):
    spans, pixels = windows.spans(length, tile, reach), np.arange(length)
    np.testing.assert_array_equal(np.concatenate([pixels[span.window][span.inner] for span in spans]), pixels)
    assert len({span.window.stop - span.window.start for span in spans}) == 1
    for window, core, _ in spans:
        assert 0 <= window.start <= max(core.start - reach, 0)
        assert min(core.stop + reach, length) <= window.stop <= length


def run(model, lr, tile=None, kind=blockwise.Blockwise):
    return kind(model.config, model.weights).run(lr, Task(lr.shape[:2], tile))


def plainly(network, lr):
    return jax.jit(models.build(network.config).apply)(models.variables(network.weights), lr[None])[0]


@pytest.mark.parametrize(("scale", "tile"), [(2, 8), (3, None), (4, 11)])
def test_tiles_equal_the_whole_frame(scale, tile):
    model, lr = jsr.load(f"ldasr-x{scale}"), np.float32(texture(33, 45) + np.linspace(0, 2, 45))[..., None] - 1.5
    tiled = run(model, lr, tile)
    np.testing.assert_allclose(tiled, plainly(model, lr), atol=2e-5)


@pytest.mark.parametrize(
    "config",
    [
        tiny_config("lnlcn_x4", model__blocks=2),
        tiny_config("lnlcn_x3", model__non_local=False),
        tiny_config(model__attention_blocks="2", model__fusion="adaptive"),
        tiny_config(scale=1),
        tiny_config(scale=8),
    ],
    ids=["lnlcn", "local", "variant", "x1", "x8"],
)
def test_tiles_and_padding_change_nothing(config):
    model = random_network(config)
    lr = np.float32(texture(21, 37, channels=config.model.channels) * np.linspace(0, 1, 37)[:, None])
    for result in (
        run(model, lr, 10),
        run(model, lr),
        run(model, lr, kind=Padded),
    ):
        np.testing.assert_allclose(result, plainly(model, lr), atol=2e-5)


def test_a_sensors_frame_is_shared_among_the_cores_with_the_same_result(monkeypatch):
    model, lr = random_network(tiny_config(model__attention_blocks="2")), np.float32(texture(60, 80, channels=1))
    monkeypatch.setattr(parallel, "cores", lambda: 3)
    result = run(model, lr)
    np.testing.assert_allclose(result, plainly(model, lr), atol=2e-5)


def test_frames_of_many_sizes_share_programs_and_do_not_affect_each_other():
    model = random_network(tiny_config(model__fusion="add"))
    frames = [texture(3 + 2 * index, 33 + index % 16, index) for index in range(40)]
    model.upscale(texture(9, 9))  # The probe has programs of its own.
    before = blockwise._on_tile._cache_size()
    results = [model.upscale(frame) for frame in frames]
    assert 0 < blockwise._on_tile._cache_size() - before <= 6
    np.testing.assert_equal([model.upscale(frame) for frame in reversed(frames)], results[::-1])


@given(st.integers(1, 5000), st.integers(1, 2))
def test_bands_have_few_widths_and_waste_little(width, reach):
    columns = blockwise.band_columns(width, reach)
    count = -(-width // columns)
    assert columns + 2 * reach * (count > 1) in range(16, 257, 16)
    assert count * columns - width < 16 * count


def test_a_ramp_with_a_hot_corner_shows_no_seam(model, monkeypatch):
    image = np.tile(np.linspace(20, 120, 130), (96, 1)).astype(np.uint8)
    image[:12, :12] = 255
    monkeypatch.setattr(runtime, "MOST_BYTES_IN_MEMORY", 0)  # Through the temporary file too.
    assert np.abs(model.upscale(image, tile=32).astype(int) - model.upscale(image)).max() <= 1


def test_a_large_frame_is_tiled_by_itself_and_holds_one_feature_map(model, monkeypatch):
    monkeypatch.setattr(blockwise, "_MOST_COLUMNS", 32)
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    monkeypatch.setattr(choosing, "ORDER", choosing.ORDER[1:2])
    image = texture(512, 128).astype(np.float32)
    model.upscale(image[:256])  # Compiles.
    tracemalloc.start()
    model.upscale(image)
    left, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * image.size * 40 * 4  # Sweeping into a second map would need this much.
    assert left < image.size * 40  # Or the next channel's map would come on top of it.
