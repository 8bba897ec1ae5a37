"""Each start is a process of its own, as a cache is read only once."""

import os
import subprocess
import sys

import pytest

KERNEL = """
import numba
from jsr.kernel_cache import keep_on_disk
def double(x):
    return 2 * x
compiled = keep_on_disk(numba.njit(double))
print(compiled(21), sum(compiled.stats.cache_hits.values()))
"""
PLUGIN = "import jax\nprint(jax.jit(lambda x: 2 * x)(21))"


def run(*arguments, **env):
    env = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"} | env
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=env, check=True)
    assert done.stderr == ""
    return done.stdout


def damage(paths):
    """One byte in the middle, which in a program still unpickles."""
    for path in (paths := list(paths)):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 255
        path.write_bytes(data)
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_kernel_is_compiled_and_kept_again(tmp_path, suffix):
    (script := tmp_path / "kernel.py").write_text(KERNEL)
    run(script)
    assert damage(tmp_path.rglob(f"*.{suffix}"))
    assert [run(script), run(script)] == ["42 0\n", "42 1\n"]


def test_a_damaged_program_of_jaxs_is_compiled_and_kept_again(tmp_path):
    (plugin := tmp_path / "plugin.py").write_text(PLUGIN)
    command = "-m", "jsr", "info", "bicubic", "--plugin", plugin
    run(*command, XDG_CACHE_HOME=tmp_path)
    damaged = damage((tmp_path / "jsr/xla").glob("*-cache"))
    assert run(*command, XDG_CACHE_HOME=tmp_path).startswith("42\n")
    assert damaged
    assert all(path.read_bytes() != data for path, data in damaged.items())
