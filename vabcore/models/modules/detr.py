"""DETR (Carion et al., 2020) on one image with no padding, and so with no attention masks."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from transformers import DetrForObjectDetection
from transformers.models.detr.modeling_detr import DetrFrozenBatchNorm2d

from vabcore.models.modules.common import (
    ModelWrapper,
    convolve_image,
    encode_grid_positions,
    flatten_to_tokens,
)


class ObjectDetector(ModelWrapper):
    def __init__(self, model: DetrForObjectDetection) -> None:
        super().__init__(model)
        backbone = model.model.backbone.model
        backbone.conv1.forward = partial(convolve_image, backbone.conv1)
        for layer in backbone.modules():
            if isinstance(layer, DetrFrozenBatchNorm2d):
                layer.forward = partial(_apply_batch_norm, layer)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """1 x 3 x H x W to each query's class probabilities and box (centre, width, height)."""
        detr = self.model.model
        grid = detr.input_projection(detr.backbone.model(pixels)[-1])
        memory = flatten_to_tokens(grid)
        positions = encode_grid_positions(detr.position_embedding, grid)
        for layer in detr.encoder.layers:
            memory = layer(memory, None, positions)
        query_positions = detr.query_position_embeddings.weight[None]
        state = torch.zeros_like(query_positions)
        for layer in detr.decoder.layers:
            state = layer(state, None, positions, query_positions, memory)
        state = detr.decoder.layernorm(state)
        logits, boxes = self.model.class_labels_classifier(state), self.model.bbox_predictor(state)
        return logits.softmax(-1), boxes.float().sigmoid()


def _apply_batch_norm(layer: DetrFrozenBatchNorm2d, grid: Tensor) -> Tensor:
    """One operation in place of Transformers' several, which OpenCV folds into a convolution."""
    statistics = (layer.running_mean, layer.running_var)
    return functional.batch_norm(grid, *statistics, layer.weight, layer.bias)
