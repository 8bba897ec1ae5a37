import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jsr import palettes
from tests.helpers import block_means, opened, picture, save
from tests.io import camera_files as made
from tests.io.camera_files import CELSIUS, KELVIN

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def write(name, data):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(data)
    return name


def readings(name):
    return block_means(opened(Path(name)), 2)


@pytest.mark.parametrize(
    ("wrong", "flag"),
    [
        ({32: 0.5}, "--emissivity=0.9"),
        ({32: 0}, "--emissivity=0.9"),
        ({40: 571.3}, "--reflected=30"),
        ({40: 200}, "--reflected=86F"),
        ({36: 30}, "--distance=4m"),
        ({60: 0.99}, "--humidity=50"),
        ({44: 320}, "--air=10"),
    ],
)
def test_a_setting_replaces_the_cameras_wrong_one(cli, wrong, flag):
    write("a.jpg", made.flir_jpeg(stored=wrong))
    if cli("upscale", "a.jpg", "--out=wrong.tif").status == 0:
        assert np.nanmax(np.abs(readings("wrong.tif") - CELSIUS)) > 1
    assert "implausible" not in cli("upscale", "a.jpg", flag).succeeded()
    np.testing.assert_allclose(readings("a_x2.tif"), CELSIUS, atol=0.01)


def test_info_shows_the_settings_and_points_out_an_absurd_one(cli):
    sound = cli("info", write("a.fff", made.fff(place=(33.5, 70.25, 520))), "--unit=F").succeeded()
    for words in ("camera: FLIR", "emissivity: 0.9", "reflected: 30 °C", "humidity: 50 %", "measured: 14 to 140 °F"):
        assert words in sound
    assert "33.500000° S, 70.250000° W" in sound
    assert "implausible" not in sound
    write("b.jpg", made.flir_jpeg(stored={40: 571.3}))
    for command in ("info", "upscale"):
        assert "reflected 298.15 °C is implausible" in cli(command, "b.jpg").succeeded()
    result = cli("info", "b_x2.tif").succeeded()
    assert all(words in result for words in ("UpscalingModel=thermal-x2", "Reflected=298.15", "estimated:"))


