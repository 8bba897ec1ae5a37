"""XMP packets. They are edited as text, because many programs find a drone's attitude by searching for its name."""

import html
import re
from collections.abc import Callable, Mapping

_EMPTY = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n<x:xmpmeta xmlns:x="adobe:ns:meta/">\n'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">\n</rdf:RDF>\n</x:xmpmeta>\n<?xpacket end="w"?>'
)
_NAMESPACE = "urn:jsr:result/1/"
_END = "</rdf:RDF>"
_PIXEL_LENGTHS = (
    "drone-dji:Calibrated(?:FocalLength|OpticalCenter[XY])|exif:FocalPlane[XY]Resolution"
    "|GPano:(?:CroppedArea|FullPano)\\w+Pixels"
)
_DEWARP_LENGTHS = 4  # After DJI's date: two focal lengths and the centre's two offsets, and then the distortion.


def resized(packet: str, size: tuple[int, int], factor: float) -> str:
    """For an upright copy of this width and height, whose pixels are `factor` times finer."""

    def longer(number: str) -> str:
        above, _, below = number.partition("/")
        if below:
            return f"{round(float(above) * factor)}/{below}"
        return f"{float(number) * factor:.12g}"

    def dewarped(data: str) -> str:
        date, mark, rest = data.rpartition(";")
        numbers = rest.split(",")
        return date + mark + ",".join([*map(longer, numbers[:_DEWARP_LENGTHS]), *numbers[_DEWARP_LENGTHS:]])

    packet = _change(packet, _PIXEL_LENGTHS, longer)
    packet = _change(packet, "drone-dji:DewarpData", dewarped)
    if re.search(r"Camera:PerspectiveFocalLengthUnits\W+p", packet):  # Pixels, and not millimetres.
        packet = _change(packet, "Camera:PerspectiveFocalLength", longer)
    packet = _change(packet, "tiff:ImageWidth|exif:PixelXDimension", lambda _: str(size[0]))
    packet = _change(packet, "tiff:ImageLength|exif:PixelYDimension", lambda _: str(size[1]))
    return _change(packet, "tiff:Orientation", lambda _: "1")


def _change(packet: str, names: str, change: Callable[[str], str]) -> str:
    """A property is an attribute or an element."""

    def replace(match: re.Match[str]) -> str:
        try:
            return match[1] + change(match[2])
        except (ValueError, OverflowError):  # It holds no number.
            return match[0]

    return re.sub(rf"""((?<=[\s<])(?:{names})\s*(?:=\s*["']|>))([^"'<]*)""", replace, packet)


def with_record(packet: str, record: Mapping[str, str]) -> str:
    """In place of an earlier record, and without the padding that cameras leave."""
    packet = re.sub(rf'<rdf:Description rdf:about="[^"]*" xmlns:jsr="{_NAMESPACE}"[^>]*/>\n', "", packet)
    packet = re.sub(r"(?<=xmpmeta>)\s{2,}", "\n", packet.rstrip("\0"))
    if not record:
        return packet
    before, end, after = (packet if _END in packet else _EMPTY).rpartition(_END)
    about = re.search(r'rdf:about="([^"]*)"', before)  # All of a packet's descriptions must agree on it.
    fields = "".join(f'\n jsr:{name}="{html.escape(value)}"' for name, value in record.items())
    opening = f'<rdf:Description rdf:about="{about[1] if about else ""}" xmlns:jsr="{_NAMESPACE}"'
    return f"{before}{opening}{fields}/>\n{end}{after}"


def record_in(packet: str) -> dict[str, str]:
    return {name: html.unescape(value) for name, value in re.findall(r'\bjsr:(\w+)\s*=\s*"([^"]*)"', packet)}
