"""Tracks an object that has stopped moving, which motion alone would lose."""

from dataclasses import dataclass

import cv2
import numpy as np

from vabcore.imaging.masks import binarize_mask, convert_to_soft_mask
from vabcore.imaging.resizing import downscale_image, get_size
from vabcore.methods.temporal.mask_tracker import MaskTracker
from vabcore.motion.flow import compute_flow_magnitude, warp_backward
from vabcore.propagation.segmentation import Segmentation
from vabcore.types import BinaryMask, Flow, SoftMask

MAX_STATIONARY_SPEED = 0.15  # coarse pixels per frame
MIN_STATIONARY_FRACTION = 0.6  # of a component's area
MIN_DISPLACEMENT = 3.0  # coarse pixels; leaves and ripples have no net displacement
DISPLACEMENT_DECAY = 0.99
MIN_AREA = 8  # coarse pixels
MAX_TRACKS = 6
MAX_MOVING_FRAMES = 4  # a track ends when its object has moved on this many consecutive frames


@dataclass
class _Track:
    tracker: MaskTracker
    moving_frame_count: int = 0


class StationaryObjectTracker:
    """Call `update` on each frame of a shot, in order. Only objects that have moved are tracked."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._displacement: Flow | None = None  # each pixel's, accumulated while it is foreground

    def update(self, moving: Segmentation, residual_flow: Flow) -> SoftMask:
        """The mask of `moving`, with the stationary objects added."""
        analysis, size = moving.analysis, get_size(residual_flow)
        is_stationary = compute_flow_magnitude(residual_flow) < MAX_STATIONARY_SPEED
        mask = moving.mask
        for track in self._tracks:
            region = binarize_mask(downscale_image(track.tracker.step(moving), size))
            is_moving = (
                not region.any() or is_stationary[region].mean() < 1 - MIN_STATIONARY_FRACTION
            )
            track.moving_frame_count = track.moving_frame_count + 1 if is_moving else 0
            mask = cv2.max(mask, track.tracker.mask)
        self._tracks = [
            each for each in self._tracks if each.moving_frame_count < MAX_MOVING_FRAMES
        ]

        foreground = binarize_mask(downscale_image(mask, size))
        displacement = residual_flow
        if self._displacement is not None and analysis.backward:
            warped = warp_backward(self._displacement, analysis.backward.flow)
            displacement = cv2.scaleAdd(warped, DISPLACEMENT_DECAY, displacement)
        displacement = cv2.copyTo(
            displacement, foreground.view(np.uint8), np.zeros_like(displacement)
        )
        self._displacement = displacement
        for component in self._find_stopped_components(foreground, is_stationary, displacement):
            region = cv2.dilate(cv2.resize(component, analysis.proxy_size), None, iterations=2)
            anchor_mask = cv2.copyTo(mask, region, np.zeros_like(mask))
            self._tracks.append(_Track(MaskTracker(moving, anchor_mask)))
        return mask

    def _find_stopped_components(
        self, foreground: BinaryMask, is_stationary: BinaryMask, displacement: Flow
    ) -> list[SoftMask]:
        """The components that have moved, are stationary now, and are not tracked yet."""
        has_moved = compute_flow_magnitude(displacement) > MIN_DISPLACEMENT / 2
        if np.count_nonzero(is_stationary & has_moved) < MIN_AREA / 2:
            return []
        untracked = foreground
        for track in self._tracks:
            tracked = cv2.dilate(downscale_image(track.tracker.mask, get_size(foreground)), None)
            untracked = untracked & ~binarize_mask(tracked)
        count, labels = cv2.connectedComponents(foreground.view(np.uint8))
        pixel_labels = labels[foreground]
        areas = np.bincount(pixel_labels, minlength=count).clip(1)
        stationary_fraction, untracked_fraction, mean_x, mean_y = (
            np.bincount(pixel_labels, values[foreground], count) / areas
            for values in (is_stationary, untracked, displacement[..., 0], displacement[..., 1])
        )
        stopped_labels = np.flatnonzero(
            (areas >= MIN_AREA)
            & (stationary_fraction > MIN_STATIONARY_FRACTION)
            & (untracked_fraction > 0.5)
            & (np.hypot(mean_x, mean_y) > MIN_DISPLACEMENT)
        )
        return [
            convert_to_soft_mask((labels == label) & untracked)
            for label in stopped_labels[: MAX_TRACKS - len(self._tracks)]
        ]
