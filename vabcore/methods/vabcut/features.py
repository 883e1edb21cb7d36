"""The seven sets of keypoints and descriptors with which frames are aligned (section 4)."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy import ndarray

from vabcore.kernels import allocating_kernel
from vabcore.types import FeatureMap, Image

FEATURE_SETS = (
    ("DoG", "SIFT"),
    ("DoG", "BRIEF"),
    ("Hessian", "BRIEF"),
    ("ORB", "ORB"),
    ("FAST", "BRIEF"),
    ("FAST", "SIFT"),
    ("MORPHE", "BRIEF"),
)
MAX_POINTS = 400  # for each set: matching is quadratic, and a homography has eight unknowns
MIN_SIDE = 32  # below this, no descriptor's patch has room
_CELL_SIZE = 24  # pixels; every cell contributes its best point before any contributes a second
_BRIEF_MARGIN = 28  # OpenCV's BRIEF drops the points that are nearer than this to the border


class Features(NamedTuple):
    points: ndarray  # N x 2 float32
    descriptors: ndarray  # N x 128 uint8 levels (SIFT), or N x 4 uint64 of bits


class Matches(NamedTuple):
    reference: ndarray  # N x 2 float32
    other: ndarray  # the same points in the other frame

    def select(self, indices: ndarray) -> Matches:
        return Matches(self.reference[indices], self.other[indices])


NO_FEATURES = Features(np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8))


def compute_paper_scale(shape: tuple[int, ...]) -> float:
    """The paper gives its distances for a 320x240 image; they scale with the image's side."""
    return (shape[0] * shape[1] / (320 * 240)) ** 0.5


def extract_features(grey: Image) -> list[Features]:
    """One `Features` for each of `FEATURE_SETS`."""
    if min(grey.shape) < MIN_SIDE:
        return [NO_FEATURES] * len(FEATURE_SETS)
    sift = cv2.SIFT.create(0, 3, 0.04, 10, 1.6, cv2.CV_8U, True)
    # SIFT begins by doubling the image, which takes most of its time and finds mostly noise.
    blobs, blob_descriptors = sift.detectAndCompute(cv2.pyrDown(grey), None)
    selected = _select_keypoints(blobs)
    dog = _create_features(
        [blobs[i] for i in selected], blob_descriptors[selected] if len(selected) else None
    )
    dog = dog._replace(points=2 * dog.points)
    corners = cv2.FastFeatureDetector.create().detect(grey)
    corners = [corners[i] for i in _select_keypoints(corners)]
    fast = (
        _create_features(*sift.compute(grey, _create_upright_keypoints(_get_coordinates(corners))))
        if corners
        else NO_FEATURES
    )
    padded = cv2.copyMakeBorder(grey, *[_BRIEF_MARGIN] * 4, cv2.BORDER_REPLICATE)
    return [
        dog,
        _compute_brief(padded, np.unique(dog.points, axis=0)),
        _compute_brief(padded, _detect_hessian_blobs(grey)),
        _create_features(*cv2.ORB.create(MAX_POINTS).detectAndCompute(grey, None)),
        _compute_brief(padded, fast.points),
        fast,
        _compute_brief(padded, _detect_edge_singularities(grey)),
    ]


def find_mutual_matches(reference: Features, other: Features) -> Matches:
    """The pairs in which each descriptor is the other's nearest (section 3.1, first step)."""
    if not len(reference.points) or not len(other.points):
        return Matches(NO_FEATURES.points, NO_FEATURES.points)
    compute_distances = (
        _compute_hamming_distances
        if reference.descriptors.dtype == np.uint64
        else _compute_squared_distances
    )
    distances = compute_distances(reference.descriptors, other.descriptors)
    forwards, backwards = distances.argmin(axis=1), distances.argmin(axis=0)
    mutual = backwards[forwards] == np.arange(len(forwards))
    return Matches(reference.points[mutual], other.points[forwards[mutual]])


def _detect_hessian_blobs(grey: Image) -> ndarray:
    """Replaces SURF's detector: peaks of the Hessian's determinant, over three scales."""
    max_response = np.zeros(grey.shape, np.float32)
    for sigma in (1.2, 2.0, 3.2):
        blurred = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma)
        xx, yy = cv2.Sobel(blurred, -1, 2, 0, ksize=1), cv2.Sobel(blurred, -1, 0, 2, ksize=1)
        xy = cv2.Sobel(blurred, -1, 1, 1, ksize=1, scale=0.25)
        np.maximum(max_response, sigma**4 * (xx * yy - xy * xy), out=max_response)
    return _find_peaks(max_response, min_response=4.0)


