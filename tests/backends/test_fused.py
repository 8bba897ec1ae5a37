import contextlib
import warnings
from unittest import mock

import jax
import numpy as np
import pytest

from benchmarks import fused
from benchmarks.timing import Kernel
from jsr import InputError, config_files, models
from jsr.backends import Task
from jsr.backends.triton import triton_call, tuning
from jsr.backends.triton.fused import Fused, for_training
from tests.helpers import ROOT, finish, start_script

triton = pytest.importorskip("triton", reason="Triton is built for Linux only")


def test_in_tritons_interpreter_they_equal_the_plain_modules_also_under_sharding():
    finish(start_script("tests/backends/fused_in_interpreter.py", env={"PYTHONPATH": str(ROOT)}))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_every_launch_compiles_for_sm_90(dtype, monkeypatch, tmp_path):
    programs = []

    def compile_only(kernel, launch, grid, read, written, **constants):
        programs.append(triton_call.compiled(kernel, triton_call.types_of((*read, *written)), 90, launch, **constants))
        return [jax.lax.empty(each.shape, each.dtype) for each in written]

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(triton_call, "call", compile_only)
    monkeypatch.setattr(triton_call, "cores", lambda: 132)
    subject = fused.Subject()
    for shape, gradient in (fused.BATCH, True), (fused.FRAME, False):
        jax.eval_shape(subject.call(tuning.USUAL[f"ldasr {dtype}"], dtype, shape, gradient))
    assert len({program.name for program in programs}) == 6
    for program in programs:
        assert "wgmma" in program.asm["ptx"] or program.name == "place"
        assert program.asm["cubin"]
        assert program.metadata.shared <= 227 * 1024  # What sm_90 gives a program.


def test_they_serve_only_where_they_suit_and_are_asked_for(monkeypatch, tmp_path):
    def refusal(name="ldasr_x3", **settings):
        config = config_files.load(name, {"model.blocks": "2"} | {f"model.{k}": v for k, v in settings.items()})
        return Fused(config, models.random_weights(config)).refusal(Task((9, 9)))

    def chosen():
        return tuning.chosen("bfloat16", gradient=False)

    monkeypatch.setenv("JSR_FUSED", "1")
    assert "NVIDIA GPU" in refusal()
    with pytest.raises(SystemExit, match="need an NVIDIA GPU"):
        fused.main([])
    monkeypatch.setattr(triton_call, "capability", lambda: 86)
    assert (refusal(), chosen()) == ("", tuning.USUAL["ldasr bfloat16"])
    assert all([refusal(width="32"), refusal(fusion="add"), refusal(attention_blocks="even"), refusal("lnlcn_x2")])
    tuned = tuning.USUAL["ldasr bfloat16"]._replace(refine=fused.LAUNCHES[-1])
    tuning.write(tmp_path / "tiles.json", {"ldasr bfloat16": tuned})
    monkeypatch.setenv("JSR_FUSED", str(tmp_path / "tiles.json"))
    assert chosen() == tuned
    monkeypatch.setenv("JSR_FUSED", "yes")
    with pytest.raises(InputError, match="JSR_FUSED is yes"):
        chosen()
    monkeypatch.delenv("JSR_FUSED")
    assert "JSR_FUSED" in refusal()


@pytest.mark.parametrize(
    ("switch", "capability", "devices", "upscales", "trains_in"),
    [
        ("", 90, 1, True, ["bfloat16"]),
        ("", 90, 2, False, []),
        ("", 80, 1, False, []),
        ("", 100, 1, False, []),
        ("0", 90, 1, False, []),
        ("1", 80, 2, True, ["bfloat16", "float32"]),
    ],
)
def test_they_are_the_default_only_where_they_have_matched(
    monkeypatch, switch, capability, devices, upscales, trains_in
):
    monkeypatch.setenv("JSR_FUSED", switch)
    monkeypatch.setattr(triton_call, "capability", lambda: capability)
    monkeypatch.setattr(jax, "device_count", lambda: devices)
    monkeypatch.setattr("jsr.backends.triton.fused._fault_on_probe", lambda config: "")
    config = config_files.load("ldasr_x3", {"model.blocks": "2"})
    assert (not Fused(config, models.random_weights(config)).refusal(Task((9, 9)))) == upscales
    assert [each for each in ("bfloat16", "float32") if for_training(config, each)] == trains_in
    with warnings.catch_warnings(record=True, action="always") as said:
        assert for_training(config.replace({"model.width": 32}), "bfloat16") is None
    assert len(said) == (switch == "1")


def test_training_goes_on_without_kernels_that_cannot_run(monkeypatch):
    monkeypatch.delenv("JSR_FUSED", raising=False)
    monkeypatch.setattr(triton_call, "capability", lambda: 90)
    monkeypatch.setattr(triton_call, "cores", lambda: 132)
    monkeypatch.setattr(triton_call, "call", refuse := mock.Mock(side_effect=TypeError("another Triton")))
    assert for_training(config_files.load("ldasr_x3", {"model.blocks": "1"}), "bfloat16") is None
    assert refuse.called


@pytest.mark.parametrize("fault", [0, 0.01, np.nan])
def test_the_command_writes_each_kernels_fastest_tiles_only_if_they_agree(fault, monkeypatch, tmp_path):
    ran, quickest = [], {"forward": fused.LAUNCHES[3], "kernel_gradients": fused.LAUNCHES[7]}

    def call(self, tiles, dtype, shape, gradient):
        error = (dtype == "bfloat16") * 1e-3 + (fault if tiles else 0)
        return lambda: ran.append(tiles) or {"result": np.ones(3) + error}

    def kernels(job, repeats):
        return [Kernel(name, 1 if best == ran[-1].forward else 2) for name, best in quickest.items()]

    monkeypatch.setattr(tuning, "device_suits", lambda: True)
    monkeypatch.setattr(fused.Subject, "call", call)
    monkeypatch.setattr(fused, "gpu_kernels", kernels)
    with pytest.raises(SystemExit, match="do not agree") if fault else contextlib.nullcontext():
        fused.main(["--no-timing", "--tune", str(path := tmp_path / "tiles.json")])
    assert path.exists() == (not fault)
    if not fault:
        wanted = tuning.USUAL["ldasr float32"]._replace(forward=fused.LAUNCHES[3], gradients=fused.LAUNCHES[7])
        assert tuning.read(path)["ldasr float32"] == wanted
