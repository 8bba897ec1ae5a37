import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jsr import config_files
from jsr.data.augment import Batch
from jsr.data.frames import pack
from jsr.data.sources import make_pair
from jsr.training.dividing import count_parts
from jsr.training.phases import pixel_loss
from jsr.training.state import to_host
from jsr.training.step import Trainer
from tests.helpers import picture, tiny_config

PAIRS = [make_pair("", "", picture(40, 48, seed, 1), None, 2) for seed in range(4)]


def run(config, steps, pairs=PAIRS):
    """Each step's state and metrics, after the first state."""
    trainer = Trainer(config)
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
    assert pixel_loss(errors, batch, False) == pytest.approx((11 / 8, 29 / 8))
    assert pixel_loss(errors, batch, True)[0] == pytest.approx((2.5 + 1) / 2)


def test_accumulating_gives_the_whole_batchs_update():
    settings = {"augment__moda": ("mixup",), "train__batch_size": 6}
    (whole, expected), (parts, actual) = (
        run(tiny_config("ldasr_x2", **settings, train__accumulate=n), 3) for n in (1, 3)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-4)
    for name, stack in whole[-1].weights.items():
        np.testing.assert_allclose(parts[-1].weights[name], stack, atol=2e-5)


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


@pytest.mark.parametrize(("platform", "recipe"), [("cuda", "ldasr_x2"), ("tpu", "ldasr_fast_x2")])
def test_the_step_lowers_for_accelerators(platform, recipe, accelerator_forms):
    config = tiny_config(recipe, train__precision="bfloat16")
    trainer = Trainer(config)
    program = jax.export.export(trainer.steps[trainer.phases[0]], platforms=[platform])(
        trainer.state_shapes(), pack(PAIRS, config)
    )
    convolutions = [line for line in program.mlir_module().splitlines() if "stablehlo.convolution" in line]
    assert convolutions
    assert all("bf16" in line for line in convolutions)
    assert any("[f, 0, 1, b]" in line for line in convolutions)  # XLA's own kernel gradient, not the CPU's.
