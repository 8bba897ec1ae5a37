import contextlib
import csv
import dataclasses
import datetime
import tracemalloc
import weakref
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jsr import InputError
from jsr.io import tables
from jsr.io.raster import Raster, Recording
from tests.helpers import block_means, texture

VALUES = np.array([[20.5, 21.25, -3.0, 4.5], [19.0, 22.75, 23.5, 0.25], [18.5, 600.0, 24.0, 7.0]])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "a.csv"


def read(path, text):
    path.write_bytes(text.encode(errors="surrogateescape"))
    return tables.read(path)


def values_of(pages):
    return np.stack([page.pixels[..., 0] for page in pages])


def doubled(pages, **changes):
    return [
        dataclasses.replace(page, pixels=page.pixels.repeat(2, 0).repeat(2, 1), enlarged=2, **changes) for page in pages
    ]


def written(path, pages):
    tables.write(path, pages)
    return path.read_bytes().decode(errors="surrogateescape")


def scenes(count, height, width):
    """A warm body that crosses a room, with a sensor's noise."""
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    frames = [21 + y + 9 * np.exp(-((x - at) ** 2 + (y - 0.6) ** 2) * 20) for at in np.linspace(0.3, 0.7, count)]
    return (frames + np.random.default_rng(0).normal(0, 0.1, (count, height, width))).round(2)


def text_of(separator=",", decimal=".", above="", before="", after="", newline="\n", cell="{}", values=VALUES):
    rows = (separator.join(cell.format(value).replace(".", decimal) for value in row) for row in values)
    return above + "".join(before.format(n=n) + row + after + newline for n, row in enumerate(rows, 1))


STYLES = {
    "commas": text_of(),
    "semicolons and decimal commas": text_of(";", ","),
    "tabs and decimal commas": text_of("\t", ","),
    "aligned with spaces": text_of(" ", cell="{:>9}"),
    "spaces and decimal commas": text_of(" ", ","),
    "commas and spaces": text_of(", "),
    "quoted decimal commas": text_of(",", ",", cell='"{}"'),
    "trailing separators": text_of(";", ",", after=";;"),
    "Windows": "\ufeff" + text_of(newline="\r\n"),
    "old Mac": text_of(newline="\r"),
    "empty rows": text_of(above="\n,,,\n", after="\n,,,"),
    "a title": text_of(above="Roof, north side, 2024\n\n"),
    "many long titles": text_of(";", above="A remark that is longer than any row of the table\n" * 12),
    "a padded title": text_of(above="Roof,,,\nEmissivity,0.95,,\n"),
    "settings": text_of(";", above="sensor;right\nwidth;4\nheight;3\nunit;degrees Celsius\n\n"),
    "sections": text_of("\t", ",", above="[Settings]\nImageWidth=4\nTempUnit=\udcb0C\n\n[Data]\n"),
    "a separator hint": text_of(";", above="sep=;\n"),
    "comments": text_of(" ", above="# 1 2 3 4\n"),
    "a frame label": "File:,a.jpg\n\nFrame 1" + text_of(before=","),
    "column names": text_of(above="A,B,C,D\n"),
    "column numbers": text_of(above="0,1,2,3\n"),
    "row and column numbers": text_of("\t", above="\t1\t2\t3\t4\n", before="{n}\t"),
    "named axes": text_of(above="Y\\X,0,1,2,3\n", before="{n},"),
    "axes in millimetres": text_of(above=",0.0,0.33,0.67,1.0\n", before="{n}.5,"),
    "a footer": text_of() + "\nMax:,600\n",
    "units": text_of(";", ",", cell="{} °C"),
    "exponents": text_of(" ", cell="{:.18e}"),
    "a typographic minus": text_of().replace("-", "−"),
    "every second line empty": text_of(newline="\r\r\n"),
    "an empty margin": text_of(above="Roof\n", before=",,"),
    "printed lists": text_of(", ", before="[", after="]"),
    "a code fence": f"```csv\n{text_of()}```\n",
}


