"""PSNR, SSIM and EPI of two (h, w) or (h, w, c) float64 arrays. `peak` is the span from black to white."""

import math

import numpy as np
import scipy

SSIM_WINDOW = 11


def psnr(a: np.ndarray, b: np.ndarray, peak: float) -> float:
    """In dB; infinite for equal images."""
    error = float(np.mean(np.square(a - b)))
    return 10 * math.log10(peak**2 / error) if error else math.inf


def ssim(a: np.ndarray, b: np.ndarray, peak: float) -> float:
    """Wang et al.'s index, with an 11×11 Gaussian window of σ 1.5, where the window fits."""
    radius = SSIM_WINDOW // 2

    def local_mean(x: np.ndarray) -> np.ndarray:
        return scipy.ndimage.gaussian_filter(x, 1.5, radius=radius, axes=(0, 1))[radius:-radius, radius:-radius]

    mean_a, mean_b = local_mean(a), local_mean(b)
    squares, product = mean_a**2 + mean_b**2, mean_a * mean_b
    variances, covariance = local_mean(a * a + b * b) - squares, local_mean(a * b) - product
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    return float(np.mean((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))))


def epi(a: np.ndarray, b: np.ndarray) -> float:
    """The edge preservation index: the correlation of the two Laplacians. Two images without edges score 1."""
    edges_a, edges_b = _centred_laplacian(a), _centred_laplacian(b)
    energy_a, energy_b = np.square(edges_a).sum(), np.square(edges_b).sum()
    if not (energy_a and energy_b):
        return float(energy_a == energy_b)
    return float((edges_a * edges_b).sum() / math.sqrt(energy_a * energy_b))


def _centred_laplacian(x: np.ndarray) -> np.ndarray:
    edges = np.diff(x[:, 1:-1], 2, axis=0) + np.diff(x[1:-1], 2, axis=1)
    return edges - edges.mean()
