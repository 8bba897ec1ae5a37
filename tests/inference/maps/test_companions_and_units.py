"""GDAL, through rasterio, writes each map and reads its result."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from PIL import Image
from rasterio.crs import CRS

from jsr.inference import maps as upscaling
from jsr.inference.choices import Choices
from jsr.io import maps
from tests.helpers import block_means, picture
from tests.inference.maps.made import KELVIN, doubled, run, write_map

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize(("suffix", "world"), [(".png", ".pgw"), (".jpg", ".JGW"), (".tif", ".tfw"), (".bmp", ".wld")])
def test_files_beside_a_picture_put_its_result_on_the_same_ground(upscaled, tmp_path, suffix, world):
    exif = Image.Exif()
    exif[271], exif[34853] = "DJI", {1: "N", 2: (48.0, 7.0, 30.0)}
    packet = b'<x:xmpmeta><rdf:RDF><rdf:Description drone-dji:GimbalYawDegree="+12.5"/></rdf:RDF></x:xmpmeta>'
    Image.fromarray(picture(20, 30)).save(path := tmp_path / f"a{suffix}", exif=exif.tobytes(), xmp=packet)
    assert not maps.is_map(path)
    path.with_suffix(world).write_text("2\r\n0.5\r\n0.25\r\n-4\r\n501\r\n898\r\n")
    path.with_suffix(".prj").write_text(wkt := CRS.from_epsg(32610).to_wkt(version="WKT1_ESRI"))
    assert {file.suffix for file in maps.companions(path)} == {world, ".prj"}
    with rasterio.open(path) as source, upscaled(path) as result:
        assert (result.crs.to_epsg(), result.bounds) == (32610, pytest.approx(source.bounds))
    assert np.loadtxt(tmp_path / f"out{world}").tolist() == [1, 0.25, 0.125, -2, 500.4375, 898.875]
    assert (tmp_path / "out.prj").read_text() == wkt
    with Image.open(tmp_path / f"out{suffix}") as result:
        if suffix != ".bmp":
            assert (result.getexif()[271], result.getexif().get_ifd(34853)[2]) == ("DJI", (48, 7, 30))
        assert suffix != ".jpg" or b'GimbalYawDegree="+12.5"' in result.info["xmp"]


def test_a_place_nodata_and_unit_in_an_aux_file_are_kept(upscaled, tmp_path):
    def describe(file):
        file.scales, file.units = [0.01], ["K"]

    bands = np.where(np.tri(32), KELVIN * 100, 7).astype("u2")
    path = write_map(tmp_path / "a.png", bands, describe, "PNG", nodata=7)
    with rasterio.open(path) as source, upscaled(path) as result:
        assert (result.bounds, result.crs, result.scales, result.units) == (source.bounds, source.crs, (0.01,), ("K",))
        np.testing.assert_array_equal(result.read_masks(), doubled(source.read_masks()))


def test_statistics_beside_a_picture_and_a_plain_table_make_no_map(tmp_path):
    Image.fromarray(picture(8, 8)).save(tmp_path / "a.png")
    with rasterio.open(tmp_path / "a.png") as file:
        file.stats()
    np.savetxt(tmp_path / "a.asc", KELVIN[0])
    assert (tmp_path / "a.png.aux.xml").exists()
    assert not maps.is_map(tmp_path / "a.png") and not maps.is_map(tmp_path / "a.asc")


def write_landsat(path):
    def describe(file):
        file.scales, file.offsets, file.units = [0.00341802], [149.0], ["Kelvin"]

    stored = np.where(np.tri(32), (KELVIN - 149) / 0.00341802, 0).astype("u2")
    return write_map(path, stored, describe, nodata=0), np.ma.masked_equal(stored[0], 0) * 0.00341802 + 149


def test_the_preview_and_the_range_are_in_the_bands_unit(tmp_path):
    path, kelvin = write_landsat(tmp_path / "a.tif")
    done = run(path, tmp_path / "out" / "a.tif")
    assert (
        done.measured
        == upscaling.survey(path, Choices())
        == (pytest.approx(kelvin.min()), pytest.approx(kelvin.max()), "K")
    )
    for page in (done.before, done.after, maps.overview(path, 10), *maps.read(path)):
        assert (page.unit, page.gain, page.offset, page.nodata) == ("K", 0.00341802, 149, 0)
    np.testing.assert_array_equal(done.after.pixels[..., 0], tifffile.imread(tmp_path / "out" / "a.tif"))
    assert maps.read(tmp_path / "out" / "a.tif")[0].record == {"Job": "7"}


@pytest.mark.parametrize(
    ("suffix", "options", "zero"), [(".tif", ["--unit=C"], 273.15), (".asc", [], 0), (".nc", [], 0)]
)
def test_a_packed_band_reads_the_same_in_another_unit_or_format(upscale, tmp_path, suffix, options, zero):
    path, kelvin = write_landsat(tmp_path / "a.tif")
    with (
        rasterio.open(path) as source,
        rasterio.open(upscale(path, *options, suffix=suffix, model="thermal-x2")) as result,
    ):
        values = result.read(1, masked=True) * result.scales[0] + result.offsets[0] + zero
        assert result.bounds == pytest.approx(source.bounds, rel=1e-12)
        assert result.units[0] in (("°C",) if zero else ("K", "Kelvin"))
    np.testing.assert_array_equal(values.mask, doubled(kelvin.mask))
    assert np.abs(block_means(values, 2) - kelvin).max() < 0.002
