"""After an edit in jsr/models, note that the shipped weights still give their probes: python tools/checked_source.py

`jsr upscale` then starts without JAX even the first time.
"""

import sys

from jsr import probe
from jsr.backends.verifying import probe_of
from jsr.inference.loading import CHECKED_SOURCE, PRETRAINED
from jsr.io.weights import read_weights

if __name__ == "__main__":
    for name, path in PRETRAINED.items():
        config, weights, _, stored = read_weights(path)
        if not stored or probe.distance(probe_of(config, weights).output, stored.output) > probe.TOLERANCE:
            sys.exit(f"The network at hand is not the one that {name} was trained with.")
    CHECKED_SOURCE.write_text(f"{probe.STOCK_SOURCE}\n")
