import functools
import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import jsr
from benchmarks.pictures import as_jpeg, coloured
from jsr.inference.false_colour import FalseColour, recognise, upscaling
from jsr.inference.model import Bicubic
from tests.helpers import save, texture

SHARED = Path(os.environ.get("JSR_SHARED", "missing")) / "data"
needs_data = pytest.mark.skipif(not SHARED.is_dir(), reason="JSR_SHARED is not set")
load = functools.cache(jsr.load)


@functools.cache
def scene():
    """Warm and cool things with sharp edges, on a ramp."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:144, :192]
    levels = x + 8 * ndimage.gaussian_filter(rng.normal(size=x.shape), 2)
    for row, column, radius, step in rng.uniform((0, 0, 4, -70), (144, 192, 20, 70), (30, 4)):
        levels += step * (np.hypot(y - row, x - column) < radius)
    levels = ndimage.gaussian_filter(levels, 0.7)
    return 255 * (levels - levels.min()) / np.ptp(levels)


def halved(image):
    return image.reshape(72, 2, 96, 2, *image.shape[2:]).mean((1, 3))


def opened(path):
    return np.asarray(Image.open(path).convert("RGB"))


def by_bicubic(picture, scale=2):
    return FalseColour(recognise(picture), Bicubic(scale), Bicubic(scale))


def gain(picture, truth):
    """In dB, over the colour network alone."""
    channels = load("ldasr-x2")
    models = channels, FalseColour(recognise(picture), load("thermal-x2"), channels)
    before, after = (np.square(model.upscale(picture) - truth.astype(float)).mean() for model in models)
    return 10 * np.log10(before / after)


@pytest.mark.parametrize("quality", [None, 85])
@pytest.mark.parametrize("name", ["ironbow", "lava", "jet", "turbo", "inferno", "plasma", "viridis", "hot", "jet_r"])
def test_a_palette_is_recognised_and_named(name, quality):
    picture = coloured(scene(), name)
    picture = as_jpeg(picture, quality=quality) if quality else picture
    assert name.removesuffix("_r") in by_bicubic(picture).name


@pytest.mark.parametrize("name", ["ironbow", "lava", "jet", "inferno_r", "custom"])
def test_a_lossless_picture_gains_two_decibels(name):
    assert gain(coloured(halved(scene()), name), coloured(scene(), name)) > 2


@pytest.mark.parametrize(("quality", "subsampling"), [(80, "4:2:0"), (100, "4:2:0"), (90, "4:2:2"), (90, "4:4:4")])
def test_a_cropped_jpeg_gains_two_decibels(quality, subsampling):
    picture = as_jpeg(coloured(halved(scene()), "inferno"), quality=quality, subsampling=subsampling)
    assert gain(picture[3:, 5:], coloured(scene(), "inferno")[6:, 10:]) > 2


@pytest.mark.parametrize("name", ["ironbow", "jet"])
def test_a_picture_that_was_resized_in_colour_loses_nothing(name):
    truth = coloured(scene(), name)
    assert gain(halved(truth).round().astype(np.uint8), truth) > 0


@pytest.mark.parametrize("quality", [None, 90])
@pytest.mark.parametrize("ink", ["white", "lime"])
def test_text_and_an_inset_come_out_as_the_colour_model_draws_them(ink, quality):
    drawn = Image.new("RGBA", (192, 144))
    draw = ImageDraw.Draw(drawn)
    draw.fontmode = "1"  # Without smoothing, white letters have only the palette's own colours.
    draw.text((4, 4), "36.6 C", ink, ImageFont.load_default(14))
    drawn.paste(
        Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8)).resize((30, 30)), (9, 99)
    )
    picture = np.where(mask := np.asarray(drawn)[..., 3:] > 0, np.asarray(drawn)[..., :3], coloured(scene(), "ironbow"))
    picture = as_jpeg(picture, quality=quality) if quality else picture
    difference = by_bicubic(picture).upscale(picture).astype(int) - Bicubic(2).upscale(picture)
    assert np.abs(difference[mask[..., 0].repeat(2, 0).repeat(2, 1)]).max() <= 2


def not_thermal():
    rng, ramp = np.random.default_rng(0), np.linspace(0, 255, 144)[:, None].repeat(192, 1)
    clouds = 1 + 0.6 * ndimage.gaussian_filter(rng.normal(size=(144, 192, 1)), (2, 5, 0))
    chart = Image.new("RGB", (192, 144), "white")
    for index, colour in enumerate(coloured(np.linspace(0, 255, 6)[None], "jet")[0]):
        ImageDraw.Draw(chart).rectangle((30 * index, 20 + 9 * index, 30 * index + 22, 120), tuple(colour))
        ImageDraw.Draw(chart).text((30 * index, 125), "2031", "black")
    return {
        "grey": scene().astype(np.uint8)[..., None].repeat(3, 2),
        "sepia": coloured(scene(), "sepia"),
        "sunset": (coloured(ramp, "sunset") * clouds).clip(0, 255).astype(np.uint8),
        "gradient": coloured(ramp / 2, "custom"),
        "chart": np.asarray(chart),
        "chart as JPEG": as_jpeg(np.asarray(chart)),
        "noise": rng.integers(0, 256, (60, 80, 3), np.uint8),
        "flat": np.full((60, 80, 3), (200, 30, 120), np.uint8),
        "one row": coloured(scene()[:1], "jet"),
    }


def test_other_pictures_have_no_palette():
    assert [name for name, picture in not_thermal().items() if recognise(picture)] == []


def test_a_later_frame_may_be_anything():
    model = by_bicubic(coloured(scene(), "ironbow"), 3)
    for frame in not_thermal().values():
        assert np.abs(model.upscale(frame).astype(int) - Bicubic(3).upscale(frame)).mean() < 3


@pytest.mark.parametrize("resized", [False, True])
def test_bands_leave_no_seams(resized, monkeypatch):
    picture = halved(coloured(scene(), "jet")).round().astype(np.uint8) if resized else coloured(scene(), "jet")
    whole = by_bicubic(picture, 3).upscale(picture)
    monkeypatch.setattr(upscaling, "_BAND_PIXELS", 1)
    np.testing.assert_allclose(by_bicubic(picture, 3).upscale(picture), whole.astype(int), atol=1)


def test_neither_jax_nor_matplotlib_is_imported():
    code = "import sys, jsr.inference.false_colour; sys.exit(bool({'jax', 'matplotlib'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_data
@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("user_files/sunflower_false_colour.png", "inferno"),
        ("user_files/flir_sc640_water.jpg", "ironbow"),
        ("user_files/flir_t440_turbine.jpg", "rainbow-hc"),
        ("user_files/dji_h20t.JPG", "ironbow"),
        ("camera_files/ironbow_with_text.jpeg", "ironbow"),
        ("camera_files/unit_uti260b.bmp", "ironbow"),
        ("camera_files/hti_ht04d.jpg", "rainbow"),
        ("camera_files/infiray_p2pro.jpg", "ironbow"),
        ("camera_files/testo_871.BMT", "ironbow"),
    ],
)
def test_real_cameras_pictures_are_recognised(file, name):
    assert recognise(opened(SHARED / file)).name == name


@needs_data
def test_real_photographs_and_their_parts_have_no_palette():
    for path in sorted(SHARED.glob("rgb/set*/*")):
        photograph = opened(path)
        parts = [photograph, *(photograph[at : at + 96, at : at + 96] for at in (0, 60, 120, 180))]
        assert not any(map(recognise, parts)), path.name


def test_the_command_and_python_undo_a_palette_unless_a_model_is_named(cli, tmp_path):
    picture = matplotlib.colormaps["inferno"](texture(48, 64), bytes=True)[..., :3]
    assert "through the inferno palette" in cli("upscale", save(tmp_path / "a.png", picture)).succeeded()
    np.testing.assert_array_equal(opened(tmp_path / "a_x2.png"), jsr.upscale(picture))
    assert (
        "palette"
        not in cli("upscale", tmp_path / "a.png", "--model=ldasr-x2", "--overwrite").succeeded().split("(")[-1]
    )
