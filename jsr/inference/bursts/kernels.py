"""The loops that NumPy would make slow. They are in one file, as Numba's cache watches only a kernel's own.

Arrays are contiguous float32. `places` is (2, h, w): the row and column of a grid at which each pixel looks. A grid
holds the coefficients of a cubic B-spline.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy import float32, ndarray, uint64

from jsr.kernel_cache import keep_on_disk

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # From a pixel to half of its neighbours.

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}
_inlined: Callable[[Any], Any] = numba.njit(forceinline=True, **_OPTIONS)


def _kernel(function: Callable[..., Any]) -> Any:
    return keep_on_disk(numba.njit(nogil=True, **_OPTIONS)(function))


@_kernel
def correlate(image: ndarray, taps: ndarray, before: int, out: ndarray) -> None:
    """Along both axes, with `before` taps ahead of the pixel's own. The edges are repeated."""
    height, width = image.shape
    line = np.empty(width + len(taps), float32)
    middle = line[before : before + width]
    for row in range(height):
        target = out[row]
        for column in range(width):
            middle[column] = target[column] = 0
        for index in range(len(taps)):
            tap, source = taps[index], image[min(max(row + index - before, 0), height - 1)]
            for column in range(width):
                middle[column] += tap * source[column]
        for index in range(len(taps)):
            line[index + width * (index >= before)] = middle[(width - 1) * (index >= before)]
        for index in range(len(taps)):
            tap, source = taps[index], line[index:]
            for column in range(width):
                target[column] += tap * source[column]


@_inlined
def _split(place: Any, length: int) -> Any:
    """The first of four knots, and how far the place lies beyond the second."""
    place = min(max(place, float32(1)), float32(length - 3))
    return uint64(np.int32(place) - 1), place - float32(np.int32(place))


@_inlined
def _spline(t: Any) -> Any:
    u, sixth = float32(1) - t, float32(1 / 6)
    first, last = u * u * u * sixth, t * t * t * sixth
    return first, float32(2 / 3) - t * t + float32(3) * last, float32(2 / 3) - u * u + float32(3) * first, last


@_inlined
def _slopes(t: Any) -> Any:
    u, half = float32(1) - t, float32(0.5)
    return -half * u * u, t * (float32(1.5) * t - float32(2)), u * (float32(2) - float32(1.5) * u), half * t * t


@_inlined
def _dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@_inlined
def _row(flat: ndarray, at: Any) -> Any:
    return flat[at], flat[at + uint64(1)], flat[at + uint64(2)], flat[at + uint64(3)]


@_inlined
def _square(flat: ndarray, at: Any, width: Any) -> Any:
    return _row(flat, at), _row(flat, at + width), _row(flat, at + width + width), _row(flat, at + uint64(3) * width)


@_inlined
def _across(square: Any, taps: Any) -> Any:
    return _dot(square[0], taps), _dot(square[1], taps), _dot(square[2], taps), _dot(square[3], taps)


@_inlined
def _add_row(flat: ndarray, at: Any, taps: Any, amount: Any) -> None:
    flat[at] += amount * taps[0]
    flat[at + uint64(1)] += amount * taps[1]
    flat[at + uint64(2)] += amount * taps[2]
    flat[at + uint64(3)] += amount * taps[3]


@_kernel
def look(grid: ndarray, places: ndarray, out: ndarray) -> None:
    """The spline's value, its slope down and its slope across, as (3, h, w)."""
    flat, width = grid.reshape(-1), uint64(grid.shape[1])
    for row in range(places.shape[1]):
        for column in range(places.shape[2]):
            top, down = _split(places[0, row, column], grid.shape[0])
            left, across = _split(places[1, row, column], grid.shape[1])
            square = _square(flat, top * width + left, width)
            rows = _across(square, _spline(across))
            out[0, row, column] = _dot(rows, _spline(down))
            out[1, row, column] = _dot(rows, _slopes(down))
            out[2, row, column] = _dot(_across(square, _slopes(across)), _spline(down))


