"""Encodes frames and mattes for the page."""

from collections.abc import Collection

import cv2
import numpy as np

from ffmpeg_bridge.media.colour import ColourSpace
from ffmpeg_bridge.media.conversion import SRGB_COLOUR_SPACE, convert_pixels
from vabcore import Settings
from vabcore.imaging.dtypes import convert_from_float, convert_to_display, convert_to_float
from vabcore.imaging.masks import binarize_mask
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.matting.adjustments import adjust_alpha, compute_adjustment_radius
from vabcore.matting.partition import partition_alpha
from vabcore.propagation.segmentation import ObjectId, Objects
from vabcore.types import Alpha, Image, Size

JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 92]


def encode_frame(pixels: Image, colour: ColourSpace) -> bytes:
    """As an sRGB JPEG, without the source's own alpha."""
    pixels = convert_pixels(pixels, np.dtype(np.uint8), colour, SRGB_COLOUR_SPACE)
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), JPEG_OPTIONS)[1].tobytes()


def encode_matte(alpha: Alpha) -> bytes:
    return cv2.imencode(".png", convert_to_display(alpha))[1].tobytes()


def adjust_matte(
    png: bytes, objects: Objects, settings: Settings, hidden_ids: Collection[ObjectId]
) -> bytes:
    """Apply the grow, feather and harden of `settings`, and leave out the hidden objects."""
    matte = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)
    margin = compute_adjustment_radius(settings) + 1
    if roi := Roi.from_mask(matte > 0, margin, get_size(matte)):
        alpha = adjust_alpha(convert_to_float(roi.crop(matte)), settings)
        matte = roi.uncrop(convert_from_float(alpha, matte.dtype))
    if not objects.keys().isdisjoint(hidden_ids):
        shares = partition_alpha(matte, objects, settings.feather, settings.harden)
        matte = sum((shares[key] for key in shares if key not in hidden_ids), np.zeros_like(matte))
    return encode_matte(matte)


def measure_objects(objects: Objects, frame_size: Size) -> dict[ObjectId, list[int]]:
    """Each visible object's bounding box in the frame: x, y, width and height."""
    rois = {key: Roi.from_mask(binarize_mask(mask), 0, frame_size) for key, mask in objects.items()}
    return {key: [roi.x, roi.y, roi.width, roi.height] for key, roi in rois.items() if roi}
