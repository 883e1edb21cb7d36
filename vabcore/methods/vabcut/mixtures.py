"""Gaussian mixtures of pixels, in any number of channels, and the choice of their component count.

A frame needs dozens of small fits, so the loops are compiled: a library's overhead per call
exceeds the time of a whole fit here. Pixels are C x N float32 throughout.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from vabcore.kernels import allocating_kernel

COMPONENT_COUNTS = range(2, 12)  # the values of K that VabCut tries (section 4)
NOISE_VARIANCE = 40.0  # added to every Gaussian, so that none is singular on flat colour or M = 0
_KMEANS_ITERATIONS = 10
_EM_ITERATIONS = 6


class Mixture(NamedTuple):
    weights: ndarray  # K
    means: ndarray  # K x C
    covariances: ndarray  # K x C x C

    @classmethod
    def from_responsibilities(cls, pixels: ndarray, responsibilities: ndarray) -> Mixture:
        """The M-step, from K x N `responsibilities`. Empty components are removed."""
        mass, means, covariances = _compute_moments(pixels, responsibilities)
        is_used = mass > 1e-3
        noise = NOISE_VARIANCE * np.eye(len(pixels))
        return cls(
            mass[is_used] / mass[is_used].sum(), means[is_used], covariances[is_used] + noise
        )

    @classmethod
    def from_labels(cls, pixels: ndarray, labels: ndarray) -> Mixture:
        responsibilities = labels == np.arange(labels.max() + 1)[:, None]
        return cls.from_responsibilities(pixels, responsibilities.astype(np.float32))

    def compute_log_densities(self, pixels: ndarray) -> ndarray:
        """K x N: the log of each Gaussian's weighted density at each pixel."""
        return _compute_log_densities(pixels, *self)

    def compute_posteriors(self, pixels: ndarray) -> tuple[ndarray, ndarray]:
        """The responsibilities (K x N), and each pixel's log-likelihood (N)."""
        log_densities = self.compute_log_densities(pixels)
        peak = log_densities.max(axis=0)
        # Clamped, because denormal numbers are very slow.
        responsibilities = np.exp(np.maximum(log_densities - peak, -30))
        total = responsibilities.sum(axis=0)
        return responsibilities / total, peak + np.log(total)


def fit_kmeans(pixels: ndarray, count: int) -> Mixture:
    draws = np.random.default_rng(0).random(count)
    return Mixture.from_labels(pixels, _run_kmeans(pixels, draws, _KMEANS_ITERATIONS))


def fit_em(pixels: ndarray, count: int, iterations: int = _EM_ITERATIONS) -> Mixture:
    mixture = fit_kmeans(pixels, count)
    for _ in range(iterations):
        mixture = Mixture.from_responsibilities(pixels, mixture.compute_posteriors(pixels)[0])
    return mixture


