"""How each network passes over a frame in tiles, with the result that it gives on the whole frame.

Overlap alone would leave seams, because both networks depend on statistics of the whole frame. So the frame goes
through one part of the network at a time, and each sweep of the tiles gathers what a later one needs.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsr.inference.padding import box, confined
from jsr.inference.tiles import Tiles
from jsr.models import ldasr, lnlca, lnlcn, soca


def _step(body: Callable[..., Any], module: Any, *values: Any) -> Callable[..., Any]:
    """`body(module, *values, *windows, counted)`, compiled once for each module and window size."""
    return functools.partial(_on_tile, body, module, values)


@functools.partial(jax.jit, static_argnums=(0, 1))
@jax.default_matmul_precision("highest")
def _on_tile(body: Callable[..., Any], module: Any, values: Any, windows: list[jax.Array], bounds: jax.Array) -> Any:
    shape = windows[0].shape[1:3]
    with confined(shape, bounds[2]):
        return body(module, *values, *windows, box(shape, bounds[0], bounds[1]).astype(jnp.float32))


def _outer(variables: Any, inner: str) -> Any:
    """Without the weights of the repeated part, each of which would cost time in every call."""
    return {"params": {name: value for name, value in variables["params"].items() if not name.startswith(inner)}}


def _blocks(network: ldasr.LDASRNet, variables: Any) -> tuple[list[ldasr.Block], list[Any]]:
    blocks = [ldasr.Block(network.config, branches) for branches in network.config.branches_by_block()]
    return blocks, [{"params": variables["params"][f"blocks_{i}"]} for i in range(len(blocks))]


def through_ldasr(network: ldasr.LDASRNet, variables: Any, lr: np.ndarray, tiles: Tiles) -> np.ndarray:
    config, outer = network.config, _outer(variables, "blocks")
    blocks, weights = _blocks(network, variables)
    entries = [{"params": {"enter": each["params"]["enter"]}} for each in weights]
    x = tiles.allocate(config.width)
    sums = tiles.sweep(_step(_embed_ldasr, (network, blocks[0]), outer, entries[0]), [lr], x, ldasr.BLOCK_REACH)
    for block, own, following in zip(blocks, weights, [*entries[1:], entries[0]], strict=True):
        means = (sums.sum(0, dtype=np.float64) / math.prod(tiles.frame)).astype(np.float32)
        sums = tiles.sweep(_step(_advance_ldasr, block, own, means, following), [x], x, ldasr.BLOCK_REACH)
    sr = tiles.allocate(config.channels, network.scale)
    tiles.sweep(_step(_reconstruct_ldasr, network, outer), [lr, x], sr, ldasr.RECONSTRUCTION_REACH)
    return sr


def _embed_ldasr(modules: Any, outer: Any, first: Any, lr: jax.Array, counted: jax.Array) -> Any:
    x = modules[0].apply(outer, lr, method="embed")
    return x, modules[1].apply(first, x, counted, method="sums")


def _advance_ldasr(block: ldasr.Block, weights: Any, means: Any, following: Any, x: Any, counted: jax.Array) -> Any:
    x = block.apply(weights, x, means)
    return x, block.apply(following, x, counted, method="sums")


def _reconstruct_ldasr(network: ldasr.LDASRNet, outer: Any, lr: jax.Array, x: jax.Array, _: jax.Array) -> Any:
    return network.apply(outer, lr, x, method="reconstruct"), None


def through_lnlcn(network: lnlcn.LNLCN, variables: Any, lr: np.ndarray, tiles: Tiles) -> np.ndarray:
    config = network.config
    group, outer = lnlcn.Group(config), _outer(variables, "groups")
    groups = jax.tree.map(np.asarray, variables["params"]["groups"])
    x, deep = tiles.allocate(config.width), tiles.allocate(config.width)
    tiles.sweep(_step(_embed_lnlcn, network, outer), [lr], x, 1)
    for index in range(config.groups):
        weights = jax.tree.map(lambda stack, index=index: stack[index], groups)
        for number in range(config.blocks):
            step = _step(_refine, lnlcn.ResidualBlock(), {"params": weights.pop(f"blocks_{number}")})
            tiles.sweep(step, [deep if number else x], deep, lnlcn.BLOCK_REACH)
        weights, context = {"params": weights}, None
        moments = soca.merge(tiles.sweep(_step(_moments, None), [deep], None, 0))
        if config.non_local:
            parts = tiles.sweep(_step(_context, group, weights, moments), [deep], None, lnlcn.CONTEXT_REACH)
            context = lnlca.merge(parts)
        step = _step(_finish, (network, group), outer, weights, moments, context)
        tiles.sweep(step, [lr, x, deep], x, lnlcn.FINISH_REACH)
    del deep
    sr = tiles.allocate(config.channels, network.scale)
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
