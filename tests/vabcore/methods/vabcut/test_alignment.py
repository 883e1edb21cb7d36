"""Features and alignment, against known homographies."""

import cv2
import numpy as np
import pytest

from tests.vabcore.methods.paper_scenes import generate_texture
from vabcore.methods.vabcut.alignment import (
    MAX_NATURAL_COST,
    HomographyFit,
    estimate_homography,
    fit_homography,
)
from vabcore.methods.vabcut.features import FEATURE_SETS, extract_features, find_mutual_matches
from vabcore.types import MASK_THRESHOLD

SHAPE = HEIGHT, WIDTH = 180, 240
PROBES = np.float32([[[20, 20], [220, 20], [20, 160], [220, 160], [120, 90]]])


def build_homography(degrees=0.0, zoom=1.0, shift=(0, 0), tilt=(0, 0)):
    affine = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), degrees, zoom)
    affine[:, 2] += shift
    return np.vstack([affine, [*tilt, 1]])


def warp_image(image, homography):
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, homography, (WIDTH, HEIGHT), None, flags, cv2.BORDER_REFLECT)


def match_features(reference, other):
    return list(
        map(find_mutual_matches, extract_features(reference), extract_features(other), strict=True)
    )


def compute_reprojection_error(actual, expected):
    actual_points, expected_points = (
        cv2.perspectiveTransform(PROBES, each) for each in (actual, expected)
    )
    return np.linalg.norm(actual_points - expected_points, axis=-1).max()


@pytest.fixture
def plate():
    return generate_texture(0, *SHAPE)[..., 1].copy()


def test_each_of_the_seven_sets_finds_the_camera_alone(plate):
    camera = build_homography(1, 1.01, (7, -4))
    match_sets = match_features(plate, warp_image(plate, camera))
    assert len(match_sets) == 7
    for name, each in zip(FEATURE_SETS, match_sets, strict=True):
        assert compute_reprojection_error(fit_homography(each).homography, camera) < 1.5, name


@pytest.mark.parametrize(
    "camera",
    [
        build_homography(),
        build_homography(shift=(25.5, -9.25)),
        build_homography(2, 0.98, (3, 3), (4e-5, -6e-5)),
        build_homography(8, 1.1),
    ],
)
def test_a_known_homography_is_recovered(plate, camera):
    assert (
        compute_reprojection_error(
            estimate_homography(match_features(plate, warp_image(plate, camera)), SHAPE), camera
        )
        < 0.5
    )


@pytest.mark.parametrize(
    "subject_motion", [build_homography(7, shift=(-6, 2)), build_homography(shift=(-6, 2))]
)
def test_alignment_ignores_a_subject_that_has_most_of_the_features(subject_motion):
    camera = build_homography(0.5, shift=(8, 3))
    plate = cv2.GaussianBlur(generate_texture(0, *SHAPE, contrast=22)[..., 1], (0, 0), 2.2)
    subject, mask = (
        generate_texture(5, *SHAPE, contrast=45)[..., 1].copy(),
        np.zeros(SHAPE, np.uint8),
    )
    cv2.ellipse(mask, (120, 90), (82, 66), 0, 0, 360, 255, cv2.FILLED)
    reference = np.where(mask, subject, plate)
    moved, moved_mask = (warp_image(each, subject_motion) for each in (subject, mask))
    match_sets = match_features(
        reference, np.where(moved_mask > MASK_THRESHOLD, moved, warp_image(plate, camera))
    )
    assert (
        compute_reprojection_error(fit_homography(match_sets[0]).homography, subject_motion) < 3
    ), "SIFT alone should lock onto the subject"
    assert compute_reprojection_error(estimate_homography(match_sets, SHAPE), camera) < 1.5


def test_matches_equal_opencv_cross_checked_matches(plate):
    for reference, other in zip(
        extract_features(plate), extract_features(np.roll(plate, 31, 1)), strict=True
    ):
        is_binary = reference.descriptors.dtype == np.uint64
        matcher = cv2.BFMatcher(cv2.NORM_HAMMING if is_binary else cv2.NORM_L2)
        a, b = (each.descriptors.view(np.uint8) for each in (reference, other))
        back = {(match.trainIdx, match.queryIdx) for match in matcher.match(b, a)}
        mutual = np.array(sorted({(m.queryIdx, m.trainIdx) for m in matcher.match(a, b)} & back))
        actual = find_mutual_matches(reference, other)
        np.testing.assert_array_equal(actual.reference, reference.points[mutual[:, 0]])
        np.testing.assert_array_equal(actual.other, other.points[mutual[:, 1]])


def test_cost_is_zero_for_a_pan_and_positive_for_a_roll():
    assert HomographyFit(build_homography(shift=(50, 50)), None).cost == 0
    assert HomographyFit(build_homography(3), None).cost == pytest.approx(
        2**1.5 * np.sin(np.radians(1.5))
    )
    assert HomographyFit(build_homography(3), None).cost > MAX_NATURAL_COST


@pytest.mark.parametrize("shape", [(1, 1), (31, 200), (32, 32), (33, 401), SHAPE])
def test_a_blank_image_gives_the_identity(shape):
    blank = np.zeros(shape, np.uint8)
    np.testing.assert_array_equal(
        estimate_homography(match_features(blank, blank), shape), np.eye(3)
    )
