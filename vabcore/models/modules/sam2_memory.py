"""SAM 2's memory encoder and memory attention."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

from vabcore.models.modules.common import (
    ModelWrapper,
    add_opencv_node,
    encode_grid_positions,
    flatten_to_tokens,
)


class MemoryEncoder(ModelWrapper):
    def forward(
        self, coarse: Tensor, probability: Tensor, token: Tensor, has_object: Tensor
    ) -> tuple[Tensor, Tensor]:
        """1 x HW x 64 mask features, and the pointer for a 1 x 256 `token` if `has_object` is 1."""
        model, config = self.model, self.model.config
        scaled = probability * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        mask_features, _ = model.memory_encoder(coarse, scaled)
        pointer = model.object_pointer_proj(token)
        return (
            flatten_to_tokens(mask_features),
            has_object * pointer + (1 - has_object) * model.no_object_pointer,
        )


class MemoryAttention(ModelWrapper):
    def forward(
        self, coarse: Tensor, mask_features: Tensor, pointers: Tensor, distances: Tensor
    ) -> tuple[Tensor]:
        """`coarse`, conditioned on M memories, of which the first is from a prompted frame.

        `distances` holds the number of frames to each memory.
        """
        model, attention = self.model, self.model.memory_attention
        memory_count, _, width = mask_features.shape
        # The model's last temporal encoding is the one for a prompted frame.
        temporal_encodings = model.memory_temporal_positional_encoding[:, 0].roll(1, dims=0)
        spatial_keys = (
            mask_features
            + encode_grid_positions(model.memory_encoder.position_encoding, coarse)
            + temporal_encodings[:memory_count]
        )
        max_distance = model.config.max_object_pointers_in_encoder - 1
        pointer_encodings = model.temporal_positional_encoding_projection_layer(
            get_1d_sine_pe(distances / max_distance, model.hidden_dim)
        )
        pointer_keys = pointers.unflatten(1, (-1, width)) + pointer_encodings[:, None]
        values = torch.cat([each.reshape(1, -1, width) for each in (mask_features, pointers)], 1)
        angles = _compute_rotary_angles(attention.rotary_emb.inv_freq, coarse.shape[2])
        rotation = (angles.cos(), angles.sin())

        positions = encode_grid_positions(model.vision_encoder.neck.position_encoding, coarse)
        state = flatten_to_tokens(coarse) + 0.1 * positions
        for layer in attention.layers:
            state = state + _attend_to_self(layer.self_attn, layer.layer_norm1(state), rotation)
            cross = layer.cross_attn_image
            query = _rotate(cross.q_proj(layer.layer_norm2(state)), rotation)
            keys = (_rotate(cross.k_proj(spatial_keys), rotation), cross.k_proj(pointer_keys))
            key = torch.cat([each.flatten(0, 1) for each in keys])[None]
            # Attention weights sum to 1, so the narrow values can be projected afterwards.
            attended = _SingleHeadAttention.apply(query, key, values, cross.scaling)
            state = state + cross.o_proj(cross.v_proj(attended))
            state = state + layer.linear2(layer.activation(layer.linear1(layer.layer_norm3(state))))
        return (attention.layer_norm(state).transpose(1, 2).reshape(coarse.shape),)


def _attend_to_self(
    layer: torch.nn.Module, state: Tensor, rotation: tuple[Tensor, Tensor]
) -> Tensor:
    query, key = _rotate(layer.q_proj(state), rotation), _rotate(layer.k_proj(state), rotation)
    return layer.o_proj(_SingleHeadAttention.apply(query, key, layer.v_proj(state), layer.scaling))


def _compute_rotary_angles(frequencies: Tensor, side: int) -> Tensor:
    """1 x HW x C/2: the angles for x, followed by those for y."""
    angles = torch.arange(side, device=frequencies.device)[:, None] * frequencies
    shape = (side, side, len(frequencies))
    grid = torch.cat([angles[None].expand(shape), angles[:, None].expand(shape)], dim=-1)
    return grid.flatten(0, 1)[None]


def _rotate(tokens: Tensor, rotation: tuple[Tensor, Tensor]) -> Tensor:
    """Rotary position embedding of B x HW x C tokens, in pairs of adjacent channels."""
    cosines, sines = (each.expand(tokens.shape[0], -1, -1) for each in rotation)
    return _RotaryEmbedding.apply(tokens, cosines, sines)


class _SingleHeadAttention(torch.autograd.Function):
    """Exported in a form whose rounding in OpenCV does not depend on the thread count.

    That holds for a product with no more columns than rows, so the scores are computed with a row
    for each key.
    """

    @staticmethod
    def forward(_: Any, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        heads = (each[None] for each in (query, key, value))
        return functional.scaled_dot_product_attention(*heads, scale=scale)[0]

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, scale: float) -> Any:
        transpose = partial(graph.op, "Transpose", perm_i=[0, 2, 1])
        factor = graph.op("Constant", value_t=torch.tensor(scale))
        scores = graph.op("MatMul", key, graph.op("Mul", transpose(query), factor))
        return graph.op("MatMul", graph.op("Softmax", transpose(scores), axis_i=-1), value)


class _RotaryEmbedding(torch.autograd.Function):
    """Exported as one operator."""

    @staticmethod
    def forward(_: Any, tokens: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        even, odd = tokens[..., 0::2], tokens[..., 1::2]
        pairs = (even * cosines - odd * sines, odd * cosines + even * sines)
        return torch.stack(pairs, dim=-1).flatten(2)

    @staticmethod
    def symbolic(graph: Any, tokens: Any, cosines: Any, sines: Any) -> Any:
        attributes = {"interleaved_i": 1, "num_heads_i": 1}
        return add_opencv_node(graph, "RotaryEmbedding", tokens, cosines, sines, **attributes)
