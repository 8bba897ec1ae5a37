"""A finer map through GDAL. Its windows gather in a plain tiled TIFF, which is then copied into the final form."""

import contextlib
import errno
import math
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.control import GroundControlPoint
from rasterio.enums import Resampling
from rasterio.rpc import RPC
from rasterio.transform import Affine

from jsr.io.maps import camera_tags, disk, esri, gdal_options
from jsr.io.maps.gdal_reading import has_band_masks, has_mask
from jsr.io.maps.guarding import gdal
from jsr.io.maps.layers import Layer, Map, Sheet, Window, Writer, record_in, unit_in_netcdf, unpacked
from jsr.io.maps.legends import read_legends, write_legends
from jsr.io.maps.meanings import DIFFERENCE
from jsr.io.maps.recognising import companion, world_file
from jsr.io.raster import Raster, nodata_marker

# These describe the source's own storage, or are written in another way.
_OWN_DOMAINS = {
    "IMAGE_STRUCTURE",
    "SUBDATASETS",
    "DERIVED_SUBDATASETS",
    "RPC",
    "GEOLOCATION",
    "ENVI",
    "xml:VRT",
    "xml:XMP",
}
_STALE_TAGS = re.compile(r"STATISTICS_.*|JSR_.*|TIFFTAG_M..SAMPLEVALUE|EXIF_(Pixel.Dimension|MakerNote)")
_PACKING_TAGS = re.compile(r"(?i)scale_factor|add_offset|_FillValue|missing_value|valid_.*|actual_range|units?")
_PER_PIXEL_TAGS = re.compile(r"TIFFTAG_.RESOLUTION|EXIF_(FocalPlane)?.Resolution")
_ESRI_NODATA = -9999.0


