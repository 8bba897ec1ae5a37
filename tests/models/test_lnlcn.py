import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from flax import linen as nn
from flax.traverse_util import flatten_dict, unflatten_dict
from scipy.special import logsumexp, softmax

from jsr import config_files, models
from jsr.inference.inside import attention_of_pixel
from jsr.models import cost, soca
from jsr.models.lnlca import LNLCA, contrastive_loss, orthogonal_features

X = np.float32(np.random.default_rng(0).normal(size=(1, 5, 7, 16)))


@pytest.mark.parametrize(("groups", "count"), [(20, 17_835_668), (10, 9_067_308)])
def test_parameter_counts(groups, count):
    assert models.count_parameters(config_files.load("lnlcn_x4").replace({"model.groups": groups})) == count


def test_multiply_adds_are_those_counted_by_hand():
    attention = 64 * 16 * 2 + 2 * 9 * 64**2 + 64 * 128 + 128**2 + 2 * 128 * (16 + 64)
    group, root = 21 * 9 * 64**2 + 64**2 + attention, 15 * 64**3 + 2 * 64 * 4 + 68
    biases = 64 + 20 * (23 * 64 + 2 * 16 + 2 * 128) + (1 + 4) * 256 + 16 * 3
    each_pixel = 27 * 64 + 20 * group + (1 + 4) * 9 * 64 * 256 + 16 * 27 * 64 + biases
    assert cost.multiply_adds(config_files.load("lnlcn_x4"), 40, 80) == 200 * each_pixel + 20 * root


def attention_parts(module, learned):
    """The module's variables, and its queries, keys, values and learned scores by plain NumPy."""
    weights = flatten_dict(jax.jit(module.init)(jax.random.key(1), X)["params"], sep="/")
    weights["similarity/kernel"] = learned * np.random.default_rng(1).normal(size=weights["similarity/kernel"].shape)

    def conv(name, x):
        kernel = np.float64(weights[f"{name}/kernel"])
        padded = np.pad(x, [(len(kernel) // 2,) * 2] * 2 + [(0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[:2], (0, 1))
        return np.einsum("hwiyx,yxio->hwo", windows, kernel) + np.float64(weights[f"{name}/bias"])

    q, k, v = (conv(name, X[0]).reshape(35, -1) for name in ("query", "key", "value"))
    q, k = (module.amplification**0.5 * x / np.linalg.norm(x, axis=1, keepdims=True) for x in (q, k))
    scores = conv("similarity", conv("hidden", conv("embed", X[0]).clip(0)).clip(0)).reshape(35, -1)
    return {"params": unflatten_dict(weights, sep="/")}, q, k, v, scores


def attended(module, variables):
    return (np.float64(jax.jit(module.apply)(variables, X)) - X).reshape(35, -1) / 0.1


def test_linear_attention_equals_its_quadratic_twin():
    module = LNLCA(16, 24, 6.0)
    variables, q, k, v, scores = attention_parts(module, learned=1)
    omega = np.float64(variables["params"]["random_features"])
    phi_q, phi_k = (np.exp(x @ omega.T - (x**2).sum(1, keepdims=True) / 2) for x in (q, k))
    matrix = (phi_q * np.exp(scores)) @ phi_k.T  # The n×n one that the product never builds.
    matrix /= matrix.sum(1, keepdims=True)
    np.testing.assert_allclose(attended(module, variables), matrix @ v, atol=1e-5)
    row = module.apply(variables, X, 3, 2, method=attention_of_pixel)
    np.testing.assert_allclose(row.ravel(), matrix[3 * 7 + 2], atol=1e-6)


def test_more_features_come_nearer_to_softmax_attention():
    def without_learned_scores(call, args, kwargs, context):
        return args[0] if context.module.name == "similarity" and args else call(*args, **kwargs)

    variables, q, k, v, _ = attention_parts(LNLCA(16, 24, 1.0), learned=0)
    exact, errors = softmax(q @ k.T, 1) @ v, []
    for features in (16, 512, 16_384):
        weights = variables["params"] | {
            "random_features": orthogonal_features(jax.random.key(2), features, 4),
            "hidden": {"kernel": np.zeros((1, 1, 16, features), "f4"), "bias": np.zeros(features, "f4")},
        }
        with nn.intercept_methods(without_learned_scores):
            errors.append(np.std(attended(LNLCA(16, features, 1.0), {"params": weights}) - exact) / exact.std())
    assert errors[0] > 1.5 * errors[1] > 2.25 * errors[2]
    assert errors[2] < 0.06


def test_the_features_are_orthogonal_in_runs_and_gaussian():
    omega = np.asarray(orthogonal_features(jax.random.key(0), 4002, 4))
    products = omega[4:8] @ omega[4:8].T
    np.testing.assert_allclose(products, np.diag(np.diag(products)), atol=1e-5)
    np.testing.assert_allclose(np.cov(omega.T), np.eye(4), atol=0.06)
    assert np.abs(omega.mean(0)).max() < 0.06


def test_the_contrastive_loss_is_the_hinge_between_ranks():
    rng = np.random.default_rng(0)
    queries, keys = rng.normal(size=(2, 9, 4)) * 0.3, rng.normal(size=(2, 80, 4))
    ranked = -np.sort(-queries @ keys.transpose(0, 2, 1))
    hinge = (1 - logsumexp(ranked[..., :15], -1) + logsumexp(ranked[..., 50:65], -1)).clip(0)
    assert 0 < np.count_nonzero(hinge) < hinge.size
    assert contrastive_loss(jnp.asarray(queries), jnp.asarray(keys)) == pytest.approx(hinge.mean(), rel=1e-5)


def test_socas_statistic_is_the_square_root_of_the_covariance():
    x = np.float32(np.random.default_rng(0).normal(size=(1, 20, 30, 4)) + 5)
    covariance = soca.SOCA().apply({}, x, method="covariance")
    np.testing.assert_allclose(covariance[0], np.cov(x.reshape(-1, 4).T, bias=True), atol=1e-5)
    np.testing.assert_allclose(soca.square_root(covariance)[0], scipy.linalg.sqrtm(covariance[0]), atol=1e-3)
