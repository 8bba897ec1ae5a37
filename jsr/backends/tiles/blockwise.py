"""Exact tiles for the papers' networks, which depend on statistics of the whole frame.

Overlap alone would leave seams. So the frame goes through one part of the module at a time, and each sweep of the
tiles gathers the statistics that a later one needs.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import linen as nn

from jsr import parallel, probe, runtime
from jsr.backends import Task, padding
from jsr.backends.flax import InJax
from jsr.backends.padding import Moments, round_up
from jsr.backends.shortcuts import intercepted, shortcuts
from jsr.backends.tiles.maps import Tiles
from jsr.backends.windows import next_multiple
from jsr.models import ldasr, lnlca, lnlcn

_ACCELERATOR_TILE = 768
_FEWEST_ROWS, _ROW_STEP = 12, 8
_COLUMN_STEP, _MOST_COLUMNS = 16, 256
# How many LR pixels the stock parts read beyond their own. A part that reads further fails the probe.
_ONE_CONVOLUTION, _TWO_CONVOLUTIONS, _RECONSTRUCTION = 1, 2, 4


class Blockwise(InJax):
    name = "blockwise"

    def refusal(self, task: Task) -> str:
        if not isinstance(self.module(), padding.KNOWN_NETWORKS):
            return padding.UNKNOWN_NETWORK
        if runtime.on_cpu() or (task.tile and task.tile < max(task.size)):
            return ""
        return "the whole frame fits the device" if self.fits(*(round_up(side, 2) for side in task.size)) else ""

    def run(self, lr: np.ndarray, task: Task) -> np.ndarray:
        module, (height, width) = self.module(task.precision), task.size
        tiles = Tiles(task.size, self._tile(task))
        through = _through_ldasr if isinstance(module, ldasr.LDASRNet) else _through_lnlcn
        sr = through(module, self.variables["params"], padding.pad_to(lr, tiles.shape), tiles)
        return sr[: height * module.scale, : width * module.scale]

    def run_probe(self, image: np.ndarray) -> np.ndarray:
        return self.run(image, Task(probe.SIZE, tile=10))

    def _tile(self, task: Task) -> tuple[int, int]:
        """It depends only on the task and the device, so a frame's result does not depend on those before it."""
        height, width = task.size
        asked = task.tile if task.tile and task.tile < max(task.size) else None
        if asked or not runtime.on_cpu():
            side = asked or _ACCELERATOR_TILE
            return min(side, round_up(height, 2)), min(side, round_up(width, 2))
        # Each core takes whole tiles, because one convolution runs on one core. These hold whole Winograd tiles.
        reach = _ONE_CONVOLUTION if isinstance(self.module(), ldasr.LDASRNet) else _TWO_CONVOLUTIONS
        rows = 30 * reach
        even = max(math.ceil(height / parallel.even_parts(height, rows)), _FEWEST_ROWS)
        if padding.is_a_sensors(height, width):
            rows = even
        elif reach == _TWO_CONVOLUTIONS:  # LNLCN is slow enough to repay a few more programs, so that no core idles.
            rows = next_multiple(even + 2 * reach, _ROW_STEP) - 2 * reach
        return rows, band_columns(width, reach)


def band_columns(width: int, reach: int) -> int:
    """A tile's width, such that a block's window has one of a few widths, and the last tile is nearly full."""
    margin = 2 * reach * (width > _MOST_COLUMNS)
    count = math.ceil(width / (_MOST_COLUMNS - margin))
    return math.ceil((width / count + margin) / _COLUMN_STEP) * _COLUMN_STEP - margin


def _step(body: Callable[..., Any], module: Any, *values: Any, **statistics: Any) -> Callable[..., Any]:
    """`body(module, *values, *windows, counted)`, compiled once for each module and window size.

    A method that is named among the `statistics` is not called, and gives that value of the whole frame.
    """
    return functools.partial(_on_tile, body, module, values, statistics)


