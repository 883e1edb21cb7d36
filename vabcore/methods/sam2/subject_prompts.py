"""Prompts the model with the subjects' boxes, to start a track or to complete an existing one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from vabcore.imaging.boxes import (
    compute_bounding_box,
    compute_box_area,
    compute_box_iou,
    pad_boxes,
    rasterize_boxes,
)
from vabcore.imaging.masks import (
    binarize_mask,
    compute_area,
    compute_coverage,
    compute_iou,
    dilate_mask,
)
from vabcore.methods.sam2.candidates import Candidate
from vabcore.methods.sam2.categories import Category
from vabcore.methods.sam2.detections import count_edge_contacts
from vabcore.methods.sam2.subjects import MIN_MOTION, Subject
from vabcore.propagation.box_prompts import predict_from_box
from vabcore.propagation.crop_embedding import MaskPrediction
from vabcore.propagation.keyframes import Keyframe, Role, embed_regions
from vabcore.propagation.object_tracks import ObjectTrack, propagate_tracks
from vabcore.types import BinaryMask, SoftMask

MAX_AUTOMATIC_TRACKS = 4  # each costs a step of the model on every keyframe; more subjects share
MAX_SUBJECTS, MAX_PARTS = 8, 5  # each part costs two passes of the decoder
MIN_SAME_OBJECT_COVERAGE = 0.4  # of a track by a subject's mask, or the reverse
MIN_TRACKED_FILL = 0.15  # of a part's box by the tracks' masks
EDGE_RATING = 0.7  # a factor for each edge of the frame that cuts a part off
MIN_ADDED_MOTION = 0.5  # the fraction of a region that moves, for it to extend a track
MIN_SPAN = 0.75  # the IoU of a whole track's bounding box with its subject's
MIN_GROWTH = 0.06  # in a track's area, for it to be extended
MIN_MOTION_IOU, MIN_PREDICTED_IOU = 0.6, 0.8  # for an object without a class
MIN_MOTION_COVERAGE = 0.15  # of the mask of an object that was chosen for its motion
MIN_MOTION_RATIO = 0.5  # of a part's coverage by motion to its subject's
MIN_STATIC_CONTACT = 0.4  # the fraction of a held object's outline that lies on its subject


class _Proposal(NamedTuple):
    subject: Subject
    mask: SoftMask
    fill: float  # of its parts' boxes
    # As a track's anchor: high if its parts are large, certain, and inside the frame.
    rating: float


def prompt_subjects(
    subjects: Sequence[Subject],
    keyframes: Sequence[Keyframe],
    tracks: list[ObjectTrack],
    first_new: int,
) -> None:
    """Make `tracks` cover `subjects` on `keyframes`.

    A subject with a track is checked only on the keyframes numbered `first_new` or later.
    """
    regions = {
        keyframe: {
            subject: _rasterize_subject(subject, keyframe)
            for subject in subjects[:MAX_SUBJECTS]
            if _needs_prompt(subject, keyframe, is_new=keyframe.number >= first_new)
        }
        for keyframe in keyframes
    }
    embed_regions({keyframe: list(group.values()) for keyframe, group in regions.items()})
    proposals = {
        keyframe: [_segment_subject(subject, keyframe, region) for subject, region in group.items()]
        for keyframe, group in regions.items()
    }
    everything = [each for group in proposals.values() for each in group]

    def rate_keyframe(keyframe: Keyframe) -> float:
        return sum(
            each.rating * _measure_consensus(each, everything) for each in proposals[keyframe]
        )

    for keyframe in sorted(keyframes, key=rate_keyframe, reverse=True):
        # A track from a better keyframe may have made a proposal from motion redundant.
        assigned = (
            _assign_proposal(each, keyframe, tracks)
            for each in proposals[keyframe]
            if _needs_prompt(each.subject, keyframe, is_new=True)
        )
        changed = list(dict.fromkeys(filter(None, assigned)))
        index = keyframes.index(keyframe)
        _propagate_changes(changed, keyframes[index:])
        _propagate_changes(changed, keyframes[index::-1])


def _measure_consensus(proposal: _Proposal, proposals: Sequence[_Proposal]) -> float:
    """Below 1 for an outlier among its subject's: one with background, or with only a part."""
    fills = (
        proposal.fill,
        float(np.median([each.fill for each in proposals if each.subject is proposal.subject])),
    )
    return (min(fills) / max(*fills, 1e-6)) ** 2


