import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jsr.models.kernels import convolution
from jsr.models.kernels.convolution import convolve, plain_convolve


@pytest.mark.parametrize(
    ("size", "inputs", "outputs", "image"),
    [(2, 5, 4, (5, 7)), (3, 5, 4, (5, 7)), (3, 1, 6, (5, 7)), (3, 6, 3, (1, 7)), (3, 40, 44, (27, 30))],
    ids=["2×2", "3×3", "few inputs", "few outputs", "winograd"],
)
def test_each_fast_form_and_its_gradient_equal_the_plain_ones(size, inputs, outputs, image):
    rng = np.random.default_rng(0)
    x, kernel = (np.float32(rng.normal(size=shape)) for shape in ((2, *image, inputs), (size, size, inputs, outputs)))
    assert convolution._suits_winograd(x, kernel, 1) == (inputs == 40)

    def value_and_gradients(form):
        y, pull_back = jax.vjp(lambda x, kernel: form(x, kernel, 1), x, kernel)
        return y, *pull_back(jnp.cos(jnp.arange(y.size)).reshape(y.shape))

    fast, plain = (jax.jit(value_and_gradients, static_argnums=0)(form) for form in (convolve, plain_convolve))
    for actual, expected in zip(fast, plain, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())
