"""A script, because Triton chooses its interpreter on import. It runs the fused trunk on two CPU devices."""

import functools
import os
import threading

os.environ |= {"TRITON_INTERPRET": "1", "JAX_NUM_CPU_DEVICES": "2"}

import jax
import numpy as np
import torch

from benchmarks.fused import Subject
from jsr import models
from jsr.data.frames import pack
from jsr.data.sources import make_pair
from jsr.inference import tiling
from jsr.models.kernels import block_triton, fused_trunk
from jsr.training.step import Trainer
from tests.helpers import picture, random_network, texture, tiny_config

launched, lock = [], threading.Lock()


def interpret(kernel, *inputs, grid, out_shape, num_warps, num_stages, **constants):
    def on_host(*arrays):
        outputs = jax.tree.map(lambda like: torch.full(like.shape, torch.nan), out_shape)  # So that a gap shows.
        with lock:
            launched.append(kernel)
            tensors = [torch.tensor(np.asarray(array)) for array in arrays]
            getattr(block_triton, kernel)[grid](*tensors, *jax.tree.leaves(outputs), **constants)
        return jax.tree.map(torch.Tensor.numpy, outputs)

    return jax.pure_callback(on_host, out_shape, *inputs)


fused_trunk.launch, fused_trunk.device_suits = interpret, lambda: True
config = tiny_config(model__width=40, model__zero_output=False, train__batch_size=2, optimizer__name="adam")
tuning = fused_trunk.Tuning(fused_trunk.Launch(32, 2), fused_trunk.Launch(64, 1))
error = Subject(config.replace({"model.blocks": 3})).error(tuning, "float32", (2, 7, 11))
assert error < 1e-4, error
assert sorted(launched) == ["backward"] * 4 + ["forward"] * 3 + ["weight_gradients"] * 3

model, metrics, frames = random_network(config), [], []
tiling._is_a_sensors = lambda height, width: (height, width) == (6, 8)
for os.environ["JSR_FUSED"] in ("0", "1"):
    launched.clear()
    trainer = Trainer(config)
    data = trainer.replicate(pack([make_pair("", "", picture(40, 48, 0, 1), None, 2)], config))
    metrics.append(np.asarray(trainer.steps[trainer.phases[0]](trainer.initial_state(model.weights), data)[1]))
    whole = functools.partial(tiling.run_whole, models.build(config), models.variables(model.weights))
    frames.append([whole(np.float32(texture(*size, channels=1))) for size in ((6, 8), (7, 9))])
assert launched.count("forward") == 2 * 2 + 2  # Two blocks on each device, and on the frame that is not padded.
np.testing.assert_allclose(*metrics, rtol=1e-4)
for plain, fused in zip(*frames, strict=True):
    np.testing.assert_allclose(fused, plain, atol=1e-5)
