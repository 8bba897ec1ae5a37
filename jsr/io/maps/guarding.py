"""GDAL follows the names inside a file, to servers too, and can run a VRT's code. Here it gets only local data."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio
from rasterio.errors import NotGeoreferencedWarning

from jsr.errors import InputError
from jsr.io.maps import esri
from jsr.io.maps.recognising import beside, driver_of
from jsr.io.raster import check_size

_SETTINGS = {
    "GDAL_CACHEMAX": 256 * 2**20,
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "GDAL_VRT_ENABLE_RAWRASTERBAND": "NO",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "YES",  # Otherwise what a JPEG lacks is grey.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # That path does not notice a PNG that is cut short.
    "GDAL_TIFF_INTERNAL_MASK": "YES",
    "GTIFF_REPORT_COMPD_CS": "YES",  # Keeps a vertical datum.
}
_MOST_NESTED = 8
_SOURCE_NAMES = ("sourcefilename", "sourcedataset")
# What mosaics, stacks, crops and warps are made of. Anything else may name a file, or code.
_VRT_WORDS = re.compile(
    r"vrt(dataset|rasterband)|subclass|raster[xy]size|block[xy]size|band|datatype|srs|geotransform|coordinateepoch"
    r"|dataaxistosrsaxismapping|gcp(list)?|projection|id|info|pixel|line|[xyz]|metadata|domain|format|mdi|key"
    r"|description|unittype|offset|scale|(hide)?nodata(value)?|color(interp|table|tablecomponent)|entry|c[1-4]"
    r"|category(names)?|gdalrasterattributetable|fielddefn|index|name|type|usage|row|f|tabletype|row0min|binsize"
    r"|typeasstring|usageasstring|hist(ograms|item|min|max|counts)|bucketcount|includeoutofrange|approximate"
    r"|mask(band|valuethreshold)|overview(list)?|(simple|complex|averaged|nodatafrommask)source|resampling|shared"
    r"|source(filename|dataset|band|properties|srs|transfertype)|relativetovrt|(src|dst)rect|[xy](off|size)|lut"
    r"|scale(offset|ratio)|usemaskband|exponent|clip|(src|dst)(min|max)|remappedvalue|pixelfunctiontype"
    r"|gdalwarpoptions|warpmemorylimit|resamplealg|workingdatatype|option|(base|reproject)?transformer|maxerror"
    r"|(approx|genimgproj|reprojection)transformer|(src|dst)(inv)?geotransform|targetsrs|options|cutline"
    r"|band(list|mapping)|src|dst|(src|dst)(nodata(real|imag)|alphaband)|srcovrlevel"
)
_VRT_KINDS = {"vrtsourcedrasterband", "vrtderivedrasterband", "vrtwarpeddataset", "vrtwarpedrasterband"}


@contextlib.contextmanager
def gdal() -> Iterator[None]:
    """GDAL's settings, with its errors turned into their first cause."""
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
    try:
        with rasterio.Env(**_SETTINGS):
            yield
    except Exception as error:
        if not type(error).__module__.startswith("rasterio"):
            raise
        first: BaseException = error
        while first.__cause__:
            first = first.__cause__
        raise InputError(f"GDAL reports: {str(first).strip()}") from error


def open_local(path: Path, seen: dict[Path, bool] | None = None) -> Any:
    """The dataset, by the one driver that its content calls for, once all that it refers to has been looked at."""
    path, seen = path.absolute(), {} if seen is None else seen
    if (driver := driver_of(path)) is None:
        raise InputError("it is not in a map format that is read")
    if "<" in str(path):  # GDAL would take the name itself for XML.
        raise InputError("its name holds a <")
    seen[path] = False  # Until it has passed.
    # GDAL opens overviews, masks and a VRT's sources with any driver that it has.
    for other in (*_overviews_and_masks(path), *(_sources(path) if driver == "VRT" else ())):
        if seen.get(other) is False or list(seen.values()).count(False) > _MOST_NESTED:
            raise InputError("it refers to itself")
        if other not in seen:
            _check_part(other, seen)
    dataset = rasterio.open(path, driver=driver, **(esri.open_options(path) if driver == "AAIGrid" else {}))
    try:
        if dataset.tags(ns="OVERVIEWS"):
            raise InputError("it names another file for its overviews, and only those beside it are read")
        for height, width in set(dataset.block_shapes):  # GDAL holds a whole block.
            check_size(height, width, dataset.count if dataset.profile.get("interleave") == "pixel" else 1)
    except BaseException:
        dataset.close()
        raise
    seen[path] = True
    return dataset


def _check_part(path: Path, seen: dict[Path, bool]) -> None:
    try:
        if not path.is_file():
            raise InputError("it is missing")
        if driver_of(path) in ("ENVI", "EHdr"):  # Bare numbers could be anything to another driver.
            raise InputError("only its header says what it is; convert it to GeoTIFF")
        open_local(path, seen).close()
    except InputError as error:
        raise InputError(f"it needs {path}, but {error}") from error


def _overviews_and_masks(path: Path) -> list[Path]:
    """GDAL finds them in any letter case."""
    names = {f"{path.name}{ending}".casefold() for ending in (".ovr", ".msk")}
    try:
        return [path.with_name(name) for name in os.listdir(path.parent) if name.casefold() in names]
    except PermissionError:
        return beside(path, "*.ovr", "*.msk")


def _sources(path: Path) -> list[Path]:
    text = path.read_bytes()
    if re.search(rb"<!(?!--)", text):  # Two parsers could disagree on what these mean.
        raise InputError("it holds a DOCTYPE or CDATA, which a VRT has no use for")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"its XML is damaged ({error})") from error
    return list(dict.fromkeys(_named_in(root, path.resolve().parent)))


def _named_in(element: ElementTree.Element, folder: Path) -> Iterator[Path]:
    tag, text = element.tag.lower(), element.text or ""
    attributes = {key.lower(): value for key, value in element.attrib.items()}
    if tag == "metadata" and attributes.get("domain", "").lower().startswith("xml:"):
        return  # GDAL only carries it.
    kind = attributes.get("subclass")
    unknown = [word for word in (element.tag, *element.attrib) if not _VRT_WORDS.fullmatch(word.lower())]
    unknown += [key for key in attributes if key in _SOURCE_NAMES] + [kind] * bool(
        kind and kind.lower() not in _VRT_KINDS
    )
    if unknown or len(attributes) < len(element.attrib):
        raise InputError(f"it uses {(unknown or [element.tag])[0]}, and a VRT may only arrange local maps")
    for srs in (
        text * tag.endswith(("srs", "projection")),
        *map(attributes.get, ("srs", "projection", "sourcesrs", "targetsrs")),
    ):
        if srs and re.match(r"[^\[]*(?:://|/vsi)", srs):
            raise InputError(f"it takes its coordinate system from {srs}, which is not a local file")
    if tag in _SOURCE_NAMES:
        variable = re.fullmatch(r'NETCDF:"([^"]+)":[\w/]+', text, re.IGNORECASE)
        name, relative = variable[1] if variable else text, attributes.get("relativetovrt", "0")
        plain = relative in ("0", "1") and name == name.strip() and len(element) == 0
        # A drive's letter is the only prefix that GDAL does not take for a driver or a protocol.
        if not plain or re.search(r"^[/\\](?:vsi|[/\\])|[:<]", re.sub(r"^[A-Za-z]:[/\\]", "", name)):
            raise InputError(f"it refers to {text}, which is not a local file")
        yield (folder / name if relative == "1" else Path(name)).absolute()
    for child in element:
        yield from _named_in(child, folder)
