"""Files as each maker's cameras lay them out, of one known scene."""

import io
import struct
import sys

import imagecodecs
import numpy as np
from PIL import Image

from tests.helpers import texture

CELSIUS = -10 + 70 * texture(48, 64)
KELVIN = CELSIUS + 273.15
COUNTS = (17000 + 999 * texture(192, 256)).astype("<u2")
R1, R2, B, F, OFFSET = 16000.0, 0.0125, 1430.0, 1.0, -1300


def radiance(celsius):
    return R1 / (R2 * (np.exp(B / (celsius + 273.15)) - F)) - OFFSET


def fff(order="<", encoding="raw", window=1.0, scene=CELSIUS, stored=(), place=None):
    """What a camera records of a scene of emissivity 0.9 among surroundings at 30 °C, through 4 m of air at 10 °C.

    That air passes 80 %. `stored` replaces calibration fields, by their offsets, as a wrong setting would.
    """
    signal = 0.8 * (0.9 * radiance(scene) + 0.1 * radiance(30)) + 0.2 * radiance(10)
    counts = (window * signal + (1 - window) * radiance(25)).round().astype(np.uint16)
    body = counts.astype(f"{order}u2").tobytes()
    if encoding == "jpeg-ls":
        body = bytes(imagecodecs.jpegls_encode(counts))
        body = b"\xff\xd8" + body[body.index(b"\xff\xf7") :] + bytes(3)
    elif encoding != "raw":
        Image.fromarray(counts.byteswap() if encoding == "swapped png" else counts).save(png := io.BytesIO(), "PNG")
        body = png.getvalue()
    records = {32: bytearray(struct.pack(f"{order}H", 2).ljust(1200, b"\0"))}
    records[1] = struct.pack(f"{order}3H", 2, *scene.shape[::-1]).ljust(32, b"\0") + body
    fields = {32: 0.9, 36: 4, 40: 303.15, 44: 283.15, 48: 298.15, 52: window, 60: 0.5, 88: R1, 92: B, 96: F, 780: R2}
    # Half of the loss is the water's, of which that air could hold 9.258 g/m³.
    fields |= {112: -np.log(0.8) / 4, 120: -np.log(0.8) / 4 / (0.5 * 9.258) ** 0.5, 128: 1}
    for offset, value in (fields | dict(stored)).items():
        struct.pack_into(f"{order}f", records[32], offset, value)
    struct.pack_into(f"{order}i", records[32], 776, OFFSET)
    struct.pack_into(f"{order}2Ih", records[32], 900, 1_500_000_000, 250, -120)
    if place:
        records[43] = struct.pack(f"{order}I4x2s2s4x2df", 1, b"S", b"W", *place)
    index, start = b"", 64 + 32 * len(records)
    for kind, record in records.items():
        index += struct.pack(f"{order}H10x2I12x", kind, start, len(record))
        start += len(record)
    return struct.pack(f"{order}4s16x3I32x", b"FFF\0", 100, 64, len(records)) + index + b"".join(records.values())


