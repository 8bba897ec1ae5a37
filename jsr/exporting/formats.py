"""Writing a model for PyTorch, for ONNX or as jsr's own file. Each is opened again and checked before it is kept."""

import contextlib
import io
import json
import logging
import operator
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from jsr import units
from jsr.backends.flax import plainly
from jsr.config import DATA_PATHS, TFDS, Config
from jsr.errors import CheckError, InputError, from_users_code, require
from jsr.inference.loading import BASELINES, load_network
from jsr.inference.model import Network
from jsr.io.files import as_path, whole_or_nothing
from jsr.io.weights import TORCH_SUFFIXES, WeightsFile, write_weights

TOLERANCE = 1e-4
_TRACED, _CHECKED = (3, 64, 96), ((2, 17, 23), (1, 37, 16))  # Batch, height and width.
_OPSET = 18

type Run = Callable[[np.ndarray], np.ndarray]  # On (batch, channels, height, width).


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    needs: tuple[str, ...]
    write: Callable[[Path, WeightsFile], None]
    open: Callable[[Path], Run]


def export(
    model: Network | str | os.PathLike[str], out: str | os.PathLike[str], format: str = "", overwrite: bool = False
) -> float:
    """Returns the largest difference from the Flax module, on images from 0 to 1. By default `out` sets the format."""
    path = as_path(out)
    name = _choose_format(path, format)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; add --overwrite to replace it.")
    require(f"Export to {name}", name, *FORMATS[name].needs)
    if isinstance(model, str) and model.lower() in BASELINES:
        raise InputError(f"{model} is a baseline with no weights, so there is nothing to export.")
    network = model if isinstance(model, Network) else load_network(model)
    with whole_or_nothing(path) as partial:
        FORMATS[name].write(partial, network.to_file()._replace(config=_without_places(network.config)))
        difference = _largest_difference(FORMATS[name].open(partial), network)
        if not difference <= TOLERANCE:
            raise CheckError(
                f"The {name} export of {network.name} differs from its Flax module by {difference:.2g}, "
                f"and the limit is {TOLERANCE:g}. Nothing was written."
            )
    return difference


def _choose_format(path: Path, name: str) -> str:
    by_suffix = next((name for name, kind in FORMATS.items() if path.suffix.lower() in kind.suffixes), "")
    if (name := name.lower() or by_suffix) not in FORMATS:
        raise InputError(f"The format of {path} is not known; give --format as one of {', '.join(FORMATS)}.")
    if by_suffix != name:
        raise InputError(
            f"{path} is not a name for the {name} format; end it in {' or '.join(FORMATS[name].suffixes)}."
        )
    return name


def _without_places(config: Config) -> Config:
    """An export is for sharing, and a whole path may name its owner or a client."""
    settings = config.flat()
    places = (*DATA_PATHS, "train.init_from", "train.teacher")
    paths = [key for key in places if not settings[key].lower().startswith(TFDS)]
    return config.replace({key: PurePath(settings[key]).name or settings[key] for key in paths})


def _largest_difference(run: Run, network: Network) -> float:
    generator, channels = np.random.default_rng(0), network.config.model.channels
    batches = [generator.random((batch, channels, *size), np.float32) for batch, *size in _CHECKED]
    return float(np.max([np.abs(run(images) - _by_module(network)(images)).max() for images in batches]))


def _by_module(network: Network) -> Run:
    """`Module.apply`, inside the normalisation that an export holds."""

    def one(image: np.ndarray) -> np.ndarray:
        if network.config.model.normalise == "range":
            return plainly(network.config, network.weights, image)
        lr = (levels := units.standard(image)).normalise(image)
        sr = plainly(network.config, network.weights, lr)
        return units.without_drift(levels, lr, sr).restore(sr)

    return lambda images: np.stack([one(x.transpose(1, 2, 0)).transpose(2, 0, 1) for x in images])


def _write_torch(path: Path, file: WeightsFile) -> None:
    import torch

    from jsr.exporting.to_torch import to_module

    with path.open("wb") as stream:  # Given a path, torch would store the temporary name.
        torch.save(to_module(file).state_dict(), stream)


def _open_torch(path: Path) -> Run:
    import torch

    from jsr.torch import load

    module = load(path).requires_grad_(False)
    return lambda images: module(torch.from_numpy(images)).numpy()


def _write_onnx(path: Path, file: WeightsFile) -> None:
    import onnx
    import torch

    from jsr.exporting.to_torch import to_module

    batch, *size = _TRACED
    module = to_module(file).eval()
    with _quietly(), from_users_code(f"PyTorch cannot write {file.config.model.name} as ONNX"):
        program = torch.onnx.export(
            module,
            (torch.rand(batch, file.config.model.channels, *size),),
            input_names=["image"],
            output_names=["upscaled"],
            dynamic_shapes=({0: "batch", 2: "height", 3: "width"},),
            opset_version=_OPSET,
            dynamo=True,
            custom_translation_table={operator.floordiv: _floor_divide},
        )
    assert program
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # Stack traces, with this machine's paths.
    onnx.helper.set_model_props(model, {"scale": str(file.config.scale), "jsr": json.dumps(file.config.flat())})
    if foreign := sorted({node.op_type for node in graph.node if node.domain not in ("", "ai.onnx")}):
        raise CheckError(f"The ONNX graph needs {', '.join(foreign)}, which are not standard. Nothing was written.")
    onnx.checker.check_model(model)
    path.write_bytes(model.SerializeToString())


def _floor_divide(size: Any, divisor: Any) -> Any:
    """The exporter's own rounds a negative size towards zero, which misplaces a strided layer's padding."""
    from onnxscript import opset18 as op

    return op.Div(op.Sub(size, op.Mod(size, divisor)), divisor)


def _open_onnx(path: Path) -> Run:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {"image": images})[0]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter narrates its stages, and warns of packages that these networks do not use."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(before)


FORMATS = {
    "torch": Format(TORCH_SUFFIXES[:2], ("torch",), _write_torch, _open_torch),
    "onnx": Format((".onnx",), ("torch", "onnx", "onnxscript", "onnxruntime"), _write_onnx, _open_onnx),
    "safetensors": Format((".safetensors",), (), write_weights, lambda path: _by_module(load_network(path))),
}