@pytest.mark.parametrize("style", STYLES)
def test_every_style_gives_the_same_values_and_is_written_back(style, path):
    (raster,) = read(path, STYLES[style])
    np.testing.assert_array_equal(raster.pixels[..., 0], VALUES)
    tables.write(path, [raster])
    (again,) = tables.read(path)
    np.testing.assert_array_equal(again.pixels, raster.pixels)
    for field in ("separator", "decimal", "suffix", "unit", "newline", "bom", "place"):
        assert getattr(again.style["table"], field) == getattr(raster.style["table"], field)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_excels_unicode_text_is_read_and_written(cli, tmp_path, encoding):
    (values,) = scenes(1, 12, 16)
    text = text_of("\t", above="\ufeff屋根 (°C)\n", newline="\r\n", values=values)
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    cli("upscale", tmp_path / "a.txt").succeeded()
    title, *lines = (tmp_path / "a_x2.txt").read_bytes().decode(encoding).splitlines()
    assert title == "\ufeff屋根 (°C)"
    np.testing.assert_allclose(block_means(np.loadtxt(lines), 2), values, atol=0.001)


def test_missing_cells_are_holes(path):
    (pixels,) = values_of(read(path, "1.5,,3,4\nNaN,2,3,\n,2,#N/A,4\n"))
    np.testing.assert_array_equal(np.isnan(pixels), [[0, 1, 0, 0], [1, 0, 0, 1], [1, 0, 1, 0]])


def test_a_spreadsheets_error_and_a_row_of_holes_keep_their_places(path):
    (pixels,) = values_of(read(path, "#DIV/0!,2.5,3\n1,,3\n,,\n1,2,3\n"))
    np.testing.assert_array_equal(np.isnan(pixels), [[1, 0, 0], [0, 1, 0], [1, 1, 1], [0, 0, 0]])


@pytest.mark.parametrize("shape", [(5, 6), (30, 64), (48, 64), (20, 65)])
def test_a_ramp_of_whole_numbers_is_not_taken_for_labels_or_a_log(path, shape):
    ramp = np.add.outer(*map(np.arange, shape))
    np.testing.assert_array_equal(values_of(read(path, text_of(values=ramp))), [ramp.astype(np.int32)], strict=True)


def test_a_ramp_with_a_hole_in_its_corner_keeps_its_first_row_and_column(path):
    assert read(path, "NaN,1,2,3\n1,2,3,4\n2,3,4,5\n")[0].pixels.shape == (3, 4, 1)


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


@pytest.mark.parametrize("layout", SEVERAL)
def test_several_frames_are_told_apart_and_read_back(path, layout):
    pages = read(path, SEVERAL[layout])
    np.testing.assert_array_equal(values_of(pages), FRAMES)
    tables.write(path, doubled(pages))
    np.testing.assert_array_equal(values_of(tables.read(path)), FRAMES.repeat(2, 1).repeat(2, 2))


@pytest.mark.parametrize("between", ["", "Frame 2"])
def test_two_frames_are_upscaled_apart_in_the_files_layout(cli, thermal_model, tmp_path, between):
    frames = (FRAMES[0], FRAMES[1] + 30)
    (tmp_path / "a.csv").write_text(f"{between}\n".join(text_of(values=frame) for frame in frames))
    cli("upscale", tmp_path / "a.csv").succeeded()
    lines = (tmp_path / "a_x2.csv").read_text().splitlines()
    assert (len(lines), lines[24]) == (49, between)
    for frame, own in zip(frames, (lines[:24], lines[25:]), strict=True):
        np.testing.assert_allclose(np.loadtxt(own, delimiter=","), thermal_model.upscale(frame), atol=0.0006)


@pytest.mark.parametrize("at", [1, 7, 12, 16, 23])
def test_an_empty_row_in_a_picture_does_not_part_it(path, at):
    (values,) = scenes(1, 24, 32)
    text = f"{text_of(values=values[:at])}\n{text_of(values=values[at:])}"
    np.testing.assert_array_equal(values_of(read(path, text)), [values])


@pytest.mark.parametrize("lost", [20, 300, len(GRIDS[2]) - 40, len(GRIDS[2]) - 3])
@pytest.mark.parametrize("layout", ["empty rows", "titles"])
def test_frames_that_are_cut_short_give_the_whole_ones_and_say_so(path, layout, lost):
    pages = read(path, SEVERAL[layout][:-lost])
    np.testing.assert_array_equal(values_of(pages), FRAMES[:2])
    assert "cut short" in pages[0].note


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


@pytest.mark.parametrize("layout", LOGS)
def test_a_log_gives_a_frame_for_each_row_and_is_read_back(path, layout):
    for shape in [(8, 8), (12, 16), (24, 32), (60, 80), (62, 80)][: 5 if layout == "times" else 3]:
        frames = scenes(5, *shape)
        pages = read(path, log_of(frames, **LOGS[layout]))
        np.testing.assert_array_equal(values_of(pages), frames)
        tables.write(path, doubled(pages))
        np.testing.assert_array_equal(values_of(tables.read(path)), frames.repeat(2, 1).repeat(2, 2))


