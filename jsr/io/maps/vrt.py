"""The files that a VRT arranges. One that could name a server or code is refused."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from jsr.errors import InputError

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


def sources(path: Path) -> list[Path]:
    text = path.read_bytes()
    if re.search(rb"<!(?!--)", text):  # Two parsers could disagree on what these mean.
        raise InputError("it holds a DOCTYPE or CDATA, which a VRT has no use for")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"its XML is damaged ({error})") from error
    # GDAL follows a link to the VRT before it looks for the sources.
    return list(dict.fromkeys(_named_in(root, (path.resolve() if path.is_symlink() else path).parent)))


def _named_in(element: ElementTree.Element, folder: Path) -> Iterator[Path]:
    tag, attributes = element.tag.lower(), {key.lower(): value for key, value in element.attrib.items()}
    if tag == "metadata" and attributes.get("domain", "").lower().startswith("xml:"):
        return  # GDAL only carries it.
    unknown = [word for word in (element.tag, *element.attrib) if not _VRT_WORDS.fullmatch(word.lower())]
    unknown += [key for key in attributes if key in _SOURCE_NAMES]  # GDAL takes an attribute for an element.
    unknown += [kind for key, kind in attributes.items() if key == "subclass" and kind.lower() not in _VRT_KINDS]
    if unknown or tag == "subclass" or len(attributes) < len(element.attrib):
        raise InputError(f"it uses {(unknown or [element.tag])[0]}, and a VRT may only arrange local maps")
    for key, text in ((tag, element.text or ""), *attributes.items()):
        if key.endswith(("srs", "projection")) and re.match(r"[^\[]*(?:://|/vsi)", text):
            raise InputError(f"it takes its coordinate system from {text}, which is not a local file")
    if tag in _SOURCE_NAMES:
        yield _local_file(element, attributes.get("relativetovrt", "0"), folder)
    for child in element:
        yield from _named_in(child, folder)


def _local_file(element: ElementTree.Element, relative: str, folder: Path) -> Path:
    text = element.text or ""
    variable = re.fullmatch(r'NETCDF:("?)([^"]+)\1:[\w/]+', text, re.IGNORECASE)
    name = variable[2] if variable else text
    plain = relative in ("0", "1") and name == name.strip() and len(element) == 0
    # A drive's letter is the only prefix that GDAL does not take for a driver or a protocol.
    if not plain or re.search(r"^[/\\](?:vsi|[/\\])|[:<]", re.sub(r"^[A-Za-z]:[/\\]", "", name)):
        raise InputError(f"it refers to {text}, which is not a local file")
    return (folder / name if relative == "1" else Path(name)).absolute()