@functools.partial(jax.jit, static_argnums=(0, 1))
@jax.default_matmul_precision("highest")
def _on_tile(body: Callable[..., Any], module: Any, values: Any, statistics: Any, windows: Any, bounds: Any) -> Any:
    def give(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        return statistics[context.method_name] if context.method_name in statistics else call(*args, **kwargs)

    shape = windows[0].shape[1:3]
    with intercepted(give, padding.confined(shape, bounds[2]), shortcuts()):
        return body(module, *values, *windows, padding.box(shape, bounds[0], bounds[1]))


def _without(weights: Any, part: str) -> Any:
    """Variables without a repeated part's weights, each of which would cost time in every call."""
    return {"params": {name: value for name, value in weights.items() if not name.startswith(part)}}


@functools.cache
def _blocks(network: ldasr.LDASRNet) -> list[ldasr.Block]:
    return [block.clone(name=None) for block in network.bind({}).body]


def _through_ldasr(network: Any, weights: Any, lr: np.ndarray, tiles: Tiles) -> np.ndarray:
    blocks, outer = _blocks(network), _without(weights, "blocks")
    own = [{"params": weights[f"blocks_{index}"]} for index in range(len(blocks))]
    x = tiles.allocate(network.width)
    sums = tiles.sweep(_step(_embed_ldasr, (network, blocks[0]), outer, own[0]), [lr], x, _ONE_CONVOLUTION)
    for index, block in enumerate(blocks):
        means = (sums.sum(0, dtype=np.float64) / math.prod(tiles.frame)).astype(np.float32)
        step = _step(_advance_ldasr, block, own[index], own[(index + 1) % len(own)], pool=means)
        sums = tiles.sweep(step, [x], x, _ONE_CONVOLUTION)
    sr = tiles.allocate(network.channels, network.scale)
    tiles.sweep(_step(_reconstruct_ldasr, network, outer), [lr, x], sr, _reconstruction_reach(network))
    return sr


def _reconstruction_reach(network: Any) -> int:
    return _RECONSTRUCTION - (network.scale > 1)


def _embed_ldasr(modules: Any, outer: Any, first: Any, lr: jax.Array, counted: jax.Array) -> Any:
    x = modules[0].apply(outer, lr, method="embed")
    return x, padding.sums(modules[1].apply(first, x, method="entry"), counted)


def _advance_ldasr(block: Any, own: Any, following: Any, x: Any, counted: jax.Array) -> Any:
    x = block.apply(own, x)
    return x, padding.sums(block.apply(following, x, method="entry"), counted)


def _reconstruct_ldasr(network: Any, outer: Any, lr: jax.Array, deep: jax.Array, _: jax.Array) -> Any:
    """A tile makes the shallow features again, which costs less than a second feature map."""
    return network.apply(outer, lr, network.apply(outer, lr, method="embed"), deep, method="reconstruct"), None


def _through_lnlcn(network: Any, weights: Any, lr: np.ndarray, tiles: Tiles) -> np.ndarray:
    group = lnlcn.Group(network.width, network.blocks, network.non_local, network.features, network.amplification)
    outer, groups = _without(weights, "groups"), jax.tree.map(np.asarray, weights["groups"])
    x, deep = tiles.allocate(network.width), tiles.allocate(network.width)
    tiles.sweep(_step(_embed_lnlcn, network, outer), [lr], x, _ONE_CONVOLUTION)
    for index in range(network.groups):
        own = jax.tree.map(lambda stack, index=index: stack[index], groups)
        for number in range(network.blocks):
            step = _step(_refine, lnlcn.ResidualBlock(), {"params": own[f"blocks_{number}"]})
            tiles.sweep(step, [deep if number else x], deep, _TWO_CONVOLUTIONS)
        own = _without(own, "blocks")
        statistics = {"covariance": _whole_covariance(tiles.sweep(_step(_moments, None), [deep], None, 0))}
        if network.non_local:
            parts = tiles.sweep(_step(_context, group, own, **statistics), [deep], None, _ONE_CONVOLUTION)
            statistics["gather"] = _whole_context(parts)
        tiles.sweep(_step(_attend, (network, group), outer, own, **statistics), [lr, x, deep], x, _TWO_CONVOLUTIONS)
    del deep
    sr = tiles.allocate(network.channels, network.scale)
    tiles.sweep(_step(_reconstruct_lnlcn, network, outer), [lr, x], sr, _reconstruction_reach(network))
    return sr


def _whole_covariance(parts: Moments) -> Any:
    shares = (parts.pixels / parts.pixels.sum())[:, None, None]
    offsets = parts.mean - (shares * parts.mean).sum(0)
    return (shares[..., None] * (parts.covariance + offsets[..., None] * offsets[..., None, :])).sum(0)


def _whole_context(parts: lnlca.Context) -> lnlca.Context:
    shares = nn.softmax(parts.log_mass, 0)[..., None]
    return lnlca.Context(nn.logsumexp(parts.log_mass, 0), (shares * parts.values).sum(0))


def _source(network: Any, outer: Any, lr: jax.Array) -> Any:
    """The shared source. Making it again for each tile costs less than a third feature map."""
    return network.apply(outer, network.apply(outer, lr, method="embed"), method="share")


def _embed_lnlcn(network: Any, outer: Any, lr: jax.Array, _: jax.Array) -> Any:
    return network.apply(outer, lr, method="embed"), None


def _refine(block: Any, own: Any, x: jax.Array, _: jax.Array) -> Any:
    return block.apply(own, x), None


def _moments(_: None, deep: jax.Array, counted: jax.Array) -> Any:
    return None, padding.moments(deep, counted)


def _context(group: Any, own: Any, deep: jax.Array, counted: jax.Array) -> Any:
    """What the attention gathers from the tile's own pixels. The compiler drops the rest of the call."""
    gathered = []

    def record(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if context.method_name != "gather":
            return call(*args, **kwargs)
        gathered.append(call(padding.among(args[0], counted), *args[1:]))
        return gathered[0]

    with intercepted(record):
        group.apply(own, deep, deep, deep, method="attend")
    return None, gathered[0]


def _attend(modules: Any, outer: Any, own: Any, lr: jax.Array, x: jax.Array, deep: jax.Array, _: jax.Array) -> Any:
    network, group = modules
    return group.apply(own, x, deep, _source(network, outer, lr), method="attend"), None


def _reconstruct_lnlcn(network: Any, outer: Any, lr: jax.Array, x: jax.Array, _: jax.Array) -> Any:
    return network.apply(outer, x, _source(network, outer, lr), method="reconstruct"), None
