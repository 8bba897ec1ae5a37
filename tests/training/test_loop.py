import contextlib
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import jsr
from jsr.data.sources import open_source, read_all
from jsr.errors import DivergedError, InputError
from jsr.evaluation.scoring import score
from jsr.io.weights import read_weights
from jsr.training import loop
from jsr.training.checkpoints import Checkpoints, by_stored_name
from jsr.training.inputs import load_data
from jsr.training.loop import train
from jsr.training.monitor import Reporter
from jsr.training.other_networks import load_starting_weights
from jsr.training.state import State
from jsr.training.step import Trainer
from tests.helpers import StopAt, folder_of_pictures, picture, save, texture, tiny_config


class Scripted(Reporter):
    """Does something when a step is reported."""

    def __init__(self, step, action):
        self.step, self.action = step, action

    def progress(self, progress):
        if progress.step == self.step:
            self.action()


def steps_saved(folder):
    return sorted(int(path.name) for path in (folder / "checkpoints").iterdir() if path.name.isdigit())


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    frames = folder_of_pictures(tmp_path_factory.mktemp("frames"))
    return tiny_config(data__train=frames, train__steps=150, train__log_every=1)


@pytest.fixture(scope="module")
def unbroken(config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return folder, train(config, folder)


def test_a_run_learns_and_its_logged_score_is_what_users_get(config, unbroken):
    folder, outcome = unbroken
    held_out = load_data(config, print).validation
    best = max(row["val_psnr"] for row in outcome.history if "val_psnr" in row)
    assert score(jsr.load(folder), held_out).psnr == best
    assert best > score(jsr.load("bicubic", 2), held_out).psnr


def test_the_logs_hold_the_history_and_pictures(unbroken):
    folder, outcome = unbroken
    assert [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()] == outcome.history
    assert len(list((folder / "samples").glob("*.png"))) == 3
    data, values = next((folder / "tensorboard").iterdir()).read_bytes(), {}
    while data:  # Each record is a length, a checksum, the event and another checksum.
        size = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        values |= {(value.tag, event.step): value for value in event.summary.value}
    assert values["val/psnr", 150].simple_value == pytest.approx(outcome.history[-1]["val_psnr"])
    assert values["val/sample", 50].image.encoded_image_string.startswith(b"\x89PNG")


def test_stopping_twice_changes_no_rate_no_batch_and_no_weight(config, unbroken, tmp_path):
    handler = signal.getsignal(signal.SIGINT)
    for step, kind in ((5, signal.SIGINT), (70, signal.SIGTERM)):
        outcome = train(config, tmp_path, StopAt(step, kind))
        assert (outcome.stopped_by, steps_saved(tmp_path)[-1]) == (kind, outcome.step)
        assert jsr.load(tmp_path).scale == 2
    resumed = train(config, tmp_path)
    for key in ("step", "loss", "learning_rate", "val_psnr"):
        assert [row.get(key) for row in resumed.history] == [row.get(key) for row in unbroken[1].history]
    for name in ("best.safetensors", "latest.safetensors"):
        assert (tmp_path / name).read_bytes() == (unbroken[0] / name).read_bytes()
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_finished_run_is_left_as_it_is(config, unbroken):
    assert train(config, unbroken[0]) == unbroken[1]


def test_the_best_and_the_latest_are_kept_across_a_resume(config, tmp_path, monkeypatch):
    monkeypatch.setattr(loop._Run, "_validate", lambda self, model, step, phase: {50: 31.0, 100: 30.0, 150: 29.0}[step])
    train(config, tmp_path, StopAt(70))
    train(config, tmp_path)
    assert steps_saved(tmp_path) == [50, 100, 150]
    assert jsr.load(tmp_path).notes == {"step": 50, "val_psnr": 31.0}


def test_a_nan_stops_the_run_names_the_step_and_leaves_the_checkpoint(config, tmp_path, monkeypatch):
    real = Trainer._batch

    def with_a_nan_batch(self, state, frames):
        return real(self, state, frames._replace(origins=frames.origins + 0 / (state.step - 62)))

    monkeypatch.setattr(Trainer, "_batch", with_a_nan_batch)
    with pytest.raises(DivergedError, match=r"The loss is nan at step 63\. The checkpoint of step 50 is kept"):
        train(config, tmp_path)
    assert steps_saved(tmp_path) == [50]
    assert jsr.load(tmp_path / "latest.safetensors").notes["step"] == 50


def test_other_settings_are_refused_by_name(config, unbroken):
    with pytest.raises(InputError, match=r"train\.steps was 150 and is now 200, train\.seed was 0 and is now 1"):
        train(config.replace({"train.steps": 200, "train.seed": 1}), unbroken[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frames: save(frames / "0.png", picture(40, 48, 99)), r"0\.png changed"),
        (lambda frames: save(frames / "new.png", picture(40, 48, 99)), r"new\.png added"),
        (lambda frames: (frames / "1.png").unlink(), r"1\.png removed"),
    ],
)
def test_frames_may_move_but_not_change(config, unbroken, tmp_path, change, message):
    moved = config.replace({"data.train": shutil.copytree(config.data.train, tmp_path / "moved")})
    assert train(moved, unbroken[0]).step == 150
    change(tmp_path / "moved")
    with pytest.raises(InputError, match=message):
        train(moved, unbroken[0])


def test_a_second_live_run_is_refused(config, tmp_path):
    def intrude():
        with pytest.raises(InputError, match="in use by another live run"):
            train(config, tmp_path)
        signal.raise_signal(signal.SIGINT)

    assert train(config, tmp_path, Scripted(3, intrude)).stopped_by == signal.SIGINT


