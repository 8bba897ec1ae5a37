import os
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.helpers import block_means, opened, picture, save, texture

IMAGE = picture(32, 32)

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def make(*names):
    for name in names:
        save(Path(name), IMAGE)


def files():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        ("in/a.png", ["in/a_x2.png"]),
        ("in/a.png --out new/b.TIF", ["new/b.TIF"]),
        ("in/a.png --out new", ["new/a_x2.png"]),
        ("in/a.png --scale 3 --model bicubic --preview", ["in/a_x3.png", "in/a_x3.png.preview.png"]),
        ("in/a.png in/a.png in/a.jpg --out=new", ["new/a_x2.jpg", "new/a_x2.png"]),
        ("in", ["in_x2/a_x2.jpg", "in_x2/a_x2.png", "in_x2/deep/[1]_x2.png"]),
        ("in --out=v1.2", ["v1.2/a_x2.jpg", "v1.2/a_x2.png", "v1.2/deep/[1]_x2.png"]),
        ("in/**/*.png --out=new", ["new/a_x2.png", "new/deep/[1]_x2.png"]),
        ("in/deep/[1].png", ["in/deep/[1]_x2.png"]),
    ],
)
def test_where_results_go(cli, arguments, written):
    make("in/a.png", "in/a.jpg", "in/deep/[1].png")
    Path("in/readme.txt").write_text("Frames from the roof, 3 in all.")
    Path("in/.hidden.png").touch()
    before = files()
    cli("upscale", *arguments.split()).succeeded()
    assert sorted(files().keys() - before) == written
    assert before.items() <= files().items()


def test_results_inside_the_input_folder_are_not_upscaled_again(cli):
    make("in/a.png")
    for _ in range(2):
        cli("upscale", "in", "--out=in/large", "--overwrite").succeeded()
    assert sorted(files()) == ["in/a.png", "in/large/a_x2.png"]


def test_a_broken_file_is_named_and_the_rest_go_on(cli):
    make("données/热像 01.png")
    Path("données/broken.png").touch()
    cli("upscale", "données").refused("broken.png", "it is empty")
    assert opened(Path("données_x2/热像 01_x2.png")).shape == (64, 64)
    cli("upscale", "missing.png", "données/热像 01.png").refused("missing.png does not exist")
    assert Path("données/热像 01_x2.png").exists()


def test_an_existing_result_is_replaced_only_on_request(cli):
    make("a.png")
    Path("a_x2.png").write_text("mine")
    cli("upscale", "a.png").refused("a_x2.png exists", "--overwrite")
    assert Path("a_x2.png").read_text() == "mine"
    cli("upscale", "a.png", "--overwrite").succeeded()
    assert opened(Path("a_x2.png")).shape == (64, 64)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a.png --out=a.png", "overwrite the input"),
        ("a.png --out=link.png", "overwrite the input"),
        ("a.png --out=hard.png", "overwrite the input"),
        ("other/a.png a.png a_x2.png", "overwrite the input a_x2.png"),
        ("a.png other/a.png --out=new", "would both be written"),
        ("a.png a.tif --out=new", "would both be written"),
        ("a.png other/a.png --out=new.png", "need a folder"),
        ("a.png --out=b.heic", ".tif"),
        ("a.png --out=b.mp4", "not a video"),
        ("a.png --tile=0", "tile is 0"),
        ("a.png --scale=5", "use 2, 3 or 4"),
        ("a.png --scale=0", "use 2, 3 or 4"),
    ],
)
def test_a_clash_or_a_bad_flag_is_refused_before_any_write(cli, arguments, words):
    make("a.png", "a_x2.png", "other/a.png")
    os.symlink("a.png", "link.png")
    os.link("a.png", "hard.png")
    Path("a.tif").write_bytes(Path("a.png").read_bytes())  # A PNG, whatever its name.
    before = files()
    cli("upscale", *arguments.split(), "--overwrite").refused(words)
    assert files() == before


@pytest.mark.parametrize(
    ("array", "out", "words"),
    [
        (IMAGE.astype("f4"), "b.png", ["float32", ".tif"]),
        (IMAGE.astype("u2"), "b.jpg", ["uint16", ".png"]),
        (IMAGE.astype("i2"), "b.pgm", ["int16", ".tif"]),
        (picture(32, 32, channels=4), "b.jpg", ["transparency", ".png"]),
        (picture(32, 32, channels=3), "b.csv", ["3 channels", ".png"]),
        (np.stack([IMAGE] * 2), "b.png", ["2 pages", ".tif"]),
        (np.zeros((2, 9000), "u1"), "b.webp", ["18000×4", ".png"]),
    ],
)
def test_a_format_that_cannot_hold_the_values_is_refused_naming_one_that_can(cli, array, out, words):
    tifffile.imwrite("a.tif", array)
    cli("upscale", "a.tif", "--out", out).refused("a.tif", *words)
    assert list(files()) == ["a.tif"]


def test_temperatures_are_the_same_in_every_format_that_holds_them(cli, thermal_model):
    celsius = (20 + texture(32, 32)).astype(np.float32)
    celsius[3, 4] = -1
    save(Path("a.tif"), celsius)
    for name, read in (("b.npy", np.load), ("b.csv", lambda name: np.loadtxt(name, "f4", delimiter=","))):
        cli("upscale", "a.tif", "--nodata", "-1", "--out", name).succeeded()
        np.testing.assert_array_equal(read(name), thermal_model.upscale(celsius, nodata=-1), strict=True)


def test_the_preview_is_in_colour_and_a_hole_is_grey(cli):
    celsius = 20 + texture(32, 32)
    celsius[:16, :16] = np.nan
    cli("upscale", save(Path("a.tif"), celsius), "--preview").succeeded()
    preview = opened(Path("a_x2.tif.preview.png"))
    assert preview[100, 100].tolist() == [128, 128, 128]
    assert np.ptp(preview[350, 100:400].astype(int), axis=1).mean() > 80


def test_the_summary_gives_the_measured_range_and_the_readings_are_kept_unless_turned_off(cli):
    celsius = np.float32(20 + texture(32, 32))
    celsius[9, 9], celsius[0, 0] = 85.5, -9999
    assert "measured 20 to 85.5;" in cli("upscale", save(Path("a.tif"), celsius), "--nodata=-9999").succeeded()
    cli("upscale", "a.tif", "--nodata=-9999", "--no-keep-readings", "--out=bare.tif").succeeded()
    kept, bare = (np.abs(block_means(opened(Path(name)), 2) - celsius).max() for name in ("a_x2.tif", "bare.tif"))
    assert kept < 1e-4 < 0.01 < bare
    assert opened(Path("a_x2.tif")).max() > 85.5


def test_a_full_disk_leaves_no_half_file(cli, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    make("a.png")
    monkeypatch.setattr(os, "fsync", fail)
    cli("upscale", "a.png").refused("a_x2.png", "No space left")
    assert list(files()) == ["a.png"]
