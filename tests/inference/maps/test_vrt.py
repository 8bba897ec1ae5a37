"""GDAL, through rasterio, writes each map and reads its result."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.crs import CRS

from jsr.errors import InputError
from jsr.io import maps
from tests.inference.maps.made import KELVIN, doubled, taken_from, write_map, write_vrt

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def test_a_bands_own_mask_becomes_its_holes(upscaled, tmp_path):
    write_map(tmp_path / "a.tif")
    write_map(tmp_path / "mask.tif", np.uint8(255 * np.tri(32))[None])
    mask = f'<MaskBand><VRTRasterBand dataType="Byte"{taken_from("mask.tif")}</VRTRasterBand></MaskBand>'
    with upscaled(
        write_vrt(tmp_path / "a.vrt", taken_from("a.tif"), taken_from("a.tif") + mask), suffix=".tif"
    ) as result:
        np.testing.assert_array_equal(result.read_masks() > 0, doubled(np.array([np.ones((32, 32)), np.tri(32)])))


def test_text_in_an_old_windows_encoding_does_not_stop_a_map(upscaled, tmp_path):
    def describe(file):
        file.units, file.descriptions = ["~C"], ["W~rme"]
        file.update_tags(TIFFTAG_ARTIST="M~ller")

    crs = CRS.from_wkt(CRS.from_proj4("+proj=tmerc +lon_0=9.5 +datum=WGS84").to_wkt().replace("unknown", "Kr~ger", 1))
    data = (path := write_map(tmp_path / "a.tif", prepare=describe, crs=crs)).read_bytes()
    for stand_in, text in {">~C<": ">°C<", "W~rme": "Wärme", "M~ller": "Müller", "Kr~ger": "Krüger"}.items():
        data = data.replace(stand_in.encode(), text.encode("cp1252"))
    path.write_bytes(data)
    with upscaled(path) as result:
        assert (result.units, result.descriptions, result.tags()["TIFFTAG_ARTIST"]) == (("°C",), ("Wärme",), "Müller")
        assert result.crs.to_proj4() == crs.to_proj4()


def test_a_vrt_becomes_a_geotiff_with_each_bands_own_holes(upscaled, tmp_path):
    for name, nodata, hole in (("a", -9999, np.s_[:3]), ("b", 0, np.s_[9:, 20:])):
        bands = KELVIN.copy()
        bands[0][hole] = nodata
        write_map(tmp_path / f"{name}.tif", bands)
    path = write_vrt(
        tmp_path / "a.vrt",
        taken_from("a.tif") + "<NoDataValue>-9999</NoDataValue>",
        taken_from("b.tif") + "<NoDataValue>0</NoDataValue>",
    )
    assert maps.result_suffix(path) == ".tif"
    assert {file.name for file in maps.inputs_of(path)} == {"a.vrt", "a.tif", "b.tif"}
    with rasterio.open(path) as source, upscaled(path, suffix=".tif") as result:
        assert (result.crs, result.bounds) == (source.crs, source.bounds)
        np.testing.assert_array_equal(result.read_masks(), doubled(source.read_masks()))
        assert 298 < result.read(masked=True).min() < result.read(masked=True).max() < 322


@pytest.mark.parametrize(
    ("band", "words"),
    [
        (taken_from("/vsicurl/https://maps.invalid/a.tif"), "not a local file"),
        (taken_from("https://maps.invalid/a.tif"), "not a local file"),
        (taken_from("&#47;vsis3/bucket/a.tif"), "not a local file"),
        (taken_from("WMS:maps.invalid"), "not a local file"),
        (taken_from('NETCDF:"https://maps.invalid/a.nc":sst'), "not a local file"),
        (taken_from("inner.vrt"), "inner.vrt, but it refers to /vsis3"),
        (taken_from("service.xml"), "service.xml, but it is not in a map format"),
        (taken_from("covered.tif"), "covered.tif.OVR, but it is not in a map format"),
        (taken_from("missing.tif"), "missing.tif, but it is missing"),
        (taken_from("a.vrt"), "refers to itself"),
        ('><SimpleSource SourceFilename="/vsis3/bucket/a.tif"/>', "only arrange local maps"),
        (' subClass="VRTDerivedRasterBand"><PixelFunctionCode>pass</PixelFunctionCode>', "PixelFunctionCode"),
        (' subClass="VRTRawRasterBand"' + taken_from("service.xml"), "VRTRawRasterBand"),
    ],
)
def test_a_vrt_that_names_a_server_or_code_never_reaches_gdal(tmp_path, monkeypatch, band, words):
    write_vrt(tmp_path / "inner.vrt", taken_from("/vsis3/bucket/a.tif"))
    write_map(tmp_path / "covered.tif")
    for name in ("service.xml", "covered.tif.OVR"):
        (tmp_path / name).write_text("<GDAL_WMS/>")
    monkeypatch.setattr(rasterio, "open", lambda *_, **__: pytest.fail("GDAL was given a file"))
    with pytest.raises(InputError, match=words):
        maps.read(write_vrt(tmp_path / "a.vrt", band))
