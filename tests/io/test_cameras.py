import io
import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image

from jsr import InputError
from jsr.io import formats
from jsr.io.images import format_of, read_pages
from tests.helpers import block_means, opened, picture, save, texture
from tests.io import camera_files as made
from tests.io.camera_files import CELSIUS, COUNTS, KELVIN


@pytest.fixture
def read(tmp_path):
    def read(data, name="a.bin"):
        (tmp_path / name).write_bytes(data)
        return read_pages(tmp_path / name)

    return read


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("encoding", "window"), [("raw", 1), ("png", 1), ("swapped png", 0.7), ("jpeg-ls", 1)])
@pytest.mark.parametrize("wrap", [made.fff, made.flir_jpeg])
def test_flirs_counts_give_the_scenes_temperatures(read, tmp_path, order, encoding, window, wrap):
    (page,) = read(wrap(order=order, encoding=encoding, window=window))
    np.testing.assert_allclose(page.pixels[..., 0], CELSIUS, atol=0.01)
    assert (page.pixels.dtype, page.unit, format_of(tmp_path / "a.bin")) == (np.float32, "°C", formats.TIFF)


IN_CELSIUS = {
    "irg in sixteenths": (made.irg(), 1 / 32),
    "irg in tenths": (made.irg(b"\xba\xab", 10), 0.05),
    "irg from a drone": (made.irg(b"\xca\xac", 10, variant=1), 0.05),
    "irg b00b": (made.irg(b"\xb0\x0b", 10), 0.05),
    "irg P200": (made.irg(b"\x04\xa0", 10), 0.05),
    "phone": (made.phone(CELSIUS), 1 / 128),
    "topdon": (made.topdon(), 1 / 128),
    "hti": (made.hti(), 0.05),
    "hti-19": (made.hti(104), 0.05),
    "irb": (made.irb(), 0.001),
    "irb in runs": (made.irb(1), 0.001),
}
IN_COUNTS = {
    "dji": made.dji(),
    "dji enlarged": made.dji(2),
    "dji xt s": made.dji_xt_s(),
    "hikvision": made.hikvision(),
    "testo": made.bmt(),
    "testo big-endian": made.bmt(">"),
}


@pytest.mark.parametrize("name", IN_CELSIUS)
def test_a_file_of_temperatures_gives_them_whatever_its_name(read, name):
    data, step = IN_CELSIUS[name]
    (page,) = read(data)
    np.testing.assert_allclose(page.pixels[..., 0], CELSIUS, rtol=0, atol=step + 1e-4)
    assert page.unit == "°C"


@pytest.mark.parametrize("name", IN_COUNTS)
def test_a_file_of_counts_gives_them_and_says_so(read, name):
    (page,) = read(IN_COUNTS[name])
    np.testing.assert_array_equal(page.pixels[..., 0], COUNTS, strict=True)
    assert (page.unit, "not in degrees" in page.note) == ("counts", True)


def test_a_saturated_pixel_is_the_hottest(read):
    assert read(made.fff()[:-2] + b"\xff\xff")[0].pixels.argmax() == CELSIUS.size - 1


def test_a_flir_camera_without_a_calibration_gives_counts(read):
    assert read(made.fff(stored={88: 0}))[0].unit == "counts"


def test_a_dji_photograph_is_a_photograph(read):
    assert read(made.jpeg(segments=[(3, b"debug")], make="DJI"))[0].sensor is None


@pytest.mark.parametrize("fahrenheit", [0, 1])
def test_uni_ts_estimates_never_pass_for_temperatures(cli, tmp_path, fahrenheit):
    (tmp_path / "a.bmp").write_bytes(made.uni_t(fahrenheit))
    line = cli("upscale", tmp_path / "a.bmp", "--model=bicubic").succeeded()
    assert f"-10 to 60 °{'CF'[fahrenheit]}" in line
    assert "no temperatures" in line
    assert opened(tmp_path / "a_x2.bmp").shape == (96, 128, 3)


@pytest.mark.parametrize(
    "turn", [np.rot90, lambda a: np.rot90(a, -1), lambda a: np.rot90(a, 2), np.fliplr, np.transpose]
)
def test_the_data_is_turned_as_its_picture_was(read, turn):
    flir = made.jpeg(turn(CELSIUS), made.flir_segments(made.fff()))
    for data, scene in ((flir, CELSIUS), (made.phone(turn(CELSIUS)), CELSIUS), (made.dji(2, turn(COUNTS)), COUNTS)):
        np.testing.assert_allclose(read(data)[0].pixels[..., 0], turn(scene), atol=0.01)


