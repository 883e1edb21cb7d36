"""Tracks the detections' boxes through a window of frames, and links those of one object."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy import ndarray

from vabcore.imaging.boxes import Boxes, compute_box_area, compute_box_centre
from vabcore.imaging.resizing import get_size
from vabcore.methods.sam2.detections import Detection
from vabcore.motion.analysis import CAMERA_MESH_SIZE
from vabcore.propagation.segmentation import Segmentation
from vabcore.types import SoftMask

GRID = (np.indices((8, 8)).reshape(2, -1).T + 0.5) / 8  # the points in a box whose flow moves it
STATIC_POINT_WEIGHT = 0.03  # of a point outside the motion mask
MIN_TRACKED_FILL = 0.12  # the fraction of a box in the motion mask, for it to follow that mask
CENTROID_GAIN = 0.7
MEAN_SHIFT_STEPS = 3
MIN_SIMILARITY = 0.3  # of two detections of one object
OTHER_CATEGORY_SIMILARITY = 0.6  # a factor


def track_boxes(window: Sequence[Segmentation], detections: Sequence[Detection]) -> Boxes:
    """Each detection's box on every frame of `window`, translated by the flow inside it.

    The coarse flow lags a fast object, so a moving box is also drawn towards the motion near it.
    The flow can lose a small one altogether, so a box around motion is centred on it by mean shift.
    """
    origins = np.array([each.number - window[0].analysis.number for each in detections])
    paths = np.repeat(np.array([each.box for each in detections])[:, None], len(window), axis=1)
    centroids, is_moving = np.zeros((len(detections), 2)), np.zeros((len(detections), 1), bool)
    for row, origin in enumerate(origins):
        motion = _sample_grid(window[origin].mask, paths[row, :1]) / 255
        centroids[row], is_moving[row] = (
            _compute_centroids(motion),
            motion.mean() > MIN_TRACKED_FILL,
        )
    is_region = np.array([[each.class_name is None] for each in detections]) & is_moving
    for direction, indices in ((1, range(len(window) - 1)), (-1, range(len(window) - 1, 0, -1))):
        for index in indices:
            active = (index - origins) * direction >= 0
            boxes, flow = paths[active, index], window[index].analysis.get_flow(direction)
            motion = is_moving[active] * _sample_grid(window[index].mask, boxes) / 255
            weights = (motion + STATIC_POINT_WEIGHT)[..., None]
            shifts = (_sample_grid(flow, boxes) * weights).sum(axis=1) / weights.sum(axis=1)
            offsets = _compute_offsets(window[index].mask, boxes, centroids[active])
            boxes += np.tile(shifts / get_size(flow), 2)
            boxes += CENTROID_GAIN * is_moving[active] * offsets
            for _ in range(MEAN_SHIFT_STEPS if is_region.any() else 0):
                offsets = _compute_offsets(window[index + direction].mask, boxes, centroids[active])
                boxes += is_region[active] * offsets
            paths[active, index + direction] = boxes
    return paths


def _compute_offsets(motion: SoftMask, boxes: Boxes, centroids: ndarray) -> Boxes:
    """For each box, how far the centroid of its `motion` is from its entry in `centroids`."""
    offsets = _compute_centroids(_sample_grid(motion, boxes) / 255) - centroids
    return np.tile(offsets * (boxes[:, 2:] - boxes[:, :2]), 2)


def _sample_grid(image: ndarray, boxes: Boxes) -> ndarray:
    """For each box, the values of `image` at the points of `GRID`."""
    points = boxes[:, None, :2] + GRID * (boxes[:, None, 2:] - boxes[:, None, :2])
    x, y = np.moveaxis((points.clip(0, 0.999) * get_size(image)).astype(int), -1, 0)
    return image[y, x]


def _compute_centroids(motion: ndarray) -> ndarray:
    weights = motion + STATIC_POINT_WEIGHT
    return weights @ GRID / weights.sum(axis=1, keepdims=True)


def link_detections(detections: Sequence[Detection], paths: Boxes, first: int) -> list[list[int]]:
    """Greedy clustering, the most similar pair first. Each cluster is in frame order."""
    indices = np.array([each.number - first for each in detections])
    rows = np.arange(len(detections))
    midpoints = paths[rows[:, None], (indices[:, None] + indices) // 2]
    originals = paths[rows, indices]
    # A camera that follows an object keeps it in position even where the flow loses it.
    similarities = np.maximum(
        _compare_boxes(midpoints, midpoints.swapaxes(0, 1)),
        0.7 * _compare_boxes(originals[:, None], originals),
    )
    categories = np.array([each.category.value for each in detections])
    similarities[categories[:, None] != categories] *= OTHER_CATEGORY_SIMILARITY
    pairs = [
        pair for pair in combinations(range(len(rows)), 2) if similarities[pair] > MIN_SIMILARITY
    ]
    clusters = [{row} for row in range(len(rows))]
    for one, other in sorted(pairs, key=lambda pair: -similarities[pair]):
        merged = clusters[one] | clusters[other]
        if len({indices[row] for row in merged}) == len(merged):
            for row in merged:
                clusters[row] = merged
    return [
        sorted(cluster, key=indices.item)
        for row, cluster in enumerate(clusters)
        if row == min(cluster)
    ]


def _compare_boxes(first: Boxes, second: Boxes) -> ndarray:
    """A similarity from 0 to 1 that, unlike IoU, still ranks boxes that barely overlap."""
    sizes = [np.sqrt(compute_box_area(boxes)) + 1e-3 for boxes in (first, second)]
    distance = np.linalg.norm(compute_box_centre(first) - compute_box_centre(second), axis=-1)
    return np.exp(-1.5 * distance / np.maximum(*sizes)) * np.minimum(*sizes) / np.maximum(*sizes)


def measure_travel(window: Sequence[Segmentation], boxes: Boxes) -> float:
    """The net displacement against the background, relative to the box's size."""
    centres = compute_box_centre(boxes)
    displacement = centres[-1] - centres[0]
    cells = (centres.clip(0, 0.999) * CAMERA_MESH_SIZE).astype(int).tolist()
    for frame, (x, y) in zip(window[:-1], cells, strict=False):
        assert frame.analysis.forward
        displacement -= frame.analysis.forward.camera_mesh[y, x] / CAMERA_MESH_SIZE
    return float(np.linalg.norm(displacement) / (np.sqrt(compute_box_area(boxes)).mean() + 1e-3))
