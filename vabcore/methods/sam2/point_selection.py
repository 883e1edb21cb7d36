"""Finds what a click or a stroke means, by choosing among the model's predictions."""

from collections.abc import Sequence

import cv2
import numpy as np

from vabcore.imaging.boxes import compute_bounding_box
from vabcore.imaging.masks import (
    compute_area,
    compute_coverage,
    compute_interior_distance,
    compute_iou,
    convert_to_soft_mask,
    dilate_mask,
    find_connected_components,
    merge_masks,
    open_mask,
)
from vabcore.methods.sam2.detections import count_edge_contacts
from vabcore.models.point_prompts import (
    NEGATIVE,
    POSITIVE,
    PointPrompt,
    create_box_prompt,
    sample_positive_points,
)
from vabcore.prompts import Drop, Point
from vabcore.propagation.crop_embedding import CropEmbedding, MaskPrediction, select_best_match
from vabcore.propagation.keyframes import Keyframe
from vabcore.propagation.selection import CLICK_RADIUS, rasterize_disc, select_component
from vabcore.types import BinaryMask, SoftMask

# A part is segmented in a close crop, which grows while it cuts the part off. The radius is
# relative to the square root of the matte's area.
ZOOM_RATIO, MIN_ZOOM_RADIUS, MAX_CROP_COUNT = 0.25, 10, 3
VICINITY_RATIO = 0.3  # likewise; no point this near the click stands for the rest of the matte
# The model's usual error is to merge a part with its object, which only a removal pays for.
MIN_ADDITION_VOTE, MIN_REMOVAL_VOTE = 0.45, 0.65
MIN_WHOLE_CENTRALITY, MIN_OBJECT_COVERAGE, MIN_PART_COVERAGE = 0.7, 0.85, 0.3
MAX_EDGE_CONTACTS, MIN_OBJECT_CENTRALITY, MIN_OBJECT_SCORE = 1, 0.25, 0.6
MAX_STROKES = 8  # of one colour in one scribble; smaller ones apply only as painted
STROKE_MARGIN = 20  # pixels around a stroke, in its first crop
MIN_STROKE_COVERAGE = 0.9  # by a prediction, for the stroke to stand for it


def predict_from_point(
    keyframe: Keyframe, point: Point, matte: BinaryMask, fixed: Sequence[Point]
) -> SoftMask:
    """A part of `matte`, a part that it lacks, or a separate object."""
    radius = max(ZOOM_RATIO * compute_area(matte) ** 0.5, MIN_ZOOM_RADIUS)
    region = rasterize_disc(point, radius, matte.shape)
    if not matte[point.y, point.x] and (isinstance(point, Drop) or not (region & matte).any()):
        mask = _predict_object(keyframe, point, matte, fixed)
        if mask is not None:
            return mask
        if isinstance(point, Drop):
            return np.zeros(matte.shape, np.uint8)
    for _ in range(MAX_CROP_COUNT):
        crop = keyframe.embed_region(region)
        part = _vote_for_part(crop, point, matte, fixed)
        if not crop.truncates_mask(part):
            break
        if _measure_centrality(part, point) < MIN_OBJECT_CENTRALITY:
            return np.zeros(matte.shape, np.uint8)  # the surroundings of something too thin
        region = _enlarge_region(region | part, crop)
    if _is_whole_object(crop, point, matte, part) and not fixed:
        part = select_component(matte, point)
    return convert_to_soft_mask(part)


def _enlarge_region(region: BinaryMask, crop: CropEmbedding) -> BinaryMask:
    return dilate_mask(region, round(max(crop.roi.size) / 3))


def _is_whole_object(
    crop: CropEmbedding, point: Point, matte: BinaryMask, part: BinaryMask
) -> bool:
    """Whether a click in the middle of `matte` takes much of it, and the model sees one object."""
    if _measure_centrality(matte, point) < MIN_WHOLE_CENTRALITY:
        return False
    predictions = crop.predict_masks(_create_prompt([point], POSITIVE))
    best = max(predictions, key=lambda each: each.output.predicted_iou).binary_mask
    is_one_object = compute_coverage(matte, best) > MIN_OBJECT_COVERAGE
    return is_one_object and compute_coverage(matte, part) > MIN_PART_COVERAGE


