import ast
import functools

import pytest

from tests.helpers import ROOT

LAYERS = [
    *("version", "errors", "parallel", "runtime", "resampling", "units", "temperatures", "palettes", "probe"),
    *("kernel_cache", "machine", "devices"),
    *("config", "config_files", "ablation", "torch", "models", "io", "data", "backends", "inference", "plots"),
    *("evaluation", "exporting", "training", "page", "cli", "__main__"),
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


def test_no_chain_of_packages_is_longer_than_eight():
    depths = {}
    for level, name in enumerate(LAYERS):
        below = {layer(b) for a in MODULES.keys() - {"jsr"} if layer(a) == level for b in imports(a)} - {level}
        depths[name] = 1 + max((depths[LAYERS[each]] for each in below), default=0)
    assert depths["cli"] <= 8


@pytest.mark.parametrize(("package", "allowed"), [("torch", ()), ("models", ("errors", "config", "resampling"))])
def test_the_networks_know_nothing_of_kernels_or_files(package, allowed):
    used = {each.split(".")[1] for name in MODULES if name.startswith(f"jsr.{package}") for each in imports(name)}
    assert used <= {package, *allowed}


def test_nothing_outside_a_back_ends_folder_imports_it():
    for folder in ("jsr.backends.cpu", "jsr.backends.tiles", "jsr.backends.triton"):
        assert not [a for a in MODULES for b in imports(a) if b.startswith(folder) and not a.startswith(folder)]
