import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import jsr
from jsr import parallel, probe, runtime
from jsr.backends import Task
from jsr.backends.cpu.strips import frames
from jsr.backends.cpu.strips.runner import Runner
from jsr.backends.flax import plainly
from jsr.errors import DivergedError
from jsr.exporting.to_torch import twin as twin_of
from jsr.inference.model import Network
from jsr.io.weights import WeightsFile
from tests.helpers import ROOT, picture, random_network, save, texture, tiny_config

TINY = {scale: random_network(tiny_config(f"ldasr_fast_x{scale}")) for scale in (2, 3, 4)}
LNLCNS = [
    random_network(tiny_config("lnlcn_x4", model__features=16)),
    random_network(tiny_config("lnlcn_x3", model__features=8, model__width=40, model__amplification=60)),
    random_network(tiny_config("lnlcn_x2", model__non_local=False, model__channels=1, model__normalise="standard")),
]
LIVE = [random_network(tiny_config("thermal_live_x2", scale=s, model__channels=c)) for s, c in ((2, 1), (3, 3))]


def assert_equals_pytorch(model, lr):
    twin = twin_of(WeightsFile(model.config, model.weights, {})).network.double()
    with torch.no_grad():
        expected = twin(torch.from_numpy(lr).double().permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
    result = Runner(model.config, model.weights).run(lr)
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-5 * max(np.abs(expected).max(), 1))


def noise(height, width, channels=1):
    return np.random.default_rng(0).normal(size=(height, width, channels)).astype(np.float32)


@pytest.mark.parametrize(("name", "size"), [("x2", (60, 80)), ("x3", (37, 128)), ("x4", (33, 45))])
def test_the_shipped_weights_give_pytorchs_result(name, size):
    assert_equals_pytorch(jsr.load(f"ldasr-{name}"), np.float32(texture(*size, channels=1) * 4 - 2))


@given(st.sampled_from([2, 3, 4]), st.integers(1, 70), st.integers(1, 140), st.integers(1, 9))
def test_every_size_and_count_of_cores_gives_pytorchs_result(scale, height, width, cores):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parallel, "cores", lambda: cores)
        assert_equals_pytorch(TINY[scale], noise(height, width))


@given(st.sampled_from(LNLCNS), st.integers(1, 50), st.integers(1, 90), st.integers(1, 5))
def test_lnlcn_gives_pytorchs_result_at_every_size(model, height, width, cores):
    lr = 0.3 * noise(height, width, model.channels)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parallel, "cores", lambda: cores)
        assert_equals_pytorch(model, lr)


@pytest.mark.parametrize("model", LIVE)
@pytest.mark.parametrize("size", [(1, 1), (70, 9), (45, 131)])
def test_the_live_network_gives_its_modules_result(model, size):
    lr = noise(*size, model.channels)
    assert probe.distance(Runner(model.config, model.weights).run(lr), plainly(model.config, model.weights, lr)) < 1e-5


@pytest.mark.parametrize("model", [*TINY.values(), *LNLCNS, *LIVE])
def test_each_network_passes_its_probe(model):
    assert model.backends.choose(Task((9, 9))).name == "numba"


def test_three_channels_and_gates_that_saturate():
    assert_equals_pytorch(random_network(tiny_config("ldasr_x3", model__width=16), gain=3.0), 10 * noise(9, 14, 3))


def test_a_frame_too_large_for_memory_goes_in_tiles_with_the_same_result(monkeypatch):
    expected = TINY[2].upscale(noise(30, 70))
    monkeypatch.setattr(runtime, "MOST_BYTES_IN_MEMORY", 30 * 70 * 8 * 4)
    monkeypatch.setattr(Runner, "run", None)
    np.testing.assert_allclose(TINY[2].upscale(noise(30, 70)), expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def test_callers_on_many_threads_do_not_disturb_each_other():
    images = [noise(20 + index, 50 - index) for index in range(24)]
    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_equal(list(pool.map(TINY[3].upscale, images)), [TINY[3].upscale(each) for each in images])


def test_a_model_that_has_been_used_can_be_sent_to_another_process():
    expected = TINY[2].upscale(noise(9, 9))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(TINY[2])).upscale(noise(9, 9)), expected)


def test_a_large_frame_holds_two_feature_maps(model, monkeypatch):
    monkeypatch.setattr(frames, "_BAND_PIXELS", 2000)
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    image = texture(1024, 64).astype(np.float32)
    model.upscale(image[:512])
    tracemalloc.start()
    model.upscale(image)
    left, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2.5 * image.size * 40 * 4
    assert left < image.size * 40


@pytest.mark.parametrize("name", ["stem/bias", "blocks_0/plain/kernel", "blocks_1/mix_taps/bias", "out/bias"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.filterwarnings("error")
def test_diverged_weights_are_named_and_not_hidden(name, value):
    model = Network("broken", TINY[2].config, TINY[2].weights | {name: np.full_like(TINY[2].weights[name], value)})
    with pytest.raises(DivergedError, match="broken"):
        model.upscale(picture(9, 9))


@pytest.mark.parametrize(
    ("config", "other", "reason"),
    [
        ("ldasr_fast_x2", {"model__width": 12}, "width"),
        ("ldasr_fast_x2", {"model__fusion": "add"}, "layers"),
        ("ldasr_fast_x2", {"model__attention_blocks": "2"}, "layers"),
        ("lnlcn_x2", {"model__attention": "ordinary"}, "attention"),
        ("lnlcn_x2", {"model__features": 6}, "features"),
    ],
)
def test_other_widths_and_variants_are_left_to_jax(config, other, reason):
    assert reason in next(random_network(tiny_config(config, **other)).backends.verdicts(Task((9, 9))))[1]


@pytest.mark.parametrize(
    ("channels", "option"), [(1, "--scale=2"), (1, "--model=thermal-live-x2"), (3, "--model=lnlcn-small-x4")]
)
def test_the_command_upscales_without_jax(tmp_path, channels, option):
    code = "import sys, jsr; jsr.command('upscale', *sys.argv[1:], '--preview'); sys.exit('jax' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", code, save(tmp_path / "a.png", picture(70, 70, 0, channels).squeeze()), option],
        check=True,
    )
    assert list(tmp_path.glob("a_x?.png"))


def test_narrow_vectors_give_the_same_results_and_no_kernel_leaves_its_arrays(tmp_path):
    """Compiled for the plainest CPU of this kind, with every index checked."""
    checked = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    tests = [
        f"{__file__}::test_every_size_and_count_of_cores_gives_pytorchs_result",
        f"{__file__}::test_lnlcn_gives_pytorchs_result_at_every_size",
        "tests/backends/test_rounding.py::test_integer_products_are_near_exact_ones_and_cannot_overflow",
        "tests/backends/test_convolutions.py",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error::pytest.PytestUnraisableExceptionWarning", *tests]
    result = subprocess.run(command, env=os.environ | checked, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
