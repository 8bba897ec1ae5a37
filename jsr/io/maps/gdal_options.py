"""How a result is stored: as its source was, wherever that loses nothing."""

from typing import Any, NamedTuple

import numpy as np

from jsr import parallel
from jsr.io.maps.gdal_reading import is_lossy
from jsr.io.maps.layers import Sheet

_LOSSLESS = {"NONE", "DEFLATE", "LZW", "ZSTD", "LZMA", "PACKBITS", "LERC", "LERC_DEFLATE", "LERC_ZSTD"}
_LOSSLESS |= {"CCITTRLE", "CCITTFAX3", "CCITTFAX4"}
_QUALITY = 95
_COG_PREDICTORS = {"2": "STANDARD", "3": "FLOATING_POINT"}


class Copy(NamedTuple):
    driver: str
    options: dict[str, Any]
    exact: bool = True  # Reading it back gives the very same numbers.


def for_copy(sheet: Sheet, driver: str, dtype: np.dtype) -> Copy:
    if driver == "GTiff":
        return _for_tiff(sheet, dtype)
    options: dict[str, dict[str, Any]] = {
        "AAIGrid": {"SIGNIFICANT_DIGITS": 9 + (dtype == np.float64)} if dtype.kind == "f" else {},
        "JPEG": {"QUALITY": 97},
        "netCDF": {"FORMAT": "NC4", "COMPRESS": "DEFLATE", "WRITE_GDAL_HISTORY": "NO"},
    }
    return Copy(driver, options.get(driver, {}), exact=driver in ("PNG", "BMP"))


def overview_factors(sheet: Sheet, driver: str, scale: int) -> list[int]:
    """Halvings until the last is as small as the source's smallest overview, or fits in a tile."""
    source = sheet.dataset
    if driver != "GTiff" or not source:
        return []
    if _is_cog(source):
        smallest = source.block_shapes[0][1]
    elif source.overviews(1):
        smallest = -(-max(source.shape) // max(source.overviews(1)))
    else:
        return []
    factors = [1]
    while -(-max(source.shape) * scale // factors[-1]) > smallest:
        factors.append(2 * factors[-1])
    return factors[1:]


def _is_cog(source: Any) -> bool:
    return bool(source.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG")


def _for_tiff(sheet: Sheet, dtype: np.dtype) -> Copy:
    source, first = sheet.dataset, sheet.layers[0].like
    options: dict[str, Any] = {"BIGTIFF": "IF_SAFER", "NUM_THREADS": parallel.cores()}
    if not source or source.driver != "GTiff":
        return Copy(
            "GTiff",
            options
            | {"TILED": "YES", "COMPRESS": "DEFLATE", "INTERLEAVE": "PIXEL" if first.pixels.size == 3 else "BAND"},
        )
    structure = source.tags(ns="IMAGE_STRUCTURE")
    compression = structure.get("COMPRESSION", "NONE").removeprefix("YCbCr ")
    # Only a picture may lose detail again, and only if no exact value marks its holes.
    lossy = is_lossy(source) and first.pixels.size == 3 and dtype == np.uint8 and first.nodata is None
    lossy = lossy and (source.count == 3 or compression == "WEBP")
    if lossy:
        options["QUALITY" if _is_cog(source) else "JPEG_QUALITY" if compression == "JPEG" else "WEBP_LEVEL"] = _QUALITY
    options["COMPRESS"] = compression if lossy or compression in _LOSSLESS else "DEFLATE"
    predictor = structure.get("PREDICTOR", "1")
    if first.maximum:
        options["NBITS"] = first.maximum.bit_length()
    height, width = source.block_shapes[0]
    if _is_cog(source):
        options |= {"BLOCKSIZE": width, "PREDICTOR": _COG_PREDICTORS.get(predictor, "NO")}
        if structure.get("INTERLEAVE") == "BAND" and source.count > 1:
            options["INTERLEAVE"] = "BAND"
        return Copy("COG", options, not lossy)
    options |= {"PREDICTOR": predictor, "INTERLEAVE": structure.get("INTERLEAVE", "PIXEL")}
    if lossy and structure.get("SOURCE_COLOR_SPACE") == "YCbCr":
        options["PHOTOMETRIC"] = "YCBCR"
    if width != source.width or (height == width and width % 16 == 0):
        options |= {"TILED": "YES", "BLOCKXSIZE": width, "BLOCKYSIZE": height}
    return Copy("GTiff", options, not lossy)
