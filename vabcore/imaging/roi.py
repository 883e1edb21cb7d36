"""Regions of interest, which restrict work to the subject's surroundings."""

from dataclasses import dataclass

import cv2
import numpy as np

from vabcore.imaging.resizing import get_size
from vabcore.types import BinaryMask, Flow, Image, Size


@dataclass(frozen=True)
class Roi:
    x: int
    y: int
    width: int
    height: int
    image_size: Size

    @classmethod
    def from_size(cls, image_size: Size) -> Roi:
        """The whole image."""
        return cls(0, 0, *image_size, image_size)

    @classmethod
    def from_mask(cls, mask: BinaryMask, margin: int, image_size: Size) -> Roi | None:
        """The bounding box of a mask of any size, or None if it is empty.

        `margin` is in the mask's pixels.
        """
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        if not width:
            return None
        rows, columns = mask.shape
        left, top = max(x - margin, 0), max(y - margin, 0)
        right, bottom = min(x + width + margin, columns), min(y + height + margin, rows)
        return cls(left, top, right - left, bottom - top, (columns, rows)).scale_to(image_size)

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def area(self) -> int:
        return self.width * self.height

    def contains(self, other: Roi) -> bool:
        return 0 <= other.x - self.x <= self.width - other.width and (
            0 <= other.y - self.y <= self.height - other.height
        )

    def scale_to(self, image_size: Size) -> Roi:
        """The same region, to the nearest pixel, of an image that is at least as large."""
        scale_x, scale_y = image_size[0] / self.image_size[0], image_size[1] / self.image_size[1]
        left, top = round(self.x * scale_x), round(self.y * scale_y)
        right = round((self.x + self.width) * scale_x)
        bottom = round((self.y + self.height) * scale_y)
        return Roi(left, top, right - left, bottom - top, image_size)

    def crop(self, image: Image) -> Image:
        """A view of this region. An image smaller than `image_size` is upsampled instead."""
        if get_size(image) == self.image_size:
            return image[self.y : self.y + self.height, self.x : self.x + self.width]
        scale_x, scale_y = image.shape[1] / self.image_size[0], image.shape[0] / self.image_size[1]
        offset_x, offset_y = (self.x + 0.5) * scale_x - 0.5, (self.y + 0.5) * scale_y - 0.5
        matrix = np.array([[scale_x, 0, offset_x], [0, scale_y, offset_y]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, self.size, None, flags, cv2.BORDER_REPLICATE)

    def warp_backward(self, image: Image, flow: Flow, border: int = cv2.BORDER_REPLICATE) -> Image:
        """This region of another frame's `image`, warped by a flow of any resolution."""
        scale_x, scale_y = self.image_size[0] / flow.shape[1], self.image_size[1] / flow.shape[0]
        offsets = cv2.transform(flow, np.array([[scale_x, 0, self.x], [0, scale_y, self.y]]))
        map_x, map_y = map(self.crop, cv2.split(offsets))  # OpenCV warps two channels slowly
        flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
        return cv2.remap(image, map_x, map_y, flags, borderMode=border)

    def uncrop(self, cropped: Image) -> Image:
        """A full-size image that is zero outside this region."""
        image = np.zeros((*self.image_size[::-1], *cropped.shape[2:]), cropped.dtype)
        self.crop(image)[:] = cropped
        return image
