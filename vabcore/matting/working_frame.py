"""A frame and its mask at the size on which the network runs."""

from functools import cached_property

import cv2
import numpy as np

from vabcore.imaging.dtypes import convert_to_display
from vabcore.imaging.resizing import downscale_image, fit_size_to_area, get_size
from vabcore.propagation.segmentation import Segmentation
from vabcore.types import Image, SoftMask

EDGE_CLEARANCE = 3  # pixels
MAX_BACKGROUND_LEVEL = 64  # of `dilated_mask`
MAX_COARSE_AREA = 320 * 180


class WorkingFrame:
    """It stays in a window long after its own output, so it releases the full-size pixels."""

    def __init__(self, segmentation: Segmentation, max_area: int, linear: bool) -> None:
        analysis, frame = segmentation.analysis, segmentation.analysis.frame
        self.size, self.linear = fit_size_to_area(get_size(frame.pixels), max_area), linear
        # By direction, where the method has computed them.
        self.camera_meshes = {
            direction: estimate.camera_mesh
            for direction, estimate in ((1, analysis.forward), (-1, analysis.backward))
            if estimate
        }
        self.is_corrected = segmentation.is_corrected
        self._mask, self._image = segmentation.mask, frame.proxy
        self._pixels = None if get_size(frame.proxy) == self.size else frame.pixels

    @property
    def image(self) -> Image:
        """Display-referred uint8 RGB."""
        if (pixels := self._pixels) is not None:
            image = downscale_image(convert_to_display(pixels, self.linear), self.size)
            self._image, self._pixels = np.ascontiguousarray(image[..., :3]), None
        return self._image

    @cached_property
    def mask(self) -> SoftMask:
        return downscale_image(self._mask, self.size)

    @cached_property
    def dilated_mask(self) -> SoftMask:
        """Low only where the subject, with its soft edge, is absent."""
        return cv2.dilate(self.mask, None, iterations=EDGE_CLEARANCE)

    @cached_property
    def coarse_background(self) -> Image:
        """Small RGBA, which is opaque where the subject is absent."""
        size = fit_size_to_area(
            self.size, min(self.size[0] * self.size[1] // 4 + 1, MAX_COARSE_AREA)
        )
        rgba = cv2.cvtColor(downscale_image(self.image, size), cv2.COLOR_RGB2RGBA)
        return cv2.insertChannel(~downscale_image(self.dilated_mask, size), rgba, 3)
