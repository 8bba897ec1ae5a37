"""Small inputs and checks that many tests share."""

import importlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import jax
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from jsr import config_files, models
from jsr.errors import why_not_installable
from jsr.inference.model import Network
from jsr.training.monitor import Reporter

ROOT = Path(__file__).parents[1]
TINY = {"model.width": 8, "model.blocks": 2, "data.lr_patch": 8, "train.batch_size": 4}
TINY_LNLCN = {"model.groups": 2, "model.blocks": 1, "model.features": 8, "data.lr_patch": 9, "data.train": "synthetic"}


def tiny_config(name="ldasr_fast_x2", **settings):
    """Settings are written with two underscores for the dot."""
    tiny = TINY | (TINY_LNLCN if name.startswith("lnlcn") else {})
    return config_files.load(name).replace(tiny | {key.replace("__", "."): value for key, value in settings.items()})


def random_network(config, gain=2.0):
    """No weight is at zero, and all are larger than at the start, so that every branch counts."""
    rng, weights = np.random.default_rng(0), {}
    for name, shape in models.weight_shapes(config).items():
        inputs = np.prod(shape[name.startswith("groups/") : -1]) if name.endswith("kernel") else 16
        weights[name] = rng.uniform(-1, 1, shape) * (gain / inputs**0.5 if models.is_trained(name) else 1.7)
    return Network("random", config, jax.tree.map(np.float32, weights))


def texture(height, width, seed=0, channels=None):
    """A smooth random scene from 0 to 1."""
    noise = np.random.default_rng(seed).normal(size=(height, width, channels or 1))
    image = ndimage.gaussian_filter(noise, 1.5, axes=(0, 1))
    image = (image - image.min()) / np.ptp(image)
    return image if channels else image[..., 0]


def picture(height, width, seed=0, channels=None):
    return (30 + 190 * texture(height, width, seed, channels)).round().astype(np.uint8)


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".tif":
        tifffile.imwrite(path, array, **options)
    else:
        Image.fromarray(array).save(path, **options)
    return path


def opened(path):
    """A file as other programs read it."""
    if path.suffix in (".tif", ".tiff"):
        return tifffile.imread(path)
    with Image.open(path) as image:
        return np.asarray(image)


def folder_of_pictures(folder, count=6):
    for index in range(count):
        save(folder / f"{index}.png", picture(40, 48, index))
    return folder


def block_means(image, scale):
    height, width = image.shape[:2]
    return image.reshape(height // scale, scale, width // scale, scale, *image.shape[2:]).mean((1, 3), dtype=np.float64)


def start_script(script, *arguments, env=None):
    command = [sys.executable, str(ROOT / script), *map(str, arguments)]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=os.environ | (env or {})
    )
    watchdog = threading.Timer(300, process.kill)  # So that a hang fails its test, and does not stall all the others.
    watchdog.daemon = True
    watchdog.start()
    return process


def finish(process, status=0):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == status, output
    return output


def wait_for(process, text):
    assert any(text in line for line in process.stdout)


class StopAt(Reporter):
    def __init__(self, step, kind=signal.SIGINT):
        self.step, self.kind = step, kind

    def progress(self, progress):
        if progress.step == self.step:
            signal.raise_signal(self.kind)


def needs(package):
    """Imports it. The tests are skipped only where it has no build, so that a broken install cannot hide."""
    if reason := why_not_installable(package):
        pytest.skip(f"needs {package}, {reason}", allow_module_level=True)
    return importlib.import_module(package)
