"""GDAL, through rasterio, writes each map and reads its result."""

import errno
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile

from jsr.errors import InputError
from jsr.inference import maps as upscaling
from jsr.inference.choices import Choices
from jsr.io import maps
from tests.helpers import block_means, picture, texture
from tests.inference.maps.made import (
    KELVIN,
    doubled,
    run,
    taken_from,
    write_map,
    write_netcdf,
    write_vrt,
)

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def test_a_packed_band_becomes_a_table_in_its_unit(cli, tmp_path):
    def describe(file):
        file.scales, file.offsets, file.units = [0.01], [149.0], ["K"]

    path = write_map(tmp_path / "a.tif", ((KELVIN - 149) * 100).round().astype("u2"), describe)
    assert "loses its place" in cli("upscale", path, "--out", tmp_path / "a.csv").succeeded()
    np.testing.assert_allclose(block_means(np.loadtxt(tmp_path / "a.csv", delimiter=","), 2), KELVIN[0], atol=0.006)


def test_a_changed_tile_is_not_taken_for_done_and_an_old_results_files_go_with_it(cli, tmp_path):
    write_map(tmp_path / "a.tif")
    command = "upscale", write_vrt(tmp_path / "b.vrt", taken_from("a.tif")), "--model=bicubic"
    cli(*command).succeeded()
    assert "done already" in cli(*command).succeeded()
    write_map(tmp_path / "a.tif", KELVIN + 1)
    cli(*command).refused("another input")
    (old := tmp_path / "b_x2.tif.aux.xml").write_text("<PAMDataset/>")
    cli(*command, "--overwrite").succeeded()
    assert not old.exists()


def test_overviews_that_a_file_names_elsewhere_are_refused(tmp_path):
    write_map(tmp_path / "a.tif", prepare=lambda file: file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE="other.xml"))
    with pytest.raises(InputError, match="names another file"):
        maps.read(tmp_path / "a.tif")


def test_a_declared_size_is_checked_first(tmp_path):
    path = write_vrt(tmp_path / "a.vrt", ">")
    path.write_text(path.read_text().replace('"32"', '"2000000"'))
    with pytest.raises(InputError, match="declares 4,000,000,000,000 values"):
        maps.overview(path, 100)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg", "classic.nc", "a.nc"])
def test_a_map_that_is_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    if name.endswith(".nc"):
        write_netcdf(path, "NETCDF3_CLASSIC" if "classic" in name else "NETCDF4")
    else:
        write_map(path, picture(64, 64)[None], driver={".tif": "COG", ".png": "PNG", ".jpg": "JPEG"}[path.suffix])
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError):
        maps.read(path)


@pytest.mark.parametrize("suffix", [".tif", ".asc", ".nc"])
def test_a_disk_that_fills_while_a_map_is_written_is_named(tmp_path, monkeypatch, suffix):
    """A limit on a file's size makes the writes fail, and the disk then says that it is full."""
    path, usage = write_map(tmp_path / "a.tif"), shutil.disk_usage(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(done, total):
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))

    try:
        with pytest.raises(OSError) as caught:
            upscaling.upscale_map(path, tmp_path / f"out{suffix}", Choices("bicubic"), lambda *_: {}, fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.ENOSPC


@pytest.mark.parametrize(("model", "tolerance"), [("bicubic", 1e-4), ("thermal-x2", 0.1)])
def test_a_map_in_windows_is_as_it_would_be_whole(tmp_path, monkeypatch, model, tolerance):
    bands = (290 + 20 * texture(70, 180) + np.linspace(0, 30, 180)).astype(np.float32)[None]
    bands[0, :50, :55] = 0  # Fill that is not declared, and covers a whole window.
    path = write_map(tmp_path / "a.tif", bands)
    run(path, tmp_path / "whole.tif", model)
    monkeypatch.setattr(upscaling, "SIDE", 48)
    monkeypatch.setattr(upscaling, "_WHOLE", 0)
    done = run(path, tmp_path / "parts.tif", model)
    whole, parts = (tifffile.imread(tmp_path / name) for name in ("whole.tif", "parts.tif"))
    np.testing.assert_allclose(parts, whole, atol=tolerance)
    np.testing.assert_array_equal(done.after.pixels[..., 0], parts)
    if model != "bicubic":
        np.testing.assert_allclose(block_means(parts, 2), bands[0], atol=1e-4)


def test_an_overview_takes_every_nth_pixel_across_windows(tmp_path):
    bands = np.arange(7 * 2500, dtype=np.float32).reshape(1, 7, 2500)
    np.testing.assert_array_equal(
        maps.overview(write_map(tmp_path / "a.tif", bands), 900).pixels[..., 0], bands[0, ::3, ::3]
    )


def test_gdal_loads_only_once_a_map_is_met():
    script = "import sys, jsr.io.maps; assert not {'rasterio', 'netCDF4'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("name", "shape", "holes", "figures"),
    [
        ("esri_heights.asc", (432, 288), 77871, (186, 338.041, 1284)),
        ("sea_surface.nc", (90, 180), 4448, (-1.8, 12.994, 32.97)),
    ],
)
def test_real_maps_read_as_their_sources_say(shared, upscale, name, shape, holes, figures):
    page = maps.read(path := shared / "data" / "camera_files" / name)[0]
    values = page.pixels[~page.holes()] * page.gain + page.offset
    assert (page.pixels.shape[:2], page.holes().sum()) == (shape, holes)
    assert (values.min(), values.mean(), values.max()) == pytest.approx(figures, abs=1e-3)
    with rasterio.open(f"netcdf:{upscale(path)}:sst" if name.endswith(".nc") else upscale(path)) as result:
        np.testing.assert_array_equal(result.read_masks(1) == 0, doubled(page.holes()[..., 0]))
