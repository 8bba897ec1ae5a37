"""GDAL, through rasterio, writes each map and reads its result."""

import pytest
import rasterio
import rasterio.shutil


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
