"""Write a model for PyTorch or ONNX, or as one weights file. The result is checked against the Flax module."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a pretrained name, a run's folder or a weights file")
    add("--out", required=True, metavar="FILE", help="ending in .pt, .onnx or .safetensors")
    add("--format", type=str.lower, choices=("torch", "onnx", "safetensors"), help="default: by the suffix of --out")
    add("--overwrite", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> int:
    from jsr.exporting.formats import export

    difference = export(arguments.model, arguments.out, arguments.format or "", arguments.overwrite)
    print(f"Wrote {arguments.out}. On images from 0 to 1 it is within {difference:.1e} of the Flax module.")
    return 0
