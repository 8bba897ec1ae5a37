"""TFDS's own builders, on small archives that are served from loopback."""

import functools
import http.server
import io
import os
import socket
import tarfile
import threading
import zipfile
from importlib.util import find_spec

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from jsr import InputError
from jsr.data import tfds as ours
from jsr.data.degradations import blur_downscale
from jsr.data.sources import open_source, read_all
from jsr.training.inputs import load_data
from tests.helpers import TINY, needs, picture, tiny_config

needs("array_record")
tfds = needs("tensorflow_datasets")
div2k = needs("tensorflow_datasets.datasets.div2k.div2k_dataset_builder")
flowers = needs("tensorflow_datasets.datasets.tf_flowers.tf_flowers_dataset_builder")

NUMBERS = {"train": (1, 2, 3), "valid": (801,)}
HIGH = {number: picture(48, 60, number, 3) for numbers in NUMBERS.values() for number in numbers}


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.requests.append(self.path)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "tfds"))  # It reads the variable only once.
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").mkdir()
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=tmp_path / "served")
    ) as s:
        s.requests, s.folder, s.address = [], tmp_path / "served", f"http://127.0.0.1:{s.server_port}/"
        threading.Thread(target=s.serve_forever, args=(0.01,), daemon=True).start()
        yield s
        s.shutdown()


def point_div2k_at(address, monkeypatch):
    urls = div2k.Builder.builder_configs["bicubic_x3"].download_urls
    for key, url in urls.items():
        monkeypatch.setitem(urls, key, address + url.rpartition("/")[2])


@pytest.fixture
def served_div2k(server, monkeypatch):
    for split, numbers in NUMBERS.items():
        high, low = f"DIV2K_{split}_HR", f"DIV2K_{split}_LR_bicubic"
        with (
            zipfile.ZipFile(server.folder / f"{high}.zip", "w") as hr,
            zipfile.ZipFile(server.folder / f"{low}_X3.zip", "w") as lr,
        ):
            for number in numbers:
                hr.writestr(f"{high}/{number:04}.png", imagecodecs.png_encode(HIGH[number]))
                lr.writestr(f"{low}/X3/{number:04}x3.png", imagecodecs.png_encode(HIGH[number][::3, ::3].copy()))
    point_div2k_at(server.address, monkeypatch)
    return server


def test_the_names_addresses_and_size_are_div2ks():
    builder = tfds.builder("div2k/bicubic_x4")
    files = ["DIV2K_train_HR", "DIV2K_train_LR_bicubic_X4", "DIV2K_valid_HR", "DIV2K_valid_LR_bicubic_X4"]
    expected = [f"https://data.vision.ee.ethz.ch/cvl/DIV2K/{name}.zip" for name in files]
    assert sorted(builder.builder_config.download_urls.values()) == expected
    assert ours._download_size(builder) == "4.26 GB"


def test_div2k_is_announced_downloaded_once_and_read_with_its_own_lr_images(served_div2k, monkeypatch):
    assert not find_spec("tensorflow")
    monkeypatch.setattr("tensorflow_datasets.core.shuffle.MAX_MEM_BUFFER_SIZE", 1)  # Spill, as the real 4 GB do.
    said = []
    pairs = read_all(open_source("tfds:div2k", 3, "", "train", say=lambda _: said.append(len(served_div2k.requests))))
    assert said == [0]
    assert {pair.hr.tobytes() for pair in pairs} == {HIGH[number].tobytes() for number in NUMBERS["train"]}
    for pair in pairs:
        np.testing.assert_array_equal(pair.lr, pair.hr[::3, ::3])

    (pair,) = read_all(open_source("tfds:div2k", 3, degradation="bd"))
    np.testing.assert_array_equal(pair.lr, blur_downscale(HIGH[801], 3))
    assert len(open_source("TFDS:DIV2K@train[:2]", 3)) == 2
    assert len(served_div2k.requests) == 4
    assert sorted(os.listdir(os.environ["TFDS_DATA_DIR"])) == ["div2k", "downloads"]


def test_the_commands_train_and_score_on_it(served_div2k, cli, tmp_path):
    settings = TINY | {"data.train": "tfds:div2k", "train.steps": 2, "data.device_gigabytes": 0}
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    assert cli("train", "--config=ldasr_fast_x3", f"--workdir={tmp_path}/run", *flags).status == 0
    assert "mean of 1" in cli("eval", f"--model={tmp_path}/run", "--data=tfds:div2k").succeeded()


def test_offline_the_error_points_to_a_folder(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_div2k_at(f"http://127.0.0.1:{closed.getsockname()[1]}/", monkeypatch)
        with pytest.raises(InputError, match=r"tfds:div2k cannot be loaded: .*--config\.data\.train=FOLDER"):
            open_source("tfds:div2k", 3)


def test_any_image_set_works_and_its_small_images_are_left_out(server, monkeypatch):
    with tarfile.open(server.folder / "flower_photos.tgz", "w:gz") as archive:
        for index, side in enumerate((40, 48, 56, 12)):
            Image.fromarray(picture(side, side, index, 3)).save(encoded := io.BytesIO(), "JPEG")
            member = tarfile.TarInfo(f"flower_photos/roses/{index}.jpg")
            member.size = encoded.tell()
            archive.addfile(member, io.BytesIO(encoded.getvalue()))
    monkeypatch.setattr(flowers, "_URL", server.address + "flower_photos.tgz")
    said = []
    data = load_data(tiny_config(data__train="tfds:tf_flowers", model__channels=3), said.append)
    assert sorted([len(frame.hr) for frame in data.frames] + [len(data.validation[0].hr)]) == [40, 48, 56]
    assert any("1 images are smaller" in line for line in said)
    with pytest.raises(InputError, match="it has no test split; add one of @train"):
        open_source("tfds:tf_flowers", 2)


@pytest.mark.parametrize(("name", "cause"), [("div3k", "not found"), ("snli", "needs one image")])
def test_a_set_that_cannot_serve_is_refused_before_any_download(name, cause):
    with pytest.raises(InputError, match=cause):
        open_source(f"tfds:{name}", 2, say=pytest.fail)