def test_a_log_is_upscaled_in_its_own_layout(cli, thermal_model, tmp_path):
    frames = scenes(3, 12, 16)
    (tmp_path / "a.csv").write_text(log_of(frames, "Time,{},pose", "170000000000000000{n},", ',"up, left"', "P{:03}"))
    assert "16×12" in cli("upscale", tmp_path / "a.csv").succeeded()
    header, *rows = csv.reader((tmp_path / "a_x2.csv").read_text().splitlines())
    assert header == ["Time", *(f"P{n:03}" for n in range(768)), "pose"]
    assert [(row[0], row[-1]) for row in rows] == [(f"170000000000000000{n}", "up, left") for n in (1, 2, 3)]
    for frame, row in zip(frames, rows, strict=True):
        np.testing.assert_allclose(np.float64(row[1:-1]), thermal_model.upscale(frame).ravel(), atol=0.0006)


def test_the_real_log_has_its_readings(shared):
    file = shared / "data/camera_files/mlx90640_log.csv"
    expected = np.loadtxt(file, delimiter=",", skiprows=1)[:, 1:].reshape(40, 24, 32)
    np.testing.assert_array_equal(values_of(tables.read(file)), expected)


def test_a_logs_names_give_the_order_of_its_pixels(path):
    frames = scenes(4, 8, 8)
    lines = [",".join(line.split(",")[::-1]) for line in log_of(frames, "Time,{}", "{n}.5,").splitlines()]
    lines.insert(1, "-," * 64 + "-")
    np.testing.assert_array_equal(values_of(read(path, "\n".join(lines))), frames)


def test_a_log_of_a_bare_wall_and_one_of_a_stated_size_are_read(path):
    wall = np.random.default_rng(0).normal(21, 0.2, (9, 24, 32)).round(2)
    np.testing.assert_array_equal(values_of(read(path, log_of(wall))), wall)
    odd = wall[:, :7, :11]
    np.testing.assert_array_equal(values_of(read(path, "width,11\nheight,7\n" + log_of(odd, before="{n}0,"))), odd)


@pytest.mark.parametrize("shape", [(48, 64), (37, 64), (100, 192), (192, 256), (50, 65), (48, 32), (120, 80)])
def test_a_picture_as_wide_as_a_sensor_has_pixels_is_no_log(path, shape):
    values = (20 + 9 * texture(*shape)).round(2)
    for above in ("", ",".join(f"Pixel {n}" for n in range(shape[1])) + "\n")[: 1 + (shape[0] > shape[1] / 2)]:
        np.testing.assert_array_equal(values_of(read(path, text_of(above=above, values=values))), [values])


def test_a_capture_that_starts_and_ends_within_a_row_gives_its_whole_frames(path):
    frames = scenes(6, 8, 8)
    pages = read(path, log_of(frames)[60:-100])
    np.testing.assert_array_equal(values_of(pages), frames[1:-1])
    assert "line 1 is cut short, and left out; line 6 is cut short" in pages[0].note


def test_a_long_log_is_not_held_in_memory(path, monkeypatch):
    monkeypatch.setattr(tables.rows, "_MOST_BYTES_IN_MEMORY", 1000)
    header, *lines = log_of(scenes(3, 12, 16), "Time,{}", "{n},").splitlines(keepends=True)
    peaks = []
    for repeats in (20, 70):
        path.write_text(header + "".join(lines) * repeats)
        tracemalloc.start()
        tables.write(path.with_name("b.csv"), tables.read(path))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 150 * 12 * 16 * 8 / 4


@pytest.mark.parametrize(
    ("name", "write", "reread"),
    [("a.txt", tables.write, tables.read), ("a.xlsx", tables.write_workbook, tables.read_workbook)],
)
def test_any_recording_is_written_a_frame_at_a_time_and_read_back(tmp_path, name, write, reread):
    frames = [*np.float32(scenes(4, 5, 7)), np.float32(VALUES)]
    frames[1][0], frames[2][:, -1] = np.nan, np.nan
    made = []

    def page(index):
        assert len(made) == index
        assert not any(earlier() for earlier in made[:-1])
        made.append(weakref.ref(raster := Raster(frames[index][..., None])))
        return raster

    write(tmp_path / name, Recording(5, page))
    for frame, again in zip(frames, reread(tmp_path / name), strict=True):
        np.testing.assert_array_equal(np.float32(again.pixels[..., 0]), frame)