def test_an_exif_rotation_is_applied_once(read):
    (page,) = read(made.jpeg(CELSIUS, made.flir_segments(made.fff()), orientation=6))
    np.testing.assert_allclose(page.pixels[..., 0], np.rot90(CELSIUS, -1), atol=0.01)


def test_a_picture_of_something_else_turns_nothing(read):
    for seed in range(1, 20):
        (page,) = read(made.jpeg(texture(48, 64, seed), made.flir_segments(made.fff())))
        np.testing.assert_allclose(page.pixels[..., 0], CELSIUS, atol=0.01)


RECORDINGS = {
    "seq": b"".join(made.fff(order, scene=CELSIUS + index) for index, order in enumerate("<><")),
    "csq": b"".join(made.fff(encoding="jpeg-ls", scene=CELSIUS + index) for index in range(3)),
    "raw": b"".join(made.topdon(KELVIN + index) for index in range(3)),
    "irb": made.irb(frames=3),
}


@pytest.mark.parametrize("suffix", RECORDINGS)
@pytest.mark.parametrize("missing", [0, 500])
def test_a_recording_gives_its_whole_frames_and_says_if_it_is_cut_short(cli, tmp_path, suffix, missing):
    (path := tmp_path / f"a.{suffix}").write_bytes(RECORDINGS[suffix][: -missing or None])
    assert ("cut short after frame 2" in cli("upscale", path).succeeded()) == bool(missing)
    frames = [block_means(page.asarray(), 2) for page in tifffile.TiffFile(tmp_path / "a_x2.tif").pages]
    np.testing.assert_allclose(frames, [CELSIUS + index for index in range(2 if missing else 3)], atol=0.01)


@pytest.mark.parametrize("out", ["b.tif", "b.npy"])
def test_a_recordings_memory_does_not_grow_with_its_length(cli, tmp_path, out):
    def peak(count):
        (tmp_path / "a.raw").write_bytes(made.topdon(KELVIN.repeat(2, 0).repeat(2, 1)) * count)
        tracemalloc.start()
        cli("upscale", tmp_path / "a.raw", "--model=bicubic", "--out", tmp_path / out, "--overwrite").succeeded()
        return (tracemalloc.get_traced_memory()[1], tracemalloc.stop())[0]

    peak(2)
    assert peak(120) < peak(30) + 90 * 8 * KELVIN.size  # Half of what the further input frames would take.


def test_damaged_sensor_data_is_an_error_and_never_the_picture(read):
    with pytest.raises(InputError, match=r"a\.bin cannot be read: pieces of its FLIR data are missing"):
        read(made.jpeg(segments=made.flir_segments(made.fff())[:-1]))
    with pytest.raises(InputError, match=r"emissivity is 0.*--emissivity"):
        read(made.flir_jpeg(stored={32: 0}))
    with pytest.raises(InputError, match="compression 2"):
        read(made.irb(2))
    for data in (made.hti(), made.hikvision(), made.bmt(), made.irg(), made.irb(), made.topdon()):
        with pytest.raises(InputError, match="cut short"):
            read(data[: -(6000 if len(data) < 30_000 else 30_000)])


def fuzz(data, read, rounds, seed=0):
    """Headers are rare among a file's bytes, so most changes fall near its ends, a JPEG's markers or a magic word."""
    rng, clean = np.random.default_rng(seed), np.frombuffer(data, np.uint8)
    words = (b"\xff\xd9", b"FFF\0", b"IJPEG", b"HDRI", b"<ToFo", b"PNG", b"\xff\xf7", b"Exif", b'"Ir"', b"\2\0")
    places = [0, len(data) - 128, *(at for word in words for at in (data.find(word), data.rfind(word)) if at > 0)]
    for _ in range(rounds):
        damaged = clean.copy()
        spots = rng.choice(places) + rng.integers(rng.choice([16, 128, 2000]), size=rng.integers(1, 7))
        damaged[spots % len(data)] = rng.choice([0, 255, 127, rng.integers(256)])
        try:
            for page in read(damaged[: rng.choice([len(data), rng.integers(len(data))], p=[0.9, 0.1])].tobytes()):
                assert page.unit != "°C" or not (page.pixels < -273.16).any()
        except InputError as error:
            yield error


