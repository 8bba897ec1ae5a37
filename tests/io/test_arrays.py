import contextlib
import tracemalloc
import zipfile

import numpy as np
import pytest

from jsr import InputError
from jsr.io import arrays
from tests.helpers import texture

FRAMES = np.float32([20 + seed + 5 * texture(12, 16, seed) for seed in range(3)])


def values_of(pages):
    return np.stack([page.pixels[..., 0] for page in pages])


@pytest.mark.parametrize("array", [FRAMES, np.asfortranarray(FRAMES), FRAMES.astype(">f8"), FRAMES.repeat(20, 0)])
def test_a_stack_is_read_and_written_whatever_its_order_and_length(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(values_of(pages := arrays.read(tmp_path / "a.npy")), array)
    arrays.write(tmp_path / "b.npy", pages)
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), array)


def test_rows_that_are_frames_are_read_as_frames_and_written_as_rows(tmp_path):
    frames = FRAMES + np.arange(16)
    np.save(tmp_path / "a.npy", frames.reshape(3, -1))
    np.testing.assert_array_equal(values_of(pages := arrays.read(tmp_path / "a.npy")), frames)
    arrays.write(tmp_path / "b.npy", pages)
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), frames.reshape(3, -1))


def test_a_stack_that_is_cut_short_gives_its_whole_frames_and_says_so(tmp_path):
    np.save(path := tmp_path / "a.npy", FRAMES)
    path.write_bytes(path.read_bytes()[:-5])
    np.testing.assert_array_equal(values_of(pages := arrays.read(path)), FRAMES[:2])
    assert "cut short after 2 of its 3 frames" in pages[0].note


@pytest.mark.parametrize(
    ("name", "save", "read", "write"),
    [("a.npy", np.save, arrays.read, arrays.write), ("a.npz", np.savez, arrays.read_archive, arrays.write_archive)],
)
def test_a_long_stack_is_not_held_in_memory(tmp_path, name, save, read, write):
    save(tmp_path / name, stack := np.zeros((100, 120, 160)))
    tracemalloc.start()
    write(tmp_path / f"b{name}", read(tmp_path / name))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < stack.nbytes / 8


def test_an_archive_keeps_its_names_and_its_other_arrays(cli, thermal_model, tmp_path):
    others = {"times": np.arange(3.0), "lens": np.eye(3), "places": np.ones((40, 2)), "camera": np.array("Lepton")}
    labels = np.uint8(FRAMES[0] > 22) * 7
    np.savez_compressed(tmp_path / "a.npz", **others, frames=FRAMES, dark=FRAMES[0], labels=labels)
    cli("upscale", tmp_path / "a.npz").succeeded()
    with np.load(tmp_path / "a_x2.npz") as result:
        assert result.files == [*others, "frames", "dark", "labels"]
        for name, array in others.items():
            np.testing.assert_array_equal(result[name], array, strict=True)
        np.testing.assert_allclose(result["frames"], [thermal_model.upscale(frame) for frame in FRAMES], atol=1e-4)
        np.testing.assert_allclose(result["dark"], result["frames"][0], atol=1e-4)
        np.testing.assert_array_equal(result["labels"], labels.repeat(2, 0).repeat(2, 1))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled.",)


def test_objects_are_never_unpickled(tmp_path):
    objects = np.full((9, 9), Trap())
    np.savez(tmp_path / "a.npz", objects=objects, frames=FRAMES)
    arrays.write_archive(tmp_path / "b.npz", arrays.read_archive(tmp_path / "a.npz"))
    with zipfile.ZipFile(tmp_path / "a.npz") as before, zipfile.ZipFile(tmp_path / "b.npz") as after:
        assert after.read("objects.npy") == before.read("objects.npy")
    np.save(tmp_path / "a.npy", objects)
    with pytest.raises(InputError, match="object"):
        arrays.read(tmp_path / "a.npy")


def test_an_archive_with_no_image_or_an_absurd_size_is_refused(tmp_path):
    np.savez(path := tmp_path / "a.npz", times=np.arange(9))
    with pytest.raises(InputError, match=r"\(times\) is an image"):
        arrays.read_archive(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("frames.npy", "")
        archive.getinfo("frames.npy").file_size = 10**12
    with pytest.raises(InputError, match="declares 1,000,000,0"):
        arrays.read_archive(path)


@pytest.mark.parametrize(
    ("name", "save", "read"), [("a.npy", np.save, arrays.read), ("a.npz", np.savez_compressed, arrays.read_archive)]
)
def test_a_fuzzed_file_gives_pages_or_a_clean_error(tmp_path, name, save, read):
    save(path := tmp_path / name, FRAMES)
    whole, rng = np.fromfile(path, np.uint8), np.random.default_rng(0)
    for _ in range(300):
        damaged = whole.copy()
        damaged[rng.integers(-100, 100, 2)] = rng.choice([*b"0129-,()' \xff\0"], 2)
        damaged[: rng.choice([len(whole), rng.integers(len(whole))], p=(0.9, 0.1))].tofile(path)
        with contextlib.suppress(InputError):
            assert sum(page.pixels.nbytes for page in read(path)) <= FRAMES.nbytes
