import csv
import tracemalloc

import numpy as np
import pytest

from jsr.io import tables
from tests.helpers import texture
from tests.io.tables.made import LOGS, doubled, log_of, read, scenes, text_of, values_of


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
