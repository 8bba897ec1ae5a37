"""What a thermal sensor may meet, drawn anew for each training patch. Values are in twice the frame's deviation."""

import jax.numpy as jnp
from jax import random
from jax.scipy.special import erf
from jaxtyping import Array, Float

from jsr.data.augment import Batch

_TAILS_SHARE, _OBJECT_SHARE, _LENS_SHARE, _NOISE_SHARE = 0.15, 0.25, 0.45, 0.6
_LENS = (0.15, 0.55)  # σ in LR pixels.
_NOISE = (0.0005, 0.01)
_HOTTEST = 20.0  # A spot of 100 °C in a room.


def as_a_sensor_sees(key: Array, batch: Batch) -> Batch:
    """Each LR pixel is the mean of its cell. The truth shares the lens's blur, so undoing it is not taught."""
    keys, scale = iter(random.split(key, 9)), batch.scale

    def sometimes(share: float, changed: Array, unchanged: Array | float) -> Array:
        return jnp.where(random.bernoulli(next(keys), share, batch.each), changed, unchanged)

    def cell_means(hr: Array) -> Array:
        return hr.reshape(len(hr), -1, scale, hr.shape[2] // scale, scale, hr.shape[3]).mean((2, 4))

    def detail(hr: Array) -> Array:
        return (hr - batch.to_hr(cell_means(hr))).std((1, 2, 3), keepdims=True) + 1e-3

    stretch = _between(next(keys), 0.7, 3, batch.each)
    hr = sometimes(_TAILS_SHARE, jnp.sinh((stretch * batch.hr).clip(-4, 4)) / stretch / 2, batch.hr)
    hr = sometimes(_OBJECT_SHARE, _with_an_object(next(keys), hr), hr)
    weight = batch.weight * detail(batch.hr) / detail(hr)  # Or one fire would outweigh the rest of the batch.
    hr = sometimes(_LENS_SHARE, _blurred(hr, scale * _between(next(keys), *_LENS, (len(hr), 1, 1))), hr)
    noise = _between(next(keys), *_NOISE, batch.each) * random.normal(next(keys), batch.lr.shape)
    return Batch(cell_means(hr) + sometimes(_NOISE_SHARE, noise, 0.0), hr, weight)


def _between(key: Array, low: float, high: float, shape: tuple[int, ...]) -> Array:
    """Even in the logarithm."""
    return low * (high / low) ** random.uniform(key, shape)


def _blurred(hr: Float[Array, "b p p c"], sigma: Float[Array, "b 1 1"]) -> Array:
    places = jnp.arange(hr.shape[1])
    taps = jnp.exp(-0.5 * jnp.square((places[:, None] - places) / sigma))
    taps /= taps.sum(2, keepdims=True)
    return jnp.einsum("bYy,bXx,byxc->bYXc", taps, taps, hr, precision="highest")


def _with_an_object(key: Array, hr: Float[Array, "b p p c"]) -> Array:
    """A soft-edged box of any size, hot or cold: a spot, a wire, a panel, or the edge of a fire or of the sky."""
    keys, side, each = iter(random.split(key, 7)), hr.shape[1], (len(hr), 1, 1)
    centre, angle = random.uniform(next(keys), (2, *each), maxval=side), random.uniform(next(keys), each, maxval=jnp.pi)
    y, x = jnp.indices((side, side))[:, None] - centre
    distances = jnp.stack([y * jnp.cos(angle) + x * jnp.sin(angle), x * jnp.cos(angle) - y * jnp.sin(angle)])
    halves, edge = _between(next(keys), 0.2, 2 * side, (2, *each)), 2**0.5 * _between(next(keys), 0.5, 2.5, each)
    shape = ((erf((halves - distances) / edge) + erf((halves + distances) / edge)) / (2 * erf(halves / edge))).prod(0)
    # A large hot object widens its frame's deviation, so it cannot stand out as far, and the scene fades.
    hottest = jnp.minimum(_HOTTEST, 1.5 / jnp.sqrt(shape.mean((1, 2), keepdims=True)))
    heat = hottest * _between(next(keys), 0.1, 1, each) * jnp.where(random.bernoulli(next(keys), 0.8, each), 1, -1)
    return hr * _between(next(keys), 0.02, 1, (*each, 1)) + (heat * shape)[..., None]
