"""Where each pixel of a frame lies in the reference's view.

A motion is (2, rows, columns): for each block of the frame, how many pixels down and across its place in the reference
lies. It is the camera's own, which is smooth, plus a local part wherever the pixels give clear evidence of one.
"""

import functools
from typing import NamedTuple

import numpy as np
import scipy

from jsr.inference.bursts import kernels, planes

BLOCK = 4
_COARSEST_SIDE = 20
_SPLINE = np.array([1, 4, 1], np.float32) / 6
_MARGIN = 2
_CHANCE = 1.0  # A block's significance that noise alone may give. Below it, there is no local motion.
_RIDGE = np.array(
    [0.01, 0.01, 0.1, 10, 100, 100, 300, 300]
)  # For each of the camera's terms: a hand seldom zooms or tilts.


class Level(NamedTuple):
    """A frame at one size, without its level and its slow shading."""

    detail: np.ndarray
    known: np.ndarray  # 1 where it was measured.

    def is_featureless(self) -> bool:
        """Whether most of it is noise, of whose power a blur leaves a seventh. It leaves half of a scene's."""
        power, left = (
            planes.typical(np.square(x[self.known > 0])) for x in (self.detail, planes.blur(self.detail, 1.2))
        )
        return left <= 0.25 * power or power < 1e-12


def pyramid(frame: np.ndarray, known: np.ndarray) -> list[Level]:
    """From the finest level to the coarsest."""
    levels, share = [], known.astype(np.float32)
    # At the coarse levels a fire's halo would drown the whole scene, so what stands far out is compressed.
    frame = frame - np.float32(planes.typical(frame))
    spread = np.float32(2 * planes.typical(np.abs(frame), 0.7) + 1e-4)
    frame = np.arcsinh(frame / spread)
    while True:
        soft = planes.blur(frame, 0.6)
        levels.append(Level(soft - planes.blur(soft, 3), (share > 0.7).astype(np.float32)))
        if min(frame.shape) < 2 * _COARSEST_SIDE:
            return levels
        frame, share = planes.block_means(soft, 2), planes.block_means(share, 2)