@_kernel
def echo(grid: ndarray, offsets: ndarray, places: ndarray, weights: ndarray, onto: ndarray, sums: ndarray) -> None:
    """Each pixel reads the grid, adds its offset and is weighted. That goes back `onto` the grid, and into `sums`."""
    flat, target, width = grid.reshape(-1), onto.reshape(-1), uint64(grid.shape[1])
    starts, taps = np.empty(places.shape[2], uint64), np.empty((8, places.shape[2]), float32)
    amounts = np.empty(places.shape[2], float32)
    for row in range(places.shape[1]):  # Three loops, so that no pixel waits for its neighbour's stores.
        for i in range(places.shape[2]):
            top, down = _split(places[0, row, i], grid.shape[0])
            left, across = _split(places[1, row, i], grid.shape[1])
            starts[i] = top * width + left
            taps[0, i], taps[1, i], taps[2, i], taps[3, i] = _spline(down)
            taps[4, i], taps[5, i], taps[6, i], taps[7, i] = _spline(across)
        for i in range(places.shape[2]):
            rows = _across(_square(flat, starts[i], width), (taps[4, i], taps[5, i], taps[6, i], taps[7, i]))
            seen = _dot(rows, (taps[0, i], taps[1, i], taps[2, i], taps[3, i]))
            amounts[i] = weights[row, i] * (seen + offsets[row, i])
            sums[row, i] += amounts[i]
        for step in range(4):
            for i in range(places.shape[2]):
                at = starts[i] + uint64(step) * width
                _add_row(target, at, (taps[4, i], taps[5, i], taps[6, i], taps[7, i]), amounts[i] * taps[step, i])


@_kernel
def pull(image: ndarray, springs: ndarray, out: ndarray) -> None:
    """Adds the gradient of half the sum of `springs` × squared differences. They are (directions, h, w)."""
    height, width = image.shape
    force = np.empty(width, float32)
    for row in range(height - 1):
        for index in range(len(DIRECTIONS)):
            down, across = DIRECTIONS[index]
            own, other, spring = image[row, 1:], image[row + down, 1 + across :], springs[index, row, 1:]
            near, far = out[row, 1:], out[row + down, 1 + across :]
            for column in range(width - 2):
                force[column] = spring[column] * (own[column] - other[column])
                near[column] += force[column]
            for column in range(width - 2):
                far[column] -= force[column]


