"""The frames on which the model runs, and the objects' masks on each."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, partial, reduce

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.dtypes import convert_to_display
from vabcore.imaging.masks import binarize_mask, compute_coverage, merge_masks
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.models.point_prompts import create_box_prompt, sample_positive_points
from vabcore.motion.flow import compose_flows, resize_flow, warp_backward
from vabcore.motion.preprocessing import Frame
from vabcore.propagation.crop_embedding import CropEmbedding, MaskPrediction, select_best_match
from vabcore.propagation.segmentation import ModelCrop, ObjectId, Segmentation
from vabcore.settings import QualityFlag
from vabcore.types import BinaryMask, Flow, Image, SoftMask
lazy from vabcore.models.sam2_predictor import MemoryEntry, Sam2Predictor

MARGIN_RATIO = 0.15  # on each side of an object, relative to its longer side
MIN_MARGIN_RATIO = 0.05  # relative to the frame's longer side, so that there is some context
MIN_MARGIN_PIXELS = 56  # at full size: the model gains nothing from upsampled blur
MAX_REUSE_AREA_RATIO = 4.0  # of an existing crop to the one that a region would get
MIN_SNAP_COVERAGE = 0.8
MAX_CROPS = 2  # of a keyframe; beyond it, any crop that contains an object serves
MIN_MEMORY_IOU = 0.5  # the predicted IoU that a mask needs to become a memory


class Role(Enum):
    AUTOMATIC = auto()
    KEPT = auto()  # by a hint
    DISTRACTOR = auto()  # tracked only to exclude it from a kept object


@dataclass(eq=False)
class TrackedObject:
    """An object's identity across keyframes."""

    role: Role
    object_id: ObjectId | None = None  # assigned when it first appears in a result
    class_name: str | None = None
    whole_area: int = 0  # when it last touched no other object
    is_independent: bool = False  # it has been seen apart from all others, unlike a passenger
    appearance: ndarray = field(default_factory=lambda: np.zeros(0))  # on its anchor

    @property
    def is_automatic(self) -> bool:
        return self.role is Role.AUTOMATIC


