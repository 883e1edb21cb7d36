"""`Segmentation`: the result that every method and propagator produces for a frame."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from vabcore.imaging.masks import binarize_mask, merge_masks
from vabcore.imaging.roi import Roi
from vabcore.motion.analysis import FrameAnalysis
from vabcore.settings import QualityFlag
from vabcore.types import Alpha, FeatureMap, Image, SoftMask

type ObjectId = str  # unique and stable within a shot
type Objects = dict[ObjectId, SoftMask]

# Motion alone gives objects no identity, so all that it finds is one object.
MOTION_OBJECT: ObjectId = "object-1"


class ModelCrop(NamedTuple):
    """An image that a model has encoded. Using it again hits the cache of embeddings."""

    roi: Roi  # of the masks
    image: Image


@dataclass(frozen=True, eq=False)
class Segmentation:
    analysis: FrameAnalysis
    objects: Mapping[ObjectId, SoftMask]  # at the proxy's size
    # Returns up to three uint8 images (grey or RGB) of the method's stages, by caption.
    draw_stages: Callable[[], dict[str, Image]] = dict
    flags: frozenset[QualityFlag] = frozenset()
    # Set by matting, which reads nearby frames too. Given a margin in pixels, it returns the
    # full-size region within that margin of the subject, and its float alpha; or None if empty.
    solve_alpha: Callable[[int], tuple[Roi, Alpha] | None] | None = None
    crops: tuple[ModelCrop, ...] = ()
    is_corrected: bool = False  # a hint has changed its objects, or selected them
    # Near the end of a frozen range, this frame's results for the other side, by count of hints.
    alternatives: Mapping[int, Segmentation] = field(default_factory=dict)

    @property
    def number(self) -> int:
        return self.analysis.number

    @cached_property
    def mask(self) -> SoftMask:
        """The sum of the objects' masks."""
        if len(self.objects) == 1:
            return next(iter(self.objects.values()))
        return merge_masks(self.objects.values(), self.analysis.proxy_size)

    def compact(self) -> Segmentation:
        """A copy for long-term buffering, without the intermediate results of its method."""
        return replace(self, analysis=self.analysis.compact(), draw_stages=dict)

    def replace_pixels(self, pixels: Image) -> Segmentation:
        frame = replace(self.analysis.frame, pixels=pixels)
        return replace(self, analysis=replace(self.analysis, frame=frame))


def partition_mask(
    mask: SoftMask, estimates: Mapping[ObjectId, SoftMask]
) -> dict[ObjectId, SoftMask]:
    """Split `mask` among objects, given a rough mask of each. The results sum to `mask`.

    A pixel goes to the object with the highest estimate there or, if it is outside all of them, to
    the nearest. Objects whose estimate is empty get no mask, unless all are: then the first does.
    """
    object_ids = [key for key, estimate in estimates.items() if estimate.any()] or [*estimates][:1]
    if len(object_ids) == 1:
        return {object_ids[0]: mask}
    owners = np.argmax([_score_ownership(estimates[key]) for key in object_ids], axis=0)
    return {key: mask * (owners == index) for index, key in enumerate(object_ids)}


def _score_ownership(estimate: SoftMask) -> FeatureMap:
    outside = (~binarize_mask(estimate)).view(np.uint8)
    return estimate - cv2.distanceTransform(outside, cv2.DIST_L1, 3).clip(0, 1e4)
