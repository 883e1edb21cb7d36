"""A clean plate of the background behind the subject, assembled from other frames."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy import ndarray

from vabcore.concurrency import Window
from vabcore.imaging.roi import Roi
from vabcore.kernels import kernel
from vabcore.motion.analysis import FrameAnalysis
from vabcore.motion.camera import apply_gain
from vabcore.motion.flow import compose_flows
from vabcore.types import MASK_THRESHOLD, FeatureMap, Flow, Image, Probability

BLACK_OFFSET = 8  # added to both colours, so that the ratio of two blacks is not noise


@dataclass(frozen=True)
class PlateDifference:
    """The difference between an image and its clean plate, in levels."""

    validity: FeatureMap  # from 0, where no frame shows the background, to 1
    min_distance: FeatureMap  # to the most similar frame, which tolerates leaves and parallax
    chroma_distance: FeatureMap  # after matching brightness, so that a shadow has none
    brightness_ratio: FeatureMap


class BackgroundPlate:
    """One frame's background, and the camera's motion from it. It holds no `FrameAnalysis`."""

    def __init__(self, analysis: FrameAnalysis, probability: Probability) -> None:
        background = np.square(np.square(1 - cv2.dilate(probability, None)))
        confidence = cv2.resize(cv2.convertScaleAbs(background, alpha=255), analysis.proxy_size)
        # The fourth channel is the confidence that the pixel is background.
        self.image = cv2.insertChannel(confidence, analysis.proxy_rgba.copy(), 3)
        # By frame offset: the camera's flow to that frame, and the gain that matches its exposure.
        self.alignments = {
            offset: (estimate.camera_mesh, estimate.gain)
            for offset, estimate in ((1, analysis.forward), (-1, analysis.backward))
            if estimate
        }


def align_plates(
    plates: Window[BackgroundPlate], offsets: tuple[int, ...], roi: Roi
) -> list[Image]:
    """The plates at these frame offsets, warped by the camera's flow onto the centre's `roi`."""
    aligned = []
    for offset in offsets:
        if plate := plates.get(offset):
            flow, gain = _get_alignment(plates.items, plates.index, offset)
            warped = roi.warp_backward(plate.image, flow, cv2.BORDER_CONSTANT)
            aligned.append(apply_gain(warped, gain))
    return aligned


def _get_alignment(
    plates: tuple[BackgroundPlate, ...], start: int, offset: int
) -> tuple[Flow, float]:
    """Composed from two halves, which earlier frames have usually memoised already."""
    alignments = plates[start].alignments
    if offset not in alignments:
        half = int(offset / 2)
        first, first_gain = _get_alignment(plates, start, half)
        second, second_gain = _get_alignment(plates, start + half, offset - half)
        alignments[offset] = compose_flows(first, second), first_gain * second_gain
    return alignments[offset]


def compute_plate_difference(image: Image, aligned_plates: list[Image]) -> PlateDifference:
    result = np.zeros((4, *image.shape[:2]), np.float32)
    plates = np.array(aligned_plates, np.uint8).reshape(-1, *image.shape)
    _compare_with_plates(np.ascontiguousarray(image), plates, result)
    return PlateDifference(*result)


@kernel(fastmath=True)
def _compare_with_plates(image: ndarray, plates: ndarray, result: ndarray) -> None:
    f32 = np.float32
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            r, g, b = f32(image[y, x, 0]), f32(image[y, x, 1]), f32(image[y, x, 2])
            red = green = blue = total = f32(1e-3)
            min_distance = f32(255)
            for n in range(plates.shape[0]):
                weight = f32(plates[n, y, x, 3])
                if weight < MASK_THRESHOLD + 1:
                    continue
                r2, g2 = f32(plates[n, y, x, 0]), f32(plates[n, y, x, 1])
                b2 = f32(plates[n, y, x, 2])
                min_distance = min(min_distance, max(abs(r - r2), max(abs(g - g2), abs(b - b2))))
                red, green, blue = red + weight * r2, green + weight * g2, blue + weight * b2
                total += weight
            offset, scale = f32(BLACK_OFFSET), f32(1) / total
            red, green, blue = red * scale + offset, green * scale + offset, blue * scale + offset
            r, g, b = r + offset, g + offset, b + offset
            ratio = (r * red + g * green + b * blue) / (red * red + green * green + blue * blue)
            result[0, y, x] = min(total / f32(255), f32(1))
            result[1, y, x] = min_distance
            result[2, y, x] = max(
                abs(r - ratio * red), max(abs(g - ratio * green), abs(b - ratio * blue))
            )
            result[3, y, x] = ratio
