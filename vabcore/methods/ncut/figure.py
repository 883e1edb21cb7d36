"""The graph of an image's regions, and which of its segments are figure rather than ground."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray

from vabcore.imaging.masks import convert_to_soft_mask, remove_small_components
from vabcore.methods.ncut.motion_profiles import compute_region_motion
from vabcore.methods.ncut.regions import compute_region_sums
from vabcore.types import Image, Labels, SoftMask

# The differences at which two regions' similarity falls to 1/e.
COLOUR_SCALE = 30.0  # CIELAB units
MOTION_SCALE = 1.0  # pixels per frame
POSITION_SCALE = 0.25  # in image sides
SALIENCY_SCALE = 0.4
_MIN_SIMILARITY = 5e-4  # connects every pair, or the minimum cut would isolate one outlier region

_CAMERA_TRIALS = 200
_CAMERA_TOLERANCE = 0.4  # pixels per frame
_MIN_MOTION, _MAX_MOTION = 0.3, 4.0  # pixels per frame; with less, the image is static
_MIN_CONTRAST, _MAX_CONTRAST = 2.0, 25.0  # CIELAB units
_MIN_SIDE_FRACTION = 0.05  # of an image side, for a colour to count as present there
_OFF_CENTRE_PENALTY = 16.0  # CIELAB units
_OUTLIER_FRACTION = 0.001  # of the image
_CENTRE_SCALE = 0.35  # in image sides
_MIN_SALIENCY_RATIO = 0.45  # to the best segment's saliency
_MAX_NOISE_AREA_RATIO = 0.04  # to the figure's largest component


@dataclass(frozen=True)
class Regions:
    sizes: ndarray  # fractions of the image
    side_fractions: ndarray  # 4 x R: fractions of each side of the image
    colours: ndarray
    centroids: ndarray  # x and y from the image's centre, in image sides
    motions: ndarray
    motion_variances: ndarray

    @classmethod
    def from_labels(cls, labels: Labels, lab: Image, profiles: ndarray | None) -> Regions:
        height, width = labels.shape
        grid = np.indices(labels.shape, np.float32)
        sizes, sums = compute_region_sums(labels, np.dstack([lab, grid[1], grid[0]]))
        means = sums / sizes[:, None]
        image_sides = labels[0], labels[-1], labels[:, 0], labels[:, -1]
        zero_motion = np.zeros((len(sizes), 2)), np.zeros(len(sizes))
        return cls(
            sizes / labels.size,
            np.array([np.bincount(side, minlength=len(sizes)) / len(side) for side in image_sides]),
            means[:, :3],
            (means[:, 3:] - (width / 2, height / 2)) / np.sqrt(labels.size),
            *(zero_motion if profiles is None else compute_region_motion(profiles, labels)),
        )

    @property
    def border_fractions(self) -> ndarray:
        return self.side_fractions.mean(axis=0)

    @cached_property
    def saliency(self) -> ndarray:
        """From 0 to 1, by motion or, in a static image, by colour."""
        for compute_feature, minimum in (
            (self._compute_residual_motion, _MIN_MOTION),
            (self._compute_border_contrast, _MIN_CONTRAST),
        ):
            values = compute_feature()
            if _compute_quantile(values, 1 - _OUTLIER_FRACTION, self.sizes) >= minimum:
                maximum = _compute_quantile(values, 0.98, self.sizes)
                return np.minimum(values / max(maximum, minimum), 1)
        return np.zeros(len(self.sizes))

    def _compute_residual_motion(self) -> ndarray:
        """Each region's speed relative to the camera, discounted by its variance."""
        basis = np.column_stack([self.centroids, np.ones(len(self.centroids))])
        weights = (self.border_fractions + 2 * self.sizes) / (1 + self.motion_variances)
        # RANSAC: the camera is the best-supported affine motion through three regions.
        rng = np.random.default_rng(0)
        triples = rng.choice(len(weights), (_CAMERA_TRIALS, 3), p=weights / weights.sum())
        cameras = np.linalg.pinv(basis[triples], rcond=0.01) @ self.motions[triples]
        errors = np.linalg.norm(self.motions - basis @ cameras, axis=2)
        support = (weights / (1 + (errors / _CAMERA_TOLERANCE) ** 2)).sum(axis=1)
        anisotropy = cameras[:, 0, 0] - cameras[:, 1, 1]  # a zoom is isotropic
        error = errors[(support / (1 + anisotropy**2)).argmax()]
        return np.minimum(error / (1 + self.motion_variances / (1 + error)), _MAX_MOTION)

    def _compute_border_contrast(self) -> ndarray:
        """How far each region's colour is from the border's, favouring the image's centre."""
        by_side = [
            _compute_quantile(
                np.sqrt(_compute_squared_distances(self.colours, self.colours[side > 0])),
                _MIN_SIDE_FRACTION,
                side[side > 0],
            )
            for side in self.side_fractions
        ]
        contrast = np.sort(by_side, axis=0)[1]  # a portrait touches one side, a backdrop more
        centrality = np.exp(-(self.centroids**2).sum(axis=1) / _CENTRE_SCALE**2)
        # The penalty is constant, so a high-contrast subject near the border survives it.
        return np.clip(contrast - _OFF_CENTRE_PENALTY * (1 - centrality), 0, _MAX_CONTRAST)


def compute_similarity(regions: Regions) -> ndarray:
    """W, for every pair of regions: as if each pixel of one were connected to each of the other."""
    features = np.column_stack(
        [
            regions.colours / COLOUR_SCALE,
            regions.centroids / POSITION_SCALE,
            regions.saliency / SALIENCY_SCALE,
        ]
    )
    tolerance = MOTION_SCALE**2 + regions.motion_variances + regions.motion_variances[:, None]
    distances = _compute_squared_distances(features, features)
    distances += _compute_squared_distances(regions.motions, regions.motions) / tolerance
    return (np.exp(-distances) + _MIN_SIMILARITY) * regions.sizes * regions.sizes[:, None]


def select_figure(regions: Regions, segments: ndarray) -> ndarray:
    """Which regions are figure, a question that the paper leaves open.

    The best segment is salient, large and away from the border. All segments of comparable
    saliency are figure too.
    """
    areas = np.bincount(segments, regions.sizes)
    saliency = np.bincount(segments, regions.saliency * regions.sizes) / areas
    border_contact = 4 * np.bincount(segments, regions.border_fractions) / np.sqrt(areas)
    best = (saliency * areas**0.25 / (1 + border_contact**2)).argmax()
    return (saliency > _MIN_SALIENCY_RATIO * saliency[best])[segments]


def render_figure(is_figure: ndarray, labels: Labels) -> SoftMask:
    """The figure's larger components. A segment's regions need not touch, so some are isolated."""
    mask = convert_to_soft_mask(is_figure[labels])
    return remove_small_components(mask, lambda largest: int(_MAX_NOISE_AREA_RATIO * largest) + 1)


def _compute_squared_distances(first: ndarray, second: ndarray) -> ndarray:
    """From each row of `first` to each row of `second`."""
    differences = first.astype(float)[:, None] - second
    return np.einsum("ijk,ijk->ij", differences, differences)


def _compute_quantile(values: ndarray, quantile: float, weights: ndarray) -> ndarray:
    return np.quantile(values, quantile, axis=-1, weights=weights, method="inverted_cdf")
