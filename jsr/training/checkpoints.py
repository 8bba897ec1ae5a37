"""Orbax checkpoints of the whole state: the latest two, and the best on the validation frames."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from jsr.errors import InputError
from jsr.io.files import is_remote
from jsr.training import hosts
from jsr.training.state import State


class Checkpoints:
    """They hold host arrays, so any number of devices can open them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        policies = ocp.checkpoint_managers
        best = policies.BestN(get_metric_fn=_rank, n=1, keep_checkpoints_without_metrics=False)
        options = ocp.CheckpointManagerOptions(
            best_fn=_rank,
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(2), best]),
            cleanup_tmp_directories=True,
        )
        # Without a handler, Orbax would guess the layout of all from the latest, which may be damaged.
        self._manager = ocp.CheckpointManager(
            folder if is_remote(folder) else folder.resolve(),
            options=options,
            item_handlers=ocp.StandardCheckpointHandler(),
        )

    def latest_step(self) -> int | None:
        return self._manager.latest_step()

    def save(self, state: State, val_psnr: float | None) -> None:
        """Start writing a host copy of the state, and return. A checkpoint appears whole or not at all."""
        metrics = {} if val_psnr is None else {"val_psnr": val_psnr}
        self._manager.save(
            int(state.step), args=ocp.args.StandardSave(by_stored_name(state)), metrics=metrics, force=True
        )

    def restore(self, shapes_at: Callable[[int], State], say: Callable[[str], None] = print) -> State:
        """The latest state that opens, on the host. A synced folder such as Drive's may have only part of the last."""
        damaged: dict[int, str] = {}
        for step in sorted(self._manager.all_steps(), reverse=True):
            shapes = shapes_at(step)
            target = {name: np.zeros(leaf.shape, leaf.dtype) for name, leaf in by_stored_name(shapes).items()}
            try:
                arrays = self._manager.restore(step, args=ocp.args.StandardRestore(target))
            except Exception as error:  # Orbax and TensorStore raise many kinds.
                damaged[step] = f"{self.folder / str(step)} is damaged ({type(error).__name__}: {str(error)[:120]})"
                continue
            hosts.check_same(step, f"the checkpoints that they can read in {self.folder}")
            self._set_aside(damaged, say)
            return jax.tree.unflatten(jax.tree.structure(shapes), [arrays[name] for name in target])
        raise InputError(f"{damaged[max(damaged)]}, and no earlier one opens; move {self.folder} away to start again.")

    def _set_aside(self, damaged: dict[int, str], say: Callable[[str], None]) -> None:
        """They are kept, in case the fault was the connection's."""
        with hosts.together():
            for step, fault in damaged.items() if hosts.leads() else ():
                aside = self.folder / f"damaged-{step}-{secrets.token_hex(2)}"
                (self.folder / str(step)).rename(aside)
                say(f"{fault}. It is now {aside.name}, and the run goes back to the checkpoint before it.")
        self._manager.reload()

    def wait(self) -> None:
        self._manager.wait_until_finished()

    def close(self) -> None:
        self._manager.close()


def _rank(metrics: Any) -> float:
    return metrics.get("val_psnr", -np.inf)


def by_stored_name(state: State) -> dict[str, Any]:
    return {jax.tree_util.keystr(path, simple=True, separator="-"): x for path, x in jax.tree.leaves_with_path(state)}
