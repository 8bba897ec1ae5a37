"""The palettes that turn levels into colours, from cold to hot."""

import numpy as np

from jsr.errors import InputError

# Each stop is a level and its colour, with straight lines between stops.
STOPS = {
    "ironbow": "0:00000a 16:0a005c 36:44008f 62:8a00a4 84:b41494 108:d63468 134:f25a34 160:fe8a08 190:ffbe00"
    " 220:ffe838 240:fff996 255:ffffff",
    "rainbow": "0:000040 30:003c98 62:0078d8 84:1498a0 104:64b430 126:c4d204 146:f4d00c 168:ff961c 188:ff3c3c"
    " 204:f8205c 226:ff8880 255:ffeede",
    "lava": "0:000000 22:162c78 44:1058a4 76:008c8c 96:40587c 116:782878 144:b01c50 168:e82028 196:fc6c08"
    " 226:ffcc10 255:ffffff",
    "arctic": "0:000020 20:0404a0 44:0818f4 72:2088fc 100:40ecfc 124:509c9c 144:605c58 168:b05820 192:fc6404"
    " 224:ffd008 255:fffce8",
    "white-hot": "0:000000 255:ffffff",
    "black-hot": "0:ffffff 255:000000",
    "inferno": "0:000001 22:100b32 43:340a61 57:4c0b6c 78:6d1870 111:a22a63 142:d04347 170:ee6825 190:f98b0b"
    " 198:fb9904 210:fcb013 228:f7d33e 243:f0f074 255:fbffa6",
    "turbo": "0:31123c 10:3c3081 21:434ebb 31:4769e2 42:4685fb 49:4296ff 58:33adf9 72:1bced8 83:16e2bc 98:36f592"
    " 116:7dff55 127:a2fe3b 143:ccee33 166:f9c43c 185:ff932a 211:e9470a 233:be1f01 255:7c0302",
    "jet": "0:00007f 28:0000ff 32:0000ff 87:00dcff 96:16ffe1 163:eeff09 169:ffea00 227:ff1300 232:e80000 255:800000",
    "rainbow-hc": "0:000000 32:e600e6 62:00009c 94:00e0dc 124:085800 158:e4e000 190:780000 224:dc3434 255:ffffff",
    "magma": "0:000002 15:08081f 38:251355 51:3b0f71 63:4f117c 90:792383 120:a9327e 147:d5436e 166:ee595e"
    " 182:f9765b 201:fe9a69 225:fec689 255:fcfdbe",
    "plasma": "0:0e0787 18:350599 50:6900a9 67:8204a7 85:9d179f 137:d65170 188:f88f43 224:ffc426 255:eff923",
    "viridis": "0:450255 27:492778 54:3f488a 118:22888f 152:1fa785 169:33b679 189:55c867 237:cee31c"
    " 246:e8e417 255:fde724",
    "hot": "0:0b0000 93:ff0000 190:ffff00 255:ffffff",
}
_ALIASES = {
    "iron": "ironbow",
    "ironred": "ironbow",
    "grey": "white-hot",
    "gray": "white-hot",
    "greyscale": "white-hot",
    "grayscale": "white-hot",
    "rainhc": "rainbow-hc",
}
NAMES = tuple(STOPS)


def colours(name: str) -> np.ndarray:
    """A palette's (256, 3) uint8 colours. Letter case, spaces and hyphens in the name do not matter."""
    known = {_letters(each): each for each in NAMES} | _ALIASES
    if _letters(name) not in known:
        raise InputError(f"The palette is {name!r}; use one of {', '.join(NAMES)}.")
    return between(STOPS[known[_letters(name)]]).round().astype(np.uint8)


def between(stops: str) -> np.ndarray:
    """The (256, 3) unrounded colours along stops such as "0:000000 255:ffffff"."""
    levels, codes = zip(*(stop.split(":") for stop in stops.split()), strict=True)
    channels = np.array([list(bytes.fromhex(code)) for code in codes]).T
    ramps = [np.interp(np.arange(256), np.array(levels, int), channel) for channel in channels]
    return np.stack(ramps, 1)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
