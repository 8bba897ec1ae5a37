"""ATG, the adaptive target generator: it moves each piece of the truth to where the prediction drew it.

A map is 2×3, in pixels. Its rows say how far down and across a piece reads the truth: at its lower edge and at its
right edge (both relative to its centre), and at its centre. So the identity is all zeros.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import lax, random
from jaxtyping import Array, Float

PIECE = 7
TRUTH = PIECE + 2
_LARGEST_MAP = np.array([0.25, 0.25, 0.75], np.float32)  # Of those that the localiser is trained on.
_SMOOTHINGS = 2


class Localiser(nn.Module):
    """From a piece of the prediction and the truth around it to the map between them."""

    @nn.compact
    def __call__(
        self, predicted: Float[Array, "n 7 7 c"], truth: Float[Array, "n 9 9 c"], training: bool = False
    ) -> Float[Array, "n 2 3"]:
        # A shift does not depend on brightness, contrast or units, so the network need not learn to ignore them.
        mean = truth.mean((1, 2), keepdims=True)
        spread = (truth - mean).std((1, 2, 3), keepdims=True) + 0.01
        x = jnp.concatenate([((piece - mean) / spread).reshape(len(piece), -1) for piece in (predicted, truth)], 1)
        size = x.shape[1]
        for width in (2 * size, 2 * size, size):
            x = nn.relu(nn.BatchNorm(not training, momentum=0.9)(nn.Dense(width)(x)))
        return nn.Dense(6, kernel_init=nn.initializers.zeros)(x).reshape(-1, 2, 3)


def warp(truth: Float[Array, "n 9 9 c"], maps: Float[Array, "n 2 3"]) -> Float[Array, "n 7 7 c"]:
    """Bilinear sampling, held within the piece."""
    grid = np.indices((PIECE, PIECE), np.float32).reshape(2, -1) - PIECE // 2
    basis = np.vstack([grid / (PIECE // 2), np.ones_like(grid[:1])])
    places = (grid + (maps[..., None] * basis).sum(2) + TRUTH // 2).clip(0, TRUTH - 1)
    weights = nn.relu(1 - jnp.abs(places[..., None] - np.arange(TRUTH)))
    rows = jnp.einsum("npy,nyxc->npxc", weights[:, 0], truth, precision="highest")
    return (rows * weights[:, 1, :, :, None]).sum(2).reshape(len(truth), PIECE, PIECE, -1)


def adaptive_target(localiser: dict, sr: Float[Array, "b h w c"], hr: Float[Array, "b h w c"]) -> Array:
    """The truth, moved piece by piece towards `sr`. No gradient flows into it."""
    batch, height, width, channels = hr.shape
    truth = _pieces(hr, TRUTH)
    moved = warp(truth, jnp.asarray(Localiser().apply(localiser, _pieces(lax.stop_gradient(sr), PIECE), truth)))
    rows = -(-height // PIECE)
    target = moved.reshape(batch, rows, -1, PIECE, PIECE, channels).swapaxes(2, 3)
    return lax.stop_gradient(target.reshape(batch, rows * PIECE, -1, channels)[:, :height, :width])


def exercises(key: Array, hr: Float[Array, "b h w c"], count: int) -> tuple[Array, Array, Float[Array, "count 2 3"]]:
    """For the localiser to learn from: pieces that stand in for predictions, the truth around them, and their maps."""
    place_key, map_key, blur_key = random.split(key, 3)
    side = TRUTH + 2 * _SMOOTHINGS
    limits = np.array([len(hr), hr.shape[1] - side + 1, hr.shape[2] - side + 1])
    places = random.randint(place_key, (count, 3), 0, limits)
    pieces = jax.vmap(lambda place: lax.dynamic_slice(hr, (*place, 0), (1, side, side, hr.shape[3]))[0])(places)
    # A prediction is smoother than the truth. Warping smooths too, and the localiser must not read that as a shift.
    smooth, strength = pieces, random.uniform(blur_key, (count, 1, 1, 1), maxval=1 / 3)
    for _ in range(2 * _SMOOTHINGS):
        smooth = ((1 - 2 * strength) * smooth[:, 1:-1] + strength * (smooth[:, :-2] + smooth[:, 2:])).swapaxes(1, 2)
    maps = random.uniform(map_key, (count, 2, 3), minval=-1) * _LARGEST_MAP
    return warp(smooth, maps), pieces[:, _SMOOTHINGS:-_SMOOTHINGS, _SMOOTHINGS:-_SMOOTHINGS], maps


def _pieces(image: Float[Array, "b h w c"], side: int) -> Float[Array, "n side side c"]:
    """One for each 7×7 cell, centred on it. Past the image's edge they repeat it."""
    offsets = np.arange(side) - (side - PIECE) // 2
    rows, columns = ((np.arange(0, size, PIECE)[:, None] + offsets).clip(0, size - 1) for size in image.shape[1:3])
    return image[:, rows][:, :, :, columns].swapaxes(2, 3).reshape(-1, side, side, image.shape[3])
