"""The flags that say how a thermal camera's file is read."""

import argparse

CONDITIONS = {
    "emissivity": ("E", "the surface's, from 0.01 to 1"),
    "reflected": ("°C", "the temperature that the surface reflects; 68F and 293K work too"),
    "distance": ("METRES", "from the camera to the surface"),
    "humidity": ("PERCENT", "the air's relative humidity"),
    "air": ("°C", "the air's temperature"),
}
NAMES = (*CONDITIONS, "unit", "dji_sdk")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("temperatures", "The first five replace the camera's own settings.").add_argument
    for name, (metavar, words) in CONDITIONS.items():
        add(f"--{name}", metavar=metavar, help=words)
    add("--unit", metavar="C|F|K", help="convert temperatures to this unit")
    add("--dji-sdk", metavar="FOLDER", help="your copy of DJI's Thermal SDK, for °C (default: JSR_DJI_SDK)")