def compute_bic(mixture: Mixture, pixels: ndarray) -> float:
    """Schwarz's Bayesian information criterion."""
    count, channels = mixture.means.shape
    parameter_count = count * (1 + channels + channels * (channels + 1) // 2) - 1
    deviance = -2 * mixture.compute_posteriors(pixels)[1].sum(dtype=np.float64)
    return float(deviance + parameter_count * np.log(pixels.shape[1]))


def compute_kmeans_entropy(mixture: Mixture, pixels: ndarray) -> float:
    """Equations 5 to 7. It falls as K grows, so it nearly always selects the largest."""
    return float(np.linalg.norm(pixels - mixture.means[..., None], axis=1).min(axis=0).sum())


def compute_em_uncertainty(mixture: Mixture, pixels: ndarray) -> float:
    """Equations 8 to 10, negated. Fewer Gaussians overlap less, so it favours the smallest K."""
    return -float(mixture.compute_posteriors(pixels)[0].max(axis=0).sum())


@dataclass(frozen=True)
class MixtureFitter:
    """Fits a mixture for each K in `component_counts`, and selects the lowest `score`."""

    use_em: bool
    component_counts: Sequence[int] = COMPONENT_COUNTS
    score: Callable[[Mixture, ndarray], float] = compute_bic

    def fit(self, pixels: ndarray) -> Mixture:
        fit = fit_em if self.use_em else fit_kmeans
        mixtures = (fit(pixels, count) for count in self.component_counts)
        return min(mixtures, key=lambda mixture: self.score(mixture, pixels))

    def refit(self, mixture: Mixture, pixels: ndarray) -> Mixture:
        """GrabCut's steps 1 and 2: assign the pixels to the components, then refit those."""
        if self.use_em:
            return Mixture.from_responsibilities(pixels, mixture.compute_posteriors(pixels)[0])
        return Mixture.from_labels(pixels, mixture.compute_log_densities(pixels).argmax(axis=0))


@allocating_kernel(fastmath=True)
def _compute_log_densities(
    pixels: ndarray, weights: ndarray, means: ndarray, covariances: ndarray
) -> ndarray:
    channels, size = pixels.shape
    log_densities = np.empty((len(weights), size), np.float32)
    whitened = np.empty((channels, size), np.float32)
    cholesky = np.zeros((channels, channels))
    for k in range(len(weights)):
        scale = np.log(weights[k]) - channels * np.log(2 * np.pi) / 2
        for row in range(channels):  # Cholesky; LAPACK's would start its own threads
            for column in range(row + 1):
                remainder = (
                    covariances[k, row, column] - (cholesky[row] * cholesky[column])[:column].sum()
                )
                cholesky[row, column] = (
                    np.sqrt(remainder) if row == column else remainder / cholesky[column, column]
                )
            scale -= np.log(cholesky[row, row])
        log_densities[k] = scale
        for row in range(channels):
            mean, inverse = np.float32(means[k, row]), np.float32(1 / cholesky[row, row])
            for n in range(size):
                whitened[row, n] = (pixels[row, n] - mean) * inverse
            for column in range(row):
                factor = np.float32(cholesky[row, column]) * inverse
                for n in range(size):
                    whitened[row, n] -= factor * whitened[column, n]
            for n in range(size):
                log_densities[k, n] -= np.float32(0.5) * whitened[row, n] * whitened[row, n]
    return log_densities


@allocating_kernel(fastmath=True)
def _compute_moments(
    pixels: ndarray, responsibilities: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    channels, size = pixels.shape
    mass = np.zeros(len(responsibilities))
    means = np.zeros((len(responsibilities), channels))
    covariances = np.zeros((len(responsibilities), channels, channels))
    for k in range(len(responsibilities)):
        total = np.float32(1e-9)
        for n in range(size):
            total += responsibilities[k, n]
        mass[k] = total
        for row in range(channels):
            total = np.float32(0)
            for n in range(size):
                total += responsibilities[k, n] * pixels[row, n]
            means[k, row] = total / mass[k]
            for column in range(row + 1):
                first, second = np.float32(means[k, row]), np.float32(means[k, column])
                total = np.float32(0)
                for n in range(size):
                    total += (
                        responsibilities[k, n]
                        * (pixels[row, n] - first)
                        * (pixels[column, n] - second)
                    )
                covariances[k, row, column] = covariances[k, column, row] = total / mass[k]
    return mass, means, covariances


@allocating_kernel(fastmath=True)
def _run_kmeans(pixels: ndarray, draws: ndarray, iterations: int) -> ndarray:
    channels, size = pixels.shape
    labels = np.zeros(size, np.int32)
    min_distances = np.full(size, 1e12, np.float32)
    for k in range(len(draws)):  # k-means++
        cumulative = np.cumsum(min_distances.astype(np.float64))
        chosen = min(np.searchsorted(cumulative, draws[k] * cumulative[-1]), size - 1)
        _assign_pixels(pixels, pixels[:, chosen].copy(), k, labels, min_distances)
    for _ in range(iterations):
        sums = np.zeros((len(draws), channels), np.float32)
        sizes = np.bincount(labels, minlength=len(draws))
        for n in range(size):
            for channel in range(channels):
                sums[labels[n], channel] += pixels[channel, n]
        min_distances[:] = 1e12
        for k in range(len(draws)):
            if sizes[k]:
                _assign_pixels(pixels, sums[k] / np.float32(sizes[k]), k, labels, min_distances)
    return labels


@allocating_kernel(fastmath=True)
def _assign_pixels(
    pixels: ndarray, centre: ndarray, label: int, labels: ndarray, min_distances: ndarray
) -> None:
    """Assign `label` to the pixels that are closer to `centre` than to any earlier centre."""
    distances = np.zeros(len(labels), np.float32)
    for channel in range(len(centre)):
        value = centre[channel]
        for n in range(len(labels)):
            difference = pixels[channel, n] - value
            distances[n] += difference * difference
    for n in range(len(labels)):
        labels[n] = label if distances[n] < min_distances[n] else labels[n]
        min_distances[n] = min(min_distances[n], distances[n])
