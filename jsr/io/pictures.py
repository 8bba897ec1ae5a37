"""PNG, JPEG, BMP, WebP and GIF."""

import contextlib
import io
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, ImageSequence, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from PIL.ExifTags import Base

from jsr.io import exif, xmp
from jsr.io.metadata import Metadata
from jsr.io.raster import Raster, check_size, upright

# Not Image.open, whose own size limit is lower than ours, and can be changed only for the whole process.
OPENERS: dict[str, Any] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "WebP": WebPImagePlugin.WebPImageFile,
    "GIF": GifImagePlugin.GifImageFile,
}
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 2},
    "JPEG": {"quality": 97, "subsampling": 0},
    "BMP": {},
    "GIF": {},
    "WebP": {"lossless": True, "exact": True, "quality": 25, "method": 1},
}
_COARSEST_FINE_STEP = 12  # The mean step of a JPEG of quality 90.
_IPTC_RESOURCE, _IPTC_IN_PNG = 0x404, "Raw profile type iptc"
_PNG_DEPTH_AT, _PNG_HEADER_END = 24, 33


def read(path: Path, kind: str) -> list[Raster]:
    with OPENERS[kind](path) as image:
        check_size(image.height, image.width, len(image.getbands()) * getattr(image, "n_frames", 1))
        if kind == "PNG" and (data := path.read_bytes())[_PNG_DEPTH_AT] == 16:
            image.load()  # Pillow finds the damage and the metadata, but cuts 16-bit colour to 8 bits.
            grey = image.mode.startswith("I") and "transparency" not in image.info
            return [_raster(image, np.asarray(image) if grey else imagecodecs.png_decode(data), kind)]
        if kind == "GIF":  # Pillow gives its frames in several modes.
            mode = "RGBA" if image.has_transparency_data else "RGB"
            frames = (frame.convert(mode) for frame in ImageSequence.Iterator(image))
            return [_raster(frame, np.asarray(frame), kind) for frame in frames]
        return [_raster(frame, _direct_colour(frame), kind) for frame in ImageSequence.Iterator(image)]


def _direct_colour(image: Image.Image) -> np.ndarray:
    image.load()
    if image.mode != "P" and "transparency" not in image.info:
        return np.asarray(image).astype(bool if image.mode == "1" else np.uint8, copy=False)
    array = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    grey = image.mode != "RGB" and not (image.mode == "P" and "icc_profile" in image.info)  # That profile is for RGB.
    grey = grey and (array[..., 1:3] == array[..., :1]).all()
    return array[..., 2:] if grey else array


def _raster(image: Image.Image, array: np.ndarray, kind: str) -> Raster:
    array, cmyk = upright(array, orientation_of(image)), image.mode == "CMYK"
    has_alpha = array.shape[2] in (2, 4) and not cmyk
    kept = {key: image.info[key] for key in ("dpi", "duration", "loop") if key in image.info}
    tables = getattr(image, "quantization", None)  # A JPEG's. The first is for brightness.
    return Raster(
        array[..., :-1] if has_alpha else array,
        array[..., -1:] if has_alpha else None,
        icc_profile=image.info.get("icc_profile"),
        metadata=metadata_of(image),
        cmyk=cmyk,
        lossy=bool(tables and np.mean(tables[min(tables)]) > _COARSEST_FINE_STEP),
        style={kind: kept},
    )


def orientation_of(image: Image.Image) -> Any:
    with contextlib.suppress(*exif.DAMAGE):
        return image.getexif().get(Base.Orientation)
    return None


def metadata_of(image: Image.Image) -> Metadata:
    info = image.info
    found = exif.parse(info.get("exif") or _from_profile(info.get("Raw profile type exif", "")))
    iptc = info.get("photoshop", {}).get(_IPTC_RESOURCE) or _from_profile(info.get(_IPTC_IN_PNG, ""))
    if iptc.startswith(b"8BIM\4\4"):
        iptc = iptc[12:][: int.from_bytes(iptc[8:12])]
    return Metadata.portable(found, info.get("xmp"), iptc, image.size)


def _from_profile(text: str) -> bytes:
    """ImageMagick's way to put bytes into a PNG's text: a name, a length, and hexadecimal digits."""
    return bytes.fromhex("".join(re.findall("[0-9a-fA-F]{2}", "".join(text.split("\n", 3)[3:]))))


def write(path: Path, pages: Sequence[Raster], kind: str) -> None:
    first, *others = pages
    style = first.style.get(kind, {})
    options = _SAVE_OPTIONS[kind] | {"icc_profile": first.icc_profile} | metadata_options(first, kind)
    if "dpi" in style and 0 < max(style["dpi"]) * first.enlarged < 2**16:
        options["dpi"] = tuple(float(dots) * first.enlarged for dots in style["dpi"])
    if others:
        durations = [page.style.get(kind, {}).get("duration", 100) for page in (first, *others)]
        options |= {"save_all": True, "append_images": list(map(_to_pillow, others)), "duration": durations}
        if "loop" in style or not style:  # A GIF without it plays once.
            options["loop"] = style.get("loop", 0)
        if kind == "GIF" and first.alpha is not None:
            options["disposal"] = 2  # Or each frame would show through the next.
    if first.pixels.dtype == np.uint16 and first.with_alpha().ndim == 3:
        path.write_bytes(_deep_png(first, options))
    else:
        _to_pillow(first).save(path, kind, **options)


def metadata_options(page: Raster, kind: str) -> dict[str, Any]:
    metadata = page.metadata.resized(page.pixels.shape[1::-1])
    packet = xmp.with_record(metadata.xmp, page.record).encode(errors="surrogateescape")
    options: dict[str, Any] = {"exif": exif.to_bytes(metadata.exif), "xmp": packet}
    iptc = metadata.iptc
    resource = iptc and b"8BIM" + struct.pack(">2HI", _IPTC_RESOURCE, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
    if kind == "JPEG" and iptc:
        options["extra"] = b"\xff\xed" + struct.pack(">H", len(resource) + 16) + b"Photoshop 3.0\0" + resource
    if kind == "PNG":
        options["pnginfo"] = chunks = PngImagePlugin.PngInfo()
        if packet:
            chunks.add(b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + packet)
        if iptc:
            chunks.add_text(_IPTC_IN_PNG, f"\nIPTC profile\n{len(resource):8}\n{resource.hex()}\n")
    return options


def _to_pillow(raster: Raster) -> Image.Image:
    array = raster.with_alpha()
    return Image.frombytes("CMYK", array.shape[1::-1], array.tobytes()) if raster.cmyk else Image.fromarray(array)


def _deep_png(raster: Raster, options: dict[str, Any]) -> bytes:
    """Pillow cannot write 16-bit colour, and imagecodecs writes no metadata, so each supplies its chunks."""
    stub = io.BytesIO()
    Image.new("L", (1, 1)).save(stub, "PNG", **options)
    metadata = stub.getvalue()[_PNG_HEADER_END : stub.getvalue().rindex(b"IDAT") - 4]
    data = bytes(imagecodecs.png_encode(raster.with_alpha(), level=options["compress_level"]))
    return data[:_PNG_HEADER_END] + metadata + data[_PNG_HEADER_END:]
