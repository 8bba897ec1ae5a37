import typing

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jsr.config import Mixing
from jsr.data import augment
from jsr.data.augment import Batch

KEY = jax.random.key(0)


def batch_of(lr, scale=3):
    lr = jnp.asarray(lr, jnp.float32)
    return Batch(lr, lr.repeat(scale, 1).repeat(scale, 2), jnp.ones_like(lr[..., :1]))


NOISE = batch_of(np.random.default_rng(0).uniform(0.1, 1, (16, 20, 20, 3)))
NUMBERED = batch_of(np.broadcast_to(np.arange(64.0)[:, None, None, None], (64, 20, 20, 1)))


def share_of_neighbour(batch):
    return np.asarray(NUMBERED.lr - batch.lr)[1:, ..., 0]


@pytest.mark.parametrize("name", ["blend", "rgb_permute", "mixup", "cutmix", "cutmixup"])
def test_mixing_changes_the_pair_and_keeps_it_aligned(name):
    batch = augment.METHODS[name](jax.random.key(1), NOISE)
    assert not np.allclose(batch.lr, NOISE.lr)
    np.testing.assert_allclose(batch.hr, batch.to_hr(batch.lr), atol=1e-6)


def test_flips_reach_all_eight_symmetries():
    square = np.arange(9.0).reshape(3, 3)
    batch = augment.flip_and_turn(KEY, batch_of(np.broadcast_to(square[..., None], (128, 3, 3, 1))))
    expected = {tuple(np.rot90(side, turns).ravel()) for side in (square, square.T) for turns in range(4)}
    assert {tuple(patch.ravel().tolist()) for patch in batch.lr} == expected


def test_blend_keeps_at_least_six_tenths_of_the_contrast():
    kept = augment.blend(KEY, NOISE).lr.std((1, 2)) / NOISE.lr.std((1, 2))
    assert 0.6 <= kept.min() < kept.max() <= 1


def test_mixup_shares_follow_beta():
    shares = np.concatenate(
        [share_of_neighbour(augment.mixup(k, NUMBERED))[:, 0, 0] for k in jax.random.split(KEY, 30)]
    )
    assert shares.mean() == pytest.approx(0.5, abs=0.02)
    assert shares.var() == pytest.approx(1 / (4 * 3.4), abs=0.005)  # Uniform would be 0.083.


def test_cutmix_pastes_one_box():
    for pasted in share_of_neighbour(augment.cutmix(KEY, NUMBERED)):
        assert (pasted.sum(), pasted.any(0).sum(), pasted.any(1).sum()) == (14 * 14, 14, 14)


def test_cutmixup_mixes_inside_or_outside_a_box():
    assert set((share_of_neighbour(augment.cutmixup(KEY, NUMBERED)) > 0).sum((1, 2))) == {196, 400 - 196}


def test_cutout_leaves_the_dropped_pixels_out_of_the_loss():
    whole = batch_of(np.ones((64, 48, 48, 1)))
    batch = augment.cutout(KEY, whole)
    assert (batch.lr == 0).mean() == pytest.approx(0.001, rel=0.3)
    np.testing.assert_array_equal(batch.weight, batch.lr)
    np.testing.assert_array_equal(batch.hr, whole.hr)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_cutblur_samples_the_hr_at_the_lr_centres(scale):
    centres = (jnp.arange(10 * scale) + 0.5) / scale  # A plane, so its value is known anywhere.
    hr = (centres[:, None] + 100 * centres)[None, ..., None]
    lr = np.asarray(augment.cutblur(KEY, Batch(jnp.zeros((1, 10, 10, 1)), hr, jnp.ones((1, 10, 10, 1)))).lr)[0, ..., 0]
    rows, columns = np.nonzero(lr)
    assert len(rows) == 49
    np.testing.assert_allclose(lr[rows, columns], rows + 0.5 + 100 * (columns + 0.5), rtol=1e-6)


def test_moda_picks_one_method_for_a_batch_and_each_as_often(monkeypatch):
    names = typing.get_args(Mixing)
    assert set(augment.METHODS) == set(names)
    for index, name in enumerate(names):
        monkeypatch.setitem(augment.METHODS, name, lambda key, batch, i=index: batch._replace(lr=batch.lr + i))
    picks = jax.vmap(lambda key: augment.moda(key, batch_of(np.zeros((2, 1, 1, 1))), names).lr)(
        jax.random.split(KEY, 2100)
    )
    np.testing.assert_array_equal(picks[:, 0], picks[:, 1])
    np.testing.assert_allclose(np.bincount(np.int32(picks[:, 0]).ravel()), [300] * 7, atol=60)


def test_one_pair_in_five_gets_another_contrast():
    batch = augment.vary_contrast(KEY, batch_of(np.ones((4000, 1, 1, 1))), 0.2)
    gains = np.asarray(batch.lr).ravel()
    assert (gains != 1).mean() == pytest.approx(0.2, abs=0.02)
    assert (gains < 0).mean() == pytest.approx(0.2 / 3, abs=0.015)
    assert 1 / 11.4 < np.abs(gains).min() < np.abs(gains).max() < 5.7
    np.testing.assert_allclose(batch.weight.ravel(), np.minimum(1 / np.abs(gains), 2), rtol=1e-6)


def test_mixups_shares_follow_the_beta_distribution():
    shares = np.asarray(augment._mixup_share(KEY, batch_of(np.zeros((20_000, 1, 1, 1))))).ravel()
    assert stats.kstest(shares, stats.beta(1.2, 1.2).cdf).statistic < 0.01  # An even spread gives 0.03.
