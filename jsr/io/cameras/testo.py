"""testo's .BMT: a JPEG, XML that lists items, and those items. The counts' conversion to temperatures is not known."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from jsr.errors import InputError
from jsr.io.cameras import pages
from jsr.io.cameras.conditions import Overrides
from jsr.io.cameras.files import Bytes, CameraFile
from jsr.io.raster import Raster

_PREFACE = re.compile(rb'<ToFo.{0,99}?<xml size="(\d{1,7})"(.{0,300}?)</ToFo>\r?\n', re.DOTALL)
_SIXTEEN_BITS = 2  # OpenCV's number for them.


def recognises(file: CameraFile) -> bool:
    return b"<ToFo" in file.photo.trailer[:64]


def read(file: CameraFile, overrides: Overrides) -> Sequence[Raster]:
    if not (preface := _PREFACE.search(trailer := file.photo.trailer)):
        raise InputError("its testo header is damaged")
    data, order = Bytes(trailer), ">" if b'"big"' in preface[2] else "<"
    items, start = dict[str, int](), preface.end() + int(preface[1])
    try:
        for item in ElementTree.fromstring(data.take(preface.end(), int(preface[1])).rstrip(b"\0")).iter("item"):
            items.setdefault(item.attrib["name"], start)
            start += int(item.attrib["size"])
        _, height, width, kind, *_ = data.unpack(f"{order}6i", items["Ir"])
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"its testo list of items is damaged ({error})") from error
    if kind != _SIXTEEN_BITS:
        raise InputError(f"its testo sensor data has type {kind}, and only 16-bit counts are known")
    conditions = (
        {"emissivity": data.unpack(f"{order}f", items["EmissivityValue"])[0]} if "EmissivityValue" in items else {}
    )
    page = pages.counts(data.grid(items["Ir"] + 24, height, width, f"{order}u2"), "testo", conditions)
    at = items.get("DeviceName", 0)
    return [
        file.photo.as_pictured(pages.described(page, data.text(at + 4, data.unpack(f"{order}I", at)[0]) if at else ""))
    ]
