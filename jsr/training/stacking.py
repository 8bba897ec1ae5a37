"""The trainer keeps like weights of all blocks in one array.

LDASRNet's 170 arrays become 20. That shortens each step's dispatch, the optimiser's launches and every checkpoint,
and Muon orthogonalises the blocks' kernels as one batch.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsr.models import Weights
from jsr.models.layers import REPEATED

type Stacks = dict[str, Any]


class Stacking:
    """Groups weights that have one shape, and names that differ only in their numbers.

    A stack's first axis counts layers, also where a weight holds many layers itself.
    """

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self._shapes = shapes
        self.groups: dict[str, list[str]] = defaultdict(list)
        for name in sorted(shapes, key=lambda name: [int(number) for number in re.findall(r"\d+", name)]):
            group = re.sub(r"_\d+", "", name).replace("/", "-").replace(":", "-")
            self.groups[f"{group}-{'x'.join(map(str, shapes[name]))}"].append(name)

    def stack(self, weights: Weights) -> Stacks:
        """The stacks for which there are weights, on the host or inside a traced function."""
        stacks = {}
        for group, names in self.groups.items():
            if names[0] in weights:
                layers = [weights[name] if name.startswith(REPEATED) else weights[name][None] for name in names]
                stacks[group] = (jnp if isinstance(layers[0], jax.core.Tracer) else np).concatenate(layers)
        return stacks

    def unstack(self, stacks: Stacks) -> Weights:
        """On the host or inside a traced function."""
        weights: Weights = {}
        for group, names in self.groups.items():
            stack = stacks[group].reshape(len(names), *self._shapes[names[0]])
            weights.update(zip(names, stack.__array_namespace__().unstack(stack), strict=True))
        return weights
