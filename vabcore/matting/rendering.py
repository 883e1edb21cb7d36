"""Renders a segmentation as a full-size matte or cut-out."""

import cv2
import numpy as np

from vabcore.imaging.compositing import premultiply_alpha
from vabcore.imaging.dtypes import (
    WHITE_LEVELS,
    convert_from_float,
    convert_to_float,
)
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.matting.adjustments import adjust_alpha, compute_adjustment_radius
from vabcore.matting.background_blur import composite_over_blur
from vabcore.matting.despill import remove_spill
from vabcore.matting.foreground_colour import estimate_foreground_colour
from vabcore.matting.image_hints import apply_image_hints, select_image_hints
from vabcore.matting.point_hints import apply_point_hints, contradicts_point
from vabcore.matting.solver import attach_alpha_solvers
from vabcore.matting.transparent_pixels import clear_transparent_pixels
from vabcore.prompts import Point
from vabcore.propagation.segmentation import Segmentation
from vabcore.settings import Clip, Settings
from vabcore.types import Alpha, Image


def render_matte(segmentation: Segmentation, settings: Settings, clip: Clip) -> Alpha:
    matte = _render_subject_matte(segmentation, settings, clip)
    return apply_source_alpha(matte, segmentation.analysis.frame.pixels)


def render_cutout(segmentation: Segmentation, settings: Settings, clip: Clip) -> Image:
    matte = _render_subject_matte(segmentation, settings, clip)
    return compose_cutout(segmentation.analysis.frame.pixels, matte, settings, clip)


def compose_cutout(pixels: Image, matte: Alpha, settings: Settings, clip: Clip) -> Image:
    """Cut out any `matte`, such as one object's. It does not yet include the source's alpha."""
    has_alpha = pixels.shape[2] == 4
    rgba = pixels.copy() if has_alpha else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    cv2.insertChannel(matte, rgba, 3)
    if settings.clean_colour or settings.blur_background:
        estimate_foreground_colour(rgba)
    if settings.despill:
        remove_spill(rgba, pixels, clip.linear)
    if has_alpha:
        matte = apply_source_alpha(matte, pixels)
        cv2.insertChannel(matte, rgba, 3)
    if settings.blur_background:
        rgba = composite_over_blur(rgba, pixels, settings.blur_background)
        if clip.keep_matte_channel:
            cv2.insertChannel(matte, rgba, 3)
        return rgba
    if settings.clean_colour and clip.clear_transparent and not settings.premultiply:
        clear_transparent_pixels(rgba, matte)
    return premultiply_alpha(rgba) if settings.premultiply else rgba


def apply_source_alpha(matte: Alpha, pixels: Image) -> Alpha:
    if pixels.shape[2] == 3:
        return matte
    product = convert_to_float(matte) * convert_to_float(pixels[..., 3])
    return convert_from_float(product, matte.dtype)


def _render_subject_matte(segmentation: Segmentation, settings: Settings, clip: Clip) -> Alpha:
    frame = segmentation.analysis.frame
    if segmentation.solve_alpha is None:  # a frame on its own is a shot of one frame
        (segmentation,) = attach_alpha_solvers([segmentation], settings, clip)
    assert segmentation.solve_alpha is not None
    solution = segmentation.solve_alpha(compute_adjustment_radius(settings))
    roi, alpha = solution or (Roi(0, 0, 1, 1, get_size(frame.pixels)), np.zeros((1, 1), np.float32))
    points = [h for h in settings.hints if isinstance(h, Point) and h.frame == frame.number]
    if any(contradicts_point(roi, alpha, each) for each in points):
        alpha = apply_point_hints(roi.uncrop(alpha), segmentation.mask, points)
        roi = Roi.from_size(roi.image_size)
    if hints := select_image_hints(settings.hints, frame.number):
        alpha = apply_image_hints(roi.uncrop(alpha), hints, segmentation).total
        roi = Roi.from_size(roi.image_size)
    matte = roi.uncrop(convert_from_float(adjust_alpha(alpha, settings), frame.pixels.dtype))
    return matte.dtype.type(WHITE_LEVELS[matte.dtype]) - matte if settings.invert else matte
