"""Plot LNLCA's time and memory beside exact softmax attention: python -m benchmarks.attention FILE.png"""

import argparse
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.timing import Job, interleaved
from jsr import plots, runtime
from jsr.models.layers import as_rows
from jsr.models.lnlca import LNLCA

SIDES, _MOST_BYTES = (32, 48, 64, 96, 128, 256, 512), 4e9


def quadratic(module: LNLCA, x: jax.Array) -> jax.Array:
    """With the same queries, keys and values, and without the learned scores."""
    queries, keys = module.amplify(module.query(x)), module.amplify(module.key(x))
    return x + 0.1 * (jax.nn.softmax(queries @ keys.mT) @ as_rows(module.value(x))).reshape(x.shape)


def measure(method: Any, side: int) -> tuple[float, float]:
    """Seconds, and the bytes of scratch memory. What would not fit is not timed."""
    module, x = LNLCA(64, 128, 6.0), jax.random.normal(jax.random.key(0), (1, side, side, 64))
    variables = module.init(jax.random.key(0), x[:, :4, :4])
    program: Any = jax.jit(lambda variables, x: module.apply(variables, x, method=method)).lower(variables, x).compile()
    # The compiler's plan leaves out a matrix that lives inside one library call.
    if (size := max(program.memory_analysis().temp_size_in_bytes, 4 * side**4 if method else 0)) > _MOST_BYTES:
        return jnp.nan, size
    return interleaved({"": Job(lambda: program(variables, x).block_until_ready())}, 3)[""], size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    out = parser.parse_args().out
    runtime.reuse_freed_memory()
    plot = plots.Figure(9, 3.4)
    time, memory = plot.subplots(1, 2)
    for name, method in (("LNLCA", None), ("n×n softmax", quadratic)):
        seconds, sizes = zip(*(measure(method, side) for side in SIDES), strict=True)
        for side, each, size in zip(SIDES, seconds, sizes, strict=True):
            print(f"{name} {side}²: {each * 1e3:.1f} ms, {size / 1e6:,.1f} MB")
        time.loglog(SIDES, [each * 1e3 for each in seconds], "o-", label=name)
        memory.loglog(SIDES, [size / 1e6 for size in sizes], "o-", label=name)
    for axes, title in ((time, "Time (ms), where it fits in 4 GB"), (memory, "Scratch memory (MB), as planned")):
        axes.set(title=title, xlabel="Pixels")
        axes.minorticks_off()
        axes.set_xticks(SIDES, [f"{side}²" for side in SIDES])
        axes.grid(alpha=0.3)
    time.legend()
    plots.save(plot, out)


if __name__ == "__main__":
    main()