def places(motion: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The row and column in the reference of each pixel, as (2, h, w)."""
    found = np.stack([planes.from_blocks(part, BLOCK, shape) for part in motion])
    found[0] += np.arange(shape[0], dtype=np.float32)[:, None]
    found[1] += np.arange(shape[1], dtype=np.float32)
    return found


def inside(where: np.ndarray, slack: float = 0.5) -> np.ndarray:
    _, height, width = where.shape
    return (where[0] > -slack) & (where[0] < height - 1 + slack) & (where[1] > -slack) & (where[1] < width - 1 + slack)


def still(shape: tuple[int, ...]) -> np.ndarray:
    return np.zeros((2, -(-shape[0] // BLOCK), -(-shape[1] // BLOCK)), np.float32)


def find(frame: list[Level], reference: list[Level]) -> np.ndarray | None:
    """From coarse to fine. None if no motion makes the two agree better than two strangers might."""
    # With its contrast evened out, the background outvotes one hot object, unless there is nothing else to go by.
    votes = np.asarray if reference[0].is_featureless() else _evened
    start = max(len(frame) - 2, 0)
    shift = _best_shift(*(votes(each[start].detail) * each[start].known for each in (frame, reference)))
    shift = shift * 2.0 ** (start - len(frame) + 1)
    motion = still(frame[-1].detail.shape) + shift[:, None, None].astype(np.float32)
    for depth in reversed(range(len(frame))):
        own, grid = frame[depth], np.pad(reference[depth].detail, _MARGIN, mode="edge")
        shape, seen = own.detail.shape, planes.filtered(own.detail, _SPLINE)
        if depth < len(frame) - 1:
            motion = np.stack([2 * planes.from_blocks(part, 2, still(shape).shape[1:]) for part in motion])
        rigid_steps = 4 * (depth == len(frame) - 1)
        for step in range(rigid_steps + (4 if depth else 2)):
            where = places(motion, shape)
            looked, counted = planes.look(grid, where + _MARGIN), own.known * inside(where)
            motion = improve(motion, seen - looked[0], looked[1:], counted, local=step >= rigid_steps)
    return motion if _agree(votes(seen), votes(looked[0]), counted) else None


def improve(
    motion: np.ndarray, misses: np.ndarray, slopes: np.ndarray, counted: np.ndarray, local: bool = True
) -> np.ndarray:
    """One Gauss-Newton step. A pixel counts by how well its surroundings fit, so a hot car cannot drag the rest."""
    misfit = planes.blur(misses * misses * counted, 1.2)
    weights = counted / (misfit + np.float32(planes.typical(misfit[counted > 0]) + 1e-10))
    evidence = np.zeros((5, *motion.shape[1:]), np.float32)
    kernels.gather_evidence(slopes, misses, weights, BLOCK, evidence)
    if not local:
        return motion + _of_the_camera(evidence, np.ones_like(evidence[0]))
    # The camera's part is what most blocks agree on, however strong the others' evidence is.
    as_it_is = _moved(evidence, motion, keep=0)
    camera = _of_the_camera(as_it_is, 1 / (1 + (evidence[0] + evidence[2]) / 30))
    camera = _of_the_camera(as_it_is, 1 / (1 + _significance(evidence, motion - camera) / 4))
    own = _follow(_moved(evidence, motion - camera), motion - camera)
    motion, evidence = camera + own, _moved(evidence, motion)
    camera = _of_the_camera(evidence, 1 / (1 + _significance(evidence, own) / 4))
    own = motion - camera
    clarity = planes.blur(np.minimum(_significance(evidence, own), 100), 2)
    return camera + own * np.sqrt(1 - _CHANCE / np.maximum(clarity, _CHANCE))


def grip(frame: np.ndarray) -> float:
    """Near 1 where the scene pins a motion in every direction, and near 0 where all its edges run one way."""
    slopes = np.reshape(np.gradient(planes.blur(frame, 1)), (2, -1))
    weakest, strongest = np.linalg.eigvalsh(np.einsum("in,jn->ij", slopes, slopes, dtype=np.float64))
    return float(weakest**2 / (weakest**2 + (0.05 * strongest) ** 2 + 1e-30))


def _moved(evidence: np.ndarray, shifts: np.ndarray, keep: int = 1) -> np.ndarray:
    """The evidence for a step, as evidence for `shifts` plus `keep` times that step."""
    return np.concatenate([evidence[:3], keep * evidence[3:] + evidence[:2] * shifts[0] + evidence[1:3] * shifts[1]])


def _significance(evidence: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    kernels.significance(evidence, shifts, out := np.empty_like(shifts[0]))
    return out


def _of_the_camera(evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The best motion of a flat scene."""
    out = np.zeros_like(evidence[:2])
    kernels.fit_terms(evidence.reshape(5, -1), weights.ravel(), _basis(*weights.shape), _RIDGE, out.reshape(2, -1))
    return out


@functools.lru_cache(16)
def _basis(rows: int, columns: int) -> np.ndarray:
    """Two shifts, a turn, a zoom, two shears and two tilts."""
    middle = np.array([[rows - 1], [columns - 1]]) / 2
    y, x = (np.indices((rows, columns)).reshape(2, -1) - middle) * 2 / max(rows, columns)
    one, zero = np.ones_like(y), np.zeros_like(y)
    terms = [(one, zero), (zero, one), (x, -y), (y, x), (y, -x), (x, y), (y * y, x * y), (x * y, x * x)]
    return np.array(terms, np.float32)


def _follow(evidence: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The local part. Its springs slacken where it already jumps, as at the edge of a near object."""
    field = np.zeros((2, own.shape[1] + 2, own.shape[2] + 2), np.float32)
    field[:, 1:-1, 1:-1] = own
    springs = np.zeros_like(field)
    for axis, inner in ((1, springs[0, 1:-2, 1:-1]), (2, springs[1, 1:-1, 1:-2])):
        inner[:] = 4 / np.sqrt(np.square(np.diff(own, axis=axis)).sum(0) + 0.02**2)
    kernels.relax(evidence, springs, 0.01, 12, field)
    return field[:, 1:-1, 1:-1]


def _best_shift(frame: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """In whole pixels."""
    shape = [scipy.fft.next_fast_len(length * 3 // 2, True) for length in frame.shape]
    own, other = scipy.fft.rfft2([frame, reference], shape)
    match = scipy.fft.irfft2(other * own.conj(), shape)
    return (np.array(np.unravel_index(match.argmax(), shape)) + np.array(shape) // 2) % shape - np.array(shape) // 2


def _evened(detail: np.ndarray) -> np.ndarray:
    power = planes.blur(detail * detail, 2)
    return detail / np.sqrt(power + np.float32(planes.typical(power) + 1e-12))


def _agree(a: np.ndarray, b: np.ndarray, counted: np.ndarray) -> bool:
    """The fewer pixels there are, the better some motion will make two strangers correlate."""
    correlation = (a * b * counted).sum() / np.sqrt((a * a * counted).sum() * (b * b * counted).sum() + 1e-12)
    return bool(correlation > min(0.1 + 14 / np.sqrt(counted.sum() + 1), 0.8))
