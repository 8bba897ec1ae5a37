import dataclasses

import numpy as np

from jsr.io import tables

VALUES = np.array([[20.5, 21.25, -3.0, 4.5], [19.0, 22.75, 23.5, 0.25], [18.5, 600.0, 24.0, 7.0]])


def read(path, text):
    path.write_bytes(text.encode(errors="surrogateescape"))
    return tables.read(path)


def values_of(pages):
    return np.stack([page.pixels[..., 0] for page in pages])


def doubled(pages, **changes):
    return [
        dataclasses.replace(page, pixels=page.pixels.repeat(2, 0).repeat(2, 1), enlarged=2, **changes) for page in pages
    ]


def scenes(count, height, width):
    """A warm body that crosses a room, with a sensor's noise."""
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    frames = [21 + y + 9 * np.exp(-((x - at) ** 2 + (y - 0.6) ** 2) * 20) for at in np.linspace(0.3, 0.7, count)]
    return (frames + np.random.default_rng(0).normal(0, 0.1, (count, height, width))).round(2)


def text_of(separator=",", decimal=".", above="", before="", after="", newline="\n", cell="{}", values=VALUES):
    rows = (separator.join(cell.format(value).replace(".", decimal) for value in row) for row in values)
    return above + "".join(before.format(n=n) + row + after + newline for n, row in enumerate(rows, 1))


FRAMES = scenes(3, 12, 16)


GRIDS = [text_of(values=frame) for frame in FRAMES]


NUMBERS = ",".join(map(str, range(16))) + "\n"


def named(frame, name, other):
    return name + text_of(before=f"{other},", values=frame).removeprefix(other)


SEVERAL = {
    "empty rows": "\n".join(GRIDS),
    "rows of separators": ("," * 15 + "\n").join(GRIDS),
    "titles": "".join(f"Frame {n}\n{grid}" for n, grid in enumerate(GRIDS, 1)),
    "no first title": "{}Frame 2\n{}Frame 3\n{}".format(*GRIDS),
    "titles and empty rows": "\n".join(f"Frame,{n}\nTime,12:00:0{n}\n{grid}" for n, grid in enumerate(GRIDS)),
    "times": "".join(f"17000000{n}.5\n{grid}" for n, grid in enumerate(GRIDS)),
    "rows of three numbers": "".join(f"{n},437.5,25.1\n{grid}" for n, grid in enumerate(GRIDS)),
    "a name on each first row": "".join(named(frame, f"Frame {n}", "") for n, frame in enumerate(FRAMES)),
    "a number on each row": "".join(named(frame, str(n), str(n)) for n, frame in enumerate(FRAMES)),
    "numbered rows": "".join(text_of(before="{n},", values=frame) for frame in FRAMES),
    "numbered columns": "".join(NUMBERS + grid for grid in GRIDS),
    "columns numbered once": NUMBERS + "\n".join(GRIDS),
    "every second line empty": "\n".join(GRIDS).replace("\n", "\r\r\n"),
    "a stray empty row": "\n".join([GRIDS[0], GRIDS[1].replace("\n", "\n\n", 1), GRIDS[2]]),
    "printed lists": "\n".join(f"[{text_of(', ', after=', ', values=frame)}]\n" for frame in FRAMES),
    "nothing": "".join(GRIDS),
}


def log_of(frames, header="", before="", after="", name="p{}", separator=","):
    """`header` has {} where the pixels' names go."""
    names = separator.join(name.format(n, n // frames.shape[2], n % frames.shape[2]) for n in range(frames[0].size))
    above = f"{header.format(names)}\n" if header else ""
    return text_of(separator, above=above, before=before, after=after, values=frames.reshape(len(frames), -1))


LOGS = {
    "bare": {},
    "trailing commas": {"after": ","},
    "a header": {"header": "{}"},
    "a header and times": {"header": "Time,{}", "before": "43{n}.25,"},
    "times": {"before": "170000000{n}.123456789,"},
    "dates": {"before": "2024-01-31 12:00:0{n},"},
    "a serial monitor's times": {"before": "12:00:0{n}.250 -> "},
    "labels": {"before": "Frame {n}: "},
    "a tab after the time": {"before": "9000{n}\t"},
    "a counter": {"before": "{n},"},
    "a thermistor": {"after": ",41.5"},
    "columns on both sides": {"before": "{n},9000{n},", "after": ",41.5,sitting"},
    "named columns on both sides": {"header": "id,t,{},Ta,pose", "before": "A,{n},", "after": ",22.5,sitting"},
    "numbered columns": {"header": "timestamp,{}", "before": "12:00:0{n},", "name": "{}"},
    "an index": {"header": ",{}", "before": "{n},", "name": "{}"},
    "rows and columns": {"header": "{}", "name": "r{1}c{2}"},
    "x and y": {"header": "{}", "name": "x{2:02}_y{1:02}"},
    "spaces": {"header": "# time {}", "before": "2024-01-31 12:00:0{n} ", "separator": " "},
    "a printed list": {"before": '{n}00.5,"[', "after": ']"', "separator": ", "},
}
