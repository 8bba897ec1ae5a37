"""What a photo says of itself: camera, lens, time, place, attitude, titles and keywords."""

import dataclasses
import math
from fractions import Fraction
from typing import Any, Self

from PIL.ExifTags import Base
from PIL.TiffImagePlugin import IFDRational
from PIL.TiffTags import LONG, RATIONAL

from jsr.io import exif, xmp
from jsr.io.exif import Exif, Tag

# Of the main directory, whose other tags describe how the old file's pixels are stored.
_DESCRIPTIVE = {
    *(Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.Software, Base.DateTime, Base.Artist),
    *(Base.HostComputer, Base.Copyright, Base.Rating, Base.RatingPercent, Base.CameraSerialNumber),
    *(Base.UniqueCameraModel, Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject),
}
_STALE_DETAILS = {Base.SubjectLocation, 0x9214, 0xEA1C, 0xEA1D}  # The subject's pixels, and Windows's padding.
_SIDES = (Base.ExifImageWidth, Base.ExifImageHeight)
_RESOLUTIONS = (Base.FocalPlaneXResolution, Base.FocalPlaneYResolution)


@dataclasses.dataclass(frozen=True)
class Metadata:
    exif: Exif = dataclasses.field(default_factory=Exif)
    xmp: str = ""
    iptc: bytes = b""
    size: tuple[int, int] = (0, 0)  # Of the stored picture, whose pixels some tags count.

    @classmethod
    def portable(cls, found: Exif, packet: Any, iptc: bytes | None, size: tuple[int, int]) -> Self:
        """What still holds for a larger, upright copy."""
        main = {code: tag for code, tag in found.main.items() if code in _DESCRIPTIVE}
        details = {code: tag for code, tag in found.details.items() if code not in _STALE_DETAILS}
        packet = packet.decode(errors="surrogateescape") if isinstance(packet, bytes) else str(packet or "")
        return cls(Exif(*map(exif.writable, (main, details, found.place))), packet, iptc or b"", size)

    def says(self, code: int) -> str:
        """A text tag's words."""
        value = next((directory[code].value for directory in self.exif if code in directory), None)
        text = value.partition(b"\0")[0].decode(errors="replace") if isinstance(value, bytes) else ""
        return "".join(filter(str.isprintable, text)).strip()

    @property
    def camera(self) -> str:
        make, model = self.says(Base.Make), self.says(Base.Model)
        return model if make and model.lower().startswith(make.lower().split()[0]) else f"{make} {model}".strip()

    def resized(self, size: tuple[int, int]) -> Self:
        """For the same view at this width and height. A photogrammetry program then finds the same sensor."""
        details = dict(self.exif.details)
        stated = [tag.value for code in _SIDES if (tag := details.get(code)) and isinstance(tag.value, int)]
        if details:
            details |= {code: Tag(LONG, side) for code, side in zip(_SIDES, size, strict=True)}
        turned = (self.size[0] - self.size[1]) * (size[0] - size[1]) < 0
        factor = Fraction(max(size), max(stated, default=0) or max(self.size) or max(size))
        for code, old in zip(_RESOLUTIONS, _RESOLUTIONS[:: -1 if turned else 1], strict=True):
            details.pop(code, None)
            if (tag := self.exif.details.get(old)) and isinstance(tag.value, IFDRational) and 0 < tag.value < math.inf:
                details[code] = Tag(RATIONAL, float(tag.value * factor))
        packet = xmp.resized(self.xmp, size, max(size) / (max(self.size) or max(size)))
        return dataclasses.replace(self, exif=self.exif._replace(details=details), xmp=packet, size=size)
