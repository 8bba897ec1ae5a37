"""Image sets from tensorflow-datasets, downloaded, prepared and read without TensorFlow."""

import contextlib
import functools
import glob
import io
import logging
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import imagecodecs
import numpy as np

from jsr.config import TFDS
from jsr.errors import InputError, require

_SPLITS = {"train": ("train",), "val": ("validation", "test"), "test": ("test", "validation")}
_USE_A_FOLDER = "To use images that you already have, give their folder in its place (--config.data.train=FOLDER)."


class ImageSet(NamedTuple):
    name: str
    size: int
    read: Callable[[int], tuple[np.ndarray, np.ndarray | None]]  # To (h, w, c) arrays: HR, and LR if the set has it.
    folder: Path


def open_set(source: str, scale: int, role: str, say: Callable[[str], None]) -> ImageSet:
    """`tfds:NAME[/CONFIG][:VERSION][@SPLIT]`. Without a split, `role` picks the usual one."""
    try:
        require(source, "tfds", "array_record", "tensorflow_datasets")
    except InputError as error:
        raise InputError(f"{error} {_USE_A_FOLDER}") from None
    import tensorflow_datasets as tfds  # Slow, and an extra.

    name, _, split = source[len(TFDS) :].partition("@")
    name = f"div2k/bicubic_x{scale}" if name.lower() == "div2k" else name
    try:
        with _without_advice():
            builder = tfds.builder(name)
        if builder.is_prepared() and builder.info.file_format not in tfds.core.FileFormat.with_random_access():
            builder = tfds.builder(name, data_dir=builder.data_dir_root / "array_record")  # Beside the TFRecords.
        features = _image_features(builder.info.features, tfds.features.Image)
        if not builder.is_prepared():
            _prepare(builder, source, say)
        split = split or next((usual for usual in _SPLITS[role] if usual in builder.info.splits), "")
        if not split:
            raise InputError(f"it has no {_SPLITS[role][0]} split; add one of @{', @'.join(builder.info.splits)}")
        examples = builder.as_data_source(split, decoders={key: tfds.decode.SkipDecoding() for key in features})
    except Exception as error:  # TFDS, its builders and its downloader raise every kind.
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(". ")
        raise InputError(f"{source} cannot be loaded: {cause[:300]}. {_USE_A_FOLDER}") from error
    lock = threading.Lock()

    def read(index: int) -> tuple[np.ndarray, np.ndarray | None]:
        with lock:
            example = examples[index]
        hr, *lr = (_decode(example[key], builder.info.features[key].np_dtype) for key in features)
        return hr, lr[0] if lr else None

    return ImageSet(f"{TFDS}{name}@{split}", len(examples), read, Path(builder.data_dir))


@contextlib.contextmanager
def _without_advice() -> Iterator[None]:
    """TFDS warns of every set that is not downloaded yet."""
    with mock.patch.object(logging.getLogger("absl"), "disabled", True):
        yield


def _image_features(features: Any, kind: type) -> list[str]:
    """The HR image's name, and the LR image's if there is one."""
    images = [key for key, feature in features.items() if isinstance(feature, kind)]
    for wanted in (["hr", "lr"], ["image"], images):
        if set(wanted) <= set(images) and (len(wanted) == 1 or wanted == ["hr", "lr"]):
            return wanted
    raise InputError(f"it needs one image in each example, and has {', '.join(images) or 'none'}")


def _decode(encoded: bytes, dtype: Any) -> np.ndarray:
    image = np.atleast_3d(imagecodecs.imread(bytes(encoded), ["png", "jpeg8", "bmp", "gif"]))
    if dtype == np.float32:  # TFDS stores a float as the four bytes of an RGBA pixel.
        return image.view(np.float32)
    return image[..., : 3 if image.shape[2] >= 3 else 1]


def _prepare(builder: Any, source: str, say: Callable[[str], None]) -> None:
    import tensorflow_datasets as tfds

    say(f"{source} is not on this machine yet. Downloading {_download_size(builder)} to {builder.data_dir_root}.")
    tfds.display_progress_bar(sys.stderr.isatty())
    builder.data_dir_root.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="unpacked-", dir=builder.data_dir_root) as unpacked,
        _plain_files(),
        mock.patch("tensorflow_datasets.core.download.downloader.MAX_RETRIES", 3),  # Its 10 take minutes offline.
        contextlib.redirect_stdout(io.StringIO()),  # Its own notice gives the size as unknown.
    ):
        settings = tfds.download.DownloadConfig(extract_dir=unpacked, try_download_gcs=False)
        builder.download_and_prepare(download_config=settings, file_format="array_record")


def _download_size(builder: Any) -> str:
    """From the builder's list of checksums, which may also hold the files of its other configs."""
    sizes = {url: int(info.size) for url, info in (builder.url_infos or {}).items()}
    if wanted := getattr(builder.builder_config, "download_urls", None):
        known = all(url in sizes for url in wanted.values())
        return f"{sum(sizes[url] for url in wanted.values()) / 1e9:.3g} GB" if known else "files of unknown size"
    bound = "at most " if len(builder.BUILDER_CONFIGS) > 1 else ""
    return f"{bound}{sum(sizes.values()) / 1e9:.3g} GB" if sizes else "files of unknown size"


class _FilesOnly:
    """All that most builders want of TensorFlow is to open local files. So does TFDS, to shuffle over 1 GB."""

    io = SimpleNamespace(
        gfile=SimpleNamespace(
            GFile=open,
            copy=lambda source, target, overwrite=False: shutil.copyfile(source, target),
            exists=os.path.exists,
            glob=lambda pattern: glob.glob(os.fspath(pattern)),
            isdir=os.path.isdir,
            listdir=os.listdir,
            makedirs=functools.partial(os.makedirs, exist_ok=True),
            remove=os.remove,
            walk=os.walk,
        )
    )
    compat = SimpleNamespace(as_text=os.fsdecode)
    errors = SimpleNamespace(ResourceExhaustedError=MemoryError, UnimplementedError=NotImplementedError)

    def __getattr__(self, name: str) -> Any:
        raise ImportError(f"its builder uses tf.{name}; install tensorflow to prepare it once")


@contextlib.contextmanager
def _plain_files() -> Iterator[None]:
    from tensorflow_datasets.core.utils.lazy_imports_utils import tensorflow as lazy

    # Setting an attribute would import TensorFlow. `_module` is where the lazy import keeps its result.
    with mock.patch.dict(vars(lazy), {} if find_spec("tensorflow") else {"_module": _FilesOnly()}):
        yield
