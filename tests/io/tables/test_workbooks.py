import contextlib
import datetime
import zipfile

import numpy as np
import openpyxl
import pytest

from jsr import InputError
from jsr.io import tables
from tests.io.tables.made import (
    FRAMES,
    VALUES,
    doubled,
    scenes,
    values_of,
)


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
