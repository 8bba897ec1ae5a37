"""Files from real cameras and their software, against the readings that come with them."""

import numpy as np
import pytest
import rasterio

from jsr.io.images import read_pages
from tests.helpers import block_means
from tests.inference.test_video import frames_of, timing_and_sound

# The result's suffix, and the input's shape with alpha, dtype, and the minimum, mean and maximum of its values.
READINGS = {
    "sunflower_flir_e40bx.jpg": (".tif", (120, 160), "f4", 4.043, 18.476, 37.442),
    "sunflower_flir_tools.csv": (".csv", (120, 160), "f8", 4.043, 18.475, 37.442),
    "sunflower_tabs.txt": (".txt", (120, 160), "f8", 4.043, 18.475, 37.442),
    "sunflower_celsius.tif": (".tif", (120, 160), "f4", 4.043, 18.475, 37.442),
    "sunflower_raw.PNG": (".tif", (120, 160), "u2", 14686, 17128.286, 20688),
    "sunflower_false_colour.png": (".png", (120, 160, 3), "u1", 0, 91.475, 254),
    "flir_i7_ducks.jpg": (".tif", (120, 120), "f4", 7.248, 10.056, 23.228),
    "flir_c2_panel.jpg": (".tif", (80, 60), "f4", 4.069, 9.911, 17.878),
    "flir_sc640_water.jpg": (".tif", (480, 640), "f4", 17.265, 21.504, 35.371),
    "flir_t440_turbine.jpg": (".tif", (240, 320), "f4", -43.772, -21.047, 2.509),
    "dji_h20t.JPG": (".tif", (512, 640), "u2", 13537, 17059.590, 20670),
    "dji_m30t.JPG": (".tif", (512, 640), "u2", 18452, 18534.693, 18988),
    "dji_xt2_raw.tiff": (".tiff", (512, 640), "u2", 7511, 7634.436, 7745),
    "street_png_named.tiff": (".png", (512, 640), "u2", 224, 2875.934, 5655),
    "lepton_ascii.pgm": (".pgm", (60, 80), "u1", 0, 44.398, 200),
    "mobotix_semicolons.csv": (".csv", (252, 336), "f8", 3.41, 7.281, 9.57),
    "geo_kelvin.tif": (".tif", (466, 166), "f4", 299.355, 309.820, 343.817),
    "geo_constant.tif": (".tif", (466, 166), "f4", 299.18, 299.18, 299.18),
    "geo_three_bands.tif": (".tif", (466, 166, 3), "f4", -0.997, (305.130 + 312.984 - 0.636) / 3, 521.527),
    "geo_nan_nodata.tif": (".tif", (718, 491), "f4", 17.845, 36.741, 63.598),
    "geo_float64_zero_fill.tif": (".tif", (161, 418), "f8", 0, 308.185, 317.329),
    "three_pages.tif": (".tif", (72, 128, 3), "u1", 0, 213.469, 255),
    "street_grey.bmp": (".bmp", (120, 160, 3), "u1", 2, 124.992, 249),
    "exif_orientation_1.jpg": (".jpg", (1200, 1800, 3), "u1", 0, 115.97, 255),
    "exif_orientation_6.jpg": (".jpg", (1200, 1800, 3), "u1", 0, 116.11, 255),
    "exif_orientation_7.jpg": (".jpg", (1200, 1800, 3), "u1", 0, 116.00, 255),
    "basn0g01.png": (".png", (32, 32), "?", 0, 0.488, 1),
    "basi0g16.png": (".png", (32, 32), "u2", 0, 36969.795, 65535),
    "basn2c16.png": (".png", (32, 32, 3), "u2", 0, 25599.596, 65535),
    "basn4a16.png": (".png", (32, 32, 2), "u2", 0, 32463.797, 63420),
    "basn6a08.png": (".png", (32, 32, 4), "u1", 0, 128.875, 255),
    "tbbn3p08.png": (".png", (32, 32, 4), "u1", 0, 170.275, 255),
}


def test_every_file_is_covered(shared):
    assert {path.name for path in (shared / "data/user_files").iterdir()} == {*READINGS, "street_video.mp4"}


@pytest.mark.parametrize("name", READINGS)
def test_a_file_reads_right_and_its_result_holds_the_same_values(cli, shared, tmp_path, name):
    path, (suffix, shape, dtype, *statistics) = shared / "data/user_files" / name, READINGS[name]
    before = read_pages(path)
    values, photograph = before[0].pixels.astype(float), name.startswith("exif")
    assert (before[0].with_alpha().shape, before[0].pixels.dtype) == (shape, dtype)
    found = [np.nanmin(values), np.nanmean(values), np.nanmax(values)]
    np.testing.assert_allclose(found, statistics, rtol=0, atol=0.05 if photograph else 0.001)  # JPEG decoders differ.

    # The network would take a minute over the three photographs, whose point is their orientation.
    cli("upscale", path, "--out", tmp_path, *["--model=bicubic"] * photograph).succeeded()
    after = read_pages(tmp_path / f"{path.stem}_x2{suffix}")
    assert len(after) == len(before) == (3 if name == "three_pages.tif" else 1)
    assert (after[0].with_alpha().shape, after[0].pixels.dtype) == ((2 * shape[0], 2 * shape[1], *shape[2:]), dtype)
    reduced = block_means(after[-1].pixels, 2)
    np.testing.assert_array_equal(np.isnan(reduced), np.isnan(values))
    assert np.nanmean(np.abs(reduced - values)) <= 0.1 * np.nanstd(values) + 1e-9
    if dtype[0] == "f":
        np.testing.assert_allclose(np.nanmean(reduced, (0, 1)), np.nanmean(values, (0, 1)), rtol=0, atol=0.001)
    if photograph:
        upright = read_pages(path.with_name("exif_orientation_1.jpg"))[0].pixels
        assert np.abs(reduced - upright).mean() < 5
    if name.startswith("geo"):
        with rasterio.open(path) as source, rasterio.open(tmp_path / f"{path.stem}_x2.tif") as result:
            np.testing.assert_equal((result.crs == source.crs, result.nodata), (True, source.nodata))
            np.testing.assert_allclose(result.bounds, source.bounds, rtol=1e-12)


def test_the_street_video(cli, shared, tmp_path):
    path = shared / "data/user_files/street_video.mp4"
    cli("upscale", path, "--out", out := tmp_path / "out.mp4").succeeded()
    assert timing_and_sound(out) == timing_and_sound(path)
    before, after = frames_of(path), frames_of(out)
    assert after.shape == (160, 240, 320, 3)
    np.testing.assert_allclose(after.mean((1, 2, 3)), before.mean((1, 2, 3)), atol=0.5)