class Keyframe:
    def __init__(
        self,
        predictor: Sam2Predictor,
        create_frame: Callable[[Segmentation], Frame],
        interval: list[Segmentation],
        linear: bool,
        get_crops: Callable[[int], Sequence[ModelCrop]] = lambda number: (),
    ) -> None:
        """`interval` holds the motion segmentations from the previous keyframe, if any, to this.

        Masks are at the size of `frame.proxy`, which may be larger than theirs. `get_crops`
        gives the crops to prefer on a frame.
        """
        frame, self._create_frame = create_frame(interval[-1]), create_frame
        self.frame, self.interval, self.number = frame, interval, frame.number
        self.size = get_size(frame.proxy)
        self.motion = binarize_mask(cv2.resize(interval[-1].mask, self.size))
        self.masks: dict[TrackedObject, SoftMask] = {}
        self.predicted_ious: dict[TrackedObject, float] = {}
        # Memories are encoded on demand, as many are never used.
        self.memories: dict[TrackedObject, Callable[[], MemoryEntry]] = {}
        self.flags: set[QualityFlag] = set()
        self.contacts: list[set[TrackedObject]] = []  # the pairs of objects that touch
        self.inner: list[Keyframe] = []  # the keyframes within `interval` that a crossing needs
        self._predictor, self._linear = predictor, linear
        self._get_crops = get_crops
        self.crops = list(get_crops(self.number))  # each is encoded when first needed
        self._embeddings: dict[Roi, CropEmbedding] = {}

    def create_keyframe(self, interval: list[Segmentation]) -> Keyframe:
        """Another keyframe of the same shot."""
        return Keyframe(
            self._predictor, self._create_frame, interval, self._linear, self._get_crops
        )

    def store_mask(self, tracked: TrackedObject, mask: SoftMask, crop: CropEmbedding) -> None:
        self.masks[tracked] = mask
        self.memories[tracked] = cache(partial(crop.encode_memory, mask))

    def store_prediction(self, tracked: TrackedObject, prediction: MaskPrediction) -> None:
        self.masks[tracked] = prediction.mask
        self.predicted_ious[tracked] = prediction.output.predicted_iou
        if prediction.output.predicted_iou > MIN_MEMORY_IOU:
            self.memories[tracked] = cache(prediction.encode_memory)

    def clear_mask(self, tracked: TrackedObject) -> None:
        self.masks[tracked] = np.zeros(self.motion.shape, np.uint8)
        self.predicted_ious.pop(tracked, None)
        self.memories.pop(tracked, None)

    def merge_masks(
        self, is_included: Callable[[TrackedObject], bool] = lambda _: True
    ) -> SoftMask:
        masks = (mask for tracked, mask in self.masks.items() if is_included(tracked))
        return merge_masks(masks, self.size)

    def embed_region(self, region: BinaryMask) -> CropEmbedding:
        """The embedding of `region` and its surroundings; of the whole frame if it is empty."""
        embed_regions({self: [region]})
        return self._embeddings[self._get_crop(region).roi]

    def snap_region(self, region: BinaryMask) -> BinaryMask:
        """Clip a rough `region` to a crop that is already planned and holds most of it."""
        for crop in self.crops:
            clipped = crop.roi.uncrop(crop.roi.crop(region))
            if compute_coverage(region, clipped) > MIN_SNAP_COVERAGE:
                return clipped
        return region

    def predict_from_mask(self, rough_mask: BinaryMask, region: BinaryMask) -> MaskPrediction:
        """The prediction that best matches `rough_mask`, in a crop around the larger `region`."""
        crop, box = self.embed_region(region), create_box_prompt(rough_mask)
        prompts = (box + sample_positive_points(rough_mask, count) for count in (1, 4))
        predictions = [each for prompt in prompts for each in crop.predict_masks(prompt)]
        return select_best_match(predictions, rough_mask)

    def _plan_crops(self, regions: Sequence[BinaryMask]) -> list[ModelCrop]:
        """The crops of `regions` to encode: one for all, unless two each need their own."""
        rois = [crop.roi for crop in self.crops]
        missing = [region for region in regions if not self._select_roi(region, rois)]
        if len(missing) > 1:
            shared = self._compute_roi(np.logical_or.reduce(missing))
            if len(missing) > 2 or all(self._select_roi(region, [shared]) for region in missing):
                rois.append(shared)
        for region in missing:
            if not self._select_roi(region, rois):
                rois.append(self._compute_roi(region))
        self.crops += [ModelCrop(roi, self._crop_image(roi)) for roi in rois[len(self.crops) :]]
        used = {crop.roi: crop for crop in map(self._get_crop, regions)}
        return [crop for roi, crop in used.items() if roi not in self._embeddings]

    def _get_crop(self, region: BinaryMask) -> ModelCrop:
        roi = self._select_roi(region, [crop.roi for crop in self.crops])
        return next(crop for crop in self.crops if crop.roi == roi)

    def _select_roi(self, region: BinaryMask, rois: Sequence[Roi]) -> Roi | None:
        """The smallest of `rois` that contains `region`, unless it is worth another crop."""
        preferred = self._compute_roi(region)
        required = Roi.from_mask(region, 0, self.size) or preferred
        max_area = MAX_REUSE_AREA_RATIO * preferred.area if len(rois) < MAX_CROPS else math.inf
        usable = (roi for roi in rois if roi.contains(required) and roi.area <= max_area)
        return min(usable, key=lambda roi: roi.area, default=None)

    def _compute_roi(self, region: BinaryMask) -> Roi:
        size = self.size
        margin = max(
            MARGIN_RATIO * max(cv2.boundingRect(region.view(np.uint8))[2:]),
            MIN_MARGIN_RATIO * max(size),
            MIN_MARGIN_PIXELS * size[0] / self.frame.pixels.shape[1],
        )
        return Roi.from_mask(region, round(margin), size) or Roi.from_size(size)

    def _crop_image(self, roi: Roi) -> Image:
        pixels, side = self.frame.pixels, self._predictor.image_size
        image = convert_to_display(
            roi.scale_to(get_size(pixels)).crop(pixels)[..., :3], self._linear
        )
        width, height = get_size(image)
        if max(width, height) > side:
            size = min(width, side), min(height, side)
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        return cv2.resize(image, (side, side), interpolation=cv2.INTER_CUBIC)


def embed_regions(requests: Mapping[Keyframe, Sequence[BinaryMask]]) -> None:
    """Encode, in one batch, the crops that several keyframes need for their regions."""
    jobs = [
        (each, crop) for each, regions in requests.items() for crop in each._plan_crops(regions)
    ]
    if jobs:
        predictor = jobs[0][0]._predictor
        embeddings = predictor.encode_images([crop.image for _, crop in jobs])
        for (keyframe, (roi, _)), embedding in zip(jobs, embeddings, strict=True):
            keyframe._embeddings[roi] = CropEmbedding(predictor, roi, embedding, keyframe.motion)


def compose_path(path: Sequence[Segmentation]) -> Flow:
    """The coarse flow from the last of two or more consecutive frames to the first."""
    direction = path[0].analysis.number - path[1].analysis.number
    return reduce(compose_flows, (frame.analysis.get_flow(direction) for frame in path[:0:-1]))


def warp_mask(mask: SoftMask, path: Sequence[Segmentation]) -> SoftMask:
    """Warp `mask` from the first of `path` to the last."""
    return warp_backward(mask, resize_flow(compose_path(path), get_size(mask)))
