"""The matting network in PyTorch. `vabcore.matting.network` runs the same layers sparsely.

Here every layer is dense, and its output is zeroed outside the active cells, which is equivalent.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vabcore.matting.features import ESTIMATE_COUNT, FEATURE_COUNT


class Prediction(NamedTuple):
    class_logits: Tensor  # background, mixed or foreground, at stride 4
    is_mixed: Tensor  # the cells that the fine layers ran on, at stride 4
    alpha: Tensor  # not yet clipped


class ResidualBlocks(nn.ModuleList):
    def __init__(self, width: int, block_count: int) -> None:
        super().__init__(nn.Conv2d(width, width, 3, padding=1) for _ in range(2 * block_count))
        for layer in list(self)[1::2]:
            nn.init.zeros_(layer.weight)

    def forward(self, features: Tensor, active: Tensor) -> Tensor:
        layers, active = list(self), active.to(features.dtype)
        features = features.relu() * active
        for first, second in zip(layers[::2], layers[1::2], strict=True):
            features = (features + second(first(features).relu() * active)).relu() * active
        return features


class MattingNetwork(nn.Module):
    """A U-Net. The suffix of a layer's name is the stride of its output."""

    def __init__(self, widths: tuple[int, int, int, int], block_count: int) -> None:
        super().__init__()
        width_2, width_4, width_8, width_16 = widths
        self.embed_4 = nn.Conv2d(FEATURE_COUNT, width_4, 4, 4)
        self.down_8 = nn.Conv2d(width_4, width_8, 2, 2)
        self.down_16 = nn.Conv2d(width_8, width_16, 2, 2)
        self.encode_16 = ResidualBlocks(width_16, block_count)
        self.up_8 = nn.ConvTranspose2d(width_16, width_8, 2, 2)
        self.decode_8 = ResidualBlocks(width_8, 1)
        self.up_4 = nn.ConvTranspose2d(width_8, width_4, 2, 2)
        self.classify_4 = nn.Conv2d(width_4, 3, 1)
        self.decode_4 = ResidualBlocks(width_4, block_count)
        self.up_2 = nn.ConvTranspose2d(width_4, width_2, 2, 2)
        self.embed_2 = nn.Conv2d(FEATURE_COUNT, width_2, 2, 2)
        self.decode_2 = ResidualBlocks(width_2, block_count)
        self.output_2 = nn.Conv2d(width_2, 4 + ESTIMATE_COUNT, 1)
        nn.init.zeros_(self.output_2.weight)
        self.output_2.bias.data = torch.tensor([0] * 4 + [0.2, 0.1, 0.05])

    def forward(self, inputs: Tensor, band: Tensor, min_confidence: Tensor) -> Prediction:
        """`band` is 1 on the active cells of stride 16."""
        features_4 = self.embed_4(inputs).relu()
        features_8 = self.down_8(features_4).relu()
        features_16 = self.encode_16(self.down_16(features_8), band)
        features_8 = self.decode_8(features_8 + self.up_8(features_16), upsample(band, 2))
        features_4 = (features_4 + self.up_4(features_8)).relu()
        class_logits = self.classify_4(features_4).float()
        confidence = class_logits.softmax(1)[:, ::2].amax(1, keepdim=True)
        is_mixed = (confidence < min_confidence) * upsample(band, 4)

        features_4 = self.decode_4(features_4, is_mixed)
        features_2 = self.embed_2(inputs) + self.up_2(features_4)
        features_2 = self.decode_2(features_2, upsample(is_mixed, 2))
        offsets, gates = self.output_2(features_2).float().split([4, ESTIMATE_COUNT], 1)
        # Within each 2x2 pixels, alpha is a blend of the estimates among the inputs.
        blend = (upsample(gates, 2) * inputs[:, :ESTIMATE_COUNT]).sum(1, keepdim=True)
        return Prediction(
            class_logits, is_mixed, functional.pixel_shuffle(offsets, 2) + 0.5 + blend
        )

    def export_weights(self) -> dict[str, np.ndarray]:
        """Each layer as a matrix whose last row is the bias, with pixels in row-major order."""
        matrices = {}
        for name, layer in self.named_modules():
            if isinstance(layer, nn.Conv2d):
                weight, bias = layer.weight.permute(2, 3, 1, 0).flatten(0, 2), layer.bias
            elif isinstance(layer, nn.ConvTranspose2d):
                weight, bias = layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias.repeat(4)
            else:
                continue
            matrices[name] = torch.vstack([weight, bias]).detach().cpu().half().numpy()
        return matrices


def upsample(values: Tensor, factor: int) -> Tensor:
    batch, channels, height, width = values.shape
    cells = values.permute(0, 2, 3, 1)[:, :, None, :, None].expand(-1, -1, factor, -1, factor, -1)
    return cells.reshape(batch, height * factor, width * factor, channels).permute(0, 3, 1, 2)