def _needs_prompt(subject: Subject, keyframe: Keyframe, is_new: bool) -> bool:
    covered = binarize_mask(keyframe.merge_masks())
    for part in (each for each in subject.chosen if keyframe.number in each.detections):
        box = rasterize_boxes(part.detections[keyframe.number].box, keyframe.size)
        is_checked = is_new and part.category is not Category.UNCLASSIFIED
        if is_checked or compute_coverage(box, covered) < MIN_TRACKED_FILL:
            return True
    return False


def _get_parts(subject: Subject, number: int) -> list[Candidate]:
    return [part for part in subject.parts if number in part.detections][:MAX_PARTS]


def _rasterize_subject(subject: Subject, keyframe: Keyframe) -> BinaryMask:
    boxes = [part.detections[keyframe.number].box for part in _get_parts(subject, keyframe.number)]
    return rasterize_boxes(np.array(boxes), keyframe.size)


def _segment_subject(subject: Subject, keyframe: Keyframe, region: BinaryMask) -> _Proposal:
    mask, rating = np.zeros(region.shape, np.uint8), 0.0
    for part in _get_parts(subject, keyframe.number):
        owner, box = binarize_mask(mask), part.detections[keyframe.number].box
        if not (prediction := _segment_part(part, keyframe, region, owner)):
            continue
        predicted = prediction.mask * rasterize_boxes(pad_boxes(box, 0.15), keyframe.size)
        is_part = _is_part_of(binarize_mask(predicted), owner, part, keyframe.motion)
        if is_part or part in subject.chosen:
            mask = cv2.add(mask, predicted)
            rating += _rate_part(part, prediction, keyframe)
    return _Proposal(subject, mask, compute_coverage(region, binarize_mask(mask)), rating)


def _rate_part(part: Candidate, prediction: MaskPrediction, keyframe: Keyframe) -> float:
    box, quality = part.detections[keyframe.number].box, prediction.output.predicted_iou
    if part.is_travelling:
        quality *= compute_coverage(prediction.binary_mask, keyframe.motion) / 2 + 0.5
    size = float(compute_box_area(box)) ** 0.25
    return quality**2 * size * EDGE_RATING ** count_edge_contacts(box)


def _segment_part(
    part: Candidate, keyframe: Keyframe, region: BinaryMask, owner: BinaryMask
) -> MaskPrediction | None:
    """None if `owner` covers the part already, or if the prediction contradicts its motion."""
    box = part.detections[keyframe.number].box
    inside = rasterize_boxes(box, keyframe.size)
    moving = keyframe.motion & inside & ~owner
    is_unclassified = part.category is Category.UNCLASSIFIED
    if compute_coverage(inside, ~owner) < MIN_GROWTH or (is_unclassified and not moving.any()):
        return None
    if is_unclassified:
        # Spray, smoke and shadows move too, but the model finds no definite object in them.
        prediction = keyframe.predict_from_mask(moving, region)
        is_valid = prediction.output.predicted_iou > MIN_PREDICTED_IOU
        is_valid &= compute_iou(prediction.binary_mask & ~owner, moving) > MIN_MOTION_IOU
    else:
        prediction = predict_from_box(keyframe, inside, region, is_travelling=part.is_travelling)
        # What was chosen only for its motion has to show some, or the box is a false one.
        is_valid = part.category.is_animate or part.motion <= MIN_MOTION
        is_valid |= compute_coverage(prediction.binary_mask, keyframe.motion) > MIN_MOTION_COVERAGE
    return prediction if is_valid else None


