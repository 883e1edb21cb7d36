"""Chooses the subjects among the candidates, by prominence and motion, and groups their parts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from vabcore.imaging.boxes import (
    compute_box_area,
    compute_box_centre,
    compute_box_coverage,
    pad_boxes,
)
from vabcore.methods.sam2.candidates import Candidate
from vabcore.methods.sam2.categories import Category
from vabcore.methods.sam2.detections import MOTION_CONFIDENCE
from vabcore.settings import AUTO_SUBJECT, MOVING_SUBJECT

FULL_PRESENCE_FRAMES = 36  # an object that is visible for fewer is less prominent
# Prominence falls to the factor between these distances from the frame's centre.
CENTRE_DISTANCES, EDGE_FACTOR = (0.25, 0.5), 0.5
STATIC_FACTOR = 0.7  # for a person or an animal; any other static object scores 0
# A static figure that a pan sweeps through the frame is not what the camera follows. Its factor
# falls between these drifts.
DRIFTS, DRIFT_FACTOR = (0.05, 0.3), 0.05
UNCLASSIFIED_FACTOR = 0.6
FURNITURE_FACTOR = 0.3  # for a plant in the wind or a screen; what travels has the wrong class
MIN_MOTION = 0.3
MIN_STATIC_PROMINENCE = 0.1
MIN_SCORE_RATIO = 0.4  # to the highest score
# A static figure needs this ratio instead if it is one of a crowd, or if it has been in view since
# an earlier selection, so that it would now appear from nowhere.
STRICT_SCORE_RATIO = 0.7
CROWD_COUNTS = (3, 7)  # of static figures, between which the ratio rises
MIN_VEHICLE_RATIO = 1.5  # to the best person's or animal's score; below it a vehicle is traffic
MIN_ATTACHED_OVERLAP = 0.3  # of the smaller box, for a part that is not seen to move
MAX_MOTION_DIFFERENCE = 0.6  # between a rider and the mount
MAX_OFFSET_CHANGE = 0.6  # of a part from its owner, relative to the owner's size
MIN_PASSENGER_COVERAGE = 0.6
MIN_ATTACHED_FRACTION = 0.8  # of the frames on which both are visible


@dataclass(frozen=True, eq=False)
class Subject:
    """One object of the matte, such as a rider with the mount."""

    parts: list[Candidate]
    chosen: list[Candidate]  # the parts that would be subjects by themselves


def select_subjects(
    candidates: Sequence[Candidate], selectors: Collection[str], is_shot_start: bool
) -> list[Subject]:
    """The subjects for the values of `Settings.subject`, most prominent first."""
    is_automatic = AUTO_SUBJECT in selectors or MOVING_SUBJECT in selectors
    chosen = (
        _choose_automatically(candidates, AUTO_SUBJECT in selectors, is_shot_start)
        if is_automatic
        else []
    )
    for selector in selectors:
        scores = {
            each: _compute_prominence(each) for each in candidates if each.class_name == selector
        }
        chosen += [each for each in _apply_score_ratio(scores) if each not in chosen]
    attachable = [
        each
        for each in candidates
        if is_automatic or each in chosen or each.category is Category.PORTABLE
    ]
    subjects: list[Subject] = []
    for main in sorted(chosen, key=lambda each: each.category is Category.UNCLASSIFIED):
        if main in attachable:
            attachable.remove(main)
            parts = [main]
            for part in parts:  # grows, so that a passenger joins through the mount
                if part is main or part in chosen or part.category is Category.MOUNT:
                    attached = [each for each in attachable if _is_attached(each, part)]
                    attachable = [each for each in attachable if each not in attached]
                    parts += attached
            subjects.append(Subject(parts, [each for each in parts if each in chosen]))
    return subjects


def _choose_automatically(
    candidates: Sequence[Candidate], allow_static: bool, is_shot_start: bool
) -> list[Candidate]:
    scores: dict[Candidate, float] = {}
    # In a slow pan across a group, the one who talks drifts as much as the others.
    drifts = (each.drift for each in candidates if each.category.is_animate and each.motion > 0.5)
    common_drift = min((drift for drift in drifts if drift < DRIFTS[1]), default=0)
    for each in candidates:
        prominence = _compute_prominence(each)
        is_figure = allow_static and each.category.is_animate
        is_pooled = len(each.detections) > 1 or each.is_visible.all()
        if is_figure and (
            each.motion > MIN_MOTION or (is_pooled and prominence > MIN_STATIC_PROMINENCE)
        ):
            static_factor = STATIC_FACTOR * np.interp(
                each.drift - common_drift, DRIFTS, (1, DRIFT_FACTOR)
            )
            scores[each] = prominence * (static_factor + (1 - static_factor) * each.motion)
        elif each.motion > MIN_MOTION:
            scores[each] = prominence * each.motion * _get_category_factor(each)
    best_figure = max((scores[each] for each in scores if each.category.is_animate), default=0)
    scores = {
        each: score
        for each, score in scores.items()
        if each.category is not Category.VEHICLE or score > MIN_VEHICLE_RATIO * best_figure
    }
    static = [each for each in candidates if each.category.is_animate and each.motion < 0.5]
    crowd_ratio = np.interp(len(static), CROWD_COUNTS, (MIN_SCORE_RATIO, STRICT_SCORE_RATIO))

    def is_prominent(figure: Candidate) -> bool:
        was_passed_over = not is_shot_start and figure.is_visible[0]
        ratio = STRICT_SCORE_RATIO if was_passed_over else crowd_ratio
        return bool(scores[figure] >= ratio * max(scores.values()))

    return [each for each in _apply_score_ratio(scores) if each not in static or is_prominent(each)]


def _get_category_factor(candidate: Candidate) -> float:
    if candidate.category is Category.FURNITURE and not candidate.is_travelling:
        return FURNITURE_FACTOR
    return UNCLASSIFIED_FACTOR if candidate.category is Category.UNCLASSIFIED else 1


def _apply_score_ratio(scores: dict[Candidate, float]) -> list[Candidate]:
    ranked = sorted(scores, key=lambda each: -scores[each])
    return [each for each in ranked if scores[each] >= MIN_SCORE_RATIO * scores[ranked[0]]]


def _compute_prominence(candidate: Candidate) -> float:
    """The side of its box as a fraction of the frame's, less for being marginal or brief."""
    boxes = candidate.boxes[candidate.is_visible]
    distances = np.abs(compute_box_centre(boxes) - 0.5).max(axis=1)
    sizes = np.sqrt(compute_box_area(boxes)) * np.interp(
        distances, CENTRE_DISTANCES, (1, EDGE_FACTOR)
    )
    presence = min(len(boxes) / min(FULL_PRESENCE_FRAMES, len(candidate.boxes)), 1)
    # The detector doubts an unfamiliar object, which its motion can confirm.
    is_confirmed = candidate.is_travelling and candidate.class_name is not None
    confidence = max(candidate.confidence, MOTION_CONFIDENCE * candidate.motion * is_confirmed)
    return float(np.quantile(sizes, 0.75) * presence**0.5 * confidence)


