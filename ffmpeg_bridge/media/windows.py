"""Pixel windows, such as the data and display windows of an EXR file."""

from dataclasses import dataclass

import numpy as np

from vabcore.types import Image


@dataclass(frozen=True)
class Window:
    x: int
    y: int
    width: int
    height: int

    def get_overlap(self, other: Window) -> tuple[slice, slice]:
        """Return the rows and columns of this window that `other` also covers."""
        top, left = other.y - self.y, other.x - self.x
        rows = np.clip([top, top + other.height], 0, self.height)
        columns = np.clip([left, left + other.width], 0, self.width)
        return slice(*rows), slice(*columns)


def copy_to_window(pixels: Image, source: Window, target: Window) -> Image:
    """Crop and zero-pad `pixels`, which cover `source`, to cover `target`."""
    if source == target:
        return pixels
    result = np.zeros((target.height, target.width, pixels.shape[2]), pixels.dtype)
    result[target.get_overlap(source)] = pixels[source.get_overlap(target)]
    return result
