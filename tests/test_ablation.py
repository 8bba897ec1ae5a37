import csv
import json
import math
import signal

import numpy as np
import pytest

import jsr
from jsr import config_files, models
from jsr.ablation import tables
from jsr.ablation.tables import Arm, Table
from jsr.data.sources import open_source, read_all
from jsr.evaluation.scoring import score
from jsr.training import ablation_results as results
from jsr.training import ablation_runs as runner
from jsr.training.loop import train
from tests.helpers import TINY, TINY_LNLCN, StopAt, folder_of_pictures, picture, save, tiny_config

PARAMETERS = {  # The papers' own column.
    "fusion": [350_931, 323_299, 119_187, 349_587, 375_187, 349_587 + 32, 232_811, 146_131],
    "branches": [350_931, 323_347, 119_187, 349_587, 349_539, 324_691, 120_531, 350_883],
}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return folder_of_pictures(tmp_path_factory.mktemp("frames"), 3)


def flags(frames, lnlcn=False, **more):
    settings = TINY | {"model.blocks": 1, "model.channels": 1, "train.batch_size": 2, "scale": 2, "train.steps": 2}
    settings |= (TINY_LNLCN | {"model.groups": 1}) if lnlcn else {}
    return [f"--config.{key}={value}" for key, value in (settings | {"data.train": frames} | more).items()]


def rows_in(folder):
    return list(csv.DictReader((folder / "results.csv").read_text(encoding="utf-8").splitlines()))


# Each arm is compiled. The others run no other code, or the tests of the twins hold their gradients.
TRAINED_ARMS = {
    "amplification": [0, -1],
    "atg-steps": [0, -1],
    "augmentation": [0, -1],
    "branches": [1, 5],
    "fusion": [2, 4],
    "modules": [0, 2],
    "placement": [0, 1],
    "rivals-colour": [1, -1],
    "similarity": [1],
}


