"""Video as a stream of planes (luma and chroma, or grey), through PyAV.

Frames stay in their own colour space, so nothing drifts in a round trip through RGB.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from jsr.errors import InputError
from jsr.io.raster import check_size

# Each suffix's name in FFmpeg. Naming the container also stops a playlist from opening other files or addresses.
CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm", ".avi": "avi"}
CONTAINERS |= {".wmv": "asf", ".asf": "asf", ".mts": "mpegts", ".m2ts": "mpegts", ".ts": "mpegts"}
_MAGIC = {
    ".mov": rb".{4}(ftypqt|moov|mdat|wide)",
    ".mp4": rb".{4}ftyp(?!hei|mif|avif|crx|M4A)",
    ".webm": rb"\x1aE\xdf\xa3.{0,60}webm",
    ".mkv": rb"\x1aE\xdf\xa3",
    ".avi": rb"RIFF.{4}AVI ",
    ".wmv": rb"0&\xb2u",
    ".mts": rb"G.{187}G.{187}G|.{4}G.{191}G.{191}G",
}
_PLANAR = re.compile(r"(gray|gbrp|yuvj?4\d\dp)(\d\dle)?")
_H264 = ("libx264", {"crf": "12", "preset": "fast"})
_VP9 = ("libvpx-vp9", {"crf": "12", "b": "0", "cpu-used": "4"})
_LIMITED_RANGE, _BT601 = 1, 5  # FFmpeg's numbers.
_LONGEST_SIDE = 16_384

type Planes = list[np.ndarray]


def suffix_by_content(head: bytes) -> str | None:
    return next((suffix for suffix, magic in _MAGIC.items() if re.match(magic, head, re.DOTALL)), None)


def read_frames(path: Path) -> Iterator[Planes]:
    with _open(path) as (source, stream):
        for frame in source.decode(stream):
            yield _planes(_planar(frame))


def is_lossy(path: Path) -> bool:
    with _open(path) as (_, stream):
        return bool(stream.codec_context.codec.lossy)


def is_cut_short(path: Path) -> bool:
    """Whether the file ends well before its header says. FFmpeg reads such a file without complaint."""
    with _open(path) as (source, stream):
        packets = [(p.stream.index, p.pts, p.duration, p.time_base) for p in source.demux() if p.size]
        if source.format.name == "avi":  # Its duration is worked out from what is left.
            return sum(index == stream.index for index, *_ in packets) < 0.9 * stream.frames
        end = max(((pts or 0) + (duration or 0)) * unit for _, pts, duration, unit in packets)
        return end < (source.duration or 0) / _av().time_base - 1


def rewrite(path: Path, out: Path, scale: int, change: Callable[[Planes], Planes]) -> None:
    """Write `change` of each frame, `scale` times larger, with the same timing, rotation and sound."""
    container = CONTAINERS[out.suffix.lower()]
    with _open(path) as (source, stream):
        first = _planar(next(source.decode(stream)))
        # MP4 would round the video's start to milliseconds.
        options = {"movie_timescale": str(stream.time_base.denominator)} if container in ("mp4", "mov") else {}
    with _open(path) as (source, stream), _av().open(str(out), "w", container, container_options=options) as target:
        encoder = _add_video(target, stream, first, scale, container)
        context = encoder.codec_context
        sounds = {sound.index: _add_sound(target, sound, out.suffix) for sound in source.streams.audio}
        target.metadata.update(source.metadata)
        duration = round(1 / (context.framerate * stream.time_base))
        previous: int | None = None
        durations: dict[int | None, int] = {}

        def encode(frame: Any) -> None:
            for packet in encoder.encode(frame):
                if packet.time_base == stream.time_base:
                    packet.duration = durations.pop(packet.pts, packet.duration)
                target.mux(packet)

        for packet in source.demux(stream, *source.streams.audio):
            if packet.stream.index in sounds:
                if packet.size:
                    packet.stream = sounds[packet.stream.index]
                    target.mux(packet)
                continue
            for frame in packet.decode():
                if (frame.width, frame.height) != (first.width, first.height):
                    raise InputError("its frames change size")
                larger = _av().VideoFrame(context.width, context.height, first.format.name)
                for plane, values in zip(_planes(larger), change(_planes(_planar(frame))), strict=True):
                    plane[:] = values[: plane.shape[0], : plane.shape[1]].clip(0, 2 ** _bits(first) - 1)
                # AVI stores no times, only an order, and its guessed ones go backwards where frames are reordered.
                if frame.pts is None or (source.format.name == "avi" and stream.codec_context.has_b_frames):
                    frame.pts = 0 if previous is None else previous + duration
                previous = frame.pts if previous is None else max(frame.pts, previous + 1)
                larger.color_range, larger.colorspace = first.color_range, first.colorspace
                larger.pts, larger.time_base = previous, stream.time_base
                durations[previous] = frame.duration or duration
                encode(larger.reformat(format=context.pix_fmt, dst_color_range=context.color_range))
        encode(None)


def _av() -> Any:
    try:
        import av
    except ImportError:
        raise InputError('video needs PyAV; install jsr with its video extra, or run "pip install av"') from None
    return av


@contextlib.contextmanager
def _open(path: Path) -> Iterator[tuple[Any, Any]]:
    with path.open("rb") as file:
        if not (suffix := suffix_by_content(file.read(512))):
            raise InputError("its content is not a video that jsr reads")
        file.seek(0)
        with _av().open(file, "r", format=CONTAINERS[suffix]) as source:
            if not source.streams.video:
                raise InputError("it holds no video")
            stream = source.streams.best("video")
            check_size(stream.codec_context.height, stream.codec_context.width)
            yield source, stream


def _bits(frame: Any) -> int:
    return frame.format.components[0].bits


def _planar(frame: Any) -> Any:
    kind = frame.format
    if _PLANAR.fullmatch(kind.name):
        return frame
    if "f32" in kind.name or any(component.is_alpha for component in kind.components if not kind.has_palette):
        raise InputError(f"its {kind.name} pixels are floats or have transparency, which jsr cannot write as video")
    family = "gbrp" if kind.is_rgb or kind.has_palette else "gray" if len(kind.components) == 1 else "yuv444p"
    return frame.reformat(format=family + ("16le" if _bits(frame) > 8 else ""))


def _planes(frame: Any) -> Planes:
    """Views of the frame's memory, without each row's padding."""
    dtype = np.dtype("<u2" if _bits(frame) > 8 else "u1")
    return [np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]


def _choose_codec(stream: Any, first: Any, scale: int, container: str) -> tuple[str, dict[str, str], str]:
    """The codec, its options and its pixels. Measurements and lossless video stay lossless; the rest nearly so."""
    kind = first.format.name
    deep = _bits(first) > 10 or kind.startswith("gray1")
    if container in ("matroska", "avi", "mov") and (deep or not stream.codec_context.codec.lossy):
        return "ffv1", {"level": "3"}, "bgr0" if kind == "gbrp" else kind.replace("yuvj", "yuv")
    if deep:
        raise InputError(f"{container} cannot hold its {_bits(first)}-bit values; write .mkv")
    if container in ("avi", "asf"):  # They store no presentation times, which H.264 needs.
        if _bits(first) > 8:
            raise InputError(f"{container} cannot hold its {_bits(first)}-bit values; write .mkv")
        return "mpeg4" if container == "avi" else "msmpeg4", {"qmin": "2", "qmax": "2"}, "yuv420p"
    codec, options = _VP9 if container == "webm" else _H264
    supported = [supported.name for supported in _av().Codec(codec, "w").video_formats]
    halved_odd = (first.width * scale % 2 or first.height * scale % 2) and "444" not in kind  # Chroma needs even sides.
    return codec, options, kind if kind in supported and not halved_odd else "yuv444p" + "10le" * (_bits(first) > 8)


def _add_video(target: Any, stream: Any, first: Any, scale: int, container: str) -> Any:
    width, height = first.width * scale, first.height * scale
    if max(width, height) > _LONGEST_SIDE:
        raise InputError(f"it would be {width}×{height}, and the limit for video is {_LONGEST_SIDE} a side")
    codec, options, pixels = _choose_codec(stream, first, scale, container)
    encoder = target.add_stream(codec, rate=stream.guessed_rate or stream.average_rate or 25, options=options)
    context = encoder.codec_context
    context.width, context.height, context.pix_fmt = width, height, pixels
    time_base = stream.time_base
    if container == "avi":  # It counts whole frames, in a unit that MPEG-4 stores in 16 bits.
        time_base = 1 / Fraction(context.framerate.numerator, context.framerate.denominator).limit_denominator(1001)
    encoder.time_base = context.time_base = time_base
    if codec.endswith("mpeg4") or (first.format.is_rgb and pixels.startswith("yuv")):
        context.color_range, context.colorspace = _LIMITED_RANGE, _BT601
    else:
        context.color_range, context.colorspace = first.color_range, first.colorspace
    context.color_primaries, context.color_trc = first.color_primaries, first.color_trc
    if stream.sample_aspect_ratio:
        context.sample_aspect_ratio = stream.sample_aspect_ratio
    if first.rotation:
        encoder.set_display_rotation(first.rotation)
    return encoder


def _add_sound(target: Any, sound: Any, suffix: str) -> Any:
    try:
        return target.add_stream_from_template(sound, opaque=True)
    except ValueError:
        raise InputError(f"{suffix} cannot hold its {sound.codec_context.name} sound; write .mkv") from None
