import matplotlib
import numpy as np
import pytest

from jsr import palettes
from jsr.errors import InputError


@pytest.mark.parametrize("name", palettes.NAMES)
def test_a_palette_runs_smoothly_and_never_returns_to_a_colour(name):
    colours = palettes.colours(name)
    assert (colours.shape, colours.dtype) == ((256, 3), np.uint8)
    distances = np.linalg.norm(colours[:, None].astype(float) - colours, axis=2)
    assert distances.diagonal(1).max() < 15
    assert distances[np.triu_indices(256, 16)].min() > 12


@pytest.mark.parametrize("name", ["inferno", "magma", "plasma", "viridis", "turbo", "jet", "hot"])
def test_a_plotting_palette_looks_like_matplotlibs(name):
    expected = matplotlib.colormaps[name](np.arange(256))[:, :3] * 255
    np.testing.assert_allclose(palettes.colours(name), expected, atol=6)


def test_the_default_is_ironbow_and_brightens_with_heat():
    assert palettes.NAMES[0] == "ironbow"
    assert (np.diff(palettes.colours("ironbow")[::4] @ [0.299, 0.587, 0.114]) > 0).all()


@pytest.mark.parametrize("name", ["white-hot", "WhiteHot", "White Hot", "white_hot", "grey", "GRAY"])
def test_a_name_may_be_spelt_in_the_usual_ways(name):
    np.testing.assert_array_equal(palettes.colours(name), np.arange(256)[:, None].repeat(3, 1))


def test_an_unknown_name_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"'irn'; use one of ironbow, rainbow, lava"):
        palettes.colours("irn")
