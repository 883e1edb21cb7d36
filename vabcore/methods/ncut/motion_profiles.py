"""Motion profiles (Chandran et al., section 3.2.1): how well each displacement fits a pixel."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.kernels import allocating_kernel
from vabcore.types import Flow, Image, Labels

SEARCH_RADIUS = 8  # pixels in each direction, so the paper's N is 17
PATCH_SIZE = 5  # the paper's M
_SEARCH_SIDE = 2 * SEARCH_RADIUS + 1
DISPLACEMENTS = (
    np.indices((_SEARCH_SIDE, _SEARCH_SIDE), np.float32)[::-1].reshape(2, -1).T - SEARCH_RADIUS
)  # x and y
_MAX_DIFFERENCE = 40  # grey levels; an occluded pixel should not dominate the rest of its patch
_PIXEL_NOISE = 1.5  # a patch that fits worse by this many levels is e times less likely
_REGION_NOISE = 0.35  # the same for a whole region, which averages far more pixels


def compute_motion_profiles(grey: Image, neighbours: dict[int, Image]) -> ndarray:
    """MP, as N*N x H x W uint8: each patch's mean absolute difference at each displacement.

    `neighbours` holds the next frame at 1, the previous one at -1, or both. The lower cost is
    used, since what is occluded in one is visible in the other. Displacements are relative to the
    global pan, so that a fast pan stays within the search radius.
    """
    height, width = grey.shape
    pan = next(
        direction * _estimate_pan(grey, neighbour) for direction, neighbour in neighbours.items()
    )
    margin = SEARCH_RADIUS + np.abs(pan).max()
    profiles = np.full((len(DISPLACEMENTS), height, width), _MAX_DIFFERENCE, np.uint8)
    for direction, neighbour in neighbours.items():
        padded = cv2.copyMakeBorder(neighbour, *[margin] * 4, cv2.BORDER_REPLICATE)
        corners = margin + direction * (pan + DISPLACEMENTS.astype(int))
        for profile, (x, y) in zip(profiles, corners.tolist(), strict=True):
            difference = cv2.absdiff(grey, padded[y : y + height, x : x + width])
            cv2.threshold(difference, _MAX_DIFFERENCE, 0, cv2.THRESH_TRUNC, difference)
            cv2.min(profile, cv2.blur(difference, (PATCH_SIZE, PATCH_SIZE)), profile)
    return profiles


def _estimate_pan(grey: Image, neighbour: Image) -> ndarray:
    if min(grey.shape) <= 4 * SEARCH_RADIUS:
        return np.zeros(2, int)
    window = cv2.createHanningWindow(grey.shape[::-1], cv2.CV_32F)
    shift, peak = cv2.phaseCorrelate(grey.astype(np.float32), neighbour.astype(np.float32), window)
    return np.rint(shift if peak > 0.05 else (0, 0)).astype(int)


def compute_pixel_motion(profiles: ndarray) -> Flow:
    """Each pixel's expected displacement, H x W x 2, reading its profile as a probability."""
    flat = profiles.reshape(len(profiles), -1)
    likelihoods = np.exp(-np.arange(_MAX_DIFFERENCE + 1, dtype=np.float32) / _PIXEL_NOISE)
    return _compute_expectation(flat, likelihoods, DISPLACEMENTS).T.reshape(*profiles.shape[1:], 2)


def compute_region_motion(profiles: ndarray, labels: Labels) -> tuple[ndarray, ndarray]:
    """Each region's displacement (R x 2) from its pooled profile, and the variance about it (R).

    A flat region fits everywhere, so its variance is large and its motion has little weight.
    """
    sizes = np.bincount(labels.ravel())
    costs = _sum_by_region(profiles.reshape(len(profiles), -1), labels.ravel(), len(sizes)) / sizes
    motion = _find_subpixel_minimum(costs.reshape(_SEARCH_SIDE, _SEARCH_SIDE, -1))
    likelihoods = np.exp((costs.min(axis=0) - costs) / _REGION_NOISE)
    deviations = np.maximum(np.linalg.norm(DISPLACEMENTS[:, None] - motion, axis=2) - 1, 0)
    return motion, np.average(deviations**2, axis=0, weights=likelihoods)


def _find_subpixel_minimum(costs: ndarray) -> ndarray:
    """The x and y of each N x N x R profile's minimum, to subpixel precision, by fitting a V."""
    regions = np.arange(costs.shape[2])
    # The small penalty breaks a tie in favour of the smallest displacement.
    regularised = (
        costs.reshape(_SEARCH_SIDE**2, -1) + 1e-6 * (DISPLACEMENTS**2).sum(axis=1)[:, None]
    )
    y, x = np.clip(np.divmod(regularised.argmin(axis=0), _SEARCH_SIDE), 1, _SEARCH_SIDE - 2)
    before = np.column_stack([costs[y, x - 1, regions], costs[y - 1, x, regions]])
    after = np.column_stack([costs[y, x + 1, regions], costs[y + 1, x, regions]])
    slope = np.maximum(before, after) - costs[y, x, regions][:, None]
    offset = np.clip((before - after) / np.maximum(2 * slope, 1e-6), -1, 1)
    return np.column_stack([x, y]) - SEARCH_RADIUS + offset


@allocating_kernel
def _compute_expectation(
    profiles: ndarray, likelihoods: ndarray, displacements: ndarray
) -> ndarray:
    sums = np.zeros((3, profiles.shape[1]), np.float32)
    for d in range(len(profiles)):
        x, y = displacements[d, 0], displacements[d, 1]
        for n in range(profiles.shape[1]):
            weight = likelihoods[profiles[d, n]]
            sums[0, n] += weight * x
            sums[1, n] += weight * y
            sums[2, n] += weight
    return sums[:2] / sums[2]


@allocating_kernel
def _sum_by_region(profiles: ndarray, labels: ndarray, count: int) -> ndarray:
    sums = np.zeros((count, len(profiles)), np.int32)
    for start in range(0, len(labels), 256):  # blocks that stay in the cache
        block = profiles[:, start : start + 256].T.copy()
        for n in range(len(block)):
            region = labels[start + n]
            for d in range(len(profiles)):
                sums[region, d] += block[n, d]
    return sums.T
