import weakref

import numpy as np
import pytest

from jsr.io import tables
from jsr.io.raster import Raster, Recording
from tests.io.tables.made import FRAMES, GRIDS, SEVERAL, VALUES, doubled, read, scenes, text_of, values_of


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
