import contextlib
import os

import jax
import numpy as np
import pytest

from jsr import InputError
from jsr.data import sources
from jsr.data.batches import make_batch
from jsr.training.feeds import OnDevice, Prefetched
from jsr.training.inputs import load_data
from tests.helpers import folder_of_pictures, picture, save, texture, tiny_config

KEY = np.array(jax.random.PRNGKey(3))


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tiny_config(data__train=folder_of_pictures(tmp_path / "frames"), data__device_gigabytes=5e-6)


@pytest.mark.parametrize("odd_one", [picture(30, 52, 9, 3), 1e7 + texture(26, 30)], ids=["colour", "float"])
def test_prefetched_batches_equal_those_cut_on_the_device(config, tmp_path, odd_one):
    save(tmp_path / "frames/odd.tif", odd_one)
    config = config.replace({"model.channels": 3, "augment.moda": ("cutmix",)})
    cached, plain = load_data(config, print), load_data(config.replace({"data.device_gigabytes": 1}), print)
    assert (cached.cache.is_file(), plain.cache, cached.digests) == (True, None, plain.digests)
    batch_at = jax.jit(make_batch, static_argnums=3)
    with contextlib.closing(Prefetched(cached.frames, config, jax.device_put, KEY)) as prefetched:
        for step in range(240, 270):  # Across two sets of draws.
            feeds = prefetched, OnDevice(plain.frames, config, jax.device_put)
            np.testing.assert_equal(*(jax.device_get(batch_at(feed.take(step), KEY, step, config)) for feed in feeds))


def test_frames_are_decoded_once(config, monkeypatch):
    load_data(config, print)
    read, real = [], sources.read_pages
    monkeypatch.setattr(sources, "read_pages", lambda path: read.append(path.name) or real(path))
    load_data(config, print)
    assert read == ["3.png"]  # The one that is held out.


def test_a_changed_file_is_noticed_even_with_its_old_size_and_time(config, tmp_path):
    path = save(tmp_path / "frames/0.tif", picture(40, 48, 11))
    before, status = load_data(config, print), path.stat()
    save(path, picture(40, 48, 12))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = load_data(config, print)
    np.testing.assert_array_equal(after.frames[1].hr[..., 0], picture(40, 48, 12))
    np.testing.assert_array_equal(before.frames[1].hr[..., 0], picture(40, 48, 11))  # A live run keeps its frames.
    assert len(list((tmp_path / "cache").rglob("*.bin"))) == 1


@pytest.mark.parametrize("kept", [0, 5, 3000])
def test_a_cache_that_is_cut_short_is_made_again(config, kept):
    whole = (path := load_data(config, print).cache).read_bytes()
    os.truncate(path, kept)
    assert load_data(config, print).cache.read_bytes() == whole


def test_a_bad_file_leaves_no_cache_and_a_bad_place_is_named(config, tmp_path, monkeypatch):
    (tmp_path / "frames/9.png").write_text("text")
    with pytest.raises(InputError, match=r"9\.png"):
        load_data(config, print)
    assert not list((tmp_path / "cache").rglob("*.bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "frames/9.png"))
    with pytest.raises(InputError, match=r"cannot be written: .* XDG_CACHE_HOME"):
        load_data(config, print)
