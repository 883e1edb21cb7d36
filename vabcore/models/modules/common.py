"""The base class and the tensor operations that the modules share."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel


class ModelWrapper(torch.nn.Module):
    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model


def add_opencv_node(graph: Any, operator: str, *inputs: Any, **attributes: Any) -> Any:
    """Export an operator that PyTorch's tracer would reject. It keeps its first input's rank."""
    output, input_type = graph.op(f"opencv::{operator}", *inputs, **attributes), inputs[0].type()
    return output.setType(input_type.with_sizes([None] * input_type.dim()))


def flatten_to_tokens(grid: Tensor) -> Tensor:
    """B x C x H x W to B x HW x C."""
    return grid.flatten(2).transpose(1, 2)


def convolve_image(layer: torch.nn.Conv2d, pixels: Tensor) -> Tensor:
    """A 7 x 7 convolution with a padding of 3, on blocks of pixels stacked as channels.

    OpenCV pads three channels to eight, so this takes a half to a third of the time.
    """
    stride = layer.stride[0]
    bottom, right = (3 - (side - 1) % stride for side in pixels.shape[2:])
    blocks = _stack_blocks(functional.pad(pixels, (4, right, 4, bottom)), stride)
    kernel = _stack_blocks(functional.pad(layer.weight, (1, 0, 1, 0)), stride)
    shape = (layer.out_channels, 3 * stride**2, 8 // stride, 8 // stride)  # static, for the tracer
    return functional.conv2d(blocks, kernel.reshape(shape), layer.bias)


def _stack_blocks(grid: Tensor, size: int) -> Tensor:
    """`pixel_unshuffle`, which cannot be exported for an unknown image size."""
    count, _, height, width = grid.shape
    blocks = grid.reshape(-1, height // size, size, width // size, size).permute(0, 2, 4, 1, 3)
    return blocks.reshape(count, -1, height // size, width // size)


def encode_grid_positions(encoder: torch.nn.Module, grid: Tensor) -> Tensor:
    """A Transformers sine encoding for the cells of `grid`, as 1 x HW x C in float32."""
    shape = (1, 1, *grid.shape[2:])
    return flatten_to_tokens(encoder(shape, grid.device, torch.float32))
