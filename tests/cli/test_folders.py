import errno
import glob
import os
import signal
from pathlib import Path

import numpy as np
import pytest

import jsr
from tests.helpers import opened, picture, save
from tests.io import camera_files as made

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def make(*names):
    for seed, name in enumerate(names):
        save(Path(name), picture(16, 16, seed))


def times(folder="."):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("arguments", ["in", "in --out=in", "in/*", "in/* --preview", "**/*.* --out=new"])
def test_a_second_run_does_only_what_is_left(cli, arguments):
    make("in/a.png", "in/b.bmp", "in/c.tif", "in/d.jpg", "in/e.webp")
    np.savetxt("in/f.csv", picture(16, 16) / 7, delimiter=",")
    assert "6 upscaled" in cli("upscale", *arguments.split()).succeeded()
    make("in/new.png")
    before = times()
    assert "1 upscaled, 0 failed, 6 done already" in cli("upscale", *arguments.split()).succeeded()
    assert before.items() < times().items()
    assert not list(Path().rglob("*_x2_x2*"))


def test_a_pattern_that_the_shell_expands_passes_over_the_results_too(cli):
    make("a.png", "b.png")
    for _ in range(2):
        summary = cli("upscale", *sorted(Path().glob("*.png"))).succeeded()
    assert "2 done already, 2 passed over as earlier results" in summary


@pytest.mark.parametrize("out", ["b.tif", "b.csv"])
@pytest.mark.parametrize(
    "change", ["--model=ldasr-x2", "--no-keep-readings", "--unit=F", "--air=5", "--self-ensemble", ""]
)
def test_a_result_of_other_settings_or_another_input_is_neither_finished_nor_overwritten(cli, out, change):
    Path("a.fff").write_bytes(made.fff())
    cli("upscale", "a.fff", "--out", out).succeeded()
    first = Path(out).read_bytes()
    assert "done already" in cli("upscale", "a.fff", "--out", out, "--tile=32").succeeded()
    if not change:
        Path("a.fff").write_bytes(made.fff(scene=made.CELSIUS + 1))
    cli("upscale", "a.fff", "--out", out, *change.split()).refused(out, "other settings", "--overwrite")
    assert Path(out).read_bytes() == first


@pytest.mark.parametrize("out", ["b.tif", "b.png", "b.csv"])
def test_a_result_that_was_cut_short_is_not_taken_for_finished(cli, out):
    make("a.png")
    cli("upscale", "a.png", "--out", out).succeeded()
    Path(out).write_bytes(Path(out).read_bytes()[:-200])
    cli("upscale", "a.png", "--out", out).refused("--overwrite")


def test_a_stopped_job_accounts_for_every_file_and_goes_on_where_it_was(cli):
    make(*(f"in/{index}.png" for index in range(9)))
    said = []

    def stop(source, share):
        if source.name == "5.png":
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        jsr.upscale_files("in", say=said.append, progress=stop)
    assert f"{len(said) - 1} upscaled, 0 failed, {10 - len(said)} left for another run." == said[-1]
    done = len(os.listdir("in_x2"))
    assert f"{9 - done} upscaled, 0 failed, {done} done already." in cli("upscale", "in").succeeded()


def test_each_odd_entry_costs_one_line_or_just_works(cli):
    make("in/good.png", "in/~t.pgm", f"in/{'n' * 250}.png")
    os.symlink("gone.png", "in/dangling.png")
    os.symlink("self.png", "in/self.png")
    os.symlink("good.png", "in/second.png")
    os.link("in/good.png", "in/hard.png")
    os.mkfifo("in/pipe.png")
    os.mkfifo("in/pipe")
    for name in ("a.docx", "b.DOCX", "c.xyz"):
        Path("in", name).write_text("Not an image.")
    result = cli("upscale", "in")
    assert sorted(glob.glob("*", root_dir="in_x2")) == ["good_x2.png", "hard_x2.png", "second_x2.png", "~t_x2.pgm"]
    assert [Path(line.split()[1]).stem[:8] for line in result.err.splitlines()] == ["dangling", "pipe", "self", "n" * 8]
    assert result.out.endswith("4 upscaled, 4 failed, 4 passed over (2 .docx, 1 .xyz, 1 without a suffix).\n")
    os.chdir("in")
    cli("upscale", "~t.pgm").succeeded()
    cli("upscale", "pipe.png").refused("not an ordinary file")


def test_one_scene_in_two_formats_gives_two_results(cli):
    make("in/a.tif")
    Path("in/a.jpg").write_bytes(made.flir_jpeg())
    cli("upscale", "in").succeeded()
    assert [opened(Path("in_x2", name)).shape for name in ("a_x2.tif", "a_jpg_x2.tif")] == [(32, 32), (96, 128)]


def test_a_full_disk_stops_the_job_once(cli, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    make(*(f"in/{index}.png" for index in range(20)))
    monkeypatch.setattr(os, "fsync", fail)
    result = cli("upscale", "in")
    result.refused("0_x2.png", "No space left")
    assert "19 left for another run" in result.out
    assert not os.listdir("in_x2")