def test_a_run_whose_last_checkpoint_was_only_partly_uploaded_ends_as_an_unbroken_one(config, unbroken, tmp_path):
    folder = shutil.copytree(unbroken[0], tmp_path / "run")
    shutil.rmtree(folder / "checkpoints/150/default")
    (folder / "latest.safetensors").unlink()
    assert train(config, folder).step == 150
    assert (folder / "latest.safetensors").read_bytes() == (unbroken[0] / "latest.safetensors").read_bytes()
    assert len(list(folder.glob("checkpoints/damaged-150-*"))) == 1


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:20])])
def test_whichever_file_of_a_checkpoint_is_lost_or_cut_short_a_whole_state_is_restored(harm, tmp_path):
    def state(step):
        return State(np.int32(step), np.zeros(2, np.uint32), {"w": np.full(999, step, "f4")}, {}, (), {}, {})

    with contextlib.closing(Checkpoints(tmp_path / "whole")) as checkpoints:
        for step in (1, 2):
            checkpoints.save(state(step), 30.0)
    files = [path.relative_to(tmp_path / "whole") for path in (tmp_path / "whole/2").rglob("*") if path.is_file()]
    steps = set()
    for index, file in enumerate(files):
        harm((folder := shutil.copytree(tmp_path / "whole", tmp_path / str(index))) / file)
        with contextlib.closing(Checkpoints(folder)) as checkpoints:
            restored = checkpoints.restore(state)
            np.testing.assert_equal(restored, state(restored.step))
            steps.add(int(restored.step))
            checkpoints.save(state(restored.step + 1), 31.0)
    assert steps == {1, 2}


def test_when_no_checkpoint_opens_the_last_is_named_and_none_is_moved(config, unbroken, tmp_path):
    folder = shutil.copytree(unbroken[0], tmp_path / "run")
    for arrays in folder.glob("checkpoints/*/default"):
        shutil.rmtree(arrays)
    with pytest.raises(InputError, match="150 is damaged"):
        train(config, folder)
    assert steps_saved(folder) == steps_saved(unbroken[0])


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("ldasr_x2", {"0-count", "0-mu-*", "0-nu-*", "2-count"}),
        (
            "ldasr_fast_x2",
            {
                *(
                    f"1-inner_states-muon-inner_state-{name}"
                    for name in ("0-count", "0-mu-*", "0-ns_coeffs", "3-count")
                ),
                *(f"1-inner_states-adam-inner_state-{name}" for name in ("0-count", "2-count")),
            },
        ),
    ],
)
def test_checkpoints_keep_their_stored_names(recipe, expected):
    """They follow optax's own structure, so a change there needs a migration here."""
    names = by_stored_name(Trainer(tiny_config(recipe)).state_shapes())
    stack = "trunk-kernel-3x3x8x8"
    kept = {name.replace(stack, "*") for name in names if stack in name or not name[-1].isdigit()}
    assert kept == {"step", "key", "weights-*", "average-*", *(f"optimizer-{name}" for name in expected)}


def test_fine_tuning_starts_from_the_weights_of_another_scale(config, unbroken, tmp_path):
    source = jsr.load(unbroken[0]).weights
    settings = {"scale": 4, "train.init_from": unbroken[0], "train.steps": 1, "optimizer.learning_rate": 0}
    train(config.replace(settings), tmp_path)
    weights = read_weights(tmp_path / "latest.safetensors").weights
    for name, array in source.items():
        np.testing.assert_allclose(weights[name], array, rtol=1e-6)
    assert weights["stages_1/spread/kernel"].any()
    with pytest.raises(InputError, match=r"has model\.width=8, but this config has 16"):
        load_starting_weights(config.replace(settings | {"model.width": 16}), print)


def test_validation_frames_are_never_trained_on(config, tmp_path):
    said = []
    data = load_data(config, said.append)
    assert (list(data.digests["validation"]), len(data.frames)) == (["3.png"], 5)
    assert "holding out 1 of 6" in said[0]

    shutil.copy(f"{config.data.train}/2.png", tmp_path / "copy.png")
    data = load_data(config.replace({"data.val": tmp_path}), said.append)
    assert list(data.digests["training"]) == ["0.png", "1.png", "3.png", "4.png", "5.png"]


def test_the_papers_recipe_learns_on_real_pairs_of_narrow_counts(tmp_path):
    for index in range(5):
        counts = 7500 + 200 * texture(40, 48, index)
        save(tmp_path / f"hr/{index}.png", counts.round().astype(np.uint16))
        save(tmp_path / f"lr/{index}x2.png", counts[::2, ::2].round().astype(np.uint16))  # Off centre, as no resize is.
    folders = {"data__train": tmp_path / "hr", "data__train_lr": tmp_path / "lr"}
    folders["augment__flips"] = False  # A flip would turn the offset round.
    train(tiny_config("ldasr_x2", **folders, train__steps=600, optimizer__learning_rate=5e-3), tmp_path / "run")
    pairs = read_all(open_source(str(tmp_path / "hr"), 2, str(tmp_path / "lr")))
    learnt = score(jsr.load(tmp_path / "run"), pairs, keep_readings=False)  # These LR pixels are no cells' means.
    assert learnt.psnr > score(jsr.load("bicubic", 2), pairs).psnr + 1


def test_training_from_python_gives_the_model_and_its_history(config, unbroken, tmp_path, monkeypatch):
    model, history = jsr.train(config, unbroken[0])
    assert (model.notes, history) == (jsr.load(unbroken[0]).notes, unbroken[1].history)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jsr.training.progress.Lines.progress", StopAt(3).progress)
    with pytest.raises(KeyboardInterrupt):
        jsr.train("ldasr_fast_x2", settings=config.flat())
    (folder,) = (tmp_path / "runs").iterdir()
    assert steps_saved(folder) == [4]
