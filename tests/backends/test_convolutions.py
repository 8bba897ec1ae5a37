import time
import types
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.nn import functional

from jsr import parallel, runtime
from jsr.backends.cpu import xla_call
from jsr.backends.cpu.gradients import convolve
from jsr.backends.shortcuts import _enlarge_and_convolve as enlarge_and_convolve


def assert_equals_pytorch(form, image, size, inputs, outputs, factor=1):
    """Its value and both its gradients."""
    rng = np.random.default_rng(0)
    larger = (image[0], image[1] * factor, image[2] * factor, outputs)
    x, kernel, dy = (np.float32(rng.normal(size=s)) for s in ((*image, inputs), (size, size, inputs, outputs), larger))

    @jax.jit
    def ours(x, kernel, dy):
        y, pull_back = jax.vjp(form, x, kernel)
        return y, *pull_back(dy)

    leaves = [torch.from_numpy(each).double().requires_grad_() for each in (x, kernel)]
    enlarged = functional.interpolate(leaves[0].permute(0, 3, 1, 2), scale_factor=factor)
    y = functional.conv2d(enlarged, leaves[1].permute(3, 2, 0, 1), padding="same").permute(0, 2, 3, 1)
    theirs = [each.detach().numpy() for each in (y, *torch.autograd.grad(y, leaves, torch.from_numpy(dy)))]
    for actual, expected in zip(ours(x, kernel, dy), theirs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(
    ("image", "inputs", "outputs"),
    [((1, 1, 1), 16, 16), ((2, 5, 7), 1, 6), ((1, 1, 9), 21, 3), ((3, 27, 30), 40, 24), ((1, 16, 16), 64, 256)],
)
def test_a_convolution(size, image, inputs, outputs):
    assert_equals_pytorch(convolve, image, size, inputs, outputs)


@pytest.mark.parametrize("workers", [2, 7])
def test_workers_give_one_threads_result_to_the_bit_while_other_programs_run(monkeypatch, workers):
    rng = np.random.default_rng(0)
    x, kernel = np.float32(rng.normal(size=(1, 90, 131, 40))), np.float32(rng.normal(size=(3, 3, 40, 40)) / 19)

    def compiled(cores):
        monkeypatch.setattr(parallel, "cores", lambda: cores)
        return jax.jit(lambda x: convolve(convolve(x, kernel), kernel)).lower(x).compile()

    alone, together = compiled(1), compiled(workers)
    assert f"f32[{workers},1,1," in together.as_text()
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: np.asarray(together(x)), range(24)):
            np.testing.assert_array_equal(result, alone(x))


@pytest.mark.parametrize("factor", [2, 3])
@pytest.mark.parametrize("on_cpu", [True, False], ids=["the CPU's form", "an accelerator's form"])
def test_upsampling_folded_into_a_convolution(monkeypatch, factor, on_cpu):
    monkeypatch.setattr(runtime, "on_cpu", lambda: on_cpu)
    assert_equals_pytorch(lambda x, kernel: enlarge_and_convolve(x, kernel, factor), (2, 5, 7), 3, 5, 4, factor)


def test_it_can_be_mapped_and_differentiated_twice():
    x, kernel = (jax.random.normal(jax.random.key(0), shape) for shape in ((3, 1, 5, 6, 2), (3, 3, 2, 4)))

    def plain(x, kernel):
        return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    def penalty_gradient(form):
        slopes = jax.vmap(jax.grad(lambda x, kernel: jnp.square(form(x, kernel)).sum(), (0, 1)), (0, None))
        return jax.jit(jax.grad(lambda kernel: sum(jnp.square(each).sum() for each in slopes(x, kernel))))(kernel)

    expected = penalty_gradient(plain)
    np.testing.assert_allclose(penalty_gradient(convolve), expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def test_threads_that_trace_at_once_register_a_kernel_once(monkeypatch):
    registered = []

    def slow_to_compile(*_):
        time.sleep(0.05)
        return types.SimpleNamespace(address=1)

    def handler(job, worker):
        return 0

    monkeypatch.setattr(xla_call, "_linked", slow_to_compile)
    monkeypatch.setattr(jax.ffi, "register_ffi_target", lambda name, *_, **__: registered.append(name))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: jax.eval_shape(lambda: xla_call.call(handler, [(1,)])), range(4)))
    assert registered == ["jsrhandler"]