@pytest.mark.parametrize(
    ("name", "flag", "words"),
    [
        ("a.irg", "--emissivity=0.9", "--emissivity cannot be applied"),
        ("a.png", "--air=20", "--air cannot be applied"),
        ("a.png", "--unit=F", "does not say that it holds temperatures"),
        ("dji.jpg", "--unit=C", "it holds counts"),
        ("dji.jpg", "--distance=5", "--dji-sdk"),
        ("a.fff", "--emissivity=95", "use 0.01 to 1"),
        ("a.fff", "--emissivity=nan", "use 0.01 to 1"),
        ("a.fff", "--humidity=0.5", "per cent"),
        ("a.fff", "--distance=3ft", "--distance is 3ft"),
        ("a.fff", "--unit=R", "use C, F or K"),
        ("a.fff", "--span=30,20", "lowest and then the highest"),
        ("a.fff", "--palette=mauve", "ironbow"),
        ("a.fff", "--dji-sdk=.", "dji_irp"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused_in_words(cli, name, flag, words):
    write("a.irg", made.irg()), write("a.fff", made.fff()), write("dji.jpg", made.dji())
    save(Path("a.png"), picture(16, 16))
    cli("upscale", name, flag).refused(words)
    assert not list(Path().glob("*_x2*"))


@pytest.mark.parametrize(("unit", "expected"), [("c", CELSIUS), ("F", CELSIUS * 1.8 + 32), ("K", KELVIN)])
def test_a_unit_converts_and_the_result_remembers_it(cli, unit, expected):
    cli("upscale", write("a.fff", made.fff()), "--unit", unit).succeeded()
    np.testing.assert_allclose(readings("a_x2.tif"), expected, atol=0.02)
    cli("upscale", "a_x2.tif", "--unit=C", "--out=b.csv").succeeded()
    np.testing.assert_allclose(block_means(np.loadtxt("b.csv", delimiter=","), 4), CELSIUS, atol=0.01)


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is a script")
def test_djis_sdk_gives_celsius_and_without_it_a_job_says_once_how(cli, tmp_path, monkeypatch):
    odd = write("in/-o $(touch b); é.JPG", made.dji(2))
    write("in/b.JPG", made.dji())
    assert cli("upscale", "in", "--model=bicubic").succeeded().count("JSR_DJI_SDK") == 1
    sdk, ramp = made.stand_in_for_djis_sdk(tmp_path / "my sdk; v1"), np.tile(np.arange(256) / 10, (192, 1))
    assert "JSR_DJI_SDK" not in cli("upscale", odd, "--dji-sdk", sdk, "--out=a.csv").succeeded()
    np.testing.assert_allclose(block_means(np.loadtxt("a.csv", delimiter=","), 2), ramp, atol=1e-4)

    monkeypatch.setenv("JSR_DJI_SDK", str(sdk))
    cli(
        "upscale", odd, "--out=a.tif", "--emissivity=0.5", "--reflected=-8", "--distance=2", "--humidity=40"
    ).succeeded()
    np.testing.assert_allclose(readings("a.tif"), ramp + 34.5, atol=1e-4)
    cli("upscale", odd, "--distance=99").refused("status 249", "set_measurement_params")
    cli("upscale", odd, "--air=9").refused("--air cannot be applied")
    assert "--overwrite" in cli("upscale", "in", "--model=bicubic").err  # The counts are not taken for finished.


def level_at_the_middle(path, palette):
    with Image.open(path) as image:
        colour = image.convert("RGB").getpixel((200, 150))
    return np.abs(palettes.colours(palette).astype(int) - colour).sum(1).argmin()


def test_a_shorter_recording_leaves_none_of_the_older_reports_frames(cli):
    def report_of(count):
        frames = [made.topdon(np.full((48, 64), 290.0 + index)) for index in range(count)]
        cli("upscale", write("a.raw", b"".join(frames)), "--palette=lava", "--overwrite").succeeded()
        return sorted(path.name for path in Path().rglob("*.png"))

    report_of(3)
    Image.new("L", (4, 4)).save("a_x2.tif.report/9 mine.png")
    assert report_of(2) == ["00001.png", "00002.png", "9 mine.png"]
    assert report_of(1) == ["9 mine.png", "a_x2.tif.report.png"]
    assert report_of(2) == ["00001.png", "00002.png", "9 mine.png"]


def test_a_folder_and_a_recording_each_have_one_colour_scale(cli):
    flat = [made.topdon(np.full((48, 64), 273.15 + celsius)) for celsius in (10, 15, 30)]
    for index, frame in enumerate(flat):
        write(f"in/{index}.raw", frame)
    cli("upscale", "in", "--palette=Rainbow").succeeded()
    cli("upscale", write("all.raw", b"".join(flat)), "--palette=rainbow").succeeded()
    for pictures in (Path("in_x2").glob("*.tif.report.png"), Path("all_x2.tif.report").iterdir()):
        assert [level_at_the_middle(path, "rainbow") for path in sorted(pictures)] == pytest.approx([0, 64, 255], abs=1)
    assert "done already" in cli("upscale", "all.raw", "--palette=rainbow").succeeded()
    cli("upscale", "all.raw", "--palette=lava").refused("other settings")
    cli("upscale", "all.raw", "--palette=lava", "--out=all.png").refused("write .mp4")
    cli("upscale", "all.raw", "--palette=lava", "--out=all.mp4").succeeded()


def test_a_span_is_in_the_chosen_unit_and_a_pictures_suffix_gives_only_the_picture(cli):
    write("a.raw", made.topdon(np.full((48, 64), 293.15)))
    cli("upscale", "a.raw", "--out=b.png").refused("--palette")
    cli("upscale", "a.raw", "--out=b.png", "--unit=F", "--span", "-32,168", "--palette=white-hot").succeeded()
    assert level_at_the_middle("b.png", "white-hot") == pytest.approx(127.5, abs=1)
    assert sorted(path.name for path in Path().iterdir()) == ["a.raw", "b.png"]
    assert "outside --span" in cli("upscale", "a.raw", "--span=50,60").succeeded()
