"""Each kind of file through the command, read back by another program where there is one."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps
from scipy import ndimage

import jsr
from jsr.evaluation.protocol import Protocol
from tests.helpers import block_means, opened, picture, save, texture

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def upscale(cli):
    def upscale(path, *flags):
        cli("upscale", path, *flags).succeeded()
        return path.with_name(f"{path.stem}_x2{path.suffix}")

    return upscale


@pytest.mark.parametrize(
    ("suffix", "dtype", "channels"),
    [
        *[(suffix, "u1", channels) for suffix in (".png", ".bmp", ".tif") for channels in (None, 3)],
        *[(".tif", dtype, None) for dtype in ("u2", "i2", "i4", "f2", "f4", "f8")],
        (".tif", "u2", 3),
        (".png", "u2", None),
        (".pgm", "u1", None),
        (".ppm", "u1", 3),
        (".webp", "u1", 3),
    ],
)
def test_a_lossless_file_holds_just_what_the_python_call_gives(upscale, model, tmp_path, suffix, dtype, channels):
    image = (250 * texture(32, 32, channels=channels)).astype(dtype)
    path = save(tmp_path / f"a{suffix}", image, **({"lossless": True} if suffix == ".webp" else {}))
    np.testing.assert_array_equal(opened(upscale(path, "--model=ldasr-x2")), model.upscale(image), strict=True)


@pytest.mark.parametrize("shape", [(32, 32), (32, 32, 1), (32, 32, 5), (2, 32, 32), (2, 32, 32, 1)])
def test_an_npy_file_keeps_its_axes(upscale, tmp_path, shape):
    array = np.random.default_rng(0).normal(20, 1, shape).astype(np.float32)
    np.save(tmp_path / "a.npy", array)
    result = np.load(upscale(tmp_path / "a.npy"))
    assert (result.shape, result.dtype) == (tuple(64 if size == 32 else size for size in shape), np.float32)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_viewer_shows_the_result_as_it_shows_the_input(upscale, tmp_path, suffix, orientation):
    image, exif = np.full((20, 40), 40, np.uint8), Image.Exif()
    image[:6, :6], exif[274] = 250, orientation
    Image.fromarray(image).save(
        path := tmp_path / f"a{suffix}", exif=exif, compression="tiff_lzw"
    )  # Pillow garbles raw ones.
    with Image.open(path) as before, Image.open(upscale(path, "--model=bicubic")) as after:
        before, after = (np.asarray(ImageOps.exif_transpose(each).convert("L")) for each in (before, after))
    np.testing.assert_array_equal(block_means(after, 2) > 128, before > 128)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_the_colour_profile_the_camera_and_the_place_are_kept(upscale, tmp_path, suffix):
    exif = Image.Exif()
    exif[272], exif[0x8825] = "Camera 1", {1: "N", 2: (48.0, 8.0, 30.0)}
    path = save(tmp_path / f"a{suffix}", picture(32, 32, channels=3), icc_profile=PROFILE, exif=exif)
    with Image.open(upscale(path)) as result:
        assert (result.info["icc_profile"], result.getexif()[272]) == (PROFILE, "Camera 1")
        assert result.getexif().get_ifd(0x8825)[2] == (48, 8, 30)


def test_sixteen_bit_colour_keeps_its_depth_and_profile_as_png(upscale, model, tmp_path):
    image = (65000 * texture(32, 32, channels=3)).astype(np.uint16)
    upscale(save(tmp_path / "a.tif", image, iccprofile=PROFILE), "--out", out := tmp_path / "b.png")
    np.testing.assert_array_equal(imagecodecs.png_decode(out.read_bytes()), model.upscale(image), strict=True)
    with Image.open(out) as result:
        assert result.info["icc_profile"] == PROFILE


def test_a_cmyk_jpeg_stays_one(upscale, tmp_path):
    Image.new("CMYK", (16, 16), (10, 60, 200, 30)).save(tmp_path / "a.jpg")
    np.testing.assert_allclose(opened(upscale(tmp_path / "a.jpg")), np.full((32, 32, 4), (10, 60, 200, 30)), atol=2)


@pytest.mark.parametrize("kind", ["rgba.png", "palette.png", "rgba.tif", "rgba.webp"])
def test_alpha_is_scaled_smoothly_and_the_clear_ground_does_not_bleed_in(upscale, tmp_path, kind):
    disc = np.hypot(*np.mgrid[:16, :16] - 7.5) < 5
    image = Image.fromarray(disc.astype(np.uint8))
    image.putpalette([0, 0, 0, 250, 120, 30])
    image.info["transparency"] = 0
    (image if "palette" in kind else image.convert("RGBA")).save(tmp_path / kind, lossless=True)
    result = opened(upscale(tmp_path / kind))
    alpha = result[..., 3]
    assert (alpha[12:20, 12:20].min(), alpha[:2].max()) == (255, 0)
    assert len(np.unique(alpha)) > 8
    np.testing.assert_array_equal(np.unique(result[alpha > 0][:, :3], axis=0), [[250, 120, 30]])


def test_pages_of_any_size_stay_in_order_and_thumbnails_go(upscale, thermal_model, tmp_path):
    pages = [picture(32, 32), picture(24, 32, 1).astype(np.float32)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(pages[0])
        file.write(pages[0][::4, ::4], subfiletype=1)
        file.write(pages[1])
    with tifffile.TiffFile(upscale(tmp_path / "a.tif")) as file:
        np.testing.assert_equal(
            [page.asarray() for page in file.pages], [thermal_model.upscale(page) for page in pages]
        )


def test_a_stack_that_is_cut_short_is_not_passed_off_as_whole(cli, tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        for seed in range(3):
            file.write(picture(32, 32, seed), metadata=None)
    assert "cut short" not in cli("upscale", path).succeeded()
    with tifffile.TiffFile(path) as file:
        third = file.pages[2].offset
    path.write_bytes(path.read_bytes()[:third])
    assert "cut short after page 2" in cli("upscale", path, "--overwrite").succeeded()


def test_an_imagej_stack_keeps_its_calibration(upscale, tmp_path):
    stack = np.stack([picture(32, 32, seed) for seed in range(2)]).astype(np.uint16)
    metadata = {"axes": "TYX", "unit": "mm", "cf": 0, "c0": -273.15, "c1": 0.01}
    path = save(tmp_path / "a.tif", stack, imagej=True, resolution=(5, 5), metadata=metadata)
    with tifffile.TiffFile(upscale(path)) as file:
        assert (file.asarray().shape, file.pages[0].resolution) == ((2, 64, 64), (10, 10))
        assert (file.imagej_metadata["c0"], file.imagej_metadata["unit"]) == (-273.15, "mm")


def test_an_animation_keeps_its_frames(upscale, tmp_path):
    first, second = (Image.fromarray(picture(32, 32, seed)) for seed in range(2))
    first.save(tmp_path / "a.png", save_all=True, append_images=[second], duration=[40, 90])
    with Image.open(upscale(tmp_path / "a.png")) as result:
        result.seek(1)
        assert (result.n_frames, result.size, result.info["duration"]) == (2, (64, 64), 90)


def test_a_pgm_keeps_its_numbers_and_stays_under_its_maximum(upscale, tmp_path):
    values = np.where(texture(32, 32) > 0.5, 1023, 600)
    (tmp_path / "a.pgm").write_bytes(b"P5\n# 10 bits\n32 32\n1023\n" + values.astype(">u2").tobytes())
    header, body = upscale(tmp_path / "a.pgm", "--model=bicubic").read_bytes().split(b"1023\n", 1)
    result = np.frombuffer(body, ">u2")
    assert (header.split(), result.max()) == ([b"P5", b"64", b"64"], 1023)
    assert result.mean() == pytest.approx(values.mean(), rel=0.02)


def test_a_table_keeps_its_style_and_its_settings_follow_the_size(upscale, thermal_model, tmp_path):
    values = (20 + 5 * texture(24, 32)).round(2)
    rows = [";".join(f"{value:.2f}".replace(".", ",") for value in row) + ";" for row in values]
    (tmp_path / "a.csv").write_bytes("\r\n".join(["width;32", "height;24", "unit;°C", *rows]).encode("latin-1"))
    lines = upscale(tmp_path / "a.csv").read_bytes().decode("latin-1").split("\r\n")
    assert lines[:3] == ["width;64", "height;48", "unit;°C"]
    result = np.loadtxt([line.replace(",", ".") for line in lines[3:]], delimiter=";")
    np.testing.assert_allclose(result, thermal_model.upscale(values), atol=0.0006)


def test_a_noisy_jpeg_is_scored_beside_bicubic_and_the_card_names_the_degradation(cli, model, tmp_path):
    hr = picture(128, 128)
    lr = ndimage.gaussian_filter(hr.astype(float), 1.5)[::2, ::2] + np.random.default_rng(0).normal(0, 5, (64, 64))
    save(tmp_path / "hr/a.png", hr)
    path = save(tmp_path / "lr/a.jpg", lr.round().astype(np.uint8), quality=60)
    out = cli("eval", "--model=ldasr-x2", "--data", tmp_path / "hr", "--lr", tmp_path / "lr").succeeded()
    for each in (model, jsr.load("bicubic", 2)):
        assert f"{Protocol(2).score('', each.upscale(opened(path))[..., None], hr[..., None]).psnr:.2f}" in out
    assert "bicubic reductions" in cli("info", "ldasr-x2").succeeded()


def png_declaring(side):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">2I5B", side, side, 8, 0, 0, 0, 0)) + chunk(b"IDAT")


def test_a_file_that_declares_an_absurd_size_is_refused(cli, tmp_path):
    (tmp_path / "a.png").write_bytes(png_declaring(100_000))
    (tmp_path / "a.pgm").write_bytes(b"P5 100000 100000 255 ")
    with tifffile.TiffFile(save(tmp_path / "a.tif", picture(8, 8)), mode="r+") as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[name].overwrite(100_000)
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "u1", "fortran_order": False, "shape": (10**5, 10**5)})
    for path in list(tmp_path.iterdir()):
        cli("upscale", path).refused(path, "100000×100000", "200 megapixels")


@pytest.mark.parametrize(
    ("channels", "scale", "name"),
    [(1, 3, "thermal-x3"), (1, 4, "thermal-x4"), (3, 3, "ldasr-x3"), (3, 4, "ldasr-x4")],
)
def test_the_command_and_python_choose_the_same_weights(cli, tmp_path, channels, scale, name):
    image = picture(20, 24, 0, channels).repeat(3 // channels, 2)
    assert f"by {name})" in cli("upscale", save(tmp_path / "a.png", image), f"--scale={scale}").succeeded()
    np.testing.assert_array_equal(result := opened(tmp_path / f"a_x{scale}.png"), jsr.load(name).upscale(image))
    np.testing.assert_array_equal(jsr.upscale(image, scale), result)


@pytest.mark.parametrize(("quality", "name"), [(90, "thermal-x2"), (85, "bicubic")])
def test_a_grey_jpeg_gets_a_network_only_if_it_was_saved_finely(cli, tmp_path, quality, name):
    assert f"by {name})" in cli("upscale", save(tmp_path / "a.jpg", picture(20, 24), quality=quality)).succeeded()
