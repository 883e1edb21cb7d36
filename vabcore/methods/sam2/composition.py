"""Composes the tracks' masks into a result, on a keyframe and on the frames between two."""

from collections.abc import Sequence

import cv2
import numpy as np

from vabcore.imaging.masks import binarize_mask, dilate_mask, merge_masks
from vabcore.imaging.resizing import get_size
from vabcore.propagation.interpolation import InterpolationConfig, interpolate_mask
from vabcore.propagation.keyframes import Keyframe
from vabcore.propagation.objects import separate_objects
from vabcore.propagation.segmentation import ObjectId, Objects, Segmentation, partition_mask
from vabcore.types import Image, SoftMask


def compose_objects(keyframe: Keyframe) -> Objects:
    """The keyframe's named objects, as masks that do not overlap."""
    estimates: Objects = {}
    for tracked, mask in keyframe.masks.items():
        if name := tracked.object_id:
            estimates[name] = cv2.max(mask, estimates.get(name, mask))
    return separate_objects(estimates, keyframe.size)


def interpolate_objects(
    images: Sequence[Image],
    motion: Sequence[Segmentation],
    ends: tuple[Objects, Objects],
    config: InterpolationConfig,
) -> list[Objects]:
    """The objects on each of `images` except the two ends."""
    results: list[Objects] = [{} for _ in images[2:]]
    if not results:
        return results
    size = get_size(images[0])

    def interpolate_union(names: Sequence[ObjectId]) -> list[SoftMask]:
        first, last = (merge_masks((end[key] for key in names if key in end), size) for end in ends)
        return interpolate_mask(images, motion, (first, last), config)

    for group in _group_adjacent_objects(ends):
        separate = {name: interpolate_union([name]) for name in group}
        union = interpolate_union(group) if len(group) > 1 else separate[group[0]]
        for index, mask in enumerate(union):
            results[index] |= partition_mask(mask, {key: separate[key][index] for key in group})
    return results


def _group_adjacent_objects(ends: tuple[Objects, Objects]) -> list[list[ObjectId]]:
    """Objects that meet are interpolated as one too, which leaves no seam between them."""
    extents = {}
    for key in ends[0] | ends[1]:
        union = np.logical_or.reduce([binarize_mask(end[key]) for end in ends if key in end])
        if union.any():
            extents[key] = dilate_mask(union, 2)
    groups: list[list[ObjectId]] = []
    for key, extent in extents.items():
        adjacent = [
            group for group in groups if any((extent & extents[each]).any() for each in group)
        ]
        groups = [group for group in groups if group not in adjacent]
        groups.append([*(each for group in adjacent for each in group), key])
    return groups
