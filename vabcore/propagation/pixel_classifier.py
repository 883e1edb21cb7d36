"""Turns the flow tracker's features into logits, in two stages (auto-context; Tu, 2008).

Each stage is a perceptron with one hidden layer. The second also has summaries of the first's
result as features. `python -m tools.fit_tracker` fits the coefficients.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy import ndarray

from vabcore.imaging.filters import apply_box_filter
from vabcore.propagation.tracking_features import CropImage, Features, compute_context_features
from vabcore.types import Logits

COEFFICIENTS_PATH = Path(__file__).with_suffix(".json")

COLOUR_PRIOR_WEIGHT, MOTION_PRIOR_WEIGHT, DISTRACTOR_PRIOR_WEIGHT = 2, 1, 9

# For each feature's name, and for "bias" and "output", one weight for each hidden unit.
type Coefficients = Mapping[str, Sequence[float]]


class PixelClassifier:
    def __init__(self, stages: Sequence[Coefficients]) -> None:
        first, second = stages
        self._split = len(first["bias"])
        # Both stages' hidden units are computed together, in one pass over the features.
        self._weights = {
            name: np.array([*first.get(name, ()), *row], np.float32) for name, row in second.items()
        }

    def __call__(self, image: CropImage, features: Features) -> Logits:
        """Adds the second stage's features to `features`."""
        shape, first, second = image.pixels.shape[:2], slice(self._split), slice(self._split, None)
        bias = self._weights["bias"] + sum(
            self._weights[name] * feature for name, feature in features.items() if not feature.ndim
        )
        hidden = self._project({name: each for name, each in features.items() if each.ndim})
        context = compute_context_features(
            image, self._activate(hidden, bias, first).reshape(shape)
        )
        features |= context
        hidden[second] += self._project(context)
        return self._activate(hidden, bias, second).reshape(shape) + _compute_prior(features)

    def _project(self, features: Features) -> ndarray:
        weights = np.array([self._weights[name] for name in features])
        return weights.T @ np.array([feature.ravel() for feature in features.values()])

    def _activate(self, hidden: ndarray, bias: ndarray, units: slice) -> Logits:
        hidden, bias, output = hidden[units], bias[units], self._weights["output"][units]
        # max(x + bias, 0) = max(x, -bias) + bias, which saves a pass over the pixels.
        return output @ np.maximum(hidden, -bias[:, None], out=hidden) + output @ bias


@cache
def load_classifier() -> PixelClassifier:
    return PixelClassifier(json.loads(COEFFICIENTS_PATH.read_text()))


def _compute_prior(features: Features) -> Logits:
    """Terms against errors that compound, which a fit to single frames underweights.

    The anchor's own colours refill a hole, more so where they move. If the motion mask does not
    describe the object, unmatched motion on its outline is another object.
    """
    colour = apply_box_filter(features["anchor_colour"], 5)
    distractor = features["motion"] * np.clip(2 - 4 * features["motion_iou"], 0, 1)
    distractor *= np.clip(2 - 2.5 * colour, 0, 1)  # the colour is ambiguous
    distractor *= np.clip(0.8 - 2 * features["wide_mean_estimate"], 0, 1)  # on the outline
    distractor *= np.clip(1 - 2 * features["anchor_regional_label"], 0, 1)  # unmatched
    return (
        COLOUR_PRIOR_WEIGHT * np.maximum(colour - 0.4, 0)
        + MOTION_PRIOR_WEIGHT
        * np.maximum(features["trusted_motion"], 0)
        * np.clip(4 * colour, 0, 1)
        - DISTRACTOR_PRIOR_WEIGHT * distractor
    )
