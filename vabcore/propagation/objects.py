"""Operations on the objects of one frame, which keep their masks from overlapping."""

import re
from collections.abc import Container, Iterable
from itertools import count

import cv2
import numpy as np

from vabcore.imaging.masks import binarize_mask, compute_area, has_foreground, merge_masks
from vabcore.imaging.resizing import get_size
from vabcore.propagation.segmentation import ObjectId, Objects, partition_mask
from vabcore.types import BinaryMask, Size, SoftMask

UNCLASSIFIED = "object"  # the class in the name of an object that has none


def create_object_name(class_name: str | None, used_names: Container[str]) -> ObjectId:
    prefix = _get_prefix(class_name or UNCLASSIFIED)
    return next(name for number in count(1) if (name := f"{prefix}-{number}") not in used_names)


def has_automatic_form(name: str, class_names: Iterable[str]) -> bool:
    prefix, _, number = name.rpartition("-")
    return number.isdecimal() and prefix in map(_get_prefix, class_names)


def _get_prefix(class_name: str) -> str:
    """A custom detector's classes can be any text, and a name has to be valid in a path."""
    return re.sub(r"\W+", "-", class_name).strip("-") or UNCLASSIFIED


def get_binary_matte(objects: Objects, size: Size) -> BinaryMask:
    return binarize_mask(merge_masks(objects.values(), size))


def resize_objects(objects: Objects, size: Size) -> Objects:
    return {
        name: mask if get_size(mask) == size else cv2.resize(mask, size)
        for name, mask in objects.items()
    }


def separate_objects(estimates: Objects, size: Size) -> Objects:
    """Give each pixel that several objects claim to one of them."""
    visible = {name: mask for name, mask in estimates.items() if has_foreground(mask)}
    return partition_mask(merge_masks(visible.values(), size), visible) if visible else {}


def add_to_object(objects: Objects, name: ObjectId, mask: SoftMask) -> Objects:
    """The other objects lose `mask`."""
    others = subtract_from_objects(objects, mask, objects.keys() - {name})
    return others | {name: cv2.max(objects.get(name, mask), mask)}


def subtract_from_objects(objects: Objects, mask: SoftMask, names: Container[ObjectId]) -> Objects:
    results = {
        name: cv2.min(each, ~mask) if name in names else each for name, each in objects.items()
    }
    return {name: each for name, each in results.items() if has_foreground(each)}


def find_largest_overlap(objects: Objects, region: BinaryMask) -> ObjectId | None:
    """The object that has most pixels in `region`, if any has one."""
    areas = {name: compute_area(binarize_mask(mask) & region) for name, mask in objects.items()}
    return max((name for name in areas if areas[name]), key=areas.__getitem__, default=None)


def create_empty_mask(size: Size) -> SoftMask:
    return np.zeros(size[::-1], np.uint8)