@pytest.mark.parametrize("name", config_files.stock("table"))
def test_every_table_runs_to_its_end(name, cli, frames, tmp_path):
    table = tables.load(name)
    assert len(set(table.configs(config_files.load(table.config)))) == len(table.arms)
    arms = [table.arms[index] for index in TRAINED_ARMS.get(name, range(len(table.arms)))]
    more = {"amplification": {"atg.share": 0}, "similarity": {"atg.share": 0, "model.window": 9}}.get(name, {})
    given = flags(frames, table.config.startswith("lnlcn"), **more)
    only = "--arms=" + ",".join(arm.folder for arm in arms)
    printed = cli("ablate", name, f"--workdir={tmp_path}", "--seeds=1", only, *given).succeeded()
    assert [row["arm"] for row in rows_in(tmp_path)] == [arm.name for arm in arms]
    assert all(float(row["seconds"]) > 0 and -1 <= float(row["epi"]) <= 1 for row in rows_in(tmp_path))
    assert all(0 < float(row["psnr"]) < 60 and -1 < float(row["ssim"]) <= 1 for row in rows_in(tmp_path))
    assert (tmp_path / "results.md").read_text(encoding="utf-8") in printed
    for picture_name in ("curves.png", "costs.png", "crops.png"):
        assert (tmp_path / picture_name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_arms_are_the_papers_networks(name):
    table = tables.load(name)
    assert list(map(models.count_parameters, table.configs(config_files.load(table.config)))) == PARAMETERS[name]


def test_a_users_table_resumes_skips_and_keeps_its_names_as_text(cli, frames, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "from jsr.ablation.tables import Arm, Table\n"
        "TABLE = Table('ldasr_x2', [Arm('=1+1 | $a_$', {}), Arm('../same', {'train.log_every': 1}, 40.0)])"
    )
    save(tmp_path / "test/a.png", picture(40, 48, 77))
    command = ["ablate", tmp_path / "mine.py", f"--workdir={tmp_path}/out", *flags(frames, **{"train.steps": 6})]
    with monkeypatch.context() as patch:
        patch.setattr("jsr.training.progress.Lines.progress", StopAt(2).progress)
        assert cli(*command).status == 128 + signal.SIGINT
    assert "Resuming from step 3" in cli(*command, "--seeds=1").succeeded()
    assert cli(*command, "--seeds=2").succeeded().count("Compiling") == 2
    assert "Compiling" not in cli(*command, "--seeds=2", f"--data={tmp_path}/test").succeeded()

    first, second = rows_in(tmp_path / "out")
    pairs = read_all(open_source(str(tmp_path / "test"), 2))
    scores = [score(jsr.load(tmp_path / f"out/same/seed_{seed}/latest.safetensors"), pairs).psnr for seed in (0, 1)]
    assert float(first["psnr"]) == float(second["psnr"]) == np.mean(scores)  # Arms share their seeds and batches.
    assert float(second["psnr_spread"]) == pytest.approx(abs(scores[0] - scores[1]) / 2**0.5)
    assert (first["arm"], second["paper_psnr"]) == ("'=1+1 | $a_$", "40.0")
    assert r"=1+1 \| \$a\_\$" in (tmp_path / "out/results.md").read_text(encoding="utf-8")
    assert r"=1+1 \textbar{} \$a\_\$ &" in (tmp_path / "out/results.tex").read_text(encoding="utf-8")
    cli(*command, "--config.train.steps=7").refused("train.steps was 6")
    cli(*command, f"--data={frames}").refused("is also a training frame")


def test_only_a_difference_inside_the_spread_is_marked():
    table = Table("", [Arm(name, {}) for name in "abcd"])
    scores = {"a": (30.0, 30.2), "b": (30.2, 30.3), "c": (30.5, 30.6), "d": (30.0, math.nan)}
    done = [
        runner.Result(runner.Run(a, tiny_config(), None), psnr, 0.9, []) for a in table.arms for psnr in scores[a.name]
    ]
    cells = [results._cells(row)[2:5:2] for row in results.summarise(table, done)]
    assert cells[1:] == [["30.250 ± 0.071", "+0.150 ≈"], ["30.550 ± 0.071", "+0.450"], ["diverged", ""]]


def test_an_arm_that_takes_over_anothers_main_phase_ends_as_it_would_alone(cli, frames, tmp_path):
    (tmp_path / "t.py").write_text(
        "from jsr.ablation.tables import Arm, Table\n"
        "TABLE = Table('lnlcn_x4', [Arm('a', {'atg.share': 0}), Arm('b', {})])"
    )
    printed = cli("ablate", tmp_path / "t.py", f"--workdir={tmp_path}", "--seeds=1", *flags(frames, True)).succeeded()
    assert "Resuming from step 2 of 4" in printed
    taken = jsr.load(tmp_path / "b/seed_0/latest.safetensors")
    train(taken.config, tmp_path / "alone")
    np.testing.assert_equal(jsr.load(tmp_path / "alone/latest.safetensors").weights, taken.weights)
    assert json.loads((tmp_path / "b/seed_0/score.json").read_text())["psnr"] == float(rows_in(tmp_path)[1]["psnr"])


def test_bad_requests_are_named(cli, tmp_path):
    cli("ablate", "optimiser", f"--workdir={tmp_path}").refused("optimizer")
    cli("ablate", "optimizer", f"--workdir={tmp_path}", "--seeds=0").refused("--seeds is 0")
    cli("ablate", "optimizer", f"--workdir={tmp_path}", "--config.optimizer.name=muon").refused("would do nothing")
    cli("ablate", "fusion", f"--workdir={tmp_path}", "--config=lnlcn_x2").refused("Plain branch only", "model.branches")
    (tmp_path / "results.csv").write_text("mine")
    cli("ablate", "optimizer", f"--workdir={tmp_path}").refused("results.csv that is not this table's")
