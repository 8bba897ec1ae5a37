"""A script, because Triton chooses its interpreter on import. It runs the Triton kernels on two CPU devices."""

import collections
import os
import warnings

os.environ["JAX_NUM_CPU_DEVICES"] = "2"

import jax
import numpy as np

from benchmarks import interpreter
from benchmarks.fused import Subject
from jsr.backends import Task, padding
from jsr.backends.triton import triton_call, tuning
from jsr.backends.triton.fused import Fused, for_training
from jsr.data.frames import pack
from jsr.data.sources import make_pair
from jsr.models import ldasr
from jsr.training.step import Trainer
from tests.helpers import picture, random_network, texture, tiny_config

interpreter.take_over()
launched = interpreter.launched

# Both forms of the loop over taps, and programs of several tiles and of one.
held, streamed = triton_call.Launch(32, 2, 4, 1, True), triton_call.Launch(16, 5, 4, 1)
tiles = tuning.Tuning(held, streamed, held, held, held)
for shape, gradient in ((2, 7, 11), True), ((1, 7, 11), False):
    for title, error, _ in Subject().checks(tiles, "float32", shape, gradient):
        assert error < 1e-4, (title, error)
counts = {"forward": 8, "backward": 4, "kernel_gradients": 1, "spread": 2, "refine": 2, "place": 3}
assert collections.Counter(launched) == counts

config = tiny_config("ldasr_x3", model__width=40, train__batch_size=2, augment__moda=())
model, metrics, frames = random_network(config), [], []
padding.is_a_sensors = lambda height, width: (height, width) == (6, 8)
for os.environ["JSR_FUSED"], kind in (("0", padding.Padded), ("1", Fused)):
    trainer = Trainer(config)
    launched.clear()  # Of the probe's.
    data = trainer.replicate(pack([make_pair("", "", picture(42, 48, 0, 3), None, 3)], config))
    metrics.append(np.asarray(trainer.steps[trainer.phases[0]](trainer.initial_state(model.weights), data)[1]))
    backend = kind(config, model.weights)
    frames.append([backend.run(np.float32(texture(*size, channels=3)), Task(size)) for size in ((6, 8), (7, 9))])
assert launched.count("forward") == 3 * (2 + 2)  # On each device, and on each frame.
assert launched.count("spread") == 2
np.testing.assert_allclose(*metrics, rtol=1e-4)
for plain, fused in zip(*frames, strict=True):
    np.testing.assert_allclose(fused, plain, atol=1e-5)

ldasr.activate = jax.nn.relu
with warnings.catch_warnings(record=True) as said:
    assert for_training(config, "float32") is None
assert "differ from the Flax module" in str(said[0].message)
