import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from jsr.io import video
from tests.helpers import block_means, picture, texture

NTSC = Fraction(30000, 1001)


def write_video(path, frames, codec="libx264", pixels="yuv420p", sound=None, times=None, rotation=0):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=NTSC)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames[0].shape[:2], pixels
        if rotation:
            stream.set_display_rotation(rotation)
        audio = sound and file.add_stream(sound, rate=48000, layout="mono")
        for index, array in enumerate(frames):
            kind = "rgb24" if array.ndim == 3 else "gray16le" if array.itemsize == 2 else "gray"
            frame = av.VideoFrame.from_ndarray(array, kind)
            frame.pts, frame.time_base = times[index] if times else index, 1 / NTSC
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if audio:
            tone = av.AudioFrame.from_ndarray(np.sin(np.arange(9600, dtype="f4") / 9)[None] / 2, "fltp", "mono")
            tone.sample_rate, tone.pts = 48000, 0
            file.mux(audio.encode(tone) + audio.encode())
    return path


def frames_of(path, kind="rgb24"):
    with av.open(str(path)) as file:
        return np.stack([frame.to_ndarray(format=kind) for frame in file.decode(video=0)])


def timing_and_sound(path):
    with av.open(str(path)) as file:
        rate, times = file.streams.video[0].guessed_rate, sorted(round(f.time, 3) for f in file.decode(video=0))
    with av.open(str(path)) as file:
        return rate, times, [bytes(packet) for packet in file.demux(audio=0)] if file.streams.audio else None


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "sound"),
    [
        ("a.mp4", "libx264", "yuv420p", "aac"),
        ("a.MOV", "libx264", "yuv422p10le", "pcm_s16le"),
        ("a.avi", "mjpeg", "yuvj420p", "pcm_s16le"),
        ("a.avi", "rawvideo", "bgr24", None),
        ("a.mkv", "ffv1", "yuv444p", "flac"),
        ("a.webm", "libvpx-vp9", "yuv420p", "libopus"),
        ("a.wmv", "wmv2", "yuv420p", None),
        ("a.ts", "libx264", "yuv420p", None),
    ],
)
def test_a_video_keeps_its_frames_colours_rate_and_sound(cli, tmp_path, name, codec, pixels, sound):
    scenes = [np.uint8(picture(32, 32, seed)[..., None] * (0.9, 0.6, 0.4)) for seed in range(6)]
    path = write_video(tmp_path / name, scenes, codec, pixels, sound)
    cli("upscale", path).succeeded()
    out = tmp_path / f"a_x2{path.suffix}"
    assert timing_and_sound(out) == timing_and_sound(path)
    for before, after in zip(frames_of(path), frames_of(out), strict=True):
        assert np.abs(block_means(after, 2) - before).mean() < 4
        np.testing.assert_allclose(after.mean((0, 1)), before.mean((0, 1)), atol=1.5)


def test_uneven_timing_and_rotation_are_kept(cli, tmp_path):
    path = write_video(tmp_path / "a.mp4", [picture(32, 32)] * 5, times=[0, 1, 2, 9, 10], rotation=90)
    cli("upscale", path).succeeded()
    assert timing_and_sound(tmp_path / "a_x2.mp4")[1] == timing_and_sound(path)[1]
    with av.open(str(tmp_path / "a_x2.mp4")) as file:
        assert next(file.decode(video=0)).rotation == 90


def test_odd_sides_work_in_another_container(cli, tmp_path):
    path = write_video(tmp_path / "a.avi", [picture(21, 33)] * 2, "mjpeg", "yuvj420p")
    cli("upscale", path, "--scale=3", "--model=bicubic", "--out", tmp_path / "b.mp4").succeeded()
    assert frames_of(tmp_path / "b.mp4").shape == (2, 63, 99, 3)
    assert frames_of(tmp_path / "b.mp4").mean() == pytest.approx(frames_of(path).mean(), abs=1.5)


def test_counts_stay_lossless_and_a_still_scene_does_not_flicker_when_something_hot_passes(cli, model, tmp_path):
    frames = np.stack([(7500 + 300 * texture(32, 96)).astype(np.uint16)] * 4)
    frames[1::2, 8:24, :16] = 9000
    path = write_video(tmp_path / "a.mkv", frames, "ffv1", "gray16le")
    cli("upscale", path, "--out", tmp_path / "b.mp4").refused("16-bit", ".mkv")
    assert "measured 7500 to 9000; 4 frames; by thermal-x2" in cli("upscale", path, "--preview").succeeded()
    result = frames_of(tmp_path / "a_x2.mkv", "gray16le").astype(float)
    np.testing.assert_allclose(result.mean((1, 2)), frames.mean((1, 2)), atol=0.1)
    assert np.abs(np.diff(result[:, :, 96:], axis=0)).mean() < 0.5  # Of a scene that spans 300 counts.


def test_a_broken_video_leaves_no_file(cli, tmp_path):
    path = write_video(tmp_path / "a.mp4", [picture(32, 32)] * 3)
    path.write_bytes(path.read_bytes()[:300])
    cli("upscale", path).refused(path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "codec", "pixels"), [("a.avi", "mjpeg", "yuvj420p"), ("a.mkv", "ffv1", "gray")])
def test_a_video_that_is_cut_short_is_not_passed_off_as_whole(cli, tmp_path, name, codec, pixels):
    path = write_video(tmp_path / name, [picture(32, 32, seed) for seed in range(90)], codec, pixels)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = cli("upscale", path, "--model=bicubic")
    assert "cut short" in result.out or (result.status and str(path) in result.err)


