"""Video as a stream of planes (luma and chroma, or grey), through PyAV.

Frames stay in their own colour space wherever the result can declare it, so nothing drifts in a round trip through RGB.
"""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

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
_LIMITED, _FULL = 1, 2  # FFmpeg's numbers for ranges,
_RGB, _BT709, _UNDECLARED, _BT601 = 0, 1, 2, 6  # and for matrices.
_EXACT = 0x2 | 0x2000 | 0x4000 | 0x40000  # Its scaler's flags: bilinear, with all the chroma and true rounding.
_LONGEST_SIDE = 16_384

type Planes = list[np.ndarray]


class _Colours(NamedTuple):
    matrix: int
    range: int


class _Encoding(NamedTuple):
    codec: str
    options: dict[str, str]
    pixels: str
    colours: _Colours


_AS_RGB = _Colours(_RGB, _FULL)


def suffix_by_content(head: bytes) -> str | None:
    return next((suffix for suffix, magic in _MAGIC.items() if re.match(magic, head, re.DOTALL)), None)


def read_frames(path: Path) -> Iterator[Planes]:
    with _open(path) as (source, stream):
        for frame in source.decode(stream):
            yield _planes(_planar(frame))


def shown_frame(path: Path, index: int) -> np.ndarray:
    """One frame as a player shows it, in (h, w, 3) uint8. Grey of more than 8 bits keeps its values, in (h, w, 1)."""
    return _shown(_planar(_frame_by_its_time(path, index) or _frame_by_counting(path, index)))


def shown_frames(path: Path, stretch: range) -> Iterator[np.ndarray]:
    """As `shown_frame`, in one pass."""
    with _open(path) as (source, stream):
        for frame in itertools.islice(source.decode(stream), stretch.start, stretch.stop):
            yield _shown(_planar(frame))


def _shown(frame: Any) -> np.ndarray:
    if len(frame.planes) == 1 and _bits(frame) > 8:
        pixels = _planes(frame)[0][..., None].copy()
    else:
        pixels = _converted(frame, _colours_of(frame), _Encoding("", {}, "rgb24", _AS_RGB)).to_ndarray()
    return np.rot90(pixels, round(frame.rotation / 90))


def _frame_by_its_time(path: Path, index: int) -> Any:
    """None where the container's times or its seeking cannot be trusted."""
    with _open(path) as (source, stream):
        times = [packet.pts for packet in source.demux(stream) if packet.size and not packet.is_discard]
        if source.format.name in ("avi", "mpegts") or None in times or not index < len(set(times)) == len(times):
            return None
        source.seek(wanted := sorted(times)[index], stream=stream)
        frame = next((frame for frame in source.decode(stream) if (frame.pts or 0) >= wanted), None)
        return frame if frame and frame.pts == wanted else None


def _frame_by_counting(path: Path, index: int) -> Any:
    with _open(path) as (source, stream):
        if not (frame := next(itertools.islice(source.decode(stream), index, None), None)):
            raise InputError(f"it has no frame {index + 1}")
        return frame


def is_lossy(path: Path) -> bool:
    with _open(path) as (_, stream):
        return bool(stream.codec_context.codec.lossy)


def frame_rate(path: Path) -> float:
    with _open(path) as (_, stream):
        return float(stream.guessed_rate or stream.average_rate or 25)


def is_cut_short(path: Path) -> bool:
    """Whether the file ends well before its header says. FFmpeg reads such a file without complaint."""
    with _open(path) as (source, stream):
        packets = [(p.stream.index, p.pts, p.duration, p.time_base) for p in source.demux() if p.size]
        if source.format.name == "avi":  # Its duration is worked out from what is left.
            return sum(index == stream.index for index, *_ in packets) < 0.9 * stream.frames
        end = max(((pts or 0) + (duration or 0)) * unit for _, pts, duration, unit in packets)
        return end < (source.duration or 0) / _av().time_base - 1


