"""The JAX networks against PyTorch ones that share no code with them, on the same weights."""

import re
import runpy

import jax
import numpy as np
import pytest
import torch

from jsr import models
from jsr.backends.shortcuts import intercepted, shortcuts
from jsr.exporting import to_torch
from jsr.io.torch_weights import from_state
from jsr.io.weights import WeightsFile
from tests.helpers import random_network, tiny_config

CONFIGS = {
    "x2": tiny_config(model__width=40),
    "x3": tiny_config("ldasr_x3"),
    "x4": tiny_config("ldasr_x4", model__attention_blocks="2", model__plain_size=1),
    "concat": tiny_config(model__fusion="concat", model__branches=("plain", "pixel")),
    "adaptive": tiny_config(model__fusion="adaptive", model__branches=("channel", "plain")),
    "add": tiny_config(model__fusion="add"),
    "channel against pixel": tiny_config(model__branches=("channel", "pixel")),
    "single": tiny_config(model__branches=("attention",), train__rematerialise=True),
    "lnlcn x4": tiny_config("lnlcn_x4", model__width=16),
    "lnlcn x3 unrolled": tiny_config("lnlcn_x3", train__scan=False, train__rematerialise=True),
    "lnlcn x2 local": tiny_config("lnlcn_x2", model__non_local=False, model__channels=1, train__rematerialise=True),
}


def assert_same_output_and_gradients(model, peer, as_twin=lambda state: state, forms=lambda: [shortcuts()]):
    config, rng = model.config, np.random.default_rng(0)
    lr = rng.random((2, 7, 10, config.model.channels), np.float32)
    expected = peer(torch.from_numpy(lr).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    probe = np.float32(rng.normal(size=expected.shape))
    expected.backward(torch.from_numpy(probe))
    expected_gradients = from_state(as_twin({name: weight.grad for name, weight in peer.named_parameters()}))

    @jax.jit
    def run(weights):
        with intercepted(*forms()):
            sr, pull_back = jax.vjp(lambda weights: models.build(config).apply(models.variables(weights), lr), weights)
        return sr, pull_back(probe)[0]

    sr, gradients = run(model.weights)
    np.testing.assert_allclose(sr, expected.detach(), atol=2e-5)
    assert set(expected_gradients) == set(filter(models.is_trained, gradients))
    for name, gradient in expected_gradients.items():
        np.testing.assert_allclose(gradients[name], gradient, atol=1e-3 * np.abs(gradient).max(), err_msg=name)


def twin_of(model):
    return to_torch.twin(WeightsFile(model.config, model.weights, {})).network


@pytest.mark.parametrize("name", CONFIGS)
def test_the_twin_agrees(name):
    model = random_network(CONFIGS[name])
    assert_same_output_and_gradients(model, twin_of(model))


@pytest.mark.parametrize("name", ["x3", "x4", "lnlcn x4"])
def test_the_twin_agrees_with_an_accelerators_forms(name, accelerator_forms):
    test_the_twin_agrees(name)


@pytest.mark.parametrize("name", ["x3", "lnlcn x4"])
def test_the_twin_agrees_with_the_module_by_itself(name):
    model = random_network(CONFIGS[name])
    assert_same_output_and_gradients(model, twin_of(model), forms=list)


def test_the_independent_lnlcn_prototype_agrees(shared):
    peer = runpy.run_path(str(shared / "prototypes/lnlcn_torch.py"))["LNLCN"](4, groups=2, blocks=2)
    model = random_network(tiny_config("lnlcn_x4", model__width=64, model__blocks=2, model__features=128))
    renamed = {
        **{"head": "stem", "tail.0": "stages.0", "tail.2": "stages.1", "tail.4": "out", "conv1": "first"},
        **{"body.2": "soca", "body.3": "lnlca", "body.4": "leave", "body": "blocks", "conv2": "second"},
        **{"lss1": "hidden", "lss2": "similarity", "omega": "random_features"},
    }
    state = twin_of(model).state_dict()

    def as_twin(theirs):
        names = {name: re.sub("|".join(renamed), lambda found: renamed[found[0]], name) for name in theirs}
        return {ours: theirs[name].view(state[ours].shape) for name, ours in names.items() if name != "mean"}

    for name, tensor in as_twin(peer.state_dict()).items():
        tensor.copy_(state[name])
    assert_same_output_and_gradients(model, peer, as_twin)
