"""Which code a run was trained with."""

import contextlib
import inspect
import json
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from jsr import version
from jsr.config import Config
from jsr.config.registry import NETWORKS


def describe(config: Config) -> dict[str, Any]:
    """The versions, and the commits of jsr and of a user's network. A commit is None where no Git holds the code."""
    found = {"version": version.__version__, "commit": _commit(Path(version.__file__)) or _installed_commit()}
    if not NETWORKS.is_stock(network := NETWORKS[config.model.name]):
        call = inspect.unwrap(network.__call__)
        found["network_commit"] = _commit(Path(call.__code__.co_filename))
    return found | {"jax": jax.__version__}


def _commit(file: Path) -> str | None:
    """The commit of the repository that tracks this file, with "-dirty" if tracked files have been changed."""

    def git(*words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=file.parent, stderr=subprocess.DEVNULL, text=True).strip()

    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        git("ls-files", "--error-unmatch", "--", file.name)
        return git("describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
    return None


def _installed_commit() -> str | None:
    """pip notes the commit when it installs from a Git address."""
    with contextlib.suppress(metadata.PackageNotFoundError, KeyError):
        return json.loads(metadata.distribution("jsr").read_text("direct_url.json") or "{}")["vcs_info"]["commit_id"]
    return None