def rewrite(path: Path, out: Path, scale: int, change: Callable[[Planes], Planes], comment: str = "") -> None:
    """Write `change` of each frame, `scale` times larger, with the same colours, timing, rotation and sound."""
    container = CONTAINERS[out.suffix.lower()]
    with _open(path) as (source, stream):
        first = _planar(next(source.decode(stream)))
        # MP4 would round the video's start to milliseconds.
        options = {"movie_timescale": str(stream.time_base.denominator)} if container in ("mp4", "mov") else {}
    with _open(path) as (source, stream), _av().open(str(out), "w", container, container_options=options) as target:
        colours, size = _colours_of(first), (first.width * scale, first.height * scale)
        encoding = _choose_encoding(first.format, colours, size, container, stream.codec_context.codec.lossy)
        rate = stream.guessed_rate or stream.average_rate or Fraction(25)
        encoder = _add_video(target, encoding, size, rate, stream.time_base)
        context = encoder.codec_context
        context.color_primaries, context.color_trc = first.color_primaries, first.color_trc
        if stream.sample_aspect_ratio:
            context.sample_aspect_ratio = stream.sample_aspect_ratio
        if first.rotation:
            encoder.set_display_rotation(first.rotation)
        sounds = {sound.index: _add_sound(target, sound, out.suffix) for sound in source.streams.audio}
        _describe(target, source.metadata, comment)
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
                larger.pts, larger.time_base = previous, stream.time_base
                durations[previous] = frame.duration or duration
                encode(_converted(larger, colours, encoding))
        encode(None)


def write(out: Path, frames: Iterable[np.ndarray], rate: float, comment: str = "") -> None:
    """Write (h, w, 3) uint8 RGB frames, `rate` to the second."""
    container, rest = CONTAINERS[out.suffix.lower()], iter(frames)
    if (first := next(rest, None)) is None:
        raise InputError("it holds no frames")
    colours, size = _AS_RGB, (first.shape[1], first.shape[0])
    encoding = _choose_encoding(_av().VideoFormat("rgb24"), colours, size, container, lossy=True)
    step = 1 / Fraction(rate).limit_denominator(1001)
    with _av().open(str(out), "w", container) as target:
        encoder = _add_video(target, encoding, size, 1 / step, step)
        _describe(target, {}, comment)
        for index, pixels in enumerate(itertools.chain([first], rest)):
            if pixels.shape != first.shape:
                raise InputError("its frames change size")
            frame = _av().VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base, frame.duration = index, step, 1
            target.mux(encoder.encode(_converted(frame, colours, encoding)))
        target.mux(encoder.encode(None))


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


def _colours_of(frame: Any) -> _Colours:
    """What a player takes the values to mean. It guesses an undeclared matrix by the size, which we change."""
    if frame.format.is_rgb:
        return _AS_RGB
    matrix = _UNDECLARED if frame.colorspace == _RGB else frame.colorspace
    if matrix == _UNDECLARED and frame.width < 1280 and frame.height <= 576:
        matrix = _BT601
    full = frame.color_range == _FULL or frame.format.name.startswith(("yuvj", "gray"))
    return _Colours(matrix, _FULL if full else _LIMITED)


