"""What a network's attention does with one frame."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import linen as nn

from jsr import devices, models, units
from jsr.backends.shortcuts import intercepted, shortcuts
from jsr.errors import InputError
from jsr.inference.model import Network
from jsr.models import ldasr, lnlca
from jsr.units import collapse_grey, size_of

MOST_PIXELS = 1_500_000  # The frame goes through whole.

type GroupView = np.ndarray  # (h, w): how much the chosen pixel takes from each. It adds up to 1.


class BlockView(NamedTuple):
    weights: dict[str, float]  # Of each branch.
    attention: np.ndarray | None  # (h, w): what the attention multiplies a pixel by, averaged over the channels.


def as_input(network: Network, frame: np.ndarray) -> np.ndarray:
    """An (h, w, c) frame as the network takes it. A one-channel network gets the mean of the channels."""
    if frame.shape[0] * frame.shape[1] > MOST_PIXELS:
        raise InputError(f"it is {size_of(frame)}, and the limit is {MOST_PIXELS / 1e6:g} megapixels; crop it")
    settings = network.config.model
    lr = units.levels(frame, settings.normalise).normalise(collapse_grey(frame))
    lr = lr if lr.shape[2] == settings.channels else lr.mean(2, keepdims=True)
    return np.broadcast_to(lr, (*lr.shape[:2], settings.channels))


def blocks(network: Network, lr: np.ndarray) -> list[BlockView]:
    def look(block: ldasr.Block, x: jax.Array) -> Any:
        h = block.entry(x)
        means, names = block.pool(h), set(block.branches)
        weighed = len(names) == 2 and block.fusion != "concat"
        gain = block.gate(means)[:, None, None] if "attention" in names else 1.0
        attention = (gain * block.pixel.gain(h * gain)).mean(3)[0] if names & {"attention", "pixel"} else None
        if "sequential" in names:
            attention = block.spatial(block.branch_before_spatial(h))[0, ..., 0]
        pooled = block.pool(x) if block.pooled == "input" else means
        return block.mix(pooled)[0] if weighed else np.ones(len(names)), attention

    seen = _watch(network, lr, ldasr.Block, look)
    return [
        BlockView(dict(zip(branches, weights.tolist(), strict=True)), attention)
        for index, branches in enumerate(network.flax()[0].branches_by_block())
        for weights, attention in seen[f"blocks_{index}"]["seen"]
    ]


def groups(network: Network, lr: np.ndarray, column: int, row: int) -> list[GroupView]:
    if not network.config.model.non_local or network.flax()[0].attention != "lnlca":
        raise InputError(f"{network.name} has no LNLCA to show (see model.non_local and model.attention)")
    if not (0 <= row < lr.shape[0] and 0 <= column < lr.shape[1]):
        raise InputError(f"the pixel ({column}, {row}) lies outside its {size_of(lr)}")
    seen = _watch(network, lr, lnlca.LNLCA, functools.partial(attention_of_pixel, row=row, column=column))
    return list(seen["groups"]["lnlca"]["seen"][0])


def attention_of_pixel(module: lnlca.LNLCA, x: jax.Array, row: int, column: int) -> jax.Array:
    """How much one pixel takes from each: one row of the pixel-by-pixel matrix, which is otherwise never formed."""
    query = module.query_logits(x, module.amplify(module.query(x)))[0, row * x.shape[2] + column]
    keys = module.key_logits(module.amplify(module.key(x)))[0]
    return nn.softmax(nn.logsumexp(query + keys, -1)).reshape(x.shape[1:3])


def _watch(network: Network, lr: np.ndarray, kind: type, look: Callable[..., Any]) -> Any:
    """What `look` finds at the input of each module of one kind, under the module's path."""

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if isinstance(context.module, kind) and context.method_name == "__call__":
            context.module.sow("intermediates", "seen", look(context.module, args[0]))  # type: ignore[attr-defined]
        return call(*args, **kwargs)

    @jax.jit
    @devices.products_in("float32")
    def run(variables: Any, lr: jax.Array) -> Any:
        with intercepted(intercept, shortcuts()):
            module = models.build(network.config.replace({"train.rematerialise": False}))
            return module.apply(variables, lr, mutable="intermediates")[1]["intermediates"]

    return jax.device_get(run(models.variables(network.weights), lr[None]))
