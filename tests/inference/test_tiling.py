import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jsr
from jsr.inference import tiles, tiling
from tests.helpers import texture


@given(st.integers(1, 200), st.integers(1, 64), st.integers(0, 5))
def test_tiles_cover_each_pixel_once_and_see_all_that_it_reads(length, tile, reach):
    spans, pixels = tiles.spans(length, tile, reach), np.arange(length)
    np.testing.assert_array_equal(np.concatenate([pixels[span.window][span.inner] for span in spans]), pixels)
    assert len({span.window.stop - span.window.start for span in spans}) == 1
    for window, core, _ in spans:
        assert 0 <= window.start <= max(core.start - reach, 0)
        assert min(core.stop + reach, length) <= window.stop <= length


@pytest.mark.parametrize(("scale", "tile"), [(2, 8), (3, 16), (4, 11)])
def test_tiles_equal_the_whole_frame(scale, tile):
    model, image = jsr.load(f"ldasr-x{scale}"), texture(33, 45) + np.linspace(0, 2, 45)
    np.testing.assert_allclose(model.upscale(image, tile=tile), model.upscale(image), atol=2e-5)


def test_a_ramp_with_a_hot_corner_shows_no_seam(model, monkeypatch):
    image = np.tile(np.linspace(20, 120, 130), (96, 1)).astype(np.uint8)
    image[:12, :12] = 255
    monkeypatch.setattr(tiles, "_MOST_BYTES_IN_MEMORY", 0)  # Through the temporary file too.
    assert np.abs(model.upscale(image, tile=32).astype(int) - model.upscale(image)).max() <= 1


def test_a_large_frame_is_tiled_by_itself_and_holds_one_feature_map(model, monkeypatch):
    monkeypatch.setitem(tiling._WHOLE_AND_TILE, "cpu", (100_000, 32))
    monkeypatch.setattr(tiling, "_whole", None)
    image = texture(512, 128).astype(np.float32)
    model.upscale(image[:256])  # Compiles.
    tracemalloc.start()
    model.upscale(image)
    left, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * image.size * 40 * 4  # Sweeping into a second map would need this much.
    assert left < image.size * 40  # Or the next channel's map would come on top of it.
