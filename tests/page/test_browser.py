"""Whole tasks in Chromium. The numbers on the page are checked against those in the files."""

import re
import zipfile

import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect
from scipy import ndimage

from tests.helpers import block_means, picture, save, texture


def add(page, *paths):
    page.set_input_files("#file-picker", paths)
    expect(page.locator(".file[data-status=done] [aria-current=true]")).to_contain_text(paths[0].name)
    wait_for_result(page)


def wait_for_result(page, scale=2):
    expect(page.locator("#after-caption:visible")).to_contain_text(f"×{scale}")


def figures(text):
    return [float(figure) for figure in re.findall(r"-?\d+\.\d+", text.replace("−", "-"))]


def reading(page, name, side="measured"):
    row = page.locator("#readings:visible tbody", has_text=name).locator(f".{side}")
    expect(row).to_contain_text(re.compile(r"\d"))
    return figures(row.inner_text())


def ends(values):
    """To the page's two decimals, and the three of a camera maker's export."""
    return pytest.approx([values.min(), values.mean(), values.max()], abs=0.007)


def on_screen(page, shape, x, y):
    """Where a fitted picture shows this place."""
    stage = page.locator("#canvas").bounding_box()
    zoom = min((stage["width"] - 28) / shape[1], (stage["height"] - 28) / shape[0])
    middle = stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2
    return middle[0] + (x - shape[1] / 2) * zoom, middle[1] + (y - shape[0] / 2) * zoom


def saved(page, what):
    page.click("#save")
    with page.expect_download() as coming:
        page.click(f"#save-{what}")
    return coming.value


def test_an_inspector_reads_a_flir_photo_changes_its_settings_and_saves(page, shared, cli, tmp_path):
    photo = shared / "data/user_files/sunflower_flir_e40bx.jpg"
    celsius = np.loadtxt(photo.with_name("sunflower_flir_tools.csv"), delimiter=",", encoding="utf-8-sig")
    add(page, photo)
    assert reading(page, "Whole picture") == ends(celsius)
    larger = tifffile.imread(saved(page, "result").path())

    page.mouse.move(*on_screen(page, celsius.shape, 120.75, 30.25))
    expect(page.locator("#readout")).to_contain_text(re.compile("Measured.*°C.*Estimate≈.*°C.*x 120, y 30"))
    under_pointer = figures(page.inner_text("#readout"))
    assert under_pointer == pytest.approx([celsius[30, 120], larger[60, 241]], abs=0.007)

    page.get_by_role("radio", name="Box").check()
    page.mouse.move(*on_screen(page, celsius.shape, 20.5, 40.5))
    page.mouse.down()
    page.mouse.move(*on_screen(page, celsius.shape, 59.5, 69.5), steps=2)
    page.mouse.up()
    expect(page.locator("#readings")).to_contain_text("40 × 30")
    assert reading(page, "Box 1") == ends(celsius[40:70, 20:60])
    assert reading(page, "Box 1", "estimate") == ends(larger[80:140, 40:120])
    page.click("#hottest")
    y, x = np.unravel_index(celsius.argmax(), celsius.shape)
    expect(page.locator("#readings")).to_contain_text(f"Hottestx {x}, y {y}")

    page.get_by_role("radio", name="°F").check()
    page.get_by_role("radio", name="Lava").check()
    assert reading(page, "Box 1") == ends(celsius[40:70, 20:60] * 1.8 + 32)
    page.fill("[name=emissivity]", "5")
    page.keyboard.press("Enter")
    expect(page.locator("#condition-error")).to_have_text("Emissivity is 5; use 0.01 to 1.")
    page.fill("[name=emissivity]", "0.8")
    page.keyboard.press("Enter")
    expect(page.locator("#conditions")).to_contain_text("was")
    page.get_by_role("radio", name="×3").check()
    wait_for_result(page, 3)
    page.get_by_role("radio", name="K", exact=True).check()
    download = saved(page, "result")
    cli("upscale", photo, f"--out={tmp_path}", "--scale=3", "--emissivity=0.8", "--unit=K").succeeded()
    assert download.path().read_bytes() == (tmp_path / download.suggested_filename).read_bytes()

    page.reload()
    wait_for_result(page, 3)
    expect(page.get_by_role("radio", name="Lava")).to_be_checked()
    assert reading(page, "Box 1") == ends(block_means(tifffile.imread(download.path()), 3)[40:70, 20:60])
    assert saved(page, "report").path().read_bytes().startswith(b"\x89PNG")


def test_the_synthetic_scene_by_keyboard_in_a_narrow_window(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("#sample").press("Enter")
    wait_for_result(page)
    expect(page.locator("#remarks")).to_contain_text("made up")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    celsius = block_means(tifffile.imread(saved(page, "result").path()), 2)
    for key in ("s", "Shift+ArrowRight", "Shift+ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#readings")).to_contain_text("Spot 1x 106, y 62")
    page.locator(".marker").press("ArrowLeft")
    expect(page.locator("#readings")).to_contain_text("Spot 1x 105, y 62")
    assert reading(page, "Spot 1") == pytest.approx([celsius[62, 105]], abs=0.006)
    page.keyboard.press("Delete")
    expect(page.locator(".marker")).to_have_count(0)


