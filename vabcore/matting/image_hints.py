"""Applies a frame's masks and scribbles at full size, where the engine saw only their proxies."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.masks import binarize_mask, dilate_mask, merge_masks
from vabcore.imaging.resizing import get_size
from vabcore.matting.partition import partition_alpha
from vabcore.prompts import Hint, ImageHint, Mask, select_mask_hints, sort_selections_first
from vabcore.propagation.segmentation import ObjectId, Segmentation
from vabcore.types import Alpha, BinaryMask

SEAM_RADIUS = 2  # proxy pixels by which other objects may extend to meet an exact mask


def select_image_hints(hints: Iterable[Hint], frame_number: int) -> list[ImageHint]:
    """The frame's image hints, without those that a later hint replaces or may have changed."""
    selected: list[ImageHint] = []
    hints = select_mask_hints(hint for hint in hints if hint.frame == frame_number)
    for hint in sort_selections_first(hints):
        if isinstance(hint, Mask):
            selected = [each for each in selected if hint.object not in (None, each.object)]
        if isinstance(hint, ImageHint):
            selected.append(hint)
        else:
            selected = [
                each
                for each in selected
                if not isinstance(each, Mask)
                or (each.object and hint.object and each.object != hint.object)
            ]
    return selected


@dataclass
class HintedAlpha:
    """A frame's float alpha, as the parts that hints assign to objects and the remainder."""

    segmentation: Segmentation
    remainder: Alpha
    assigned: dict[ObjectId, Alpha] = field(default_factory=dict)
    exact_ids: set[ObjectId] = field(default_factory=set)  # have no part in `remainder`
    # Where a scribble has removed an object, so that it has no part in `remainder` there.
    erased: dict[ObjectId, BinaryMask] = field(default_factory=dict)

    @property
    def total(self) -> Alpha:
        return np.clip(sum(self.assigned.values(), self.remainder), 0, 1)

    def apply_hint(self, hint: ImageHint) -> None:
        levels = np.clip(convert_to_float(hint.pixels), 0, 1)
        if isinstance(hint, Mask):
            self._apply_mask(hint.object, levels)
        else:
            self._apply_scribble(hint.object, levels[..., 0], levels[..., 1])

    def _apply_mask(self, object_id: ObjectId | None, mask: Alpha) -> None:
        if object_id is None:
            self.remainder, self.assigned, self.exact_ids = mask, {}, set()
            return
        others = self.remainder - self._extract_share(object_id)
        self.exact_ids.add(object_id)
        objects = self.segmentation.objects
        merged = merge_masks(
            (objects[key] for key in objects if key not in self.exact_ids),
            self.segmentation.analysis.proxy_size,
        )
        reach = dilate_mask(binarize_mask(merged), SEAM_RADIUS).astype(np.float32)
        seam = np.minimum(self.remainder - mask, cv2.resize(reach, get_size(mask)))
        self.assigned.pop(object_id, None)
        available = 1 - mask
        for key, part in self.assigned.items():
            self.assigned[key] = np.minimum(part, available)
            available = available - self.assigned[key]
        self.assigned[object_id] = mask
        self.remainder = np.minimum(np.maximum(others, seam), available) * merged.any()

    def _apply_scribble(self, object_id: ObjectId | None, paint: Alpha, coverage: Alpha) -> None:
        kept, dropped = paint * coverage, (1 - paint) * coverage
        if object_id is None:
            total = self.total
            self.assigned = {key: part * (1 - dropped) for key, part in self.assigned.items()}
            self.remainder = total + (paint - total) * coverage - sum(self.assigned.values())
            self.exact_ids = set()
            return
        own = self.assigned.get(object_id, 0) * (1 - coverage) + kept
        self.assigned = {key: part * (1 - kept) for key, part in self.assigned.items()}
        self.assigned[object_id] = own
        self.erased[object_id] = self.erased.get(object_id, False) | (dropped > 0.5)
        self.remainder = self.remainder * (1 - kept) - self._extract_share(object_id) * dropped

    def _extract_share(self, object_id: ObjectId) -> Alpha | int:
        """The object's part of `remainder`."""
        objects = self.segmentation.objects
        masks = {key: objects[key] for key in objects if key not in self.exact_ids}
        return partition_alpha(self.remainder, masks).get(object_id, 0) if masks else 0


def apply_image_hints(
    alpha: Alpha, hints: Iterable[ImageHint], segmentation: Segmentation
) -> HintedAlpha:
    """Apply the result of `select_image_hints` to the frame's solved, full-size float `alpha`."""
    hinted = HintedAlpha(segmentation, alpha)
    for hint in hints:
        hinted.apply_hint(hint)
    return hinted
