"""Object detection with DETR (Carion et al., 2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from vabcore.models.architectures import DETR
from vabcore.models.checkpoints import open_checkpoint
from vabcore.models.networks import Network, load_networks, normalise_images
from vabcore.settings import Device
from vabcore.types import Image


@dataclass(frozen=True)
class Detections:
    """One row for each of the model's 100 queries, most of which hold no object."""

    boxes: NDArray[np.float32]  # left, top, right and bottom, as fractions of the image
    probabilities: NDArray[np.float32]  # of each class; what remains of 1 is "no object"


class Detector:
    def __init__(self, networks: Mapping[str, Network], class_names: Sequence[str]) -> None:
        self._network = networks["object_detector"]
        self.class_names = class_names

    def detect_objects(self, image: Image) -> Detections:
        """`image` is uint8 RGB, and is not resized: the cost is proportional to its area."""
        probabilities, boxes = self._network.run(normalise_images([image]))
        centres, sizes = np.hsplit(boxes[0], 2)
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
        return Detections(corners.clip(0, 1), probabilities[0, :, :-1])


@cache
def load_detector(name: str, device: Device) -> Detector:
    """Cached for the process. A detector keeps no state between calls."""
    checkpoint = open_checkpoint(name, DETR)
    return Detector(load_networks(checkpoint, device), checkpoint.class_names)