def _vote_for_part(
    crop: CropEmbedding, point: Point, matte: BinaryMask, fixed: Sequence[Point]
) -> BinaryMask:
    """No one prompt is reliable, so several vote. A part counts for more if `point` is central."""
    is_removal = bool(matte[point.y, point.x])
    window = crop.roi.uncrop(np.ones(crop.roi.size[::-1], bool))
    editable = window & (matte == is_removal)
    fixed = [each for each in fixed if window[each.y, each.x]]
    vicinity = rasterize_disc(
        point, VICINITY_RATIO * compute_area(matte & window) ** 0.5, matte.shape
    )
    refinement = sample_positive_points(matte & window & ~vicinity, 3)
    refinement += _create_prompt([point], NEGATIVE if is_removal else POSITIVE)
    refinement += _create_prompt(fixed, POSITIVE if is_removal else NEGATIVE)
    alone = _create_prompt([point], POSITIVE) + _create_prompt(fixed, NEGATIVE)
    masks = [each.binary_mask for each in crop.predict_masks(alone)]
    for prior in (None, convert_to_soft_mask(matte)):
        masks += [each.binary_mask != is_removal for each in crop.predict_masks(refinement, prior)]

    clicked = rasterize_disc(point, CLICK_RADIUS, matte.shape)
    votes, total = np.zeros(matte.shape, np.float32), 0.0
    for mask in (each & editable for each in masks):
        part = dilate_mask(select_component(open_mask(mask, 1) | (clicked & mask), point), 1) & mask
        if part.any() and not any(part[each.y, each.x] for each in fixed):
            weight = _measure_centrality(part, point) ** 2 + 1e-3
            votes[part] += weight
            total += weight
    threshold = total * (MIN_REMOVAL_VOTE if is_removal else MIN_ADDITION_VOTE)
    return (cv2.blur(votes, (3, 3)) > threshold) & editable


def _predict_object(
    keyframe: Keyframe, point: Point, matte: BinaryMask, fixed: Sequence[Point]
) -> SoftMask | None:
    """The moving object at `point` or else the most definite one, unless all are background."""
    component = select_component(keyframe.motion & ~matte, point)
    prompt = _create_prompt([point], POSITIVE) + _create_prompt(fixed, NEGATIVE)
    crop = keyframe.embed_region(component)
    predictions = crop.predict_masks(prompt)
    if component.any():
        predictions += crop.predict_masks(create_box_prompt(component) + prompt)

    def is_object(prediction: MaskPrediction) -> bool:
        """Sky, ground and walls are definite too, but they reach the frame's edges."""
        mask = prediction.binary_mask
        is_bounded = count_edge_contacts(compute_bounding_box(mask)) <= MAX_EDGE_CONTACTS
        return (
            _measure_centrality(mask, point) > MIN_OBJECT_CENTRALITY
            and not any(mask[each.y, each.x] for each in fixed)
            and (is_bounded or compute_iou(mask, component) > 0.5)
        )

    def score_prediction(prediction: MaskPrediction) -> float:
        iou = compute_iou(prediction.binary_mask & ~matte, component)
        return prediction.output.predicted_iou + iou

    best = max(filter(is_object, predictions), key=score_prediction, default=None)
    return best.mask if best and score_prediction(best) > MIN_OBJECT_SCORE else None


def _measure_centrality(mask: BinaryMask, point: Point) -> float:
    depths = compute_interior_distance(mask)
    return float(depths[point.y, point.x] / max(depths.max(), 1))


def _create_prompt(points: Sequence[Point], label: int) -> PointPrompt:
    return PointPrompt([(each.x, each.y) for each in points], [label] * len(points))


def predict_from_strokes(keyframe: Keyframe, strokes: BinaryMask) -> SoftMask:
    """The strokes themselves, and the object that each lies on, if it lies on only one."""
    masks = [convert_to_soft_mask(strokes)]
    for stroke in find_connected_components(strokes, 2, 1)[:MAX_STROKES]:
        region = dilate_mask(stroke, STROKE_MARGIN)
        for _ in range(MAX_CROP_COUNT):
            crop = keyframe.embed_region(region)
            best = select_best_match(crop.predict_masks(sample_positive_points(stroke, 3)), stroke)
            if not crop.truncates_mask(best.binary_mask):
                if compute_coverage(stroke, best.binary_mask) > MIN_STROKE_COVERAGE:
                    masks.append(best.mask)
                break
            region = _enlarge_region(region | best.binary_mask, crop)
    return merge_masks(masks, keyframe.size)