def test_the_picture_shows_each_value_in_its_colour_on_both_sides(page, tmp_path):
    values = np.float32(10 + 20 * texture(12, 16))
    add(page, save(tmp_path / "a.tif", values))
    larger = tifffile.imread(saved(page, "result").path())
    page.get_by_role("radio", name="White hot").check()
    for field, value in (("#low", "5"), ("#high", "45")):
        page.fill(field, value)
        page.keyboard.press("Enter")
    read = """async ([x, y]) => {
        await new Promise(requestAnimationFrame);
        const { left, top } = canvas.getBoundingClientRect();
        return canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data[0];
    }"""
    for x, y, value in ((2.25, 3.75, values[3, 2]), (13.75, 8.25, larger[16, 27])):
        assert page.evaluate(read, on_screen(page, values.shape, x, y)) == round((value - 5) / 40 * 255)


def test_a_folder_goes_on_past_a_failure_and_is_saved_as_the_command_writes_it(page, cli, tmp_path):
    folder, odd = tmp_path / "flight", "<img src=x onerror=throw(1)>.png"
    save(folder / odd, picture(20, 24, channels=3))
    save(folder / "day 2/b.tif", (8000 + 99 * texture(20, 24)).astype(np.uint16))
    (folder / "a.png").write_bytes(b"\x89PNG and no more")
    (folder / "notes.txt").write_text("We flew at noon.")
    page.set_input_files("#folder-picker", folder)
    expect(page.locator("#batch-words")).to_have_text("2 of 3 done, 1 failed")
    expect(page.locator(".file", has_text="notes.txt")).to_contain_text("Passed over")
    expect(page.locator(".file .name").first).to_have_text(odd)
    expect(page.locator("#remarks")).to_contain_text("no temperatures")
    expect(page.locator("#colour-bar")).to_be_hidden()
    page.locator(".file .open", has_text="a.png").click()
    expect(page.locator("#notice p")).to_have_text(re.compile(r"^flight/a\.png cannot be read"))

    assert cli("upscale", folder, f"--out={tmp_path}/out/flight").status == 1
    written = {path.relative_to(tmp_path / "out").as_posix(): path for path in (tmp_path / "out").rglob("*.*")}
    with zipfile.ZipFile(saved(page, "results").path()) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            name: path.read_bytes() for name, path in written.items()
        }
    with zipfile.ZipFile(saved(page, "reports").path()) as archive:
        assert sorted(archive.namelist()) == sorted(f"{name}.report.png" for name in written)


def test_a_long_job_is_cancelled_and_the_next_one_runs(page, server, tmp_path):
    np.save(tmp_path / "long.npy", np.tile(picture(64, 64), (3000, 1, 1)))
    page.set_input_files("#file-picker", tmp_path / "long.npy")
    expect(page.locator("#notice")).to_contain_text("Upscaling")
    expect(page.locator("#readings")).to_be_visible()
    page.click("#cancel")
    expect(page.locator("#batch-words")).to_have_text("0 of 1 done, 1 cancelled")
    add(page, save(tmp_path / "short.tif", np.float32(texture(8, 9))))
    assert not list(server.folder.rglob("long_x2*"))


@pytest.mark.parametrize("as_recording", [True, False])
def test_frames_are_stepped_through_and_merged_as_the_command_does(page, cli, tmp_path, as_recording):
    scene = 20 + 9 * texture(80, 96)
    shifts = [(0, 0), (1, 0), (0, 1), (1, 1)]
    frames = np.float32([block_means(ndimage.shift(scene, shift, mode="reflect"), 2) for shift in shifts])
    if as_recording:
        add(page, *(sources := [save(tmp_path / "all.tif", frames, photometric="minisblack")]))
        page.click("#next")
        expect(page.locator("#frame-words")).to_have_text("Frame 2 of 4")
    else:
        add(page, *(sources := [save(tmp_path / f"{n}.tif", frame) for n, frame in enumerate(frames)]))
        expect(page.locator("#batch-words")).to_have_text("4 of 4 done")
        page.locator(".file .open", has_text="1.tif").click()
        expect(page.locator("#about")).to_contain_text("1_x2.tif")
    assert reading(page, "Whole picture") == ends(frames[1])
    page.click("#merge")
    page.get_by_role("button", name="Merge 4 frames").click()
    expect(page.locator("#remarks")).to_contain_text("Used 4 of 4 frames")
    download = saved(page, "result")
    cli("merge", *sources, "--reference=2").succeeded()
    assert download.path().read_bytes() == (tmp_path / download.suggested_filename).read_bytes()
    assert reading(page, "Whole picture") == ends(frames[1])
    assert reading(page, "Whole picture", "estimate") == ends(tifffile.imread(download.path()))
