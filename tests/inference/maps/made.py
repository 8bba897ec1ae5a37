"""GDAL, through rasterio, writes each map and reads its result."""

import netCDF4
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.transform import Affine

from jsr.inference import maps as upscaling
from jsr.inference.choices import Choices
from tests.helpers import texture

NORTH_UP = Affine(3.6, 0, 664114, 0, -3.6, 4240012.6)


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


SPECKLED = np.random.default_rng(0).choice(np.arange(10, 250, 5), (1, 32, 32))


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


def write_vrt(path, *bands, start=""):
    grid = f"<SRS>EPSG:32610</SRS><GeoTransform>{str(NORTH_UP.to_gdal())[1:-1]}</GeoTransform>"
    inside = "".join(
        f'<VRTRasterBand dataType="Float32" band="{n}"{band}</VRTRasterBand>' for n, band in enumerate(bands, 1)
    )
    path.write_text(f'{start}<VRTDataset rasterXSize="32" rasterYSize="32">{grid}{inside}</VRTDataset>')
    return path


def taken_from(name):
    return f'><SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename></SimpleSource>'
