"""GDAL, through rasterio, writes each map and reads its result."""

import errno
import resource
import shutil
import subprocess
import sys

import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import scipy
import tifffile
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rasterio.transform import Affine, RPCTransformer

from jsr.errors import InputError
from jsr.inference import maps as upscaling
from jsr.inference.choices import Choices
from jsr.inference.measured import measure
from jsr.io import maps
from tests.helpers import block_means, picture, texture

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

NORTH_UP = Affine(3.6, 0, 664114, 0, -3.6, 4240012.6)
TURNED = Affine(3.0, 1.1, 664114, 0.9, -3.2, 4240012.6)
KELVIN = (300 + 20 * texture(32, 32))[None].astype(np.float32)


def write_map(path, bands=KELVIN, prepare=lambda file: None, driver="GTiff", **options):
    options = {"crs": "EPSG:32610"} | ({} if "gcps" in options else {"transform": NORTH_UP}) | options
    with rasterio.open(path, "w", driver, *bands.shape[::-1], dtype=bands.dtype, **options) as file:
        prepare(file)
        file.write(bands)
    return path


def doubled(array):
    return array.repeat(2, -2).repeat(2, -1)


def run(path, target, model="bicubic", **choices):
    """Without the command around it."""
    target.parent.mkdir(exist_ok=True)
    return upscaling.upscale_map(path, target, Choices(model, **choices), lambda *_: {"Job": "7"}, lambda *_: None)


@pytest.fixture
def upscale(cli, tmp_path):
    def upscale(path, *options, suffix=None, model="bicubic"):
        target = tmp_path / f"out{suffix or path.suffix}"
        cli("upscale", path, "--out", target, f"--model={model}", *options).succeeded()
        return target

    return upscale


@pytest.fixture
def upscaled(upscale):
    return lambda path, scale=2, **options: rasterio.open(upscale(path, f"--scale={scale}", **options))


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
SPECKLED = np.random.default_rng(0).choice(np.arange(10, 250, 5), (1, 32, 32))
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


def write_grid(path, header, values):
    np.savetxt(path, values, "%s", header=header.replace(", ", "\n"), comments="")
    return path


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize(
    "header",
    [
        "ncols 16, nrows 16, xllcorner 500, yllcorner 900, cellsize 30, nodata_value -9999",
        "NCOLS\t16, NROWS\t16, XLLCENTER\t515, YLLCENTER\t915, CELLSIZE\t30, NODATA_VALUE\t-9999",
        "ncols 16, nrows 16, xllcorner 13.25, yllcorner 52.5, dx 6.7351234e-7, dy 6.1234567e-7, NODATA_value -9999",
    ],
)
def test_an_esri_grid_keeps_its_ground_and_its_holes(upscale, tmp_path, header, dtype):
    values = (100 + 30 * texture(16, 16)).round(2).astype(dtype)
    values[3:7, 5:9] = -9999
    path = write_grid(tmp_path / "a.asc", header, values)
    target = upscale(path)
    target.with_name("out.asc.aux.xml").unlink()  # The header must do by itself.
    with rasterio.open(path) as source, rasterio.open(target) as result:
        assert (result.shape, result.dtypes, result.bounds) == (
            (32, 32),
            source.dtypes,
            pytest.approx(source.bounds, rel=0, abs=1e-12),
        )
        larger = result.read(1, masked=True)
    np.testing.assert_array_equal(larger.mask, doubled(values == -9999))
    assert 98 < larger.min() < larger.max() < 132


@pytest.mark.parametrize(
    ("rows", "words"), [([[1, 2], [3, "NA"]], "'NA' among"), ([[1, 2]], "holds 2"), ([[1, 2, 3]] * 2, "holds 6")]
)
def test_an_esri_grid_that_does_not_fit_its_header_is_refused(tmp_path, rows, words):
    with pytest.raises(InputError, match=words):
        maps.read(write_grid(tmp_path / "a.asc", "ncols 2, nrows 2, xllcorner 0, yllcorner 0, cellsize 1", rows))


