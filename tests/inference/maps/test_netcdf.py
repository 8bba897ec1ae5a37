"""GDAL, through rasterio, writes each map and reads its result."""

import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import scipy

from jsr.inference.measured import measure
from jsr.io import maps
from tests.helpers import block_means, texture
from tests.inference.maps.made import doubled, write_netcdf

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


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