def _choose_encoding(kind: Any, colours: _Colours, size: tuple[int, int], container: str, lossy: bool) -> _Encoding:
    """Measurements and lossless video stay lossless; the rest nearly so."""
    name, bits, (width, height) = kind.name, kind.components[0].bits, size
    if max(size) > _LONGEST_SIDE:
        raise InputError(f"it would be {width}×{height}, and the limit for video is {_LONGEST_SIDE} a side")
    small = (
        width <= 704 and height <= 576
    )  # Then all players take undeclared colours for BT.601. Otherwise they differ.
    usual = _Colours(_BT601 if small else _UNDECLARED if colours.matrix == _UNDECLARED else _BT709, _LIMITED)
    deep = bits > 10 or name.startswith("gray1")
    if (deep or not lossy) and container in ("matroska", "avi"):
        # AVI declares no colours, and RGB needs none.
        guessed = colours.range == _LIMITED and colours.matrix in ((5, _BT601) if small or deep else (_UNDECLARED,))
        if container == "avi" and name.startswith("yuv") and not guessed:
            name, colours = "gbrp" + "16le" * (bits > 8), _AS_RGB
        return _Encoding("ffv1", {"level": "3"}, "bgr0" if name == "gbrp" else name.replace("yuvj", "yuv"), colours)
    if (deep or not lossy) and container == "mov" and (bits == 8 or name == "gray16le"):  # It does not take FFV1.
        pixels = {"gray": "gray", "gray16le": "gray16be"}.get(name, "rgb24")
        return _Encoding("png", {}, pixels, _AS_RGB if pixels == "rgb24" else colours)
    timeless = container in ("avi", "asf")  # They store no presentation times, so frames must not be reordered.
    if deep or (bits > 8 and (timeless or container == "webm")):
        raise InputError(f"{container} cannot hold its {bits}-bit values; write .mkv")
    if timeless and small:  # These codecs play on the oldest systems, but declare no colours.
        return _Encoding("mpeg4" if container == "avi" else "msmpeg4", {"qmin": "2", "qmax": "2"}, "yuv420p", usual)
    codec, options = _VP9 if container == "webm" else _H264
    if timeless:
        name, colours, options = "yuv420p", usual, options | {"bf": "0"}
    elif kind.is_rgb:
        name, colours = "yuv420p" if name == "rgb24" else "yuv444p" + "10le" * (bits > 8), usual
    supported = [supported.name for supported in _av().Codec(codec, "w").video_formats]
    if name not in supported or ((width % 2 or height % 2) and "444" not in name):  # Halved chroma needs even sides.
        name = "yuv444p" + "10le" * (bits > 8)
    return _Encoding(codec, options, name, colours)


def _converted(frame: Any, colours: _Colours, encoding: _Encoding) -> Any:
    frame.colorspace, frame.color_range = colours
    matrix, values = encoding.colours
    kept = matrix in (colours.matrix, _RGB)
    frame = frame.reformat(
        format=encoding.pixels,
        dst_colorspace=None if kept else "ITU709" if matrix == _BT709 else "ITU601",
        dst_color_range=values,
        interpolation=_EXACT,
    )
    frame.colorspace = matrix
    return frame


def _add_video(target: Any, encoding: _Encoding, size: tuple[int, int], rate: Fraction, time_base: Fraction) -> Any:
    encoder = target.add_stream(encoding.codec, rate=rate, options=encoding.options)
    context = encoder.codec_context
    context.width, context.height, context.pix_fmt = *size, encoding.pixels
    context.colorspace, context.color_range = encoding.colours
    if target.format.name == "avi":  # It counts whole frames, in a unit that MPEG-4 stores in 16 bits.
        time_base = 1 / Fraction(rate.numerator, rate.denominator).limit_denominator(1001)
    encoder.time_base = context.time_base = time_base
    return encoder


def _describe(target: Any, metadata: dict[str, str], comment: str) -> None:
    """Carry the source's tags over, and add to its comment."""
    comments = [text for key, text in metadata.items() if key.lower() == "comment"]
    target.metadata.update({key: text for key, text in metadata.items() if key.lower() != "comment"})
    if comment := "\n".join(filter(None, [*comments, comment])):
        target.metadata["comment"] = comment
        if target.format.name == "mpegts":  # Its only text is a channel's name, of some 240 bytes.
            target.metadata["service_name"] = comment.encode()[:230].decode(errors="ignore")


def _add_sound(target: Any, sound: Any, suffix: str) -> Any:
    try:
        return target.add_stream_from_template(sound, opaque=True)
    except ValueError:
        raise InputError(f"{suffix} cannot hold its {sound.codec_context.name} sound; write .mkv") from None