@pytest.mark.parametrize(
    ("title", "unit", "in_fahrenheit"),
    [
        ("unit,degrees Celsius", "°C", "unit,degrees Fahrenheit"),
        ("TempUnit=\udcb0C", "°C", "TempUnit=\udcb0F"),
        ("Units = Temperature (K)", "K", "Units = Temperature (F)"),
        ("Roof ℃", "°C", "Roof °F"),
        ("Units:,°C\nReflected,20.0 °C\nMax:,600", "°C", "Units:,°F\nReflected,20.0 °C\nMax:,600 C"),
        ("Units = Counts", "counts", None),
        ("Air (°C),20", "", None),
        ("Air,20,°C", "", None),
        ("Block C, seen from F", "", None),
        ("File:,C:\\units\\a.jpg", "", None),
        ("Temperature (°C) x 100", "", None),
        ("unit,0.01 K", "", None),
        ("unit,centi-kelvin", "", None),
        ("Convert °F to °C", "", None),
    ],
)
def test_a_stated_unit_is_known_and_stays_true(path, title, unit, in_fahrenheit):
    (page,) = read(path, text_of(above=f"{title}\n"))
    assert page.unit == unit
    if in_fahrenheit:
        assert written(path, [dataclasses.replace(page, unit="°F")]).startswith(f"{in_fahrenheit}\n20.5")
        assert tables.read(path)[0].unit == "°F"


def test_the_units_of_cells_and_of_a_logs_columns_follow_the_pixels(path):
    assert written(path, doubled(read(path, text_of(cell="{} °C")), unit="K")).startswith("20.500 K,")
    pages = read(path, log_of(scenes(3, 8, 8), "Time,Ta (°C),{}", "{n},25,", name="p{} (°C)"))
    assert written(path, doubled(pages, unit="°F")).startswith("Time,Ta (°C),p0 (°F),p1 (°F),")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (text_of().replace("22.75", "oops"), "line 2 has 'oops'"),
        (text_of().replace("20.5", "2O.5"), "line 1 has '2O.5'"),
        (text_of().replace(",7.0", ""), "line 3 has 3 values, but line 1 has 4"),
        (text_of() + "1.5\n", "line 4 has 1 values"),
        (text_of(";").replace("22.75", "22,75"), "decimal point and line 2 a comma"),
        ("20,51,20,13,21,98,20,07\n" * 8, "both its separator and its decimal mark"),
        ("998;999;1,002\n997;1,004;1,010\n", "digit grouping"),
        ("x,y,temp\n" + "".join(f"{x},{y},20.5\n" for y in range(4) for x in range(5)), "one pixel on each row"),
        ("Read me\nThese are 12 frames, from 2024.\n", "no table"),
        (text_of().encode("utf-16-le").decode("latin-1"), "save it as UTF-8"),
        (GRIDS[0].replace("\n", "\nA remark\n", 1), "line 2 has 'A remark'"),
        (text_of().replace("0.25", "0.25,,88.5"), "line 2 has a number beside the table"),
        (log_of(scenes(4, 1, 67), "Time,{}", "{n},"), "its 67 columns of numbers make no frame"),
        (log_of(scenes(4, 8, 8), before="{n},").replace("\n3,", "\n"), "line 3 has 64 values, but most lines have 65"),
        (log_of(scenes(4, 8, 8), "Time,{}", "{n},").replace("\n3,", "\n3,?"), r"line 4 has '\?"),
    ],
)
def test_an_ambiguous_or_broken_table_is_refused_with_its_cause(path, text, message):
    with pytest.raises(InputError, match=message):
        read(path, text)


