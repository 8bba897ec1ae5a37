import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jsr import config_files
from jsr.data.augment import Batch
from jsr.data.frames import pack
from jsr.data.sources import make_pair
from jsr.models.layers import Conv
from jsr.training.dividing import count_parts
from jsr.training.phases import Main
from jsr.training.state import State, to_host
from jsr.training.step import Trainer
from tests.helpers import picture, tiny_config

PAIRS = [make_pair("", "", picture(40, 48, seed, 1), None, 2) for seed in range(4)]


def run(config, steps, pairs=PAIRS, image_by_image=False):
    """Each step's state and metrics, after the first state."""
    trainer = Trainer(config)
    trainer.image_by_image = image_by_image
    frames, state = trainer.replicate(pack(pairs, config)), trainer.initial_state()
    states, metrics = [to_host(state)], []
    for _ in range(steps):
        before, (state, values) = state, trainer.steps[trainer.phases[0]](state, frames)
        assert all(stack.is_deleted() for stack in before.weights.values())  # Donated.
        states.append(to_host(state))
        metrics.append(np.array(values))
    return states, np.array(metrics)


def test_the_loss_is_l1_and_then_each_pairs_rms():
    errors = jnp.array([[3.0, -4, 0, 0], [2, 2, 2, 2]]).reshape(2, 2, 2, 1)
    batch = Batch(jnp.zeros((2, 1, 1, 1)), jnp.zeros_like(errors), jnp.array([1, 0.5]).reshape(2, 1, 1, 1))
    phase = Main(tiny_config(train__steps=10, train__rms_share=0.3, train__loss="l1 + 2*l2"), 0, 10)
    learner = types.SimpleNamespace(predict=lambda *_: (errors, 0, {}))
    for step, first in (6, 11 / 8), (7, (2.5 + 1) / 2):
        state = State(jnp.int32(step), jax.random.PRNGKey(0), {}, {}, (), {}, {})
        (loss, ((squared, l1, l2), _)), _ = phase.gradients(learner, state, batch)
        assert (loss, squared, l1, l2) == pytest.approx((first + 29 / 4, 29 / 8, 11 / 8, 29 / 8))


def test_accumulating_gives_the_whole_batchs_update():
    settings = {"augment__moda": ("mixup",), "train__batch_size": 6}
    (whole, expected), (parts, actual) = (
        run(tiny_config("ldasr_x2", **settings, train__accumulate=n), 3) for n in (1, 3)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-4)
    for name, stack in whole[-1].weights.items():
        np.testing.assert_allclose(parts[-1].weights[name], stack, atol=2e-5)


def test_a_gpus_copies_of_the_weights_for_each_image_give_the_same_update(accelerator_forms):
    (shared, expected), (copied, actual) = (run(tiny_config("ldasr_x2"), 2, image_by_image=on) for on in (False, True))
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
    for name, moment in shared[-1].optimizer[0].mu.items():  # The gradients' average, before Adam rescales it.
        np.testing.assert_allclose(copied[-1].optimizer[0].mu[name], moment, atol=1e-4 * np.abs(moment).max())


def test_only_a_cpu_splits_the_batch_by_itself():
    config = config_files.load("ldasr_x3")
    assert (count_parts(config, 1, "cpu"), count_parts(config, 1, "gpu")) == (8, 1)
    assert count_parts(config.replace({"train.accumulate": 16}), 1, "cpu") == 16
    assert count_parts(config.replace({"data.lr_patch": 200, "train.batch_size": 7}), 1, "cpu") == 7


def test_the_moving_average_follows_its_formula():
    states, _ = run(tiny_config(train__ema=0.3, train__steps=6), 6)
    name = "out-kernel-3x3x24x1"
    expected = states[0].weights[name]
    for decay, state in zip((1 / 10, 2 / 11, 3 / 12, 0.3, 0.3, 0.3), states[1:], strict=True):
        expected = decay * expected + (1 - decay) * state.weights[name]
    np.testing.assert_allclose(states[-1].average[name], expected, atol=1e-8)
    assert np.abs(states[-1].weights[name] - expected).max() > 1e-5


def test_flat_patches_give_finite_gradients_under_both_losses():
    flat = [make_pair("", "", np.full((40, 48, 1), 7, np.uint8), None, 2)] * 4
    states, metrics = run(tiny_config(train__ema=0.3, train__steps=6), 6, flat)
    assert all(np.isfinite(array).all() for array in (metrics, *jax.tree.leaves(states[-1])))


def test_bfloat16_tracks_float32_and_keeps_float32_weights():
    (_, expected), (states, actual) = (run(tiny_config(train__precision=p), 5) for p in ("float32", "bfloat16"))
    np.testing.assert_allclose(actual, expected, rtol=0.05)
    assert not np.array_equal(actual, expected)
    assert {stack.dtype for stack in states[-1].weights.values()} == {np.dtype("float32")}


def test_a_bias_gets_the_sum_of_many_pixels_gradients_in_bfloat16():
    layer, x = Conv(1, 1), jnp.zeros((4, 50, 50, 1), jnp.bfloat16)
    gradients = jax.grad(lambda weights: layer.apply(weights, x).sum(dtype="f4"))(layer.init(jax.random.key(0), x))
    assert gradients["params"]["bias"] == 10_000


def lowered(config, platform):
    trainer = Trainer(config)
    export = jax.export.export(trainer.steps[trainer.phases[0]], platforms=[platform])
    return export(trainer.state_shapes(), pack(PAIRS, config)).mlir_module().splitlines()


@pytest.mark.parametrize(("platform", "recipe"), [("cuda", "ldasr_x2"), ("tpu", "ldasr_fast_x2")])
def test_the_step_lowers_for_accelerators_without_a_branch(platform, recipe, accelerator_forms):
    lines = lowered(tiny_config(recipe, train__precision="bfloat16"), platform)
    convolutions = [line for line in lines if "stablehlo.convolution" in line]
    assert convolutions
    assert all("bf16" in line for line in convolutions)
    assert any("[f, 0, 1, b]" in line for line in convolutions)  # XLA's own kernel gradient, not the CPU's.
    assert not [line for line in lines if "stablehlo.case" in line or "stablehlo.if" in line]
    assert any("stablehlo.while" in line for line in lines) == (recipe == "ldasr_fast_x2")  # Muon's five turns.


@pytest.mark.parametrize("recipe", ["ldasr_fast_x2", "lnlcn_x2"])
def test_float32_means_float32_in_every_product(recipe, accelerator_forms):
    lines = lowered(tiny_config(recipe, train__precision="float32"), "tpu")
    products = [line for line in lines if "stablehlo.convolution" in line or "stablehlo.dot_general" in line]
    assert products
    assert [line for line in products if line.count("HIGHEST") != 2] == []
