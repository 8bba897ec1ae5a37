"""The facts of a machine, and the faults that they show. None of this imports JAX, which a fault may stop."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jsr import version

_REPORTED = re.compile(
    r"jax(lib|-cuda.*|-rocm.*)?|libtpu|nvidia-cudnn-cu\d+|flax|optax|orbax-checkpoint|numpy|numba|torch|triton"
)
_VARIABLES = re.compile(r"(JAX|XLA|JSR)_\w+|CUDA_VISIBLE_DEVICES|LD_LIBRARY_PATH|TPU_ACCELERATOR_TYPE")
_OLDEST_DRIVER = {12: 525, 13: 580}  # For each version of CUDA.
_OLDEST_FOR_CUDA_13 = 7.5  # A compute capability.


class Machine(NamedTuple):
    versions: Mapping[str, str]
    variables: Mapping[str, str]
    gpus: str  # What nvidia-smi says: a line for each GPU, or its complaint.
    has_gpu: bool
    has_tpu: bool

    def plugins(self) -> list[int]:
        """The CUDA versions for which JAX has a plugin."""
        return [cuda for cuda in _OLDEST_DRIVER if f"jax-cuda{cuda}-plugin" in self.versions]

    def report(self) -> Iterator[str]:
        yield f"jsr {version.__version__}, Python {platform.python_version()}, {platform.platform()}"
        yield "Packages: " + ", ".join(f"{name} {version}" for name, version in self.versions.items())
        if self.variables:
            yield "Variables: " + " ".join(f"{name}={value}" for name, value in self.variables.items())
        yield from (f"nvidia-smi: {line}" for line in self.gpus.splitlines())


def examine() -> Machine:
    names = {canonicalize_name(each.name) for each in metadata.distributions() if each.name}
    versions = {str(name): metadata.version(name) for name in sorted(names) if _REPORTED.fullmatch(name)}
    variables = {name: value for name, value in sorted(os.environ.items()) if _VARIABLES.fullmatch(name)}
    has_tpu = "TPU_ACCELERATOR_TYPE" in variables or any(Path("/dev").glob("accel[0-9]*"))
    return Machine(versions, variables, *_ask_the_driver(), has_tpu)


def _ask_the_driver() -> tuple[str, bool]:
    if not (program := shutil.which("nvidia-smi")):
        return "", False
    query = ["--query-gpu=name,driver_version,compute_cap,memory.used,memory.total", "--format=csv,noheader"]
    try:
        answer = subprocess.run([program, *query], capture_output=True, text=True, errors="replace", timeout=20)
    except subprocess.TimeoutExpired as error:
        return f"no answer in {error.timeout:.0f} s", False
    return (answer.stdout + answer.stderr).strip(), answer.returncode == 0 and bool(answer.stdout.strip())


def mismatched_packages(machine: Machine) -> Iterator[str]:
    """JAX and the packages that reach its devices are built together, and work only together."""
    versions = machine.versions
    for wanted in map(Requirement, metadata.requires("jax") or ()):
        applies = not wanted.marker or wanted.marker.evaluate({"extra": "tpu"})
        found = versions.get(wanted.name) if applies and wanted.name in ("jaxlib", "libtpu") else None
        if found and not wanted.specifier.contains(found, prereleases=True):
            yield (
                f"{wanted.name} is {found}, which does not go with jax {versions['jax']}. "
                f"Run: {_pip_install(f'{wanted.name}{wanted.specifier}')}"
            )
            return
    if len(machine.plugins()) > 1:
        yield (
            "JAX has plugins for both CUDA 12 and CUDA 13, and can load only one. "
            "Run: python -m pip uninstall jax-cuda13-plugin jax-cuda13-pjrt"
        )
    for cuda in machine.plugins():
        parts = {name: found for name, found in versions.items() if name.startswith(f"jax-cuda{cuda}-")}
        if stale := [f"{name} is {found}" for name, found in parts.items() if found != versions["jaxlib"]]:
            yield f"{' and '.join(stale)}, but jaxlib is {versions['jaxlib']}. Run: {_install_plugin(machine, cuda)}"


def why_on_cpu(machine: Machine) -> list[str]:
    """The reasons why JAX may not see the machine's accelerator. A machine without one has none."""
    if machine.gpus and not machine.has_gpu and machine.plugins():
        return ["NVIDIA's driver does not answer. Restart the machine, or install the driver again."]
    if not (machine.has_gpu or machine.has_tpu):
        return []
    causes = list(_why_no_gpu(machine) if machine.has_gpu else _why_no_tpu(machine))
    if machine.variables.get("JAX_PLATFORMS", "").startswith("cpu"):
        causes.append("JAX_PLATFORMS tells it to use the CPU. Run: unset JAX_PLATFORMS")
    start = f"JAX_PLATFORMS={'cuda' if machine.has_gpu else 'tpu'} python -c 'import jax; jax.devices()'"
    causes = causes or [f"its plugin did not start. For the plugin's own message, run: {start}"]
    return [f"JAX does not see the {'GPU' if machine.has_gpu else 'TPU'}: {cause}" for cause in causes]


def _why_no_gpu(machine: Machine) -> Iterator[str]:
    if sys.platform == "win32":
        yield "on Windows it does so only inside WSL 2. Run: wsl --install"
        return
    found = re.search(r", (\d+)[.\d]*, (\d+\.\d+),", machine.gpus)
    driver, capability = (int(found[1]), float(found[2])) if found else (_OLDEST_DRIVER[12], 0)
    suits = 13 if driver >= _OLDEST_DRIVER[13] and capability >= _OLDEST_FOR_CUDA_13 else 12
    if driver < _OLDEST_DRIVER[12]:
        yield f"the driver is {driver}, and it needs {_OLDEST_DRIVER[12]} or newer. Upgrade NVIDIA's driver."
    if not machine.plugins():
        yield f"it has no CUDA plugin. Run: {_install_plugin(machine, suits)}"
    elif min(machine.plugins()) > suits:
        yield (
            "this GPU or its driver is too old for CUDA 13. "
            f"Run: python -m pip uninstall jax-cuda13-plugin jax-cuda13-pjrt && {_install_plugin(machine, 12)}"
        )
    if machine.variables.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        yield "CUDA_VISIBLE_DEVICES hides it. Run: unset CUDA_VISIBLE_DEVICES"
    if machine.plugins() and "cuda" in machine.variables.get("LD_LIBRARY_PATH", "").lower():
        yield "LD_LIBRARY_PATH may put other CUDA libraries before JAX's own. Run: unset LD_LIBRARY_PATH"


def _why_no_tpu(machine: Machine) -> Iterator[str]:
    if "libtpu" not in machine.versions:
        yield f"libtpu is missing. Run: {_pip_install(f'jax[tpu]=={machine.versions["jax"]}')}"


def _install_plugin(machine: Machine, cuda: int) -> str:
    return _pip_install(f"jax-cuda{cuda}-plugin[with-cuda]=={machine.versions['jaxlib']}")


def _pip_install(requirement: str) -> str:
    return f'python -m pip install "{requirement}"'
