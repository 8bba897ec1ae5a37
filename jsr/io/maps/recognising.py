"""Which files are maps, and which files beside them belong to them. Nothing here loads GDAL."""

import contextlib
import re
from pathlib import Path

import tifffile

from jsr.io.maps import vrt

_WITH_HEADER = (".bil", ".bsq", ".bip", ".flt", ".img")  # Bare numbers, described by a .hdr file.
SUFFIXES = (".asc", ".nc", ".nc4", ".vrt", ".jp2", *_WITH_HEADER)

# By GDAL's names for them. No other driver is ever given a file.
_MAGIC = {
    "GTiff": rb"II[*+]\0|MM\0[*+]",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "BMP": rb"BM.{4}\0{4}",
    "JP2OpenJPEG": rb"\0\0\0\x0cjP  ",
    "HFA": rb"EHFA_HEADER_TAG",
    "netCDF": rb"CDF[\x01\x02\x05]|\x89HDF\r\n",
    "AAIGrid": rb"(?i)(?:\xef\xbb\xbf)?\s*(?=.*\bcellsize\s|.*\bdx\s)(?:ncols|nrows|[xy]ll(?:corner|center))\s",
    "VRT": rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*<VRTDataset",
}
_PICTURES = ("GTiff", "PNG", "JPEG", "BMP")  # These are maps only if something says where they lie.
_COMPLETE = ("VRT", "netCDF")  # A file with only their stem belongs to some other map.
_SHARED_ENDINGS = (".prj", ".hdr", ".clr", ".stx", ".aux", ".rrd", ".ige", ".rpb", ".imd", "_rpc.txt")
NOT_CARRIED_OVER = ("*.vat.dbf", "*.xml")  # ArcGIS's counts of cells, and its account of the source.
_PLACING_TAGS, _GDAL_METADATA = (33922, 34264, 50844), 42112  # Tie points, a matrix and RPCs.
_DESCRIBES_A_MAP = rb'<(?:GeoTransform|GCPList|NoDataValue|Scale|Offset)\b|domain="RPC"'


def driver_of(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(1024)
    if driver := next((name for name, magic in _MAGIC.items() if re.match(magic, head, re.DOTALL)), None):
        return driver
    if path.suffix.lower() in (*_WITH_HEADER, ".dat", ".raw") and (headers := beside(path, ".hdr", "*.hdr")):
        if headers[0].read_bytes().startswith(b"ENVI"):
            return "ENVI"
        return "EHdr" if path.suffix.lower() in _WITH_HEADER else None
    return None


def is_map(path: Path) -> bool:
    if (driver := driver_of(path)) not in _PICTURES:
        return driver is not None
    if beside(path, *_world_suffixes(path), ".rpb", "_rpc.txt"):
        return True
    # A GIS leaves such a file, with only statistics in it, beside any picture that it has shown.
    if any(re.search(_DESCRIBES_A_MAP, file.read_bytes()) for file in beside(path, "*.aux.xml")):
        return True
    return driver == "GTiff" and _is_geotiff(path)


def companions(path: Path) -> list[Path]:
    """The files beside a map that belong to it."""
    if not is_map(path):
        return []
    own = beside(path, "*.aux.xml", "*.ovr", "*.msk", "*.msk.ovr", "*.vat.cpg", "*.hdr", *NOT_CARRIED_OVER)
    if driver_of(path) in _COMPLETE:
        return own
    return own + beside(path, *_world_suffixes(path), *_SHARED_ENDINGS)


def inputs_of(path: Path) -> list[Path]:
    """Every file that a map's result depends on: itself, its companions, and what a VRT arranges."""
    found, waiting = {}, [path]
    while waiting:
        if (file := waiting.pop()).is_file() and file.resolve() not in found:
            found[file.resolve()] = file
            waiting += [*companions(file), *(vrt.sources(file) if driver_of(file) == "VRT" else ())]
    return list(found.values())


def beside(path: Path, *endings: str) -> list[Path]:
    """The files with these endings, in either case, after the path's stem, or after its whole name for `*.ending`."""
    found = []
    for ending in endings:
        start, end = (path.name, ending[1:]) if ending.startswith("*") else (path.stem, ending)
        for name in (start + end, start + end.upper()):
            with contextlib.suppress(OSError):  # The name may have become too long.
                if (file := path.with_name(name)).is_file():
                    found.append(file)
                    break
    return list(dict.fromkeys(found))


def world_file(path: Path) -> Path | None:
    return companion(path, *_world_suffixes(path))


def companion(path: Path, *suffixes: str) -> Path | None:
    return None if driver_of(path) in _COMPLETE else next(iter(beside(path, *suffixes)), None)


def _world_suffixes(path: Path) -> tuple[str, ...]:
    """As `.tfw`, `.tifw` and `.wld` for `.tif`."""
    suffix = path.suffix.lower()
    return (f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld") if suffix else (".wld",)


def _is_geotiff(path: Path) -> bool:
    try:
        with tifffile.TiffFile(path) as file:
            tags = file.pages.first.tags
            scaled = re.search(r'role="(?:scale|offset)"', str(tags.valueof(_GDAL_METADATA)))
            return bool(scaled) or any(code in tags for code in _PLACING_TAGS)
    except Exception:  # The reader of plain TIFFs will say what is wrong with it.
        return False
