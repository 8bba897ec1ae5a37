import ast
import functools

import pytest

from tests.helpers import ROOT

LAYERS = [
    "errors",
    "parallel",
    "runtime",
    "resampling",
    "units",
    "probe",
    "settings",
    "registry",
    "config",
    "config_files",
    "devices",
    "torch",
    "models",
    "io",
    "data",
    "backends",
    "inference",
    "plots",
    "evaluation",
    "exporting",
    "training",
    "ablation",
    "checking",
    "cli",
    "__main__",
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "jsr").rglob("*.py")
}


@functools.cache
def imports(module):
    """The package's modules that this one names, also inside its functions."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found |= {name if (name := f"{node.module}.{each.name}") in MODULES else node.module for each in node.names}
    return found & MODULES.keys() - {"jsr", module}


def layer(module):
    return LAYERS.index(module.split(".")[1])


def test_imports_run_one_way():
    assert [(a, b) for a in MODULES.keys() - {"jsr"} for b in imports(a) if layer(b) > layer(a)] == []


@pytest.mark.parametrize(
    ("package", "allowed"), [("torch", ()), ("models", ("errors", "settings", "registry", "config", "resampling"))]
)
def test_the_networks_know_nothing_of_kernels_or_files(package, allowed):
    used = {each.split(".")[1] for name in MODULES if name.startswith(f"jsr.{package}") for each in imports(name)}
    assert used <= {package, *allowed}


def test_nothing_outside_a_back_ends_folder_imports_it():
    for folder in ("jsr.backends.cpu", "jsr.backends.tiles", "jsr.backends.triton"):
        assert not [a for a in MODULES for b in imports(a) if b.startswith(folder) and not a.startswith(folder)]