def write_netcdf(path, kind="NETCDF4", order=("time", "lat", "lon"), step=1):
    """Returns `sst` in °C, as (time, lat, lon)."""
    sst = np.ma.masked_array(20 + 9 * texture(12, 20, channels=3).transpose(2, 0, 1), False).round(2)
    sst[1, :2, :5] = np.ma.masked
    latitudes, turn = (40.25 + np.arange(12) / 2)[::step], [("time", "lat", "lon").index(name) for name in order]
    with netCDF4.Dataset(path, "w", format=kind) as file:

        def add(name, dtype, dimensions, values, fill=None, **attributes):
            variable = file.createVariable(name, dtype, dimensions, zlib=True, fill_value=fill)
            variable.setncatts(attributes)
            variable[:] = values

        file.title = "Sea"
        for name, size in {"time": None, "lat": 12, "lon": 20, "nv": 2}.items():
            file.createDimension(name, size)
        add("time", "f8", ["time"], [0, 1, 2], units="days since 2020-01-01")
        add("lat", "f4", ["lat"], latitudes, units="degrees_north", bounds="edges")
        add("edges", "f4", ["lat", "nv"], np.add.outer(latitudes, [-0.25, 0.25]))
        add("lon", "i4", ["lon"], range(20), units="degrees_east")
        add("cover", "i1", ["lat", "lon"], SPECKLED[0, :12, :20] // 5, flag_meanings="many kinds")
        add("sst", "i2", order, sst.transpose(turn), -999, units="degree_C", scale_factor=0.01, add_offset=10.0)
        add("anom", "f4", order, sst.transpose(turn) - 24, units="degree_C")
        add("ice", "f4", order, (60 * (sst.data - 23)).clip(0, 100).transpose(turn), valid_range=np.float32([0, 100]))
    return sst


@pytest.mark.parametrize(
    ("kind", "order", "step"),
    [
        ("NETCDF3_CLASSIC", ("time", "lat", "lon"), 1),
        ("NETCDF4", ("time", "lat", "lon"), -1),
        ("NETCDF4", ("lon", "lat", "time"), 1),
    ],
)
def test_a_netcdf_file_keeps_every_variable_and_step(upscale, tmp_path, kind, order, step):
    write_netcdf(path := tmp_path / "a.nc", kind, order, step)
    across = [order.index("lat"), order.index("lon")]
    with netCDF4.Dataset(path) as source, netCDF4.Dataset(upscale(path, model="thermal-x2")) as result:
        assert (result.data_model, result.title, result.dimensions["time"].isunlimited()) == (kind, "Sea", True)
        assert list(result.variables) == list(source.variables)
        latitudes = (40.125 + np.arange(24) / 4)[::step]
        np.testing.assert_allclose(result["lat"], latitudes)
        np.testing.assert_allclose(result["edges"], np.add.outer(latitudes, [-0.125, 0.125]))
        np.testing.assert_allclose(result["lon"], np.arange(40) / 2 - 0.25)
        np.testing.assert_array_equal(result["time"], [0, 1, 2])
        np.testing.assert_array_equal(result["cover"], doubled(source["cover"][:]))
        for name in ("sst", "anom", "ice"):
            assert (result[name].dtype, result[name].filters()) == (source[name].dtype, source[name].filters())
            np.testing.assert_equal(result[name].__dict__, source[name].__dict__)
            old, new = (file[name][:].transpose(*across, order.index("time")) for file in (source, result))
            np.testing.assert_array_equal(np.ma.getmaskarray(new).T, doubled(np.ma.getmaskarray(old).T))
            assert np.abs(block_means(new, 2) - old).max() < (0.0051 if name == "sst" else 1e-4)


@pytest.mark.parametrize("step", [1, -1])
def test_a_netcdf_file_is_read_and_made_a_geotiff_as_gdal_sees_it(upscaled, tmp_path, step):
    write_netcdf(path := tmp_path / "a.nc", step=step)
    with rasterio.open(f"netcdf:{path}:sst") as source, upscaled(path, suffix=".tif", model="thermal-x2") as result:
        np.testing.assert_array_equal([page.pixels[..., 0] for page in maps.read(path)[:3]], source.read())
        assert (result.count, result.crs.to_epsg(), result.bounds, result.units[0]) == (10, 4326, source.bounds, "°C")
        celsius = (source.read(2, masked=True) * 0.01 + 10).filled(np.nan)
        np.testing.assert_allclose(block_means(result.read(2), 2), celsius, atol=0.0051)


def test_another_unit_leaves_a_difference_of_temperatures_alone(upscale, tmp_path):
    sst = write_netcdf(path := tmp_path / "a.nc")
    assert measure(maps.read(path)) == (pytest.approx(sst.min()), pytest.approx(sst.max()), "°C")
    with netCDF4.Dataset(upscale(path, "--unit=K", model="thermal-x2")) as result:
        assert (result["sst"].units, result["anom"].units, result["sst"][:].mask.sum()) == ("K", "degree_C", 40)
        assert result["sst"][:].mean() == pytest.approx(sst.mean() + 273.15, abs=1e-3)
        assert result["anom"][:].mean() == pytest.approx(sst.mean() - 24, abs=1e-3)


def test_a_swaths_positions_cross_the_date_line_and_its_special_values_stay(upscale, tmp_path):
    rows, columns = np.indices((8, 10))
    counts = np.where(rows == columns, 253, 120 + 60 * texture(8, 10)).astype("u1")
    with scipy.io.netcdf_file(path := tmp_path / "a.nc", "w") as file:
        file.createDimension("scan", 8)
        file.createDimension("sample", 10)
        for name, values in {
            "lon": (175.0 + columns + rows / 2 + 180) % 360 - 180,
            "lat": rows * 1.0,
            "t": counts.view("i1"),
        }.items():
            file.createVariable(name, values.dtype, ("scan", "sample"))[:] = values
        file.variables["t"]._Unsigned, file.variables["t"].valid_range = "true", np.uint8([0, 250]).view("i1")
    assert not maps.can_write(path, ".tif")
    with scipy.io.netcdf_file(upscale(path), mmap=False) as result:
        rows, columns = np.indices((16, 20)) / 2 - 0.25
        np.testing.assert_allclose(result.variables["lon"][:] % 360, 175 + columns + rows / 2)
        larger = result.variables["t"][:].view("u1")
    np.testing.assert_array_equal(larger > 185, doubled(counts == 253))
    assert larger.min() > 115


def write_vrt(path, *bands, start=""):
    grid = f"<SRS>EPSG:32610</SRS><GeoTransform>{str(NORTH_UP.to_gdal())[1:-1]}</GeoTransform>"
    inside = "".join(
        f'<VRTRasterBand dataType="Float32" band="{n}"{band}</VRTRasterBand>' for n, band in enumerate(bands, 1)
    )
    path.write_text(f'{start}<VRTDataset rasterXSize="32" rasterYSize="32">{grid}{inside}</VRTDataset>')
    return path


def taken_from(name):
    return f'><SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename></SimpleSource>'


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
