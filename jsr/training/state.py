"""All that a run carries from one step to the next."""

from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from jsr.training.stacking import Stacks


class State(NamedTuple):
    step: Any  # Updates made so far, over all phases.
    key: Any  # The same throughout. It is not a constant of the program, so that all seeds share one compilation.
    weights: Stacks
    average: Stacks
    optimizer: optax.OptState  # That of the phase which made the last update.
    fixed: Stacks  # Weights that are drawn once and never trained.
    helper: dict[str, Any]  # The variables of a network that only serves the training.


def to_host(tree: Any) -> Any:
    """A copy. On a CPU a plain view would share memory that the next step overwrites."""
    return jax.tree.map(np.array, tree)
