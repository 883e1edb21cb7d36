"""`TrackingCrop`: the pixel grid around an object on which the flow tracker computes."""

from functools import cached_property

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.resizing import downscale_to_area, fit_size_to_area, get_size
from vabcore.imaging.roi import Roi
from vabcore.motion.flow import compute_flow
from vabcore.types import Flow, Image, Size

CROP_AREA, FLOW_AREA = 30_000, 10_000  # pixels, at most
MARGIN_RATIO, MIN_MARGIN = 0.15, 12  # relative to the mean side of the object's box, and in pixels

# 2 x H x W: for each pixel of a crop, an x and a y in a frame's pixels.
type Coordinates = ndarray


class TrackingCrop:
    """Surrounds `points`, which may lie outside the frame, and is never empty."""

    def __init__(self, points: ndarray, frame_size: Size) -> None:
        start, end = points.min(axis=0), points.max(axis=0)
        margin = max(MARGIN_RATIO * (end - start).mean(), MIN_MARGIN)
        start = np.clip(start - margin, 0, np.maximum(np.subtract(frame_size, MIN_MARGIN), 0))
        end = np.minimum(np.maximum(end + margin, MIN_MARGIN), frame_size)
        (left, top), (right, bottom) = start.astype(int).tolist(), end.astype(int).tolist()
        self.corners = np.array([[left, top], [right, bottom]])
        self.roi = Roi(left, top, right - left, bottom - top, frame_size)
        self.size = fit_size_to_area(self.roi.size, CROP_AREA)
        self.pixel_size = convert_to_planes(np.divide(self.roi.size, self.size))
        self._origin = convert_to_planes(np.array([left, top])) + self.pixel_size / 2 - 0.5

    @cached_property
    def coordinates(self) -> Coordinates:
        return np.indices(self.size[::-1], np.float32)[::-1] * self.pixel_size + self._origin

    def convert_to_local(self, coordinates: Coordinates) -> Coordinates:
        """Convert from the frame's pixels to this crop's."""
        return (coordinates - self._origin) * (1 / self.pixel_size)

    def resample(self, image: Image, offset: ndarray | int = 0) -> Image:
        """This crop, moved by `offset`, of an `image` of the whole frame that has any size."""
        scale = np.divide(get_size(image), self.roi.image_size)
        origin = (self._origin.ravel() + offset + 0.5) * scale - 0.5
        matrix = np.column_stack([np.diag(self.pixel_size.ravel() * scale), origin])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, self.size, None, flags, cv2.BORDER_REPLICATE)

    def resample_flow(self, flow: Flow) -> Coordinates:
        """This crop of a `flow` that has any size, in the frame's pixels."""
        scale = np.divide(self.roi.image_size, get_size(flow))
        planes = cv2.split(cv2.transform(flow, np.diag(scale)))
        return np.array([self.resample(plane) for plane in planes])

    def compute_flow(self, source: Image, target: Image) -> Coordinates:
        """The flow between two grey images of this crop's size, in the frame's pixels."""
        source, target = (downscale_to_area(each, FLOW_AREA) for each in (source, target))
        flow = compute_flow(source, target, 0, finest_scale=0, descent_iterations=12)
        planes = cv2.split(cv2.transform(flow, np.diag(np.divide(self.roi.size, get_size(flow)))))
        return np.array([cv2.resize(plane, self.size) for plane in planes])

    def follow_offsets(self, offsets: Coordinates, coordinates: Coordinates) -> Coordinates:
        """Move each of `coordinates` by this crop's `offsets` at it."""
        local = self.convert_to_local(coordinates)
        return coordinates + np.array([sample_image(plane, local) for plane in offsets])


def convert_to_planes(vector: ndarray) -> Coordinates:
    """An x and a y, in a shape that broadcasts over `Coordinates`."""
    return vector.astype(np.float32).reshape(2, 1, 1)


def sample_image(
    image: Image, coordinates: Coordinates, border: int = cv2.BORDER_REPLICATE
) -> Image:
    return cv2.remap(image, *coordinates, cv2.INTER_LINEAR, borderMode=border)
