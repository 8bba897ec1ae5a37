"""LNLCN's whole method: the main phase, the localiser, and adaptive targets."""

import jax
import numpy as np
import pytest
from scipy import ndimage

import jsr
from jsr import config_files
from jsr.data.augment import Batch, permute_channels
from jsr.data.frames import pack
from jsr.data.sources import make_pair
from jsr.models import atg
from jsr.training.loop import train
from jsr.training.optimizers import make_schedule
from jsr.training.phases import Localisation, plan
from jsr.training.state import State
from jsr.training.step import Trainer
from tests.helpers import StopAt, picture, save, texture, tiny_config


def test_the_papers_config_holds_the_papers_method():
    config = config_files.load("lnlcn_x4")
    assert [(phase.name, phase.stop - phase.start) for phase in plan(config)][::2] == [
        ("main", 840_000),
        ("atg", 56_000),
    ]
    rates = make_schedule(config)(np.array([0, 199_999, 200_000, 399_999, 400_000, 839_999]))
    np.testing.assert_allclose(rates, 1e-4 / np.array([1, 1, 2, 2, 4, 16]), rtol=1e-6)
    assert round(config.train.contrastive_from * config.train.steps) == 100_000


def test_rfp_permutes_both_images_of_a_pair_alike():
    channels = np.broadcast_to(np.arange(3.0), (60, 4, 4, 3))
    batch = permute_channels(jax.random.key(0), Batch(channels[:, :2, :2], channels, np.ones((60, 2, 2, 1))))
    np.testing.assert_array_equal(batch.lr[:, 0, 0], batch.hr[:, 3, 3])
    assert len({tuple(order) for order in np.asarray(batch.lr[:, 0, 0])}) == 6


def test_the_localiser_starts_as_the_identity():
    hr = np.float32(texture(23, 30, channels=3))[None]
    variables = jax.jit(atg.Localiser().init)(jax.random.key(0), np.zeros((1, 7, 7, 3)), np.zeros((1, 9, 9, 3)))
    assert sum(weight.size for weight in jax.tree.leaves(variables["params"])) == 1_224_996
    np.testing.assert_allclose(jax.jit(atg.adaptive_target)(variables, 1 - hr, hr), hr, atol=1e-6)


def test_a_trained_localiser_undoes_a_known_shift():
    phase = Localisation(tiny_config("lnlcn_x4", model__channels=1), 0, 400)
    state = jax.jit(phase.begin)(State(np.int32(0), jax.random.PRNGKey(0), {}, {}, (), {}, {}))
    hr = np.float32([texture(70, 70, seed, 1) for seed in range(5)])
    step = jax.jit(lambda state: phase.update(state, phase.gradients(None, state, Batch(hr, hr[1:], hr)))[0])
    for _ in range(400):
        state = step(state)
    shifted = ndimage.shift(hr[:1], (0, 0.4, -0.5, 0), order=3, mode="nearest")
    target = jax.jit(atg.adaptive_target)(state.helper, shifted, hr[:1])
    assert np.std(target - shifted) < 0.35 * np.std(hr[:1] - shifted)


def first_losses(config, pairs, steps):
    trainer = Trainer(config)
    frames, state, losses = trainer.replicate(pack(pairs, config)), trainer.initial_state(), []
    for _ in range(steps):
        state, metrics = trainer.steps[trainer.phases[0]](state, frames)
        losses.append(float(metrics[0]))
    assert all(np.isfinite(array).all() for array in jax.tree.leaves(state))
    return np.array(losses)


def test_bfloat16_stays_finite_on_flat_and_saturated_images():
    checkers = np.indices((36, 36, 3)).sum(0) // 4 % 2 * 255
    images = [np.full((36, 36, 3), value) for value in (0, 114, 255)] + [checkers]
    pairs = [make_pair("", "", np.uint8(image), None, 4) for image in images]
    config = tiny_config("lnlcn_x4", train__precision="bfloat16", train__contrastive_from=0.0, train__batch_size=8)
    assert np.isfinite(first_losses(config.replace({"optimizer.learning_rate": 1e-2}), pairs, 20)).all()


def test_the_contrastive_loss_joins_at_its_step():
    pairs = [make_pair("", "", picture(36, 36, 0, 3), None, 4)]
    settings = {"train__steps": 4, "train__contrastive": 100.0, "train__contrastive_from": 0.5}
    losses = first_losses(tiny_config("lnlcn_x4", **settings, model__amplification=0.1), pairs, 3)
    assert losses[:2].max() < 1 < 80 < losses[2]  # Scores within ±0.1 leave a hinge of at least 0.8.


def test_a_run_resumes_exactly_inside_and_between_its_phases(tmp_path):
    for index in range(4):
        save(tmp_path / f"frames/{index}.png", picture(40, 48, index, 3))
    lengths = {"train__steps": 8, "atg__localiser_share": 1.0, "atg__share": 1.0, "train__log_every": 1}
    config = tiny_config("lnlcn_x2", **lengths, data__train=tmp_path / "frames", model__channels=1)
    unbroken = train(config, tmp_path / "unbroken")
    assert [row["phase"] for row in unbroken.history if "loss" in row] == ["main"] * 8 + ["localiser"] * 8 + ["atg"] * 8

    stops = [train(config, tmp_path / "broken", StopAt(step)).step for step in (2, 7, 10, 18, None)]
    assert stops == [3, 8, 11, 19, 24]
    names = ("before_atg.safetensors", "best.safetensors", "latest.safetensors")
    for name in names:
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
    before, _, after = (jsr.load(tmp_path / "broken" / name) for name in names)
    assert (before.notes["step"], after.notes["step"]) == (8, 24)
    same = [name for name in before.weights if np.array_equal(before.weights[name], after.weights[name])]
    assert "groups/lnlca/random_features" in same
    assert "out/kernel" not in same


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_every_phase_lowers_for_accelerators(platform, accelerator_forms):
    config = tiny_config("lnlcn_small_x4", train__precision="bfloat16")
    trainer, frames = Trainer(config), pack([make_pair("", "", picture(40, 48, 0, 3), None, 4)], config)
    for phase in trainer.phases:
        program = jax.export.export(trainer.steps[phase], platforms=[platform])
        assert "stablehlo.dot_general" in program(trainer.state_shapes(phase.stop), frames).mlir_module()
