"""GDAL, through rasterio, writes each map and reads its result."""

import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine, RPCTransformer

from tests.helpers import texture

NORTH_UP = Affine(3.6, 0, 664114, 0, -3.6, 4240012.6)
TURNED = Affine(3.0, 1.1, 664114, 0.9, -3.2, 4240012.6)
KELVIN = (300 + 20 * texture(32, 32))[None].astype(np.float32)


def write_map(path, bands=KELVIN, prepare=lambda file: None, **options):
    options = {"crs": "EPSG:32610"} | ({} if "gcps" in options else {"transform": NORTH_UP}) | options
    with rasterio.open(path, "w", "GTiff", 32, 32, len(bands), dtype=bands.dtype, **options) as file:
        prepare(file)
        file.write(bands)
    return path


@pytest.fixture
def upscaled(cli, tmp_path):
    def upscaled(path, scale=2):
        cli("upscale", path, "--out", tmp_path / "out.tif", "--scale", scale, "--model=bicubic").succeeded()
        return rasterio.open(tmp_path / "out.tif")

    return upscaled


@pytest.mark.parametrize("scale", [2, 3])
@pytest.mark.parametrize("transform", [NORTH_UP, TURNED])
@pytest.mark.parametrize("pixel", ["Area", "Point"])
def test_the_ground_is_the_same_and_the_pixel_finer(upscaled, tmp_path, scale, transform, pixel):
    path = write_map(
        tmp_path / "a.tif", transform=transform, prepare=lambda file: file.update_tags(AREA_OR_POINT=pixel)
    )
    with upscaled(path, scale) as result:
        assert (result.crs.to_epsg(), result.tags()["AREA_OR_POINT"]) == (32610, pixel)
        np.testing.assert_allclose(result.transform[:6], (transform @ Affine.scale(1 / scale))[:6], rtol=0, atol=1e-7)


@pytest.mark.parametrize("pixel", ["Area", "Point"])
def test_control_points_stay_on_their_ground(upscaled, tmp_path, pixel):
    points = [GroundControlPoint(row, column, 500 + column, 900 - row) for row, column in ((0, 0), (3, 30), (28, 5))]
    path = write_map(tmp_path / "a.tif", gcps=points, prepare=lambda file: file.update_tags(AREA_OR_POINT=pixel))
    with rasterio.open(path) as source, upscaled(path) as result:
        assert [(p.row, p.col, p.x) for p in result.gcps[0]] == [(2 * p.row, 2 * p.col, p.x) for p in source.gcps[0]]


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("f4", np.nan), ("f4", -9999), ("f4", float(np.finfo("f4").min)), ("i2", -32768), ("u2", 0)]
)
def test_nodata_keeps_its_value_and_its_shape_in_each_band(upscaled, tmp_path, dtype, nodata):
    bands = np.concatenate([KELVIN, KELVIN + 5]).astype(dtype)
    bands[0, :3, :5] = bands[1, 9, 9] = nodata
    path = write_map(tmp_path / "a.tif", bands, nodata=nodata, interleave="band", compress="lzw")
    with rasterio.open(path) as source, upscaled(path) as result:
        np.testing.assert_equal((result.nodata, result.dtypes), (source.nodata, source.dtypes))
        np.testing.assert_array_equal(result.read_masks(), source.read_masks().repeat(2, 1).repeat(2, 2))
        assert 298 < result.read(masked=True).min() < result.read(masked=True).max() < 327


def test_scale_offset_and_units_are_kept_and_overviews_are_not_pages(upscaled, tmp_path):
    def describe(file):
        file.scales, file.offsets, file.units = [0.00341802], [149.0], ["°K"]

    with rasterio.open(write_map(tmp_path / "a.tif", prepare=describe), "r+") as file:
        file.build_overviews([2, 4])
    with upscaled(tmp_path / "a.tif") as result:
        assert (result.scales, result.offsets, result.units) == ((0.00341802,), (149.0,), ("°K",))
        assert (result.shape, result.subdatasets) == ((64, 64), [])


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_an_internal_mask_is_kept_and_hides_what_lies_under_it(upscaled, tmp_path, dtype):
    valid = np.tri(32, dtype=bool)
    bands = np.where(valid, KELVIN - 100, 3).astype(dtype)
    with upscaled(write_map(tmp_path / "a.tif", bands, prepare=lambda file: file.write_mask(valid))) as result:
        assert result.count == 1
        np.testing.assert_array_equal(result.read_masks(1) > 0, valid.repeat(2, 0).repeat(2, 1))
        assert result.read(1, masked=True).min() > 198


def test_rational_polynomials_find_the_same_ground(upscaled, tmp_path):
    one, east, south = (np.eye(20)[index].tolist() for index in range(3))
    offsets = {
        f"{axis}_off": value for axis, value in {"height": 0, "lat": 48, "long": 11, "line": 9, "samp": 14}.items()
    }
    scales = {
        f"{axis}_scale": value for axis, value in {"height": 1, "lat": 1, "long": 1, "line": 8, "samp": 7}.items()
    }
    rpc = RPC(**offsets, **scales, line_num_coeff=south, samp_num_coeff=east, line_den_coeff=one, samp_den_coeff=one)
    with (
        upscaled(write_map(tmp_path / "a.tif", rpcs=rpc)) as result,
        RPCTransformer(rpc) as old,
        RPCTransformer(result.rpcs) as new,
    ):
        before, after = (np.ravel(each.rowcol(11.3, 48.4, op=float)) for each in (old, new))
    np.testing.assert_allclose(after, 2 * before)


def test_undeclared_zero_fill_is_not_blurred_into_readings(upscaled, tmp_path):
    bands = KELVIN.copy()
    bands[:, :, :3] = 0
    with upscaled(write_map(tmp_path / "a.tif", bands)) as result:
        assert (result.nodata, result.read(1)[:, :6].any()) == (None, False)
        assert result.read(1)[:, 6:].min() > 299


def test_georeferencing_in_a_file_beside_the_image_is_not_dropped_in_silence(cli, tmp_path):
    write_map(tmp_path / "a.tif", profile="baseline", tfw="yes")
    assert "a.tfw" in cli("upscale", tmp_path / "a.tif", "--model=bicubic").succeeded()
