"""Suppresses flicker, by biasing each mask towards the previous one."""

import numpy as np

from vabcore.imaging.logits import convert_logits_to_mask, convert_mask_to_logits
from vabcore.imaging.masks import remove_small_components
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.motion.analysis import FlowEstimate
from vabcore.types import SoftMask

MAX_LOGIT_BIAS = 2.0  # more would lag behind fast limbs
WARP_ERROR_SIGMA = 12  # levels; the bias falls by 1/e at this warp error
# A component is noise if it is below both of these.
MAX_NOISE_AREA, MAX_NOISE_AREA_RATIO = 60, 0.03  # pixels, and the ratio to the largest component


def stabilise_mask(
    mask: SoftMask, previous: SoftMask | None, backward: FlowEstimate | None
) -> SoftMask:
    """Bias `mask` towards `previous` where the warp error is low, and remove tiny components."""
    roi = Roi.from_mask(mask > 20, 2, get_size(mask))
    if roi is None:
        return mask
    cropped = roi.crop(mask)
    if previous is not None and backward is not None:
        weight = roi.crop(np.exp(backward.warp_error * np.float32(-1 / WARP_ERROR_SIGMA)))
        warped = roi.warp_backward(previous, backward.flow)
        bias = warped * np.float32(2 * MAX_LOGIT_BIAS / 255) - MAX_LOGIT_BIAS
        cropped = convert_logits_to_mask(convert_mask_to_logits(cropped) + bias * weight)
    return roi.uncrop(remove_small_components(cropped, _get_min_area, margin=1))


def _get_min_area(largest_area: int) -> float:
    return min(MAX_NOISE_AREA, largest_area * MAX_NOISE_AREA_RATIO)
