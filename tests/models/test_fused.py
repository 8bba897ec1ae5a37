import jax
import jax.numpy as jnp
import pytest

from benchmarks import fused
from jsr import InputError, config_files
from jsr.models.kernels import fused_trunk
from tests.helpers import ROOT, finish, start_script

triton = pytest.importorskip("triton", reason="Triton is built for Linux only")


def test_in_tritons_interpreter_it_equals_the_plain_blocks_also_under_sharding():
    finish(start_script("tests/models/fused_in_interpreter.py", env={"PYTHONPATH": str(ROOT)}))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_every_launch_of_a_training_step_compiles_for_sm_90(dtype, monkeypatch, tmp_path):
    from triton.backends.compiler import GPUTarget

    from jsr.models.kernels import block_triton

    compiled = {}

    def compile_only(name, *inputs, grid, out_shape, num_warps, num_stages, **constants):
        kernel, arrays = getattr(block_triton, name), [*inputs, *jax.tree.leaves(out_shape)]
        types = [{"float32": "*fp32", "bfloat16": "*bf16"}[array.dtype.name] for array in arrays]
        signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
        assert set(kernel.arg_names[len(arrays) :]) == set(constants)
        if name not in compiled:
            source, options = (
                triton.compiler.ASTSource(kernel, signature, constants),
                {"num_warps": num_warps, "num_stages": num_stages},
            )
            compiled[name] = triton.compile(source, GPUTarget("cuda", 90, 32), options)
        return jax.tree.map(lambda like: jnp.zeros(like.shape, like.dtype), out_shape)

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(fused_trunk, "launch", compile_only)
    subject = fused.Subject(config_files.load("ldasr_x3").replace({"model.blocks": 2}))
    jax.eval_shape(subject.call(fused_trunk.Tuning(), dtype, fused.TRAINING, gradient=True))
    assert len(compiled) == 3
    for kernel in compiled.values():
        assert "wgmma" in kernel.asm["ptx"]
        assert kernel.asm["cubin"]
        assert kernel.metadata.shared <= 227 * 1024  # What sm_90 gives a program.


def test_it_is_off_unless_asked_for_and_suited(monkeypatch):
    def chosen(**settings):
        return fused_trunk.chosen(config_files.load("ldasr_x3", {f"model.{k}": v for k, v in settings.items()}).model)

    monkeypatch.setenv("JSR_FUSED", "1")
    assert chosen() is None
    with pytest.raises(SystemExit, match="needs an NVIDIA GPU"):
        fused.main()
    monkeypatch.setattr(fused_trunk, "device_suits", lambda: True)
    assert chosen() == fused_trunk.Tuning()
    others = [chosen(width="32"), chosen(fusion="add"), chosen(attention_blocks="even"), chosen(name="lnlcn")]
    assert others == [None] * 4
    monkeypatch.setenv("JSR_FUSED", str(tuning := fused_trunk.Tuning(backward=fused_trunk.Launch(32, 1, 8, 1))))
    assert chosen() == tuning
    monkeypatch.setenv("JSR_FUSED", "yes")
    with pytest.raises(InputError, match="JSR_FUSED is yes"):
        chosen()
    monkeypatch.delenv("JSR_FUSED")
    assert chosen() is None
