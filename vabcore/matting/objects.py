"""Renders each object's matte, by solving the whole matte once and partitioning it."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from vabcore.imaging.dtypes import WHITE_LEVELS, convert_from_float, convert_to_float
from vabcore.matting.image_hints import apply_image_hints, select_image_hints
from vabcore.matting.partition import divide_alpha, partition_alpha
from vabcore.matting.rendering import apply_source_alpha, compose_cutout, render_matte
from vabcore.prompts import get_output_name, list_object_names
from vabcore.propagation.segmentation import ObjectId, Segmentation
from vabcore.settings import Clip, Settings
from vabcore.types import Alpha, Image

DEFAULT_OBJECT: ObjectId = "object-1"  # owns the matte of a frame on which the engine has no object


def render_object_mattes(
    segmentation: Segmentation, settings: Settings, clip: Clip
) -> dict[ObjectId, Alpha]:
    """The matte of each object that is visible in this frame or named by any hint.

    They sum to `render_matte` exactly. With `settings.invert`, each is then inverted.
    """
    pixels = segmentation.analysis.frame.pixels
    matte = render_matte(segmentation, replace(settings, invert=False), clip)
    mattes = {
        name: np.zeros(matte.shape, matte.dtype) for name in list_object_names(settings.hints)
    }
    for object_id, share in _partition_matte(matte, segmentation, settings).items():
        if share.any():
            mattes[get_output_name(object_id, settings.hints)] = share
    return {name: finish_object_matte(share, pixels, settings) for name, share in mattes.items()}


def finish_object_matte(share: Alpha | None, pixels: Image, settings: Settings) -> Alpha:
    """Apply `settings.invert` to an object's share of the matte, which is None if it is absent."""
    share = np.zeros(pixels.shape[:2], pixels.dtype) if share is None else share
    if not settings.invert:
        return share
    return apply_source_alpha(_recover_subject_matte(share, pixels, invert=True), pixels)


def render_object_cutout(share: Alpha, pixels: Image, settings: Settings, clip: Clip) -> Image:
    """Cut out a share of the matte that is not inverted. Other objects count as background."""
    matte = _recover_subject_matte(share, pixels, settings.invert)
    return compose_cutout(pixels, matte, settings, clip)


def _recover_subject_matte(share: Alpha, pixels: Image, invert: bool) -> Alpha:
    """Undo `apply_source_alpha`."""
    if pixels.shape[2] == 4:
        source_alpha = convert_to_float(pixels[..., 3])
        quotient = np.zeros_like(source_alpha)
        np.divide(convert_to_float(share), source_alpha, out=quotient, where=source_alpha != 0)
        share = convert_from_float(quotient, share.dtype)
    return share.dtype.type(WHITE_LEVELS[share.dtype]) - share if invert else share


def _partition_matte(
    matte: Alpha, segmentation: Segmentation, settings: Settings
) -> dict[ObjectId, Alpha]:
    """Give objects the parts that image hints assign to them, and split the rest by their masks."""
    frame, masks = segmentation.analysis.frame, dict(segmentation.objects)
    hints = select_image_hints(settings.hints, frame.number)
    if not any(hint.object for hint in hints):
        masks = masks or {DEFAULT_OBJECT: segmentation.mask}
        return partition_alpha(matte, masks, settings.feather, settings.harden)

    hinted = apply_image_hints(np.zeros(matte.shape, np.float32), hints, segmentation)
    remainder, shares = matte, {}
    for key, part in hinted.assigned.items():
        part = apply_source_alpha(convert_from_float(part, matte.dtype), frame.pixels)
        shares[key] = np.minimum(part, remainder)
        remainder = remainder - shares[key]

    def add_shares(alpha: Alpha, excluded_ids: Container[ObjectId], fallback_id: ObjectId) -> None:
        candidates = {key: masks[key] for key in masks if key not in excluded_ids}
        candidates = candidates or {fallback_id: segmentation.mask}
        parts = partition_alpha(alpha, candidates, settings.feather, settings.harden)
        shares.update({key: shares.get(key, 0) + part for key, part in parts.items()})

    is_adjusted = settings.grow or settings.feather or settings.harden  # so no mask is exact
    exact_ids = set() if is_adjusted else hinted.exact_ids
    for key, is_erased in hinted.erased.items():
        add_shares(remainder * is_erased, {key, *exact_ids}, key)
        remainder = remainder * ~is_erased
    add_shares(remainder, exact_ids, next(iter(shares)))
    return dict(zip(shares, divide_alpha(matte, shares.values()), strict=True))
