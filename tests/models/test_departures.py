"""The forms that the papers describe beside their own networks."""

import jax
import numpy as np
from scipy.special import softmax

from jsr import models
from jsr.backends import Task
from jsr.backends.flax import plainly
from jsr.data import augment
from jsr.models import exact_attention, ldasr
from tests.helpers import random_network, texture, tiny_config

X = np.float32(np.random.default_rng(0).normal(size=(1, 5, 7, 8)))


def with_random_weights(module):
    rng = np.random.default_rng(1)
    shapes = jax.eval_shape(module.init, jax.random.key(0), X)
    return jax.tree.map(lambda each: np.float32(rng.normal(0, 0.3, each.shape)), shapes)


def conv(layer, x):
    padded = np.pad(np.float64(x), [(len(layer["kernel"]) // 2,) * 2] * 2 + [(0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, layer["kernel"].shape[:2], (0, 1))
    return np.einsum("hwiyx,yxio->hwo", windows, layer["kernel"]) + layer["bias"]


def test_ordinary_attention_is_a_softmax_over_all_pixels(monkeypatch):
    monkeypatch.setattr(exact_attention, "_QUERIES_AT_ONCE", 8)
    variables = with_random_weights(module := exact_attention.NonLocal())
    q, k, v = (conv(variables["params"][name], X[0]).reshape(35, -1) for name in ("query", "key", "value"))
    wanted = X + 0.1 * (softmax(q @ k.T, 1) @ v).reshape(X.shape)
    np.testing.assert_allclose(jax.jit(module.apply)(variables, X), wanted, atol=1e-5)


def test_the_printed_similarity_scores_each_place_of_its_window():
    variables = with_random_weights(module := exact_attention.PrintedSimilarity(5, 6.0))
    found, weights = jax.jit(module.apply)(variables, X)[0], variables["params"]
    q, k, v, e = (conv(weights[name], X[0]) for name in ("query", "key", "value", "embed"))
    q, k = (6**0.5 * each / np.linalg.norm(each, axis=2, keepdims=True) for each in (q, k))
    hidden = (e.clip(0) @ weights["hidden"]["kernel"] + weights["hidden"]["bias"]).clip(0)
    learned = (hidden @ weights["similarity"]["kernel"] + weights["similarity"]["bias"]).reshape(5, 7, 5, 5)
    for row, column, window in (1, 3, np.s_[:, :5]), (4, 6, np.s_[:, 5:]):
        scores = k[window] @ q[row, column] + learned[row, column, :, : k[window].shape[1]]
        wanted = X[0, row, column] + 0.1 * np.einsum("yx,yxc->c", softmax(scores), v[window])
        np.testing.assert_allclose(found[row, column], wanted, atol=1e-5)


def test_the_dynamic_weights_may_pool_the_blocks_input():
    variables = with_random_weights(block := ldasr.Block(8, ("attention", "plain"), "dynamic", 3, "input"))
    _, seen = block.apply(variables, X, capture_intermediates=lambda _, method: method == "mix")
    np.testing.assert_allclose(seen["intermediates"]["mix"][0], block.apply(variables, X.mean((1, 2)), method="mix"))
    model, lr = random_network(tiny_config(model__pooled="input")), np.float32(texture(30, 40, channels=1))
    found = model.backends.choose(task := Task((30, 40))).run(lr, task)
    np.testing.assert_allclose(found, plainly(model.config, model.weights, lr), atol=1e-5)


def test_a_sequential_block_is_a_residual_block_with_two_small_gates():
    counts = [models.count_parameters(tiny_config(model__branches=(name,))) for name in ("sequential", "plain")]
    assert counts[0] - counts[1] == 2 * (3 + 7 * 7 * 2 + 1)


def test_each_channel_of_a_pair_gets_one_constant():
    batch = augment.Batch(np.zeros((4, 2, 2, 3)), np.zeros((4, 6, 6, 3)), np.ones((4, 2, 2, 1)))
    lr, hr, _ = augment.offset_channels(jax.random.key(0), batch, 0.1)
    np.testing.assert_array_equal(hr, np.broadcast_to(lr[:, :1, :1], hr.shape))
    assert len(np.unique(lr)) == 12
    assert 0.05 < np.abs(lr).max() <= 0.1