def is_our_own(error):
    """Or a decoder's refusal of the picture, and not a slip that was only caught."""
    cause = error.__cause__
    return isinstance(cause, InputError | OSError | SyntaxError)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "data",
    [*RECORDINGS.values(), *IN_COUNTS.values(), made.flir_jpeg(encoding="png"), *(d for d, _ in IN_CELSIUS.values())],
    ids=range(22),
)
def test_a_fuzzed_file_gives_readings_or_a_clear_error_in_little_memory(read, data):
    tracemalloc.start()
    errors = list(fuzz(data, read, 40))
    assert (tracemalloc.get_traced_memory()[1], tracemalloc.stop())[0] < 100e6
    assert 0 < len(errors) < 40
    assert [error for error in errors if not is_our_own(error)] == []


# Frames, rows and columns, the unit, and the minimum, mean and maximum.
REAL = {
    "flir_two_frames.seq": ((2, 480, 640), "°C", 18.605, 22.377, 38.230),
    "flir_cut_short.csq": ((7, 768, 1024), "°C", 15.691, 22.546, 35.415),
    "flir_frame.fff": ((1, 240, 320), "°C", 22.943, 23.577, 29.497),
    "flir_t640.jpg": ((1, 480, 640), "°C", 25.448, 36.873, 97.701),
    "flir_t630_plants.jpg": ((1, 480, 640), "°C", 19.373, 23.068, 24.258),
    "infiray_c200.irg": ((1, 256, 192), "°C", 25.850, 37.871, 49.225),
    "infiray_p2pro.jpg": ((1, 256, 192), "°C", 24.163, 24.996, 27.725),
    "topdon_tc001.raw": ((1, 192, 256), "°C", 16.038, 26.475, 44.538),
    "hti_ht04d.jpg": ((1, 160, 120), "°C", 13.3, 17.050, 27.9),
    "testo_871.BMT": ((1, 180, 240), "counts", 7383, 7527.772, 8719),
    "infratec_variocam.irb": ((1, 480, 640), "°C", 23.435, 24.777, 38.168),
    "ironbow_with_text.jpeg": ((1, 160, 120), "counts", 5046, 5148.323, 5344),
}


@pytest.mark.parametrize("name", REAL)
def test_a_real_file_gives_its_known_readings_and_survives_fuzzing(shared, read, name):
    path, (shape, unit, *statistics) = shared / "data/camera_files" / name, REAL[name]
    pages = read_pages(path)
    values = np.array([page.pixels[..., 0] for page in pages], float)
    assert (values.shape, pages[0].unit) == (shape, unit)
    np.testing.assert_allclose([values.min(), values.mean(), values.max()], statistics, rtol=0, atol=0.001)
    assert all(map(is_our_own, fuzz(path.read_bytes(), lambda data: read(data)[:1], 10)))


@pytest.mark.parametrize("name", ["user_files/flir_c2_panel.jpg", "camera_files/infiray_p2pro.jpg"])
def test_a_real_portrait_photo_is_reddest_where_it_is_warmest(shared, name):
    celsius = read_pages(shared / "data" / name)[0].pixels[..., 0]
    shown = np.asarray(Image.open(shared / "data" / name).getchannel("R").resize(celsius.shape[::-1]))
    assert len(celsius) > celsius.shape[1]
    upright, upside_down = (np.corrcoef(celsius.ravel()[::step], shown.ravel())[0, 1] for step in (1, -1))
    assert upright > max(upside_down, 0.5)


def test_the_sunflower_reads_as_its_makers_own_export(shared):
    folder = shared / "data/user_files"
    export = np.loadtxt(folder / "sunflower_flir_tools.csv", delimiter=",", encoding="utf-8-sig")
    np.testing.assert_allclose(read_pages(folder / "sunflower_flir_e40bx.jpg")[0].pixels[..., 0], export, atol=0.01)


def test_a_gif_keeps_its_frames_and_their_times(cli, tmp_path):
    frames = [Image.fromarray(picture(24, 32, seed)) for seed in range(3)]
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:], duration=[100, 200, 300], loop=0)
    cli("upscale", tmp_path / "a.gif").succeeded()
    with Image.open(io.BytesIO((tmp_path / "a_x2.gif").read_bytes())) as result:
        for index, frame in enumerate(frames):
            result.seek(index)
            assert result.info["duration"] == 100 * (index + 1)
            np.testing.assert_allclose(block_means(np.asarray(result.convert("L")), 2), frame, atol=1)
    cli("upscale", save(tmp_path / "b.png", picture(24, 32, channels=3)), "--out", tmp_path / "b.gif").refused(
        "colours"
    )
