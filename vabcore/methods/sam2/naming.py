"""Names the automatic objects of a shot, and gives one that returns its earlier name."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.masks import binarize_mask, has_foreground
from vabcore.propagation.keyframes import Keyframe
from vabcore.propagation.objects import create_object_name
from vabcore.propagation.reidentification import compute_appearance, find_similar_object
from vabcore.propagation.segmentation import ObjectId

APPEARANCE_DECAY = 0.7  # for each keyframe


class ObjectNamer:
    def __init__(self) -> None:
        self._appearances: dict[ObjectId, ndarray] = {}

    def name_objects(self, keyframe: Keyframe) -> None:
        """Call it on each keyframe in order. New objects are numbered from left to right."""
        masks = {each: mask for each, mask in keyframe.masks.items() if has_foreground(mask)}
        for tracked in sorted(masks, key=lambda each: _get_centre_x(masks[each])):
            appearance = compute_appearance(keyframe.frame.proxy, masks[tracked])
            if tracked.object_id is None:
                present = {each.object_id for each in masks}
                absent = {
                    key: each for key, each in self._appearances.items() if key not in present
                }
                tracked.object_id = find_similar_object(appearance, absent) or create_object_name(
                    tracked.class_name, self._appearances
                )
            previous = self._appearances.get(tracked.object_id, appearance)
            self._appearances[tracked.object_id] = np.sqrt(
                APPEARANCE_DECAY * previous**2 + (1 - APPEARANCE_DECAY) * appearance**2
            )


def _get_centre_x(mask: ndarray) -> float:
    x, _, width, _ = cv2.boundingRect(binarize_mask(mask).view(np.uint8))
    return x + width / 2
