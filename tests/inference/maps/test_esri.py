"""GDAL, through rasterio, writes each map and reads its result."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from jsr.errors import InputError
from jsr.io import maps
from tests.helpers import texture
from tests.inference.maps.made import doubled

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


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