def _detect_edge_singularities(grey: Image) -> ndarray:
    """Replaces MORPHE: where a Canny edge turns or ends."""
    edges = cv2.Canny(cv2.GaussianBlur(grey, (0, 0), 1.0), 20, 60)
    corner_response = cv2.cornerMinEigenVal(cv2.GaussianBlur(edges, (0, 0), 1.0), 5)
    return _find_peaks(corner_response * (edges > 0), min_response=0.002)


def _find_peaks(response: FeatureMap, min_response: float) -> ndarray:
    is_peak = (response > min_response) & (
        response == cv2.dilate(response, np.ones((5, 5), np.uint8))
    )
    rows, columns = np.nonzero(is_peak)
    points = np.column_stack([columns, rows]).astype(np.float32)
    return points[_select_by_cell(points, response[rows, columns])]


def _select_keypoints(keypoints: Sequence[cv2.KeyPoint]) -> ndarray:
    return _select_by_cell(_get_coordinates(keypoints), np.array([k.response for k in keypoints]))


def _select_by_cell(points: ndarray, responses: ndarray) -> ndarray:
    """Indices of at most `MAX_POINTS`. The strongest alone would cluster on a sharp subject."""
    cell = (points // _CELL_SIZE).astype(np.int64) @ (1, 1 << 16)
    order = np.lexsort((-responses, cell))
    rank_in_cell = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    return order[np.lexsort((-responses[order], rank_in_cell))[:MAX_POINTS]]


def _compute_brief(padded: Image, points: ndarray) -> Features:
    extractor = cv2.xfeatures2d.BriefDescriptorExtractor.create()
    features = _create_features(
        *extractor.compute(padded, _create_upright_keypoints(points + _BRIEF_MARGIN))
    )
    return features._replace(points=features.points - _BRIEF_MARGIN)


def _create_upright_keypoints(points: ndarray) -> list[cv2.KeyPoint]:
    return [cv2.KeyPoint(x, y, 3, 0) for x, y in points.tolist()]


def _get_coordinates(keypoints: Sequence[cv2.KeyPoint]) -> ndarray:
    return np.array([k.pt for k in keypoints], np.float32).reshape(-1, 2)


def _create_features(keypoints: Sequence[cv2.KeyPoint], descriptors: ndarray | None) -> Features:
    if descriptors is None or not len(keypoints):
        return NO_FEATURES
    is_binary = descriptors.shape[1] == 32
    return Features(
        _get_coordinates(keypoints), descriptors.view(np.uint64) if is_binary else descriptors
    )


@allocating_kernel
def _compute_squared_distances(first: ndarray, second: ndarray) -> ndarray:
    distances = np.empty((len(first), len(second)), np.int32)
    for i in range(len(first)):
        for j in range(len(second)):
            total = np.int32(0)
            for k in range(128):
                difference = np.int32(np.int32(first[i, k]) - np.int32(second[j, k]))
                total = np.int32(total + np.int32(difference * difference))
            distances[i, j] = total
    return distances


@allocating_kernel
def _compute_hamming_distances(first: ndarray, second: ndarray) -> ndarray:
    """On bits, this is the squared Euclidean distance too."""
    distances = np.zeros((len(first), len(second)), np.int32)
    words = second.T.copy()  # so that the inner loop is vectorised
    for i in range(len(first)):
        for k in range(len(words)):
            word = first[i, k]
            for j in range(len(second)):
                distances[i, j] += _count_bits(word ^ words[k, j])
    return distances


@allocating_kernel(inline="always")
def _count_bits(bits: np.uint64) -> np.int32:
    # The compiler recognises this idiom, and emits one popcount instruction.
    word = np.uint64
    bits -= (bits >> word(1)) & word(0x5555555555555555)
    bits = (bits & word(0x3333333333333333)) + ((bits >> word(2)) & word(0x3333333333333333))
    bits = (bits + (bits >> word(4))) & word(0x0F0F0F0F0F0F0F0F)
    return np.int32((bits * word(0x0101010101010101)) >> word(56))
