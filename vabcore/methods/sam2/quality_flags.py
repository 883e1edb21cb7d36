"""Marks the keyframes whose result is doubtful."""

from collections.abc import Sequence

from vabcore.imaging.boxes import compute_bounding_box, compute_box_iou, rasterize_boxes
from vabcore.imaging.masks import binarize_mask
from vabcore.methods.sam2.categories import Category
from vabcore.methods.sam2.subjects import Subject
from vabcore.propagation.keyframes import Keyframe, Role
from vabcore.settings import QualityFlag

MIN_PREDICTED_IOU = 0.6
MIN_PERSON_IOU = 0.55  # of a detected person's box with the bounding box of the matte inside it
EDGE_MARGIN = 0.05  # of the frame; an object that disappears within it has left the view


def flag_partial_people(subjects: Sequence[Subject], keyframes: Sequence[Keyframe]) -> None:
    people = [part for each in subjects for part in each.chosen if part.category is Category.PERSON]
    for keyframe in keyframes:
        for person in (each for each in people if keyframe.number in each.detections):
            box = person.detections[keyframe.number].box
            mask = binarize_mask(keyframe.merge_masks())
            covered = mask & rasterize_boxes(box, keyframe.size)
            if compute_box_iou(compute_bounding_box(covered), box) < MIN_PERSON_IOU:
                keyframe.flags.add(QualityFlag.PARTIAL_PERSON)


def collect_flags(previous: Keyframe, keyframe: Keyframe) -> frozenset[QualityFlag]:
    """The flags of the frames from one keyframe to the next."""
    flags = previous.flags | keyframe.flags
    for tracked, mask in keyframe.masks.items():
        if tracked.role not in (Role.AUTOMATIC, Role.KEPT):
            continue
        if mask.any():
            if keyframe.predicted_ious.get(tracked, 1) < MIN_PREDICTED_IOU:
                flags.add(QualityFlag.LOW_CONFIDENCE)
        elif tracked in previous.masks and previous.masks[tracked].any():
            box = compute_bounding_box(binarize_mask(previous.masks[tracked]))
            if box.min() > EDGE_MARGIN and box.max() < 1 - EDGE_MARGIN:
                flags.add(QualityFlag.LOST_SUBJECT)
    return frozenset(flags)
