"""Plot what a network's attention does with an image."""

import argparse
import re
from pathlib import Path

from jsr.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a pretrained name, a run's folder or a weights file")
    add("image", help="any still file that jsr upscale reads")
    add("--out", required=True, metavar="FILE", help="ending in .png, .pdf or .svg")
    add("--pixel", metavar="X,Y", help="LNLCN: the pixel whose attention is shown (default: the middle)")
    add("--overwrite", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> int:
    from jsr import plots
    from jsr.inference import holes, inside
    from jsr.inference.loading import load_network
    from jsr.io.images import naming, read_pages
    from jsr.models.ldasr import LDASRNet
    from jsr.models.lnlcn import LNLCN

    image, out = Path(arguments.image).expanduser(), Path(arguments.out).expanduser()
    if out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"--out is {out}; give a name that ends in .png, .pdf or .svg.")
    pixel = re.fullmatch(r"\W*?(\d+)[\s,;x]+(\d+)[\s)\]]*", arguments.pixel or "")
    if arguments.pixel is not None and (not pixel or "-" in arguments.pixel):
        raise InputError(f"--pixel is {arguments.pixel}; give the column and the row, from 0, such as 40,25.")
    network, page = load_network(arguments.model), read_pages(image)[0]
    if out.exists() and (out.samefile(image) or not arguments.overwrite):
        raise InputError(
            f"{out} is the input." if out.samefile(image) else f"{out} exists; add --overwrite to replace it."
        )
    module = network.flax()[0]
    if not isinstance(module, LDASRNet | LNLCN):
        raise InputError(f"Only LDASRNet's and LNLCN's attention can be shown, and {network.name} is neither.")
    if pixel and not isinstance(module, LNLCN):
        raise InputError(f"--pixel applies only to LNLCN, and {network.name} is {network.config.model.name}.")
    with naming(image, "inspected"):
        lr = inside.as_input(network, holes.fill(page.pixels, page.holes()))
        if isinstance(module, LNLCN):
            column, row = map(int, pixel.groups()) if pixel else (lr.shape[1] // 2, lr.shape[0] // 2)
            plot = plots.attention(lr, inside.groups(network, lr, column, row), column, row)
        else:
            plot = plots.blocks(lr, inside.blocks(network, lr))
    plots.save(plot, out)
    print(f"Wrote {out}")
    return 0
