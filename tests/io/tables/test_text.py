import contextlib
import dataclasses

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jsr import InputError
from jsr.io import tables
from tests.helpers import block_means
from tests.io.tables.made import (
    GRIDS,
    LOGS,
    SEVERAL,
    VALUES,
    doubled,
    log_of,
    read,
    scenes,
    text_of,
    values_of,
)


def written(path, pages):
    tables.write(path, pages)
    return path.read_bytes().decode(errors="surrogateescape")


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