@contextlib.contextmanager
def write_with_gdal(source: Map, target: Path, driver: str, scale: int, tags: Mapping[str, str]) -> Iterator[Writer]:
    with gdal(), tempfile.TemporaryDirectory(dir=target.parent) as folder:
        drafts = [_Draft(sheet, Path(folder, f"{n}.tif"), driver, scale) for n, sheet in enumerate(source.sheets)]
        size = sum(draft.size for draft in drafts)
        disk.require_room(target.parent, size * 4 // 3)
        owners = {layer: draft for draft in drafts for layer in draft.sheet.layers}
        with disk.watching(target.parent), contextlib.ExitStack() as stack:
            for draft in drafts:
                stack.enter_context(draft.open(tags))
            yield Writer(lambda layer, window, raster: owners[layer].write(layer, window, raster), drafts[0].dtype)
        with disk.watching(target.parent, size):
            for page, draft in enumerate(drafts):
                draft.finish(target, page, len(drafts))
            drafts[0].add_camera_tags(target, tags)
            _write_companions(source, target, driver, scale)
            for page, draft in enumerate(drafts):
                draft.check(target, page)


class _Draft:
    def __init__(self, sheet: Sheet, path: Path, driver: str, scale: int) -> None:
        self.sheet, self.path, self.driver, self.scale = sheet, path.absolute(), driver, scale
        likes = [layer.like for layer in sheet.layers]
        self.dtype = np.result_type(*{like.pixels.dtype for like in likes})
        self.nodata: Any = likes[0].nodata
        self.masked = bool(sheet.dataset) and has_mask(sheet.dataset)
        # A GeoTIFF's bands share one nodata value, and an ESRI grid has nothing but that value.
        self.unpack = not sheet.dataset or has_band_masks(sheet.dataset)
        self.unpack |= len({(like.pixels.dtype, str(like.nodata)) for like in likes}) > 1
        if driver in ("AAIGrid", "netCDF"):
            self.unpack |= likes[0].alpha is not None
        if driver == "AAIGrid":
            odd_holes = self.dtype.kind == "f" and (self.nodata is None or math.isnan(self.nodata))
            self.unpack |= odd_holes or likes[0].is_packed
        if self.unpack:
            self.dtype, self.masked = np.result_type(self.dtype, np.float32), False
            self.nodata = _ESRI_NODATA if driver == "AAIGrid" else math.nan
        self.bands: dict[Layer, list[int]] = {}
        self.count = 0
        for layer in sheet.layers:
            self.bands[layer] = [self.count + 1 + channel for channel in range(layer.like.pixels.size)]
            self.count += layer.like.pixels.size
        self.height, self.width = (size * scale for size in sheet.layers[0].shape)
        self.size = self.height * self.width * self.count * self.dtype.itemsize
        self.options = gdal_options.for_copy(sheet, driver, self.dtype)
        self._sums: list[tuple[list[int], Any, int]] = []

    @contextlib.contextmanager
    def open(self, tags: Mapping[str, str]) -> Iterator[None]:
        block = min(256, -(-max(self.height, self.width) // 16) * 16)
        layout = {"tiled": True, "blockxsize": block, "blockysize": block, "interleave": "band", "bigtiff": "yes"}
        profile = {
            "dtype": self.dtype,
            "nodata": nodata_marker(self.nodata, self.dtype),
            **_place(self.sheet, self.scale),
        }
        with rasterio.open(self.path, "w", "GTiff", self.width, self.height, self.count, **profile, **layout) as file:
            self._file = file
            self._describe(tags)
            yield
        if wanted := profile.get("gcps"):
            # GDAL shifts the control points of a pixel-is-point file the wrong way when it creates one.
            with rasterio.open(self.path, "r+", driver="GTiff") as file:
                drift = file.gcps[0][0].row - wanted[0].row
                file.gcps = [_moved(point, 1, -drift) for point in wanted], profile["crs"]

    def write(self, layer: Layer, window: Window, raster: Raster) -> None:
        spans = rasterio.windows.Window.from_slices(*window)
        if self.unpack:
            raster = unpacked(raster, self.dtype, self.nodata)
        values = np.ascontiguousarray(np.moveaxis(raster.pixels, 2, 0))
        self._file.write(values, self.bands[layer], window=spans)
        self._sums.append((self.bands[layer], spans, _checksum(values)))
        if self.masked and raster.alpha is not None and layer is self.sheet.layers[0]:
            self._file.write_mask(raster.alpha[..., 0] > 0, window=spans)

    def finish(self, target: Path, page: int, pages: int) -> None:
        driver, options = self.options.driver, dict(self.options.options)
        if pages > 1:
            driver, options["APPEND_SUBDATASET"] = "GTiff", "YES" if page else "NO"
        elif factors := gdal_options.overview_factors(self.sheet, self.driver, self.scale):
            classes = any(layer.classes and not layer.is_alpha for layer in self.sheet.layers)
            with rasterio.open(self.path, "r+", driver="GTiff") as file:
                file.build_overviews(factors, Resampling.nearest if classes else Resampling.average)
            options |= {"COPY_SRC_OVERVIEWS": "YES"} if driver == "GTiff" else {}
        rasterio.shutil.copy(self.path, target.absolute(), driver, **options)
        if driver == "AAIGrid":
            cell = self.sheet.transform @ Affine.scale(1 / self.scale)
            esri.write_place(target, self.width, self.height, cell.c, cell.f + cell.e * self.height, cell.a, -cell.e)

    def add_camera_tags(self, target: Path, tags: Mapping[str, str]) -> None:
        """A cloud-optimised file's directories must stay where they are, so its EXIF is only GDAL's text."""
        metadata, size = self.sheet.layers[0].like.metadata, (self.width, self.height)
        if self.options.driver == "GTiff":
            camera_tags.add_to_tiff(target, metadata, size)
        elif self.driver in ("PNG", "JPEG"):
            camera_tags.add_to_picture(target, self.driver, metadata, size, record_in(tags))

    def check(self, target: Path, page: int) -> None:
        """GDAL does not report every write that fails, so the result is read back."""
        name = f"GTIFF_DIR:{page + 1}:{target.absolute()}" if page else target.absolute()
        with rasterio.open(name, driver=self.driver) as result, rasterio.open(self.path, driver="GTiff") as draft:
            for bands, spans, checksum in self._sums:
                # Several bands become variables in a NetCDF file, and text or JPEG is not exact.
                values: Any = result.read(bands, window=spans) if result.count else None
                values = values if self.options.exact else draft.read(bands, window=spans)
                if _checksum(values) != checksum:
                    raise OSError(errno.EIO, "the result is not as it was written", str(target))

    def _describe(self, record: Mapping[str, str]) -> None:
        file, source, layers = self._file, self.sheet.dataset, self.sheet.layers
        domains = {name: source.tags(ns=name) for name in set(source.tag_namespaces() if source else ()) - _OWN_DOMAINS}
        if self.options.driver != "COG":
            domains.pop("EXIF", None)
        if self.driver == "GTiff" and (packet := layers[0].like.metadata.resized((self.width, self.height)).xmp):
            domains["xml:XMP"] = {"": packet.encode(errors="replace").decode()}
        for domain, tags in domains.items():
            if domain.startswith("xml:"):  # rasterio joins each key to its value by "=", and GDAL wants bare XML.
                tags = dict(text.split("=", 1) for text in tags.values() if "=" in text)
            _set_tags(file, _refreshed(tags, self.scale), ns=domain)
        own = {key: value for key, value in self.sheet.tags.items() if not key.startswith("EXIF_")}
        _set_tags(file, _refreshed(own, self.scale) | dict(record))
        if source:
            file.colorinterp = source.colorinterp
        each = [layer for layer in layers for _ in self.bands[layer]]
        file.scales = [1.0 if self.unpack else layer.like.gain for layer in each]
        file.offsets = [0.0 if self.unpack else layer.like.offset for layer in each]
        for band, layer in enumerate(each, 1):
            tags = _refreshed(source.tags(band) if source else layer.tags, self.scale)
            if self.unpack or layer.converted:
                tags = {key: value for key, value in tags.items() if not _PACKING_TAGS.fullmatch(key)}
            if self.driver == "netCDF" and layer.like.unit:  # GDAL makes attributes only of tags.
                tags["units"] = unit_in_netcdf(layer.like.unit)
            _set_tags(file, tags, bidx=band)
            file.set_band_description(band, (source.descriptions[band - 1] or "") if source else layer.name)
            stated = source and not layer.converted and source.units[band - 1]
            file.set_band_unit(band, stated or layer.like.unit.removesuffix(DIFFERENCE))
            if layer.colours is not None and band == 1 and self.dtype in (np.uint8, np.uint16):
                file.write_colormap(band, dict(enumerate(map(tuple, layer.colours.tolist()))))


def _checksum(values: np.ndarray) -> int:
    """Compressors do not keep the sign of a zero, or the bits of a NaN."""
    return zlib.crc32(np.where(np.isnan(values), np.nan, values + 0) if values.dtype.kind == "f" else values)


def _set_tags(file: Any, tags: Mapping[str, str], **where: Any) -> None:
    file.update_tags(**{key: value for key, value in tags.items() if key not in ("ns", "bidx")}, **where)


def _refreshed(tags: Mapping[str, Any], scale: int) -> dict[str, str]:
    fresh = {key: str(value) for key, value in tags.items() if not _STALE_TAGS.fullmatch(key)}
    for key in filter(_PER_PIXEL_TAGS.fullmatch, fresh):
        fresh[key] = re.sub(r"\d+\.?\d*(?:e[-+]\d+)?", lambda number: f"{float(number[0]) * scale:g}", fresh[key])
    return fresh


def _place(sheet: Sheet, scale: int) -> dict[str, Any]:
    """GDAL counts from a pixel's corner, also in a pixel-is-point file. Only RPCs count from its centre."""
    place = {"crs": sheet.crs}
    points, crs = sheet.dataset.gcps if sheet.dataset else ((), None)
    if sheet.transform:
        place["transform"] = sheet.transform @ Affine.scale(1 / scale)
    elif points:
        place["gcps"] = [_moved(point, scale, 0) for point in points]
        place["crs"] = crs or sheet.crs or rasterio.crs.CRS()
    if sheet.dataset and sheet.dataset.rpcs:
        rpc = sheet.dataset.rpcs.to_dict()
        for axis in ("line", "samp"):
            rpc[f"{axis}_off"] = (rpc[f"{axis}_off"] + 0.5) * scale - 0.5
            rpc[f"{axis}_scale"] *= scale
        place["rpcs"] = RPC(**rpc)
    return place


def _moved(point: Any, scale: int, shift: float) -> Any:
    row, column = point.row * scale + shift, point.col * scale + shift
    return GroundControlPoint(row, column, point.x, point.y, point.z, point.id, point.info)


def _write_companions(source: Map, target: Path, driver: str, scale: int) -> None:
    """The files beside a map, for the programs that read only those."""
    sheet, picture = source.sheets[0], driver in ("PNG", "JPEG", "BMP")
    world = world_file(source.path)
    if sheet.transform and (picture or (world and driver == "GTiff")):
        centres = sheet.transform @ Affine.scale(1 / scale) @ Affine.translation(0.5, 0.5)
        suffix = target.suffix.lower()
        name = world.suffix if world and suffix == source.path.suffix.lower() else f"{suffix[:2]}{suffix[-1]}w"
        target.with_suffix(name).write_text("".join(f"{n!r}\n" for column in centres.column_vectors for n in column))
    if driver != "netCDF" and (own := companion(source.path, ".prj")):
        shutil.copyfile(own, target.with_suffix(".prj"))
    elif picture and sheet.crs:
        target.with_suffix(".prj").write_text(sheet.crs.to_wkt(version="WKT1_ESRI"))
    if colours := companion(source.path, ".clr"):
        shutil.copyfile(colours, target.with_suffix(".clr"))
    write_legends(target, read_legends(source.path), scale)
