"""Pools the detections in a window of frames along their tracks, into candidates for subjects.

On one frame a score can dip, a box can double, and motion can be wrong. Along a track they seldom
are.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray

from vabcore.imaging.boxes import (
    WHOLE_IMAGE,
    Boxes,
    compute_box_area,
    compute_box_centre,
    compute_box_coverage,
    pad_boxes,
    rasterize_boxes,
)
from vabcore.imaging.masks import binarize_mask, compute_area, compute_coverage
from vabcore.imaging.resizing import get_size
from vabcore.methods.sam2.box_tracks import link_detections, measure_travel, track_boxes
from vabcore.methods.sam2.categories import Category, get_category
from vabcore.methods.sam2.detections import Detection, detect_motion
from vabcore.propagation.segmentation import Segmentation
from vabcore.types import BinaryMask, Size, SoftMask

MISS_CONFIDENCE = 0.25  # for a frame on which an object in view is not detected
MIN_CONFIDENCE = 0.45
MAX_EXTRAPOLATION = 12  # frames beyond a track's first and last detections
MIN_TRAVEL = 0.3
MOTION_SAMPLE_COUNT = 16  # frames of a window
# The fraction of its box that is in the motion mask, for a static object and for a moving one.
STATIC_FILL, MOVING_FILL = 0.05, 0.3
MIN_MEASURED_FRACTION = 0.3  # of a box, for the motion in only that part to be measured
BOX_PADDING = 0.05  # of a box that accounts for motion, as the motion mask is loose
# Coverages between a region of motion and the boxes of objects that may be its source.
MIN_SOURCE_COVERAGE, MIN_LIMB_COVERAGE, MIN_EXPLAINED_COVERAGE = 0.5, 0.8, 0.3


@dataclass(eq=False)
class Candidate:
    detections: dict[int, Detection]  # by frame number
    boxes: Boxes  # on each frame of the window
    is_visible: ndarray  # on each frame of the window
    is_detected: ndarray  # on each frame of the window
    confidence: float  # the mean over the detector's frames on which it should have been found
    is_travelling: bool  # against the background; if not, it may have parts that do not move
    is_always_moving: bool  # motion fills its box in each of two or more detections
    motion: float = 0.0  # 0 for a static object, 1 for one that moves as a whole

    @cached_property
    def class_name(self) -> str | None:
        names = [each.class_name for each in self.detections.values() if each.class_name]
        return Counter(names).most_common(1)[0][0] if names else None

    @property
    def category(self) -> Category:
        return get_category(self.class_name)

    @property
    def drift(self) -> float:
        """How far it moves across the frame, as a fraction of the frame."""
        return float(np.ptp(compute_box_centre(self.boxes[self.is_visible]), axis=0).max())


def find_candidates(
    window: Sequence[Segmentation],
    detections: Mapping[int, Sequence[Detection]],
    motion_numbers: Sequence[int],
) -> list[Candidate]:
    """`window` holds consecutive motion segmentations, and `detections` the detector's results.

    On the frames in `motion_numbers`, motion that no detected object explains is a detection too.
    A region of motion that travels is followed whole, so that a static object which it passes in
    front of neither appears to move nor explains it.
    """
    first = window[0].analysis.number
    detected = _pool_detections(window, detections)
    regions = [
        each
        for each in _pool_motion(window, motion_numbers, excluded=[])
        if each.is_travelling and len(each.detections) > 1
    ]
    _measure_motion(window, detected, detected, regions)
    explaining = [each for each in detected if each.motion > 0.5 or each.category.is_animate]
    detector_indices = [number - first for number in detections]
    independent = [
        each for each in regions if not _is_explained(each, explaining, detector_indices)
    ]
    _measure_motion(window, independent, [], [])
    remaining = _pool_motion(window, motion_numbers, explaining + independent)
    _measure_motion(window, remaining, detected, [])
    return detected + independent + remaining


def _pool_motion(
    window: Sequence[Segmentation], numbers: Sequence[int], excluded: Sequence[Candidate]
) -> list[Candidate]:
    """Candidates from the motion outside the boxes of `excluded`, on the frames in `numbers`."""
    by_frame = {}
    for number in numbers:
        index = number - window[0].analysis.number
        motion = binarize_mask(window[index].mask)
        explained = _rasterize_padded(excluded, index, get_size(motion))
        by_frame[number] = detect_motion(number, motion, explained)
    return _pool_detections(window, by_frame)


def _pool_detections(
    window: Sequence[Segmentation], by_frame: Mapping[int, Sequence[Detection]]
) -> list[Candidate]:
    detections = [detection for group in by_frame.values() for detection in group]
    if not detections:
        return []
    first = window[0].analysis.number
    paths = track_boxes(window, detections)
    candidates = []
    for members in link_detections(detections, paths, first):
        indices = [detections[member].number - first for member in members]
        frames = np.arange(len(window))
        weights = np.array([np.interp(frames, indices, row) for row in np.eye(len(members))])
        boxes = (weights[..., None] * paths[members]).sum(axis=0)
        is_in_view = compute_box_coverage(boxes, WHOLE_IMAGE) > 0.5
        is_in_view[indices] = True
        is_near = np.abs(frames - np.clip(frames, indices[0], indices[-1])) <= MAX_EXTRAPOLATION
        expected_count = is_in_view[[number - first for number in by_frame]].sum()
        total = sum(detections[member].confidence - MISS_CONFIDENCE for member in members)
        confidence = MISS_CONFIDENCE + total / expected_count
        if confidence <= MIN_CONFIDENCE:
            continue
        fills = (_measure_fill(window[index].mask, boxes[index]) for index in indices)
        candidates.append(
            Candidate(
                {detections[member].number: detections[member] for member in members},
                boxes.clip(0, 1),
                is_visible=is_in_view & is_near,
                is_detected=np.isin(frames, indices),
                confidence=confidence,
                is_travelling=measure_travel(window, boxes) > MIN_TRAVEL,
                is_always_moving=len(indices) > 1 and min(fills) > MOVING_FILL,
            )
        )
    return candidates


def _measure_fill(motion: SoftMask, box: Boxes) -> float:
    return compute_coverage(rasterize_boxes(box, get_size(motion)), binarize_mask(motion))


def _can_cause(candidate: Candidate, region: Candidate) -> bool:
    """Whether `candidate` may be a source of the travelling `region`, which otherwise passes it."""
    is_shared = candidate.is_detected & region.is_visible
    if candidate.is_always_moving or not is_shared.any():
        return True
    pair = candidate.boxes[is_shared], region.boxes[is_shared]
    inside, around = compute_box_coverage(*pair), compute_box_coverage(*pair[::-1])
    if candidate.is_travelling:
        return bool(np.maximum(inside, around).mean() >= MIN_SOURCE_COVERAGE)
    return candidate.category.is_animate and bool(around.min() > MIN_LIMB_COVERAGE)


def _is_explained(
    region: Candidate, candidates: Sequence[Candidate], detector_indices: Sequence[int]
) -> bool:
    """Whether the detector found a source of `region` on each frame where it could have."""
    sources = [each for each in candidates if _can_cause(each, region)]
    coverages = np.zeros(len(region.boxes))
    for source in sources:
        coverages += source.is_detected * compute_box_coverage(region.boxes, source.boxes)
    is_missed = region.is_detected & (coverages <= MIN_EXPLAINED_COVERAGE)
    return not is_missed[detector_indices].any()


def _measure_motion(
    window: Sequence[Segmentation],
    candidates: Sequence[Candidate],
    detected: Sequence[Candidate],
    regions: Sequence[Candidate],
) -> None:
    """Set each candidate's `motion`, without that of the `regions` that pass in front of it.

    Nor does a `detected` person's or animal's count for an object or smaller figure behind it.
    """
    animate = [each for each in detected if each.category.is_animate and each.confidence > 0.5]
    occluders = {
        candidate: [each for each in regions if not _can_cause(candidate, each)]
        for candidate in candidates
    }
    fills: dict[Candidate, list[float]] = {candidate: [] for candidate in candidates}
    for index in range(0, len(window), max(len(window) // MOTION_SAMPLE_COUNT, 1)):
        motion = binarize_mask(window[index].mask)
        figures = _collect_boxes(animate, index)
        for candidate in (each for each in candidates if each.is_visible[index]):
            box = candidate.boxes[index]
            is_claiming = compute_box_area(figures) > compute_box_area(box) * (candidate in animate)
            inside = rasterize_boxes(box, get_size(motion))
            visible = inside & ~_rasterize_padded(occluders[candidate], index, get_size(motion))
            exclusive = visible & ~rasterize_boxes(figures[is_claiming], get_size(motion))
            for part in (exclusive, visible):
                if compute_area(part) > MIN_MEASURED_FRACTION * compute_area(inside):
                    fills[candidate].append(compute_coverage(part, motion))
                    break
    for candidate, values in fills.items():
        candidate.motion = np.interp(values or [0], (STATIC_FILL, MOVING_FILL), (0, 1)).mean()


def _rasterize_padded(candidates: Sequence[Candidate], index: int, size: Size) -> BinaryMask:
    return rasterize_boxes(pad_boxes(_collect_boxes(candidates, index), BOX_PADDING), size)


def _collect_boxes(candidates: Sequence[Candidate], index: int) -> Boxes:
    return np.reshape([each.boxes[index] for each in candidates if each.is_visible[index]], (-1, 4))
