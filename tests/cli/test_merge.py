import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

import jsr
from jsr.data import synthetic
from jsr.data.bursts import Camera
from jsr.io import video
from jsr.io.images import read_pages

pytestmark = pytest.mark.usefixtures("in_empty_folder")
TRUTH = synthetic.scene(2002)[:128, :176, 0].reshape(64, 2, 88, 2).mean((1, 3))
FRAMES = Camera().shoot([TRUTH] * 6, 2).astype(np.float32)


def error(result, truth=TRUTH):
    return np.square(result - truth)[8:-8, 8:-8].mean() ** 0.5


@pytest.fixture
def photos():
    for index, frame in enumerate(FRAMES):
        tifffile.imwrite(f"{index}.tif", frame, extratags=[(272, "s", 0, f"Camera {index}", True)])
    return [f"{index}.tif" for index in range(len(FRAMES))]


def test_photos_give_the_arrays_result_with_the_references_metadata(cli, photos):
    out = cli("merge", "*.tif", "--reference=2.tif", "--preview").succeeded()
    assert "Used 6 of 6 frames" in out and "pixels from 2.tif" in out
    np.testing.assert_array_equal(tifffile.imread("2_x2.merged.tif"), jsr.merge(FRAMES, reference=2))
    assert "Camera 2" in read_pages(Path("2_x2.merged.tif"))[0].metadata.camera
    assert "a burst of 6" in cli("info", "2_x2.merged.tif").succeeded()
    assert cli("merge", "*.tif", "--reference=3", "--preview").succeeded() == out  # Its own result is no input.
    cli("merge", *photos[:4], "--reference=3").refused("2_x2.merged.tif exists", "--overwrite")


def test_a_stretch_of_a_stack_keeps_its_holes():
    frames = FRAMES.copy()
    frames[1, 5, 7] = -9999
    tifffile.imwrite("stack.tif", frames, photometric="minisblack")
    merged = jsr.merge_files("stack.tif", "out.npy", frames="2-5", nodata=-9999, scale=3)
    assert merged.account.used == [1, 2, 3, 4] and str(merged).startswith("frame 2 → out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), jsr.merge(frames[1:5], 3, nodata=-9999))


def test_a_map_keeps_its_place(cli):
    import rasterio

    place = {"crs": "EPSG:32610", "transform": rasterio.Affine(2, 0, 500, 0, -2, 900), "dtype": "float32"}
    for index, frame in enumerate(FRAMES[:3]):
        with rasterio.open(f"{index}.tif", "w", "GTiff", 44, 32, 1, **place) as file:
            file.write(frame, 1)
    cli("merge", "0.tif", "1.tif", "2.tif", "--out=out.tif").succeeded()
    with rasterio.open("out.tif") as file:
        assert file.transform == rasterio.Affine(1, 0, 500, 0, -1, 900)
        assert error(file.read(1)) < 0.9 * error(jsr.upscale(FRAMES[0]))


def test_bad_input_is_refused_before_anything_is_written(cli, photos):
    tifffile.imwrite("small.tif", FRAMES[0, 2:])
    tifffile.imwrite("other.tif", synthetic.scene(2003)[:128:4, :176:4, 0].astype(np.float32))
    before = set(Path().iterdir())
    cli("merge", *photos, "small.tif").refused("small.tif is 44×30, and 0.tif is 44×32")
    cli("merge", *photos, "other.tif").refused("other.tif shows another scene than 0.tif")
    cli("merge", *photos, "absent.tif").refused("absent.tif does not exist")
    cli("merge", "0.tif").refused("0.tif is one frame")
    cli("merge", *photos, "--reference=0").refused("--reference is 0", "from 1 to 6")
    cli("merge", *photos, "--frames=3-9").refused("--frames is 3-9", "1-6")
    cli("merge", *photos, "--out=1.tif", "--overwrite").refused("overwrite the input 1.tif")
    cli("merge", *photos, "--out=a.mp4").refused("one picture")
    cli("upscale", "0.tif", "--neighbours=2").refused("0.tif", "jsr merge")
    cli("upscale", "0.tif", "--neighbours=-1").refused("--neighbours is -1")
    assert set(Path().iterdir()) == before


def test_neighbours_help_each_frame_with_the_nearest_different_ones(cli):
    order = [0, 1, 2, 2, 2, 3, 4, 5]
    np.save("log.npy", FRAMES[order])
    cli("upscale", "log.npy", "--neighbours=1").succeeded()
    starts = [0, 0, 1, 1, 1, 2, 3, 3]
    for result, own, start in zip(np.load("log_x2.npy"), order, starts, strict=True):
        np.testing.assert_array_equal(result, jsr.merge(FRAMES[start : start + 3], reference=own - start))
    cli("upscale", "log.npy", "--neighbours=2").refused("other settings")


def test_neighbours_make_a_still_scene_flicker_less(cli):
    np.save("log.npy", Camera(shake=0, turn=0, noise=0.03).shoot([TRUTH] * 8, 2))
    for reach in (0, 2):
        cli("upscale", "log.npy", f"--neighbours={reach}", f"--out={reach}.npy").succeeded()
    alone, helped = (np.diff(np.load(f"{reach}.npy"), axis=0).std((1, 2)) for reach in (0, 2))
    assert helped.max() < 0.6 * alone.min()


def test_a_video_is_merged_and_helped(cli):
    pytest.importorskip("av")
    video.write(Path("clip.mkv"), FRAMES.round().astype(np.uint8)[..., None].repeat(3, 3), 9)
    cli("merge", "clip.mkv", "--frames=1-5").succeeded()
    for reach in (0, 2):
        cli("upscale", "clip.mkv", f"--neighbours={reach}", f"--out={reach}.mkv").succeeded()
    alone, helped = (error(video.shown_frame(Path(f"{reach}.mkv"), 0)[..., 0]) for reach in (0, 2))
    assert max(helped, error(read_pages(Path("clip_x2.merged.png"))[0].pixels[..., 0])) < alone


def test_eval_scores_a_burst_beside_its_first_frame(cli):
    Path("set").mkdir()
    tifffile.imwrite("set/a.tif", TRUTH)
    out = cli("eval", "--model=thermal-x2", "--data=set", "--burst=6", "--json=scores.json").succeeded()
    merged, single, _ = json.loads(Path("scores.json").read_text())["results"]
    assert "thermal-x2, 6 frames merged" in out and merged["psnr"] > single["psnr"] + 2
    cli("eval", "--model=thermal-x2", "--data=set", "--burst=1").refused("--burst is 1")


def test_merging_on_a_cpu_does_not_import_jax(photos):
    code = "import sys, jsr; jsr.command('merge', '0.tif', '1.tif'); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