def _is_attached(part: Candidate, owner: Candidate) -> bool:
    """Whether the boxes stay together. The masks are tested when the model is prompted."""
    is_shared = part.is_visible & owner.is_visible
    if not is_shared.any():
        return False
    pair = part.boxes[is_shared], owner.boxes[is_shared]
    inside, around = compute_box_coverage(*pair), compute_box_coverage(*pair[::-1])
    if part.category is owner.category and part.category.is_animate:
        return False
    sizes = np.sqrt(compute_box_area(pair[1]))[:, None] + 1e-3
    offsets = (compute_box_centre(pair[0]) - compute_box_centre(pair[1])) / sizes
    # A held object may swing. Anything else that changes position is passing by.
    if part.category is not Category.PORTABLE and np.ptp(offsets, axis=0).max() > MAX_OFFSET_CHANGE:
        return False
    if part.category is Category.VEHICLE:
        is_together = (around > MIN_PASSENGER_COVERAGE) & (min(part.motion, owner.motion) > 0.5)
    elif part.motion > 0.5 and not (part.category.is_animate and owner.category.is_animate):
        is_together = compute_box_coverage(*(pad_boxes(boxes, 0.1) for boxes in pair)) > 0
    elif part.category in (Category.FURNITURE, Category.UNCLASSIFIED):
        return False
    elif part.category is Category.PORTABLE:
        is_together = inside > MIN_ATTACHED_OVERLAP
    else:
        is_together = np.maximum(inside, around) > MIN_ATTACHED_OVERLAP
        is_together &= owner.motion - part.motion < MAX_MOTION_DIFFERENCE
    return bool(is_together.mean() > MIN_ATTACHED_FRACTION)
