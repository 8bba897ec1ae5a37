"""The other side of each comparison: the exported twin in PyTorch, eager and at its best, ONNX Runtime and OpenVINO."""

import functools
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks.timing import Job
from jsr.exporting.formats import export
from jsr.exporting.to_torch import twin as twin_of
from jsr.inference.model import Network
from jsr.io.weights import WeightsFile

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

type Upscale = Callable[[], np.ndarray]  # From an (h, w, c) array on the host to its larger one on the host.


class Tuning(NamedTuple):
    channels_last: bool = False
    compiled: bool = False  # On a GPU, also captured as one CUDA graph.
    bfloat16: bool = False


TUNINGS = {
    "eager": Tuning(),
    "channels-last": Tuning(channels_last=True),
    "compiled": Tuning(channels_last=True, compiled=True),
    "compiled-bfloat16": Tuning(channels_last=True, compiled=True, bfloat16=True),
}
NAMES = [*TUNINGS, *(name for name in ("onnxruntime", "openvino") if DEVICE == "cpu" and find_spec(name))]


def training_step(model: Network, tuning: Tuning) -> Job:
    """Forward, backward and AdamW on a batch that is already on the device."""
    network, config = _prepare(model, tuning), model.config
    sides = config.data.lr_patch, config.data.lr_patch * config.scale
    lr, hr = (_place(torch.rand(config.train.batch_size, config.model.channels, side, side), tuning) for side in sides)
    graphed = tuning.compiled and DEVICE == "cuda"
    optimizer = torch.optim.AdamW(network.parameters(), 5e-4, fused=tuning.channels_last or None, capturable=graphed)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=tuning.bfloat16, cache_enabled=False):
            loss = (network(lr) - hr).abs().mean()
        loss.backward()
        optimizer.step()

    return Job(_as_graph(step) if graphed else step, _wait)


def upscaler(model: Network, name: str) -> Callable[[np.ndarray], Upscale]:
    if name in TUNINGS:
        return functools.partial(_in_torch, model, TUNINGS[name])
    return functools.partial(_in_openvino if name == "openvino" else _in_onnxruntime, _as_onnx(model))


@functools.cache
def _as_onnx(model: Network) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        export(model, path := Path(folder, "model.onnx"))
        return path.read_bytes()


def _in_onnxruntime(onnx: bytes, frame: np.ndarray) -> Upscale:
    import onnxruntime  # Not every Python has it.

    session = onnxruntime.InferenceSession(onnx)
    return lambda: session.run(None, {"image": frame.transpose(2, 0, 1)[None]})[0][0].transpose(1, 2, 0)


def _in_openvino(onnx: bytes, frame: np.ndarray) -> Upscale:
    """Compiled for this one size, at the precision that it picks."""
    import openvino

    core, batch = openvino.Core(), frame.transpose(2, 0, 1)[None]
    graph = core.read_model(onnx, b"")
    graph.reshape(list(batch.shape))
    request = core.compile_model(graph, "CPU", {"PERFORMANCE_HINT": "LATENCY"}).create_infer_request()
    return lambda: request.infer(batch, share_outputs=True)[0][0].transpose(1, 2, 0)


def _in_torch(model: Network, tuning: Tuning, frame: np.ndarray) -> Upscale:
    network, host = _prepare(model, tuning).eval(), torch.from_numpy(frame).permute(2, 0, 1)[None]
    lr = _place(host.clone(), tuning)
    for layer in network.modules():
        if tuning.bfloat16 and isinstance(layer, torch.nn.Conv1d | torch.nn.Conv2d | torch.nn.Linear):
            layer.bfloat16()  # Once, where autocast would do it in every call.
    result: list[torch.Tensor] = []

    @torch.no_grad()
    def forward() -> None:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=tuning.bfloat16, cache_enabled=False):
            result[:] = [network(lr).float()]

    run = _as_graph(forward) if tuning.compiled and DEVICE == "cuda" else forward

    def call() -> np.ndarray:
        lr.copy_(host)
        run()
        sr = result[0][0].permute(1, 2, 0).to("cpu", non_blocking=True)  # Into pinned memory, which is faster.
        _wait()
        return sr.numpy()

    return call


def _wait() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def _place(tensor: torch.Tensor, tuning: Tuning) -> torch.Tensor:
    return tensor.to(DEVICE, memory_format=torch.channels_last if tuning.channels_last else torch.contiguous_format)


def _prepare(model: Network, tuning: Tuning) -> torch.nn.Module:
    torch.backends.cudnn.benchmark = True
    # TF32 keeps 11 bits, so it is not what jsr means by float32.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tuning.bfloat16
    network = twin_of(WeightsFile(model.config, model.weights, {})).to(DEVICE)
    if tuning.channels_last:
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    if tuning.compiled:
        torch._dynamo.config.recompile_limit = 64  # Past the limit it would quietly run eagerly.
        # LNLCN's groups share one compiled program. As a whole it would take many minutes to compile.
        inner: Any = network.network
        for part in [*inner.groups, inner.stages] if model.config.model.name == "lnlcn" else [network]:
            part.compile(dynamic=False)
    return network


def _as_graph(work: Callable[[], None]) -> Callable[[], None]:
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # Capture needs a warm-up on a side stream.
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()

    def replay(keep_alive: object = work) -> None:  # The graph points into tensors that only `work` owns.
        graph.replay()

    return replay