def test_without_the_extra_the_error_says_what_to_install(cli, tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", [picture(32, 32)])
    monkeypatch.setitem(sys.modules, "av", None)
    cli("upscale", path).refused(path, "pip install av")


@pytest.mark.parametrize(("flags", "name"), [((), "bicubic"), (("--model=ldasr-x2",), "ldasr-x2")])
def test_lossy_video_gets_a_network_only_on_request(cli, tmp_path, flags, name):
    path = write_video(tmp_path / "a.mp4", np.uint8([255 * texture(32, 48)] * 2), "libx264", "gray")
    assert f"by {name})" in cli("upscale", path, *flags).succeeded()


BARS = 191 * np.array([(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)])
ROUNDING = 5  # Source, conversion and codec may miss by 2.5 levels of chroma, each worth 2. A wrong matrix gives 15.
SUFFIXES = [".mp4", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".ts"]
WEIGHTS = {1: (0.2126, 0.7152, 0.0722), 5: (0.299, 0.587, 0.114), 6: (0.299, 0.587, 0.114)}  # By FFmpeg's numbers.


def to_luma_and_chroma(matrix, full):
    """The standards' own arithmetic: a matrix and an offset."""
    luma = np.array(WEIGHTS[matrix])
    rows = [luma, (np.eye(3)[2] - luma) / (2 - 2 * luma[2]), (np.eye(3)[0] - luma) / (2 - 2 * luma[0])]
    return rows * np.array([[255]] * 3 if full else [[219], [224], [224]]) / 255, np.array(
        [0 if full else 16, 128, 128]
    )


def write_bars(path, codec, width, matrix, full):
    weights, offset = to_luma_and_chroma(matrix or 5, full)
    planes = np.uint8((BARS @ weights.T + offset).round()).T[:, None].repeat(16, 1).repeat(width // 8, 2)
    with av.open(str(path), "w") as file:
        file.metadata["comment"] = "North roof"
        stream = file.add_stream(codec, rate=25, options={"crf": "1"} if codec == "libx264" else {})
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = width, 16, "yuv444p"
        if matrix:
            context.colorspace, context.color_range = matrix, 1 + full
        file.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv444p")) + stream.encode())
    return path


def played(path):
    """The bars' colours in a player, which goes by the size where no matrix is declared; and the file's text."""
    with av.open(str(path), format=video.CONTAINERS[path.suffix]) as file:
        frame, text = next(file.decode(video=0)), " ".join(file.metadata.values())
    if frame.format.is_rgb:
        return frame.to_ndarray(format="rgb24")[8, frame.width // 16 :: frame.width // 8], text
    lines = [np.frombuffer(plane, np.uint8)[: plane.width] for plane in frame.planes]
    values = np.array([line[(np.arange(1, 16, 2) * len(line)) // 16] for line in lines]).T
    guess = 1 if frame.width >= 1280 else 5
    weights, offset = to_luma_and_chroma(guess if frame.colorspace == 2 else frame.colorspace, frame.color_range == 2)
    return (values - offset) @ np.linalg.inv(weights).T, text


@pytest.mark.parametrize("width", [128, 640])
@pytest.mark.parametrize(
    ("codec", "matrix", "full"),
    [("libx264", 1, False), ("libx264", 1, True), ("libx264", None, False), ("ffv1", 1, False), ("ffv1", 5, True)],
)
def test_colours_and_comments_survive_in_every_container(tmp_path, codec, matrix, full, width):
    path = write_bars(tmp_path / "a.mkv", codec, width, matrix, full)
    for suffix in SUFFIXES:
        video.rewrite(path, tmp_path / f"b{suffix}", 2, lambda planes: [np.kron(p, [[1, 1]] * 2) for p in planes], "×2")
        colours, text = played(tmp_path / f"b{suffix}")
        np.testing.assert_allclose(colours, BARS, atol=ROUNDING, err_msg=suffix)
        assert suffix == ".ts" or "North roof\n×2" in text


@pytest.mark.parametrize("suffix", [".avi", ".wmv"])
def test_bt709_colours_are_the_same_in_avi_and_wmv(cli, tmp_path, suffix):
    path = write_bars(tmp_path / "a.mp4", "libx264", 128, 1, False)
    cli("upscale", path, "--out", tmp_path / f"b{suffix}").succeeded()
    np.testing.assert_allclose(played(tmp_path / f"b{suffix}")[0], BARS, atol=ROUNDING)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("size", [(16, 128), (17, 1281)])
def test_pictures_become_a_video_of_any_size(tmp_path, suffix, size):
    frame = np.uint8(BARS[np.arange(size[1]) * 8 // size[1]])[None].repeat(size[0], 0)
    video.write(path := tmp_path / f"a{suffix}", (frame for _ in range(9)), 8.7, "×2")
    np.testing.assert_allclose(played(path)[0], BARS, atol=ROUNDING)
    assert frames_of(path).shape == (9, *size, 3)
    assert np.ptp(timing_and_sound(path)[1]) == pytest.approx(8 / 8.7, abs=0.002)


def test_counts_stay_lossless_in_mov(tmp_path):
    frames = np.uint16([7500 + 300 * texture(32, 48)] * 2)
    video.rewrite(write_video(tmp_path / "a.mkv", frames, "ffv1", "gray16le"), tmp_path / "b.mov", 1, list)
    np.testing.assert_array_equal(frames_of(tmp_path / "b.mov", "gray16le"), frames)