def _is_part_of(mask: BinaryMask, owner: BinaryMask, part: Candidate, motion: BinaryMask) -> bool:
    """A part touches its owner, and moves if that does. A static one is ridden, or held."""
    added = mask & ~owner
    contact = compute_coverage(dilate_mask(mask, 2) & ~mask, owner)
    if not contact:
        return False
    motion_coverage = compute_coverage(added, motion)
    if motion_coverage < MIN_MOTION_RATIO * compute_coverage(owner, motion):
        return contact > 2 * MIN_STATIC_CONTACT
    is_ridden = part.category is Category.MOUNT or part.category.is_animate
    return is_ridden or motion_coverage > 0.3 or contact > MIN_STATIC_CONTACT


def _assign_proposal(
    proposal: _Proposal, keyframe: Keyframe, tracks: list[ObjectTrack]
) -> ObjectTrack | None:
    """Give what no track covers of `proposal` to a track, and return that track."""
    mask, subject = proposal.mask, binarize_mask(proposal.mask)
    covered = binarize_mask(keyframe.merge_masks())
    uncovered = subject & ~dilate_mask(covered, 2)
    if compute_area(uncovered) <= MIN_GROWTH * compute_area(subject):
        return None

    def compute_overlap(track: ObjectTrack) -> float:
        existing = binarize_mask(keyframe.masks[track])
        return max(compute_coverage(subject, existing), compute_coverage(existing, subject))

    present = [track for track in tracks if track in keyframe.masks]
    track = max(present, key=compute_overlap, default=None)
    if not track or compute_overlap(track) < MIN_SAME_OBJECT_COVERAGE:
        if len(tracks) < MAX_AUTOMATIC_TRACKS:
            class_name = proposal.subject.parts[0].class_name
            tracks.append(ObjectTrack(Role.AUTOMATIC, keyframe, mask, class_name=class_name))
            return tracks[-1]
        track = min(tracks, key=lambda each: each in keyframe.masks and keyframe.masks[each].sum())
    elif not _is_missing_part(uncovered, proposal, keyframe.motion):
        return None
    others = keyframe.merge_masks(lambda each: each is not track)
    added = cv2.subtract(mask, others)
    track.set_anchor(keyframe, cv2.max(keyframe.masks.get(track, added), added))
    return track


def _is_missing_part(added: BinaryMask, proposal: _Proposal, motion: BinaryMask) -> bool:
    """Whether the `added` region of a tracked subject is more than one prompt's background.

    It is if it moves, or if the track stops well short of the subject's extent.
    """
    subject = binarize_mask(proposal.mask)
    if compute_coverage(added, motion) > MIN_ADDED_MOTION:
        return True
    span = compute_box_iou(compute_bounding_box(subject & ~added), compute_bounding_box(subject))
    is_most = 2 * compute_area(added) > compute_area(subject)
    return bool(span < MIN_SPAN) and (is_most or not proposal.subject.parts[0].is_travelling)


def _propagate_changes(tracks: list[ObjectTrack], keyframes: Sequence[Keyframe]) -> None:
    """From the first of `keyframes`, until a track is out of view or agrees with its old masks."""
    for source, target in pairwise(keyframes):
        old_masks = {track: target.masks[track] for track in tracks if track in target.masks}
        propagate_tracks(tracks, source, target)
        for track, old in old_masks.items():
            new = binarize_mask(target.masks[track])
            added_area = compute_area(new & ~dilate_mask(binarize_mask(old), 2))
            if added_area <= MIN_GROWTH / 2 * compute_area(new):
                target.masks[track] = old
                tracks = [each for each in tracks if each is not track]
        if target.number < source.number:
            tracks = [each for each in tracks if target.masks[each].any()]
