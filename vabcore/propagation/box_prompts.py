"""Segments the object in a box, by choosing among the model's predictions for several prompts."""

import numpy as np

from vabcore.imaging.boxes import (
    compute_bounding_box,
    compute_box_area,
    compute_box_iou,
    rasterize_boxes,
)
from vabcore.imaging.masks import compute_coverage
from vabcore.models.point_prompts import (
    NEGATIVE,
    POSITIVE,
    PointPrompt,
    create_box_prompt,
    sample_positive_points,
)
from vabcore.propagation.crop_embedding import MaskPrediction
from vabcore.propagation.keyframes import Keyframe
from vabcore.types import BinaryMask

MAX_BOX_IOU = 0.85  # a prediction's bounding box earns no more for matching the box more closely
MIN_MOTION_FILL = 0.15  # the fraction of a box that has to move for its motion to be a prompt
# Recall favours the prediction that has the hair and the limbs.
MOTION_RECALL_WEIGHT, MOTION_PRECISION_WEIGHT = 0.3, 0.35
# From a box that nearly fills the frame, the model often segments the background. So such a box is
# also prompted with points on a portrait's head and chest, and none on its upper corners.
MIN_LARGE_AREA, CORNER_WEIGHT = 0.5, 0.5
PORTRAIT_POINTS = {
    (0.5, 0.3): POSITIVE,
    (0.5, 0.8): POSITIVE,
    (0.05, 0.05): NEGATIVE,
    (0.95, 0.05): NEGATIVE,
}
UPPER_CORNERS = np.array([[0, 0, 0.15, 0.25], [0.85, 0, 1, 0.25]])  # as fractions of the box


def predict_from_box(
    keyframe: Keyframe,
    inside: BinaryMask,
    region: BinaryMask,
    is_travelling: bool = False,
) -> MaskPrediction:
    """The object in the rectangle `inside`, in a crop around the larger `region`.

    If the object `is_travelling`, what does not move is not part of it. Otherwise that may be the
    body under a talking head.
    """
    box, moving = compute_bounding_box(inside), keyframe.motion & inside
    origin, extent = box[:2], box[2:] - box[:2]
    is_moving = compute_coverage(inside, moving) > MIN_MOTION_FILL
    is_large = compute_box_area(box) > MIN_LARGE_AREA
    corners = rasterize_boxes(
        np.tile(origin, 2) + UPPER_CORNERS * np.tile(extent, 2), keyframe.size
    )
    additions = [PointPrompt([], []), sample_positive_points(moving if is_moving else inside, 1)]
    if is_large:
        coordinates = (origin + np.array([*PORTRAIT_POINTS]) * extent) * keyframe.size
        additions.append(PointPrompt(coordinates.tolist(), [*PORTRAIT_POINTS.values()]))

    def score_prediction(prediction: MaskPrediction) -> float:
        mask = prediction.binary_mask
        score = min(float(compute_box_iou(compute_bounding_box(mask), box)), MAX_BOX_IOU)
        score += MOTION_RECALL_WEIGHT * is_moving * compute_coverage(moving, mask)
        score += (
            MOTION_PRECISION_WEIGHT * (is_moving and is_travelling) * compute_coverage(mask, moving)
        )
        score -= CORNER_WEIGHT * float(is_large) * compute_coverage(corners, mask)
        return score + prediction.output.predicted_iou

    crop = keyframe.embed_region(region)
    prompts = (create_box_prompt(inside) + each for each in additions)
    return max(
        (each for prompt in prompts for each in crop.predict_masks(prompt)), key=score_prediction
    )
