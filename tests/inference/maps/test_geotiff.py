"""GDAL, through rasterio, writes each map and reads its result."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine, RPCTransformer

from jsr.io import maps
from tests.helpers import block_means, picture, texture
from tests.inference.maps.made import KELVIN, NORTH_UP, SPECKLED, doubled, write_map

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
TURNED = Affine(3.0, 1.1, 664114, 0.9, -3.2, 4240012.6)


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


def test_a_cloud_optimised_map_stays_one_and_does_not_swell(upscaled, tmp_path):
    ramp = np.add.outer(np.arange(600), np.arange(600)).astype(np.float32)[None]
    path = write_map(
        tmp_path / "a.tif",
        ramp,
        driver="COG",
        compress="deflate",
        predictor="yes",
        overview_resampling="AVERAGE",
        blocksize=256,
    )
    with rasterio.open(path) as source, upscaled(path) as result:
        assert result.tags(ns="IMAGE_STRUCTURE") == source.tags(ns="IMAGE_STRUCTURE")
        assert (result.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], result.block_shapes) == ("COG", [(256, 256)])
        assert (source.overviews(1), result.overviews(1)) == ([2, 4], [2, 4, 8])
        np.testing.assert_allclose(result.read(out_shape=ramp.shape), ramp, atol=0.1)
    assert (tmp_path / "out.tif").stat().st_size < 8 * path.stat().st_size


@pytest.mark.parametrize(
    "layout",
    [
        {"compress": "zstd", "predictor": 2, "tiled": True, "blockxsize": 16, "blockysize": 32, "interleave": "band"},
        {"compress": "packbits", "interleave": "pixel"},
        {"compress": "lzw", "nbits": 12},
    ],
)
def test_layout_and_compression_are_kept(upscaled, tmp_path, layout):
    path = write_map(
        tmp_path / "a.tif", (4095 * (texture(48, 40, channels=2).T * 3 - 1).clip(0.01, 1)).astype("u2"), **layout
    )
    with rasterio.open(path) as source, upscaled(path) as result:
        for band in (0, 1):
            assert result.tags(band, "IMAGE_STRUCTURE") == source.tags(band, "IMAGE_STRUCTURE")
        assert (result.block_shapes[0] == (32, 16)) == ("tiled" in layout)


@pytest.mark.parametrize(
    ("dtype", "lossy"),
    [("u1", {"compress": "jpeg", "jpeg_quality": 50}), ("f4", {"compress": "lerc", "max_z_error": 0.5})],
)
def test_a_lossy_compression_does_not_spoil_the_readings_again(upscaled, tmp_path, dtype, lossy):
    path = write_map(tmp_path / "a.tif", (KELVIN * 5 - 1450).astype(dtype), **lossy)
    with rasterio.open(path) as source, upscaled(path, model="thermal-x2") as result:
        np.testing.assert_allclose(block_means(result.read(1), 2), source.read(1), atol=0.5 if dtype == "u1" else 1e-4)


@pytest.mark.parametrize("options", [{"alpha": "yes"}, {"compress": "jpeg", "photometric": "ycbcr"}])
def test_an_orthophoto_keeps_its_colours_and_its_outline(upscaled, tmp_path, options):
    colours, inside = picture(32, 48, channels=3).transpose(2, 0, 1), np.tri(32, 48, dtype=bool)
    if "alpha" in options:
        path = write_map(tmp_path / "a.tif", np.uint8([*colours * inside, 255 * inside]), **options)
    else:
        path = write_map(tmp_path / "a.tif", colours, lambda file: file.write_mask(inside), **options)
    with rasterio.open(path) as source, upscaled(path) as result:
        assert (result.colorinterp, result.compression, result.photometric) == (
            source.colorinterp,
            source.compression,
            source.photometric,
        )
        np.testing.assert_array_equal(result.read_masks(1) > 0, doubled(inside))
        assert np.abs(block_means(result.read(1), 2) - source.read(1))[inside].mean() < 3


def test_each_page_of_a_map_is_kept(upscaled, tmp_path):
    write_map(tmp_path / "a.tif")
    with (
        upscaled(write_map(tmp_path / "a.tif", KELVIN + 50, append_subdataset="yes")) as result,
        rasterio.open(result.subdatasets[1]) as second,
    ):
        assert second.bounds == result.bounds
        np.testing.assert_allclose(second.read(), result.read() + 50, atol=1e-3)


FLAGS = np.where(texture(32, 32) > 0.5, 21824, 22280)[None]


COLOURS = {value: (value, 255 - value, 0, 255) for value in range(256)}


@pytest.mark.parametrize(
    ("name", "bands", "prepare"),
    [
        ("a", np.uint16([KELVIN[0] * 100, FLAGS[0]]), lambda file: file.set_band_description(2, "QA_PIXEL")),
        ("a", np.float32([KELVIN[0], SPECKLED[0]]), lambda file: file.set_band_description(2, "LandCover")),
        ("a", np.uint8(SPECKLED), lambda file: file.write_colormap(1, COLOURS)),
        ("a", np.int16(SPECKLED), lambda file: file.update_tags(1, flag_meanings="sea ice land")),
        ("LC08_QA_RADSAT", np.uint16(SPECKLED // 50 * 8), lambda file: None),
        (
            "a",
            np.uint8(10 * np.digitize(texture(16, 16), (0.3, 0.5, 0.7)).repeat(2, 0).repeat(2, 1))[None],
            lambda file: None,
        ),
    ],
)
def test_classes_and_flags_are_repeated_also_in_overviews(upscaled, tmp_path, name, bands, prepare):
    with rasterio.open(path := write_map(tmp_path / f"{name}.tif", bands, prepare), "r+") as file:
        file.build_overviews([4])
    with rasterio.open(path) as source, upscaled(path) as result:
        np.testing.assert_array_equal(result.read(len(bands)), doubled(bands[-1]))
        assert np.isin(result.read(len(bands), out_shape=(8, 8)), bands[-1]).all()
        assert (result.descriptions, result.colorinterp) == (source.descriptions, source.colorinterp)
        assert len(bands) == 1 or (result.read(1) != doubled(bands[0])).mean() > 0.9
        assert source.colorinterp[0].name != "palette" or result.colormap(1) == source.colormap(1)


@pytest.mark.parametrize("field", [KELVIN * 100, KELVIN, np.indices((32, 32))[:1] * 10])
def test_whole_readings_are_not_taken_for_classes(tmp_path, field):
    assert not maps.read(write_map(tmp_path / "a.tif", field.astype("u2")))[0].classes


def test_the_names_of_classes_are_carried_over(upscale, tmp_path):
    names = "<CategoryNames><Category>sea</Category><Category>land</Category></CategoryNames>"
    counts = '<FieldDefn index="0"><Name>Count</Name><Usage>1</Usage></FieldDefn><Row index="0"><F>{}</F></Row>'
    names += f"<GDALRasterAttributeTable>{counts}</GDALRasterAttributeTable>"
    path = write_map(tmp_path / "a.tif", np.uint8(SPECKLED))
    (tmp_path / "a.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1">{names.format(30)}</PAMRasterBand></PAMDataset>'
    )
    np.testing.assert_array_equal(tifffile.imread(upscale(path)), doubled(SPECKLED[0]))
    assert names.format(120) in (tmp_path / "out.tif.aux.xml").read_text()