def test_text_cannot_become_a_formula(path):
    assert written(path, read(path, text_of(above="=1+1\nOffset,-2.5\n"))).startswith("'=1+1\nOffset,-2.5\n")
    pages = read(path, log_of(scenes(3, 8, 8), "Time,{},note", "{n},", ",=1+1"))
    assert written(path, pages).endswith(",'=1+1\n")
    tables.write_workbook(path.with_suffix(".xlsx"), pages)
    cell = openpyxl.load_workbook(path.with_suffix(".xlsx")).active.cell(2, 66)
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def sheets_of(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def test_a_workbook_is_upscaled_sheet_by_sheet(cli, thermal_model, tmp_path):
    roof = [["Roof, in °C"], ["width", 16], [], *([None, *row] for row in FRAMES[0].tolist())]
    wall = FRAMES[1].copy()
    wall[0, 0] = np.nan
    rows = [["#DIV/0!", *wall[0, 1:]], *wall[1:].tolist()]
    workbook(tmp_path / "a.xlsx", Sums=[[1, 2], [3, 4]], Roof=roof, Empty=[], Wall=rows)
    assert "left out: Sums" in cli("upscale", tmp_path / "a.xlsx").succeeded()
    sheets = sheets_of(tmp_path / "a_x2.xlsx")
    assert list(sheets) == ["Roof", "Wall"]
    assert [row[:2] for row in sheets["Roof"][:3]] == [("Roof, in °C", None), ("width", 32), (None, None)]
    np.testing.assert_allclose(np.float64(sheets["Roof"][3:]), thermal_model.upscale(FRAMES[0]), atol=0.0006)
    np.testing.assert_allclose(np.float64(sheets["Wall"]), thermal_model.upscale(wall), atol=0.0006)


def test_a_log_in_a_workbook_keeps_its_times_and_one_too_wide_becomes_grids(tmp_path):
    frames, times = scenes(2, 60, 80), [datetime.datetime(2024, 1, 31, 12, 0, second) for second in (1, 2)]
    rows = [[time, *frame.ravel().tolist()] for time, frame in zip(times, frames, strict=True)]
    pages = tables.read_workbook(workbook(tmp_path / "a.xlsx", Log=rows))
    tables.write_workbook(tmp_path / "b.xlsx", pages)
    assert sheets_of(tmp_path / "b.xlsx") == sheets_of(tmp_path / "a.xlsx")
    tables.write_workbook(tmp_path / "b.xlsx", doubled(pages))
    np.testing.assert_array_equal(values_of(tables.read_workbook(tmp_path / "b.xlsx")), values_of(doubled(pages)))


def test_a_workbook_that_is_damaged_or_asks_for_too_much_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="far outside its table"):
        tables.read_workbook(path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-100])
    assert tables.is_workbook(path)
    with pytest.raises(InputError, match="damaged or cut short"):
        tables.read_workbook(path)
    path.write_bytes(whole)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/media/a", "")
        archive.getinfo("xl/media/a").file_size = 10**12
    with pytest.raises(InputError, match="declares 1,000,000,0"):
        tables.read_workbook(path)


@pytest.mark.parametrize("seed", range(4))
def test_a_fuzzed_sheet_gives_a_table_or_a_clean_error(tmp_path, seed):
    rng, whole = np.random.default_rng(seed), workbook(tmp_path / "a.xlsx", Roof=VALUES.tolist())
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as target:
        for name in source.namelist():
            data = np.frombuffer(source.read(name), np.uint8).copy()
            data[rng.integers(len(data), size=3 * ("sheet1" in name))] = rng.choice([*b'9Z<"'])
            target.writestr(name, data.tobytes())
    with contextlib.suppress(InputError):
        assert values_of(tables.read_workbook(tmp_path / "b.xlsx")).size <= 8 * VALUES.size


PIECES = [*',;\t|\n\n\r ".-#[]{}', "1", "0", "23", "4.5", "6,7", "1e999", "1e308", "9" * 400, "²", "nan", "x", "°C"]
PIECES += ["\udcb0", "\ufeff", "Frame 2\n", "\n\n", "12:00", "width,2\nheight,2\n"]
SEEDS = [*STYLES.values(), *SEVERAL.values(), *(log_of(scenes(3, 8, 8), **layout) for layout in LOGS.values())]


@settings(max_examples=250)
@given(st.sampled_from(SEEDS), st.data())
def test_fuzzed_text_gives_a_table_or_a_clean_error(path, text, data):
    for _ in range(data.draw(st.integers(1, 5))):
        at, dropped = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 1, 3, 12, 200]))
        text = text[:at] + "".join(data.draw(st.lists(st.sampled_from(PIECES), max_size=6))) + text[at + dropped :]
    with contextlib.suppress(InputError):
        pages = read(path, text)
        assert all(min(page.pixels.shape[:2]) >= 2 for page in pages)
        assert sum(page.pixels.size for page in pages) <= 8 * len(text)
        tables.write(path, doubled(pages, unit="K"))
