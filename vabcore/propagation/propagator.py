"""`Propagator`: what the prompt engine needs from optical flow, or from a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import cv2

from vabcore.imaging.resizing import downscale_image
from vabcore.prompts import Box, Point
from vabcore.propagation.segmentation import ModelCrop, ObjectId, Segmentation
from vabcore.settings import QualityFlag
from vabcore.types import BinaryMask, Image, Size, SoftMask


@dataclass(frozen=True, eq=False)
class TrackingFrame:
    motion: Segmentation  # the segmenter's result and both flows, at its own sizes
    image: Image  # display-referred uint8 RGB, of at least `size`
    size: Size  # of masks, and of the coordinates of hints
    crops: tuple[ModelCrop, ...] = ()  # from the result that is being corrected

    @property
    def number(self) -> int:
        return self.motion.analysis.number

    @cached_property
    def proxy(self) -> Image:
        return downscale_image(self.image, self.size)

    @cached_property
    def motion_mask(self) -> SoftMask:
        return cv2.resize(self.motion.mask, self.size)


class TrackedMask(NamedTuple):
    mask: SoftMask
    uncertainty: float = 0.0  # 0 on the anchor, and never falls; it weights two tracks' masks
    flags: frozenset[QualityFlag] = frozenset()
    crops: tuple[ModelCrop, ...] = ()


class Tracker(Protocol):
    """Tracks objects together, away from their anchor frame in one direction."""

    def advance(self, frames: Sequence[TrackingFrame]) -> list[dict[ObjectId, TrackedMask]]:
        """The masks on the consecutive `frames[1:]`. `frames[0]` is the latest one so far."""
        ...


class Propagator(Protocol):
    """Finds what a prompt points at, and tracks it. The rules that combine hints are elsewhere."""

    image_area: int  # the most pixels of a `TrackingFrame.image`, unless an object is tiny
    mask_area: int  # the same for the masks of the objects that boxes and masks select
    stride: int  # a tracker advances to the next multiple of it, or to the end of its range

    def reduce_effort(self) -> Propagator:
        """One for corrections, which use only a part of their tracks and have to be quick."""
        ...

    def encode_crops(self, frame: TrackingFrame, matte: BinaryMask) -> tuple[ModelCrop, ...]:
        """Crops with which, as `frame.crops`, no prompt has to wait for an image encoder."""
        ...

    def select_box(self, frame: TrackingFrame, box: Box) -> SoftMask:
        """The object in `box`."""
        ...

    def select_point(
        self, frame: TrackingFrame, point: Point, matte: BinaryMask, fixed: Sequence[Point]
    ) -> SoftMask:
        """The object or part that a `Keep` outside `matte` adds, or a `Drop` inside it removes.

        For a `Drop` outside `matte`, the object there. No point of `fixed` may be in the result.
        """
        ...

    def select_strokes(
        self, frame: TrackingFrame, strokes: BinaryMask, opposite_strokes: BinaryMask
    ) -> SoftMask:
        """What `strokes` of one colour stand for, themselves included."""
        ...

    def start_tracker(self, anchor: TrackingFrame, masks: Mapping[ObjectId, SoftMask]) -> Tracker:
        """None of `masks` is empty."""
        ...