@_kernel
def gather_evidence(slopes: ndarray, misses: ndarray, weights: ndarray, side: int, out: ndarray) -> None:
    """For each block, the normal equations of its shift: three entries of the matrix, and the two on the right."""
    for row in range(misses.shape[0]):
        for block in range(out.shape[2]):
            a = b = c = d = e = float32(0)
            for column in range(block * side, min(block * side + side, misses.shape[1])):
                down, across = slopes[0, row, column], slopes[1, row, column]
                y, x, miss = weights[row, column] * down, weights[row, column] * across, misses[row, column]
                a, b, c, d, e = a + y * down, b + y * across, c + x * across, d + y * miss, e + x * miss
            out[0, row // side, block] += a
            out[1, row // side, block] += b
            out[2, row // side, block] += c
            out[3, row // side, block] += d
            out[4, row // side, block] += e


@_kernel
def fit_terms(evidence: ndarray, weights: ndarray, basis: ndarray, ridge: ndarray, out: ndarray) -> None:
    """The sum of `basis` (terms, 2, blocks) that best follows the weighted `evidence` (5, blocks), as (2, blocks)."""
    terms, _, blocks = basis.shape
    system, pushed = np.zeros((terms, terms + 1)), np.empty((2, blocks), float32)
    for i in range(terms):
        right = float32(0)
        for n in range(blocks):
            down, across = weights[n] * basis[i, 0, n], weights[n] * basis[i, 1, n]
            pushed[0, n] = evidence[0, n] * down + evidence[1, n] * across
            pushed[1, n] = evidence[1, n] * down + evidence[2, n] * across
            right += evidence[3, n] * down + evidence[4, n] * across
        system[i, terms] = right
        for j in range(i + 1):
            total = float32(0)
            for n in range(blocks):
                total += pushed[0, n] * basis[j, 0, n] + pushed[1, n] * basis[j, 1, n]
            system[i, j] = system[j, i] = total
        system[i, i] = system[i, i] * (1 + 1e-5) + ridge[i]  # Straight edges would leave only float32's rounding.
    for i in range(terms):  # Gauss and Jordan's. A positive definite matrix needs no pivoting.
        for j in range(terms):
            share = system[j, i] / system[i, i] * (j != i)
            for k in range(terms + 1):
                system[j, k] -= share * system[i, k]
    for i in range(terms):
        amount = float32(system[i, terms] / system[i, i])
        for n in range(blocks):
            out[0, n] += amount * basis[i, 0, n]
            out[1, n] += amount * basis[i, 1, n]


@_kernel
def significance(evidence: ndarray, shifts: ndarray, out: ndarray) -> None:
    """Each block's squared shift, in units of its own uncertainty."""
    for row in range(out.shape[0]):
        for n in range(out.shape[1]):
            y, x = shifts[0, row, n], shifts[1, row, n]
            out[row, n] = evidence[0, row, n] * y * y + (2 * evidence[1, row, n] * y + evidence[2, row, n] * x) * x


@_kernel
def relax(evidence: ndarray, springs: ndarray, anchor: float, sweeps: int, field: ndarray) -> None:
    """Over-relaxation of shifts that follow their evidence, their neighbours and zero.

    `field` is (2, h + 2, w + 2) and `springs` (2, h + 2, w + 2), down and across. Those to the border are zero.
    """
    for sweep in range(2 * sweeps):
        for row in range(evidence.shape[1]):
            for column in range((row + sweep) % 2, evidence.shape[2], 2):
                y, x = row + 1, column + 1
                up, down, left, right = springs[0, row, x], springs[0, y, x], springs[1, y, column], springs[1, y, x]
                total, u, v = up + down + left + right + anchor, field[0], field[1]
                a, b, c = evidence[0, row, column] + total, evidence[1, row, column], evidence[2, row, column] + total
                d = evidence[3, row, column] + up * u[row, x] + down * u[y + 1, x]
                e = evidence[4, row, column] + up * v[row, x] + down * v[y + 1, x]
                d, e = d + left * u[y, column] + right * u[y, x + 1], e + left * v[y, column] + right * v[y, x + 1]
                inverse = 1 / max(a * c - b * b, total * total)
                u[y, x] += 1.7 * ((c * d - b * e) * inverse - u[y, x])
                v[y, x] += 1.7 * ((a * e - b * d) * inverse - v[y, x])


@_kernel
def stretch(blocks: ndarray, rows: ndarray, columns: ndarray, out: ndarray) -> None:
    """Bilinear, at these rows and columns of `blocks`. Beyond its ends it goes on straight."""
    height, width = blocks.shape
    lines = np.empty((height, len(columns)), float32)
    for column in range(len(columns)):
        left = max(min(int(columns[column]), width - 2), 0)
        right, share = min(left + 1, width - 1), columns[column] - left
        for row in range(height):
            lines[row, column] = blocks[row, left] + share * (blocks[row, right] - blocks[row, left])
    for row in range(len(rows)):
        top = max(min(int(rows[row]), height - 2), 0)
        upper, lower, part = lines[top], lines[min(top + 1, height - 1)], float32(rows[row] - top)
        for column in range(len(columns)):
            out[row, column] = upper[column] + part * (lower[column] - upper[column])


@_kernel
def widen(values: ndarray, places: ndarray, counted: ndarray, low: ndarray, high: ndarray) -> None:
    """Takes each counted value into the range of the pixel nearest to its place."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            y, x = int(places[0, row, column] + 1.5) - 1, int(places[1, row, column] + 1.5) - 1
            if counted[row, column] and 0 <= y < low.shape[0] and 0 <= x < low.shape[1]:
                low[y, x], high[y, x] = min(low[y, x], values[row, column]), max(high[y, x], values[row, column])