def jpeg(scene=CELSIUS, segments=(), make="", orientation=1, zoom=2):
    """The camera's own view of a scene."""
    levels = ((scene - scene.min()) / np.ptp(scene) * 255).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
    exif = Image.Exif()
    exif.update({271: make, 274: orientation})
    Image.fromarray(np.dstack([levels, levels // 2, 255 - levels])).save(buffer := io.BytesIO(), "JPEG", exif=exif)
    extra = b"".join(struct.pack(">BBH", 255, 0xE0 + app, len(data) + 2) + data for app, data in segments)
    return buffer.getvalue()[:2] + extra + buffer.getvalue()[2:]


def in_segments(app, data, length=65532):
    return [(app, data[at : at + length]) for at in range(0, len(data), length)]


def flir_segments(block):
    pieces = in_segments(1, block, 3000)
    return [(1, b"FLIR\0\1" + bytes([index, len(pieces) - 1]) + piece) for index, (_, piece) in enumerate(pieces)]


def flir_jpeg(**options):
    return jpeg(options.get("scene", CELSIUS), flir_segments(fff(**options)))


def dji(zoom=1, scene=COUNTS):
    return jpeg(scene, in_segments(3, COUNTS.tobytes()), "DJI", zoom=zoom)


def dji_xt_s():
    return jpeg(COUNTS, [(2, b"Plug1"), (3, bytes(32768)), *in_segments(4, COUNTS.tobytes())], "DJI", zoom=1)[:-2]


def steps(per_kelvin, kelvin=KELVIN):
    return (kelvin * per_kelvin).round().astype("<u2").tobytes()


def irg(magic=b"\xca\xac", per_kelvin=16, variant=0):
    header = struct.pack("<2sHI2HB17xI", magic, 128, KELVIN.size, *KELVIN.shape, variant, 9500).ljust(126, b"\0")
    return header + b"\xac\xca" + bytes(KELVIN.size) + steps(per_kelvin) + jpeg()


def phone(shown):
    height, width = KELVIN.shape
    block = struct.pack("<Q3HBx", 2 * KELVIN.size, 0, width, 2 * height, 8)
    data = bytes(2 * KELVIN.size) + steps(64) + bytes(2 * KELVIN.size)
    return jpeg(shown, [(2, b"\0\2\0\1IJPEG\0".ljust(32, b"\0") + block * 3), *in_segments(3, data, 5000)])


def topdon(kelvin=KELVIN):
    return struct.pack("<4H", 2 * len(kelvin), kelvin.shape[1], 8, 2) + bytes(2 * kelvin.size) + steps(64, kelvin)


def hti(settings_bytes=112):
    size = struct.pack("<2H", *CELSIUS.shape[::-1])
    settings = struct.pack("<I84sI", settings_bytes, b"HT-19", 95).ljust(settings_bytes, b"\0")
    tenths = (CELSIUS * 10).round().astype("<i2").tobytes()
    return jpeg() + jpeg(zoom=3) + size + tenths + size + bytes(CELSIUS.size) + settings


def hikvision():
    return jpeg(COUNTS) + struct.pack("<4s8x2I24x", b"HDRI", 256, 192) + COUNTS.tobytes() + bytes(99)


def bmt(order="<"):
    counts = struct.pack(f"{order}6i", 2, 192, 256, 2, 1, 2) + COUNTS.astype(f"{order}u2").tobytes()
    items = f'<item name="A" size="7"/><group name="Images"><item name="Ir" size="{len(counts)}"/></group>'
    xml, endian = f'<group name="BmtMetaData">{items}</group>\n', {"<": "little", ">": "big"}[order]
    preface = f'<ToFo version="1">\n<xml size="{len(xml)}" />\n<data size="9" endianness="{endian}" />\n</ToFo>\n'
    return jpeg(COUNTS) + (preface + xml).encode() + bytes(7) + counts


def irb(compression=0, frames=1):
    """The table runs from 250 K in steps of a half. Later frames are chained, and each is 1 K warmer."""

    def image(kelvin):
        pixels = ((kelvin - 250) * 512).round().astype("<u2").ravel()
        runs = np.flatnonzero(np.diff(pixels >> 8, prepend=999))
        pairs = np.stack([np.diff(runs, append=pixels.size), pixels[runs] >> 8], 1)
        body = pixels.astype("u1").tobytes() + pairs.astype("u1").tobytes() if compression else pixels.tobytes()
        table = np.where(np.arange(256) < 200, 250 + np.arange(256) / 2, 0).astype("<f4")
        return (struct.pack("<4H16xf32x", 2, compression, 64, 48, 1) + table.tobytes()).ljust(1728, b"\0") + body

    data = struct.pack("<5s20s2I31x", b"\xffIRB", b"IRBIS 3", 64, 2)
    for index in range(frames):
        block, start = image(KELVIN + index), len(data) + 64
        onwards = struct.pack("<I8x2I12x", 4 * (index < frames - 1), start + len(block), 64)
        data += struct.pack("<I8x2I12x", 1, start, len(block)) + onwards + block
    return data


def uni_t(fahrenheit):
    Image.open(io.BytesIO(jpeg(zoom=1))).save(buffer := io.BytesIO(), "BMP")
    readings = struct.pack("<B2h2xh", fahrenheit, 600, -100, 253).ljust(26, b"\0")
    return buffer.getvalue() + bytes(CELSIUS.size + 512) + readings


def stand_in_for_djis_sdk(folder):
    """It follows dji_irp's documented interface. Its temperatures are a ramp, plus the sum of the settings given."""
    program = folder / "utility/bin/linux/release_x64/dji_irp"
    program.parent.mkdir(parents=True)
    program.write_text(f"""#!{sys.executable} -S
import argparse, array, os, sys
parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in "-s -o -a --measurefmt".split():
    parser.add_argument(flag, required=True)
for flag in "--emissivity --distance --humidity --reflection".split():
    parser.add_argument(flag, type=float, default=0)
a = parser.parse_args()
assert (a.a, a.measurefmt) == ("measure", "float32")
assert os.path.dirname(sys.argv[0]) in os.environ["LD_LIBRARY_PATH"].split(":")
if b"DJI" not in open(a.s, "rb").read() or a.distance > 25:
    print("ERROR: call dirp_set_measurement_params failed")
    sys.exit(249)
more = a.emissivity + a.distance + a.humidity + a.reflection
open(a.o, "wb").write(array.array("f", [more + x / 10 for x in range(256)] * 192))
print("      image  width : 256\\n      image height : 192")
""")
    program.chmod(0o755)
    return folder
