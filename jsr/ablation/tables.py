"""A table is a file that defines TABLE: a config, and what each arm changes in it."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jsr import config_files
from jsr.config import Config
from jsr.errors import InputError


class Arm(NamedTuple):
    name: str
    settings: Mapping[str, Any]
    paper: float | Mapping[int, float] | None = None  # The paper's PSNR, or that at each scale.

    def paper_at(self, scale: int) -> float | None:
        return self.paper.get(scale) if isinstance(self.paper, Mapping) else self.paper

    @property
    def folder(self) -> str:
        return "_".join(re.findall(r"[\w+]+", self.name.casefold()))


@dataclasses.dataclass(frozen=True)
class Table:
    """The first arm is the one that the others are compared with."""

    config: str
    arms: Sequence[Arm]
    paper: str = ""  # Where the paper's figures stand, and what they were measured on.

    def __post_init__(self) -> None:
        folders = [arm.folder for arm in self.arms]
        if not folders or not all(folders) or len(set(folders)) < len(folders):
            raise InputError("a table needs arms whose names differ in their letters or digits")

    def only(self, names: str) -> "Table":
        """The table with the arms in a list such as "LDASRNet,pan"."""
        wanted = {Arm(name, {}).folder for name in re.split("[,;]", names) if name.strip()}
        if unknown := wanted - {arm.folder for arm in self.arms}:
            raise InputError(f"--arms has {min(unknown)}; the arms are {', '.join(arm.folder for arm in self.arms)}.")
        return dataclasses.replace(self, arms=[arm for arm in self.arms if arm.folder in wanted]) if wanted else self

    def configs(self, base: Config, changed: Sequence[str] = ()) -> list[Config]:
        """An arm's own settings win over those that the user `changed`."""
        if varied := [name for name in changed if all(name in arm.settings for arm in self.arms)]:
            raise InputError(f"Every arm of this table sets {varied[0]}, so --config.{varied[0]} would do nothing.")
        configs = []
        for arm in self.arms:
            try:
                configs.append(base.replace(arm.settings))
            except InputError as error:
                raise InputError(f"The arm {arm.name!r}: {error}") from error
        return configs


def load(name: str) -> Table:
    path, table = config_files.run_file(name, "table", lambda names: names.get("TABLE"))
    if not isinstance(table, Table):
        raise InputError(f"{path} must define TABLE, a jsr.ablation.tables.Table.")
    return table
