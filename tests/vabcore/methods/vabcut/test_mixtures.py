"""Mixtures, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from vabcore.methods.vabcut.mixtures import (
    NOISE_VARIANCE,
    Mixture,
    MixtureFitter,
    compute_bic,
    compute_em_uncertainty,
    compute_kmeans_entropy,
    fit_em,
    fit_kmeans,
)


def generate_clusters(count, spread=6, channels=4):
    rng = np.random.default_rng(count)
    centres = rng.uniform(0, 255, (count, channels))
    blobs = [
        c + rng.normal(0, spread, (200, channels)) @ rng.normal(0, 0.5, (channels,) * 2)
        for c in centres
    ]
    return np.ascontiguousarray(np.vstack(blobs).T, np.float32)


@pytest.mark.parametrize("channels", [3, 4])
def test_densities_match_scipy(channels):
    pixels = generate_clusters(3, channels=channels)
    mixture = fit_kmeans(pixels, 3)
    expected = [
        np.log(weight) + multivariate_normal(mean, covariance).logpdf(pixels.T)
        for weight, mean, covariance in zip(*mixture, strict=True)
    ]
    np.testing.assert_allclose(mixture.compute_log_densities(pixels), expected, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:.*converge")
def test_em_and_bic_match_scikit_learn():
    pixels = generate_clusters(4, spread=50)
    initial, actual = fit_kmeans(pixels, 4), fit_em(pixels, 4, iterations=8)
    expected = GaussianMixture(
        4,
        max_iter=8,
        tol=0,
        reg_covar=NOISE_VARIANCE,
        weights_init=initial.weights,
        means_init=initial.means,
        precisions_init=np.linalg.inv(initial.covariances),
    ).fit(samples := pixels.T.astype(float))
    assert abs(initial.means - actual.means).max() > 1
    np.testing.assert_allclose(actual.means, expected.means_, atol=0.05)
    np.testing.assert_allclose(actual.covariances, expected.covariances_, rtol=0.01, atol=1)
    assert compute_bic(actual, pixels) == pytest.approx(expected.bic(samples), rel=1e-4)


@pytest.mark.parametrize("use_em", [False, True])
@pytest.mark.parametrize("count", [2, 4, 7])
def test_the_chosen_k_is_the_number_of_clusters(count, use_em):
    assert len(MixtureFitter(use_em).fit(generate_clusters(count)).weights) == count


def test_the_published_rules_overestimate_and_underestimate_k():
    pixels = generate_clusters(5, spread=60)
    assert len(MixtureFitter(False, score=compute_kmeans_entropy).fit(pixels).weights) == 11
    assert len(MixtureFitter(True, score=compute_em_uncertainty).fit(pixels).weights) < 5


@pytest.mark.parametrize("size", [1, 2, 500])
def test_one_flat_colour_gives_one_finite_gaussian(size):
    mixture = MixtureFitter(True).fit(np.full((4, size), 255, np.float32))
    assert len(mixture.weights) == 1
    assert np.isfinite(Mixture.compute_posteriors(mixture, np.zeros((4, 3), np.float32))[1]).all()
