"""The training loss of the matting network."""

import torch
from torch import Tensor
from torch.nn import functional

from tools.matting.network import Prediction, upsample

PURE_TOLERANCE = 0.03  # a cell whose alpha is this close to 0 or 1 needs no fine layers


def compute_loss(prediction: Prediction, alpha: Tensor, band: Tensor) -> Tensor:
    has_foreground = functional.max_pool2d(alpha, 4) > PURE_TOLERANCE
    is_opaque = functional.max_pool2d(1 - alpha, 4) < PURE_TOLERANCE
    classes = (has_foreground.long() + is_opaque.long())[:, 0]
    class_loss = functional.cross_entropy(prediction.class_logits, classes, reduction="none")

    is_mixed = upsample(prediction.is_mixed, 4)
    error = _compute_error(prediction.alpha, alpha) * is_mixed
    gradient_loss = sum(error.diff(dim=axis).abs().mean() for axis in (2, 3))
    return (
        (error.abs() + 2.5 * error.square()).mean()
        + 0.4 * gradient_loss
        + 0.08 * (class_loss[:, None] * upsample(band, 4)).mean()
    )


def _compute_error(estimate: Tensor, alpha: Tensor) -> Tensor:
    """Overshoot is free where the truth is 0 or 1, since the result is clipped."""
    estimate = torch.where(alpha <= 0, estimate.clamp(min=0), estimate)
    return torch.where(alpha >= 1, estimate.clamp(max=1), estimate) - alpha
