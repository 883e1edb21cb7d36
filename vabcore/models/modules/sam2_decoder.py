"""SAM 2's prompt encoder and mask decoder."""

import math

import torch
from torch import Tensor

from vabcore.models.modules.common import ModelWrapper


class MaskDecoder(ModelWrapper):
    def forward(
        self,
        fine: Tensor,
        middle: Tensor,
        coarse: Tensor,
        coordinates: Tensor,
        labels: Tensor,
        lacks_memory: Tensor,
        lacks_mask: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits, predicted IoUs and tokens of all four masks, and the object score.

        `coordinates` is N x 2, as fractions of the image, and `labels` is -1 for a padding point.
        The last two inputs are 1 if `coarse` is not conditioned on memories, or on a mask prompt.
        """
        model, decoder = self.model, self.model.mask_decoder
        offset = (
            lacks_memory * model.no_memory_embedding.flatten()
            + lacks_mask * model.prompt_encoder.no_mask_embed.weight.flatten()
        )
        output_tokens = (decoder.obj_score_token, decoder.iou_token, decoder.mask_tokens)
        points = self._embed_points(coordinates, labels)
        tokens, keys = decoder.transformer(
            torch.cat([*(each.weight for each in output_tokens), points])[None, None],
            coarse + offset[:, None, None],
            self._encode_dense_positions(coarse),
            attention_similarity=None,
        )
        tokens = tokens[0, 0]
        upscaled = decoder.upscale_conv1(keys.transpose(2, 3).reshape(coarse.shape)) + middle
        upscaled = decoder.activation(decoder.upscale_layer_norm(upscaled))
        upscaled = decoder.activation(decoder.upscale_conv2(upscaled) + fine)
        mask_tokens = tokens[2 : 2 + decoder.num_mask_tokens]
        kernels = [
            hypernetwork(mask_tokens[index : index + 1])
            for index, hypernetwork in enumerate(decoder.output_hypernetworks_mlps)
        ]
        logits = torch.cat(kernels) @ upscaled.reshape(fine.shape[1], -1)
        return (
            logits.unflatten(1, fine.shape[2:]),
            decoder.iou_prediction_head(tokens[1:2])[0],
            mask_tokens,
            decoder.pred_obj_score_head(tokens[:1])[0],
        )

    def _embed_points(self, coordinates: Tensor, labels: Tensor) -> Tensor:
        encoder = self.model.prompt_encoder
        table = torch.cat([encoder.not_a_point_embed.weight, encoder.point_embed.weight])
        positions = self._encode_positions(coordinates[:, :1], coordinates[:, 1:])
        return positions * (labels[:, None] >= 0) + table.index_select(0, labels + 1)

    def _encode_dense_positions(self, grid: Tensor) -> Tensor:
        side = grid.shape[2]
        centres = (torch.arange(side, device=grid.device)[:, None] + 0.5) / side
        return self._encode_positions(centres[None], centres[:, None]).permute(2, 0, 1)[None]

    def _encode_positions(self, x: Tensor, y: Tensor) -> Tensor:
        """Random Fourier features. Unlike a matrix product, these stay float32 under autocast."""
        frequencies = self.model.shared_image_embedding.positional_embedding
        angles = 2 * math.pi * ((2 * x - 1) * frequencies[0] + (2 * y - 1) * frequencies[1])
        return torch.cat([angles.sin(), angles.cos()], dim=-1)


class MaskPromptEncoder(ModelWrapper):
    def forward(self, coarse: Tensor, mask: Tensor) -> tuple[Tensor]:
        """`coarse`, conditioned on a 1 x 1 x S x S mask."""
        return (coarse + self.model.prompt_encoder.mask_embed(self.model.mask_downsample(mask)),)
