"""How each network passes over a frame in tiles, with the result that it gives on the whole frame.

Overlap alone would leave seams, because both networks depend on statistics of the whole frame. So the frame goes
through one part of the network at a time, and each sweep of the tiles gathers what a later one needs.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsr.inference.tiles import Tiles
from jsr.models import ldasr, lnlca, lnlcn, soca


def _step(body: Callable[..., Any], module: Any, *values: Any) -> Callable[..., Any]:
    """`body(module, *values, *windows, counted)`, compiled once for each module and window size."""
    return functools.partial(_compiled(body), module, *values)


@functools.cache
def _compiled(body: Callable[..., Any]) -> Any:
    return jax.jit(body, static_argnums=0)


def through_ldasr(network: ldasr.LDASRNet, variables: Any, lr: np.ndarray, tiles: Tiles) -> np.ndarray:
    count = network.config.blocks
    block, blocks = (
        ldasr.Block(network.config.width),
        [{"params": variables["params"][f"blocks_{i}"]} for i in range(count)],
    )
    x = tiles.allocate(network.config.width)
    sums = tiles.sweep(_step(_embed_ldasr, (network, block), variables, blocks[0]), [lr], x, ldasr.BLOCK_REACH)
    for index, weights in enumerate(blocks):
        means = (sums.sum(0, dtype=np.float64) / (lr.shape[0] * lr.shape[1])).astype(np.float32)
        step = _step(_advance_ldasr, block, weights, means, blocks[min(index + 1, count - 1)])
        sums = tiles.sweep(step, [x], x, ldasr.BLOCK_REACH)
    sr = np.empty((lr.shape[0] * network.scale, lr.shape[1] * network.scale, lr.shape[2]), np.float32)
    tiles.sweep(_step(_reconstruct_ldasr, network, variables), [lr, x], sr, ldasr.RECONSTRUCTION_REACH)
    return sr


def _with_sums(x: Any, block: ldasr.Block, following: Any, counted: jax.Array) -> Any:
    entry: Any = block.apply(following, x, method="entry")
    return x, jnp.tensordot(counted, entry[0], 2)[None]


def _embed_ldasr(modules: Any, variables: Any, first: Any, lr: jax.Array, counted: jax.Array) -> Any:
    return _with_sums(modules[0].apply(variables, lr, method="embed"), modules[1], first, counted)


def _advance_ldasr(block: ldasr.Block, weights: Any, means: Any, following: Any, x: Any, counted: jax.Array) -> Any:
    return _with_sums(block.apply(weights, x, means), block, following, counted)


def _reconstruct_ldasr(network: ldasr.LDASRNet, variables: Any, lr: jax.Array, x: jax.Array, _: jax.Array) -> Any:
    return network.apply(variables, lr, x, method="reconstruct"), None


def through_lnlcn(network: lnlcn.LNLCN, variables: Any, lr: np.ndarray, tiles: Tiles) -> np.ndarray:
    config = network.config
    group, outer = lnlcn.Group(config), {"params": {k: v for k, v in variables["params"].items() if k != "groups"}}
    x, deep = tiles.allocate(config.width), tiles.allocate(config.width)
    tiles.sweep(_step(_embed_lnlcn, network, outer), [lr], x, 1)
    for index in range(config.groups):
        weights = jax.tree.map(lambda stack, index=index: stack[index], variables["params"]["groups"])
        for number in range(config.blocks):
            step = _step(_refine, lnlcn.ResidualBlock(), {"params": weights[f"blocks_{number}"]})
            tiles.sweep(step, [deep if number else x], deep, lnlcn.BLOCK_REACH)
        weights, context = {"params": weights}, None
        moments = soca.merge(tiles.sweep(_step(_moments, None), [deep], None, 0))
        if config.non_local:
            parts = tiles.sweep(_step(_context, group, weights, moments), [deep], None, lnlcn.CONTEXT_REACH)
            context = lnlca.merge(parts)
        step = _step(_finish, (network, group), outer, weights, moments, context)
        tiles.sweep(step, [lr, x, deep], x, lnlcn.FINISH_REACH)
    del deep
    sr = np.empty((lr.shape[0] * network.scale, lr.shape[1] * network.scale, lr.shape[2]), np.float32)
    tiles.sweep(_step(_reconstruct_lnlcn, network, outer), [lr, x], sr, lnlcn.RECONSTRUCTION_REACH)
    return sr


def _source(network: lnlcn.LNLCN, outer: Any, lr: jax.Array) -> Any:
    """Made again for each tile, which costs less than a third feature map."""
    return network.apply(outer, network.apply(outer, lr, method="embed"), method="share")


def _embed_lnlcn(network: lnlcn.LNLCN, outer: Any, lr: jax.Array, _: jax.Array) -> Any:
    return network.apply(outer, lr, method="embed"), None


def _refine(block: lnlcn.ResidualBlock, weights: Any, x: jax.Array, _: jax.Array) -> Any:
    return block.apply(weights, x), None


def _moments(_: None, deep: jax.Array, counted: jax.Array) -> Any:
    return None, soca.moments(deep, counted)


def _context(group: lnlcn.Group, weights: Any, moments: soca.Moments, deep: jax.Array, counted: jax.Array) -> Any:
    return None, group.apply(weights, deep, moments, counted, method="context")


def _finish(modules: Any, outer: Any, weights: Any, moments: Any, context: Any, *windows: jax.Array) -> Any:
    (network, group), (lr, x, deep, _) = modules, windows
    return group.apply(weights, x, deep, _source(network, outer, lr), moments, context, method="finish"), None


def _reconstruct_lnlcn(network: lnlcn.LNLCN, outer: Any, lr: jax.Array, x: jax.Array, _: jax.Array) -> Any:
    return network.apply(outer, x, _source(network, outer, lr), method="reconstruct"), None


SWEEPS: dict[str, Callable[..., np.ndarray]] = {"ldasr": through_ldasr, "lnlcn": through_lnlcn}
