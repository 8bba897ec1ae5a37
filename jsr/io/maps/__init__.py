"""Rasters that lie on the ground. GDAL and the netCDF library load only once a map is opened."""

from jsr.io.maps.opening import can_write, open_map, overview, read, result_suffix
from jsr.io.maps.recognising import SUFFIXES, companions, inputs_of, is_map

__all__ = [
    "SUFFIXES",
    "can_write",
    "companions",
    "inputs_of",
    "is_map",
    "open_map",
    "overview",
    "read",
    "result_suffix",
]
