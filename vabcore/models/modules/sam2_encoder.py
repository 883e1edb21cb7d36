"""SAM 2's image encoder (Hiera and its neck), without Transformers' redundant work."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from vabcore.models.modules.common import ModelWrapper, add_opencv_node, convolve_image

MAX_STRIDE = 32  # of the last stage; it divides the image's side


class ImageEncoder(ModelWrapper):
    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """B x 3 x S x S, where S is a multiple of 32, to features at strides 4, 8 and 16."""
        trunk, decoder = self.model.vision_encoder.backbone, self.model.mask_decoder
        grid = _Grid(pixels.shape[2], stride=4)
        patches = convolve_image(trunk.patch_embed.projection, pixels)
        state = patches + _compute_position_encoding(trunk, grid.side)
        state = state.permute(0, 2, 3, 1).contiguous()
        stages = []
        for index, block in enumerate(trunk.blocks):
            state, grid = _run_block(block, state, grid)
            if index in trunk.stage_ends:
                stages.append(state.permute(0, 3, 1, 2))
        fine, middle, coarse, top = stages
        top_conv, coarse_conv, middle_conv, fine_conv = self.model.vision_encoder.neck.convs
        return (
            _apply_fused_convolutions(fine_conv, decoder.conv_s0, fine),
            _apply_fused_convolutions(middle_conv, decoder.conv_s1, middle),
            coarse_conv(coarse) + functional.interpolate(top_conv(top), coarse.shape[2:]),
        )


@dataclass(frozen=True)
class _Grid:
    """Reshapes the B x side x side x width tokens of one stage.

    All shapes derive from `image_size`, which keeps the traced graph small and quick to load.
    A `window_size` of 0 is one window for the whole grid.
    """

    image_size: int
    stride: int

    @property
    def side(self) -> int:
        return self.image_size // self.stride

    def partition_windows(self, tokens: Tensor, window_size: int, width: int) -> Tensor:
        if not window_size:
            return tokens.reshape(-1, self.side * self.side, width)
        count = self._count_windows(window_size)
        if self._may_need_padding(window_size):
            padding = count * window_size - self.side
            tokens = functional.pad(tokens, (0, 0, 0, padding, 0, padding))
        windows = tokens.reshape(-1, window_size, count, window_size * width).transpose(1, 2)
        return windows.reshape(-1, window_size**2, width)

    def merge_windows(self, windows: Tensor, window_size: int, width: int) -> Tensor:
        if not window_size:
            return windows.reshape(-1, self.side, self.side, width)
        count = self._count_windows(window_size)
        rows = windows.reshape(-1, count, window_size, window_size * width).transpose(1, 2)
        tokens = rows.reshape(-1, count * window_size, count * window_size, width)
        if self._may_need_padding(window_size):
            return tokens[:, : self.side, : self.side]
        return tokens

    def pool_maximum(self, finer: Tensor, width: int) -> Tensor:
        """2 x 2 max pooling of the previous stage's tokens."""
        rows = torch.maximum(*finer.reshape(-1, 2, 2 * self.side * width).split([1, 1], 1))
        pairs = rows.reshape(-1, self.side, self.side, 2 * width)
        return torch.maximum(*pairs.split([width] * 2, -1))

    def _count_windows(self, window_size: int) -> int:
        return (self.side + window_size - 1) // window_size

    def _may_need_padding(self, window_size: int) -> bool:
        return MAX_STRIDE % (self.stride * window_size) != 0


def _compute_position_encoding(trunk: torch.nn.Module, side: int) -> Tensor:
    background = functional.interpolate(trunk.pos_embed, (side, side), mode="bicubic")
    repeat_count = side // trunk.pos_embed_window.shape[-1]
    return background + trunk.pos_embed_window.repeat(1, 1, repeat_count, repeat_count)


def _run_block(block: torch.nn.Module, state: Tensor, grid: _Grid) -> tuple[Tensor, _Grid]:
    """The first block of a stage pools its queries, and so doubles the stride."""
    layer, normalised = block.attn, block.layer_norm1(state)
    width, window_size = layer.dim_out, block.window_size
    # The model pads windows with zeros before this projection. Padding its unbiased result is
    # equivalent and cheaper: softmax cancels the keys' bias, and passes the values' bias through.
    query, key, value = functional.linear(normalised, layer.qkv.weight).split([width] * 3, -1)
    query_bias, _, value_bias = layer.qkv.bias.split([width] * 3)
    key, value = (grid.partition_windows(each, window_size, width) for each in (key, value))
    if block.query_stride:
        grid, window_size = _Grid(grid.image_size, 2 * grid.stride), window_size // 2
        state, query = (grid.pool_maximum(each, width) for each in (block.proj(normalised), query))
    query = grid.partition_windows(query + query_bias, window_size, width)
    attended = _Attention.apply(query, key, value, layer.num_attention_heads)
    state = state + layer.proj(grid.merge_windows(attended, window_size, width) + value_bias)
    return state + block.mlp(block.layer_norm2(state)), grid


class _Attention(torch.autograd.Function):
    """On B x N x C tokens. As one operator, it needs no transposed copies of the heads."""

    @staticmethod
    def forward(_: Any, query: Tensor, key: Tensor, value: Tensor, head_count: int) -> Tensor:
        tokens = (query, key, value)
        heads = (each.unflatten(-1, (head_count, -1)).transpose(1, 2) for each in tokens)
        return functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, head_count: int) -> Any:
        counts = {"q_num_heads_i": head_count, "kv_num_heads_i": head_count}
        return add_opencv_node(graph, "Attention", query, key, value, **counts)


def _apply_fused_convolutions(
    first: torch.nn.Conv2d, second: torch.nn.Conv2d, grid: Tensor
) -> Tensor:
    """Two 1x1 convolutions as one, which skips their wide intermediate tensor."""
    outer = second.weight.flatten(1)
    # With more rows than columns, OpenCV's rounding does not depend on the thread count.
    weight = (first.weight.flatten(1).T @ outer.T).T[..., None, None]
    return functional.conv2d(grid, weight, (outer * first.bias).sum(1) + second.bias)
