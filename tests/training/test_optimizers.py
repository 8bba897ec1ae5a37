import numpy as np
import optax
import pytest
import torch

from jsr import config_files, models
from jsr.ablation import tables
from jsr.training.optimizers import make_optimizer, make_schedule
from jsr.training.stacking import Stacking
from tests.helpers import tiny_config


@pytest.mark.parametrize("steps", [59_400, 200])
def test_the_papers_rate_halves_after_each_tenth(steps):
    schedule = make_schedule(config_files.load("ldasr_x3").replace({"train.steps": steps}))
    for tenth in range(10):
        for step in (tenth * steps // 10, (tenth + 1) * steps // 10 - 1):
            assert float(schedule(step)) == pytest.approx(5e-4 / 2**tenth, rel=1e-5)


def test_the_fast_rate_warms_up_and_falls_to_zero():
    rates = np.array(make_schedule(tiny_config(train__steps=1000))(np.arange(1001)))
    assert (rates.argmax(), rates.max(), rates[1000]) == (20, pytest.approx(2e-3), pytest.approx(0, abs=1e-9))
    assert rates[:1000].min() > 0
    np.testing.assert_allclose(np.diff(rates[20:]), -2e-3 / 980, rtol=1e-2)


def test_a_cooldown_holds_the_rate_until_the_last_steps():
    rates = make_schedule(tiny_config(train__steps=1000, optimizer__cooldown=0.25))(np.arange(20, 1001))
    np.testing.assert_allclose(rates, np.interp(np.arange(20, 1001), [750, 1000], [2e-3, 0]), atol=1e-9)


@pytest.mark.parametrize("name", ["adamw", "adam"])
def test_updates_are_pytorchs(name):
    config = tiny_config("ldasr_x2", optimizer__name=name, optimizer__weight_decay=0.5)
    optimizer = make_optimizer(config, make_schedule(config))
    start, *gradients = np.random.default_rng(0).normal(size=(6, 7)).astype(np.float32)
    theirs = torch.tensor(start, requires_grad=True)
    peer = torch.optim.AdamW([theirs], 5e-4, weight_decay=0.5) if name == "adamw" else torch.optim.Adam([theirs], 5e-4)
    ours, state = start, optimizer.init(start)
    for gradient in gradients:
        theirs.grad = torch.tensor(gradient)
        peer.step()
        update, state = optimizer.update(gradient, state, ours)
        ours = optax.apply_updates(ours, update)
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-6)


def test_muon_orthogonalises_each_hidden_kernel_by_itself():
    config = tiny_config(optimizer__warmup=0.0, optimizer__weight_decay=0.0)
    shapes, rng = models.weight_shapes(config), np.random.default_rng(0)
    gradients = {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    gradients["blocks_1/plain/kernel"] *= np.geomspace(0.1, 3, 8, dtype=np.float32)
    stacking, optimizer = Stacking(shapes), make_optimizer(config, make_schedule(config))
    stacks = stacking.stack(gradients)
    updates = stacking.unstack(optimizer.update(stacks, optimizer.init(stacks), stacks)[0])
    for name in ("blocks_0/plain/kernel", "blocks_1/plain/kernel"):
        singular = np.linalg.svd(updates[name].reshape(72, 8), compute_uv=False) / (2e-3 * 0.2 * 72**0.5)
        assert 0.6 < singular.min() < singular.max() < 1.25
    signs = np.sign(gradients["stem/kernel"])  # Adam's first step.
    assert np.corrcoef(-updates["stem/kernel"].ravel(), signs.ravel())[0, 1] > 0.999


def test_stacking_loses_nothing():
    shapes = models.weight_shapes(config_files.load("ldasr_x4"))
    weights = {name: np.full(shape, index) for index, (name, shape) in enumerate(shapes.items())}
    stacking = Stacking(shapes)
    np.testing.assert_equal(stacking.unstack(stacking.stack(weights)), weights)
    assert stacking.groups["blocks-plain-kernel-3x3x40x40"] == [f"blocks_{i}/plain/kernel" for i in range(16)]


def test_the_optimizer_tables_adam_and_adamw_differ_by_exactly_the_decoupled_decay():
    table = tables.load("optimizer")
    adam, adamw = (make_optimizer(c, make_schedule(c)) for c in table.configs(config_files.load(table.config))[:2])
    weights, *gradients = np.random.default_rng(0).normal(size=(4, 7)).astype(np.float32)
    state = adam.init(weights)
    for gradient in gradients:
        decayed, (plain, state) = adamw.update(gradient, state, weights)[0], adam.update(gradient, state, weights)
        np.testing.assert_allclose(decayed - plain, -5e-4 * 0.01 * weights, atol=1e-10)
