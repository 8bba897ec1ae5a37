"""PNG, JPEG, BMP and WebP."""

import io
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, Image, ImageSequence, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from PIL.ExifTags import IFD, Base

from jsr.io.raster import Raster, check_size, upright

# Not Image.open, whose own size limit is lower than ours, and can be changed only for the whole process.
_OPENERS: dict[str, Any] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "WebP": WebPImagePlugin.WebPImageFile,
}
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 2},
    "JPEG": {"quality": 97, "subsampling": 0},
    "BMP": {},
    "WebP": {"lossless": True, "exact": True, "quality": 25, "method": 1},
}
_COARSEST_FINE_STEP = 12  # The mean step of a JPEG of quality 90.
_PNG_DEPTH_AT, _PNG_HEADER_END = 24, 33


def read(path: Path, kind: str) -> list[Raster]:
    with _OPENERS[kind](path) as image:
        check_size(image.height, image.width, len(image.getbands()) * getattr(image, "n_frames", 1))
        if kind == "PNG" and (data := path.read_bytes())[_PNG_DEPTH_AT] == 16:
            image.load()  # Pillow finds the damage and the metadata, but cuts 16-bit colour to 8 bits.
            grey = image.mode.startswith("I") and "transparency" not in image.info
            return [_raster(image, np.asarray(image) if grey else imagecodecs.png_decode(data), kind)]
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
    exif = image.getexif()
    array, cmyk = upright(array, exif.get(Base.Orientation)), image.mode == "CMYK"
    has_alpha = array.shape[2] in (2, 4) and not cmyk
    kept = {key: image.info[key] for key in ("dpi", "duration", "loop") if key in image.info}
    tables = getattr(image, "quantization", None)  # A JPEG's. The first is for brightness.
    return Raster(
        array[..., :-1] if has_alpha else array,
        array[..., -1:] if has_alpha else None,
        icc_profile=image.info.get("icc_profile"),
        exif=portable_exif(exif),
        cmyk=cmyk,
        lossy=bool(tables and np.mean(tables[min(tables)]) > _COARSEST_FINE_STEP),
        style={kind: kept},
    )


def portable_exif(exif: Image.Exif) -> bytes | None:
    """The tags that still hold for a larger, upright copy: camera, time and place."""
    copy = Image.Exif()
    stale = (Base.Orientation, Base.ImageWidth, Base.ImageLength, Base.ExifImageWidth, Base.ExifImageHeight)
    stale_details = (*stale, Base.MakerNote, Base.FocalPlaneXResolution, Base.FocalPlaneYResolution, IFD.Interop)
    copy.update({tag: value for tag, value in exif.items() if isinstance(value, str)})
    # Some editors leave the place's pointer on the camera's details. A directory counts once, as the latter.
    for directory in {exif.get(pointer): pointer for pointer in (IFD.GPSInfo, IFD.Exif)}.values():
        if tags := {tag: value for tag, value in exif.get_ifd(directory).items() if tag not in stale_details}:
            copy[directory] = tags
    return copy.tobytes() if len(copy) else None


def write(path: Path, pages: list[Raster], kind: str) -> None:
    first = pages[0]
    style = first.style.get(kind, {})
    options = _SAVE_OPTIONS[kind] | {"icc_profile": first.icc_profile, "exif": first.exif or b""}
    if "dpi" in style and 0 < max(style["dpi"]) * first.enlarged < 2**16:
        options["dpi"] = tuple(float(dots) * first.enlarged for dots in style["dpi"])
    if len(pages) > 1:
        durations = [page.style.get(kind, {}).get("duration", 100) for page in pages]
        others = [_to_pillow(page) for page in pages[1:]]
        options |= {"save_all": True, "append_images": others, "duration": durations, "loop": style.get("loop", 0)}
    if first.pixels.dtype == np.uint16 and first.with_alpha().ndim == 3:
        path.write_bytes(_deep_png(first, options))
    else:
        _to_pillow(first).save(path, kind, **options)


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
