"""The interface of a runnable network, and the choice of its runtime."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from vabcore.models.checkpoints import Checkpoint
from vabcore.models.devices import select_device
from vabcore.models.opencv_runtime import OpenCvNetwork
from vabcore.settings import Device
from vabcore.types import Image
lazy from vabcore.models.torch_runtime import load_torch_networks

MEAN = np.array([123.675, 116.28, 103.53], np.float32)  # ImageNet's
STANDARD_DEVIATION = np.array([58.395, 57.12, 57.375], np.float32)


class Network(Protocol):
    """One of `vabcore.models.modules`, on arrays. It may be called from several threads."""

    max_batch_size: int

    def run(self, *inputs: NDArray[Any]) -> Sequence[NDArray[np.float32]]: ...


def load_networks(checkpoint: Checkpoint, device: Device) -> Mapping[str, Network]:
    device = select_device(Device(device))
    if device == Device.CPU:
        return {name: OpenCvNetwork(checkpoint, name) for name in checkpoint.graphs}
    return load_torch_networks(checkpoint, device.value)


def normalise_images(images: Sequence[Image]) -> NDArray[np.float32]:
    """uint8 RGB images of one size, as the B x 3 x H x W input of either model."""
    pixels = np.stack(images).transpose(0, 3, 1, 2).astype(np.float32, order="C")
    pixels -= MEAN[:, None, None]
    pixels /= STANDARD_DEVIATION[:, None, None]
    return pixels
