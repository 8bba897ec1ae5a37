import statistics

import jax
import numpy as np
import pytest

import jsr
from benchmarks import absent_gpus, compile_gpu, fused, gpu, pictures, precision, run, thermometry
from benchmarks.timing import Job, interleaved
from jsr import runtime
from jsr.backends.triton import tuning
from jsr.backends.verifying import SHIPPED
from jsr.cli.main import main
from jsr.data.sources import read_frames
from tests.helpers import TINY, picture, save


def test_contestants_take_turns(monkeypatch):
    monkeypatch.setattr("benchmarks.timing._LEAST_SECONDS_A_TURN", 1e-12)
    calls = []
    interleaved({name: Job(lambda name=name: calls.append(name)) for name in "ab"}, rounds=3)
    assert "".join(calls) == "aabb" + "ab" * 3


def test_the_command_reports_a_ratio_for_each_job(capsys, monkeypatch):
    monkeypatch.setattr(run, "product_rate", lambda dtype: 1.0)
    small = [f"{key}={value}" for key, value in TINY.items()]
    run.main(["--peers", "eager", "--sizes", "24x16", "--rounds=1", "--networks", "ldasr", "--set", *small])
    rows = [line for line in capsys.readouterr().out.splitlines() if line.endswith("× |")]
    assert [row.split(" | ")[0] for row in rows] == ["| ldasr step, 4 patches", "| ldasr upscale 24×16"]


def test_every_part_for_a_gpu_is_a_command_that_its_program_accepts(tmp_path, monkeypatch):
    class Parsed(Exception):
        pass

    def stop(*_):
        raise Parsed

    monkeypatch.setattr(runtime, "reuse_freed_memory", stop)
    monkeypatch.setattr(tuning, "device_suits", stop)
    programs = {"jsr": main, "benchmarks.run": run.main, "benchmarks.fused": fused.main}
    for _, program, *arguments in gpu.commands(tmp_path, "frames", rehearse=False).values():
        with pytest.raises(Parsed):
            programs[program](arguments)


def test_a_part_that_fails_or_overruns_is_reported_and_its_output_kept(tmp_path, monkeypatch):
    assert gpu.run_part(["-c", "print('why'); exit(3)"], log := tmp_path / "log") == "failed with status 3"
    assert log.read_text() == "why\n"
    monkeypatch.setattr(gpu, "_SECONDS_A_PART", 0.2)
    assert "ran out of time" in gpu.run_part(["-c", "import time; time.sleep(60)"], log)


def test_launches_loops_and_branches_are_counted_in_a_compiled_program():
    def counts(function):
        return absent_gpus.count(jax.jit(function).lower(np.ones(1000, "f4")).compile().as_text())

    def turning(turns):
        return lambda x: jax.lax.fori_loop(0, turns, lambda _, x: jax.numpy.sin(x), x)

    assert counts(lambda x: x * x + 1) == (1, 8000, 0, 0, 0)
    assert counts(turning(50)).launches - counts(turning(40)).launches == 10 * 2  # The sine, and the counter.
    waiting = counts(lambda x: jax.lax.while_loop(lambda x: x[0] < 9, lambda x: x + 1, x))
    branching = counts(lambda x: jax.lax.cond(x[0] > 0, jax.numpy.sort, jax.numpy.cumsum, x))
    t4 = absent_gpus.GPUS["T4"]
    assert compile_gpu.faults(counts(turning(50)), 10**10, t4) == []
    assert compile_gpu.faults(waiting, 0, t4) == ["holds a loop of unknown length"]
    assert compile_gpu.faults(branching, 13 * 10**9, t4) == ["does not fit in 12.1 GB", "holds a conditional"]


def test_the_live_weights_get_their_cards_scores_within_four_hundredths_of_the_larger_ones(shared):
    names = ["flir_sc640_water.jpg", "flir_t440_turbine.jpg", "sunflower_flir_e40bx.jpg", "flir_i7_ducks.jpg"]
    names += ["mobotix_semicolons.csv", "geo_kelvin.tif", "../camera_files/flir_t640.jpg"]
    paths = [shared / "data/user_files" / name for name in (*names, "../camera_files/flir_t630_plants.jpg")]
    frames, live = [read_frames(path)[0] for path in paths], jsr.load("thermal-live-x2")
    row, moved = thermometry.row(live, frames).rsplit("|", 2)[:2]
    assert f"{row}|" in (SHIPPED / "thermal-live.md").read_text(encoding="utf-8").splitlines()
    assert float(moved) < 1e-13
    small, large = (
        statistics.geometric_mean(each.over_bicubic for each in thermometry.figures(model, frames))
        for model in (live, jsr.load("thermal-x2"))
    )
    assert small < large + 0.04


def test_auto_keeps_its_limits_on_a_real_frame_and_hard_scenes_over_it(shared, capsys):
    precision.main(["--models=thermal-x3", f"--frames={shared}/data/user_files/flir_sc640_water.jpg"])
    _, _, _, move, loss, *_ = capsys.readouterr().out.splitlines()[-1].split("|")
    assert float(move) < 1e-3
    assert float(loss.removesuffix("dB ")) < 0.01


def test_the_tables_of_pictures_show_what_compression_takes_and_what_a_palette_gives(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(pictures, "_HEIGHT", 96)
    monkeypatch.setattr(pictures, "_WIDTH", 128)
    pictures.main([str(save(tmp_path / "a.png", picture(100, 136)).parent)])
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines() if line]
    first = {title: cell for title, cell, *_ in reversed(rows)}
    assert float(first["Lossless"]) < float(first["JPEG of quality 50"])
    assert float(first["PNG"]) > 0
