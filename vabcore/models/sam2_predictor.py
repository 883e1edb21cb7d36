"""SAM 2's four steps (Ravi et al., 2024) on square images.

The video session of Transformers keeps every frame and selects the memories itself. Here the caller
holds both, so memory use is constant and an object can be tracked in either direction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from vabcore.models.architectures import SAM2
from vabcore.models.checkpoints import open_checkpoint
from vabcore.models.networks import Network, load_networks, normalise_images
from vabcore.models.point_prompts import PointPrompt
from vabcore.settings import Device
from vabcore.types import Image, Logits, Probability

IMAGE_SIZES = (256, 320, 384, 448, 672)  # those that are tested; any multiple of 32 runs
PADDING_POINT = PointPrompt([(0, 0)], [-1])
# The single mask is unstable if its area shrinks below this fraction across this logit margin.
MIN_STABILITY, STABILITY_MARGIN = 0.98, 0.05

type Activations = NDArray[np.float32]
type ImageEmbedding = Sequence[Activations]  # at strides 4, 8 and 16


@dataclass(frozen=True)
class DecoderOutput:
    logits: Logits  # at stride 4
    predicted_iou: float
    object_score: float  # the logit that the object is in the image
    token: Activations


@dataclass(frozen=True)
class MemoryEntry:
    """An object's appearance in one image."""

    mask_features: Activations
    pointer: Activations


class Sam2Predictor:
    def __init__(self, networks: Mapping[str, Network], image_size: int) -> None:
        self.networks = networks
        self.image_size = image_size

    def encode_images(self, images: Sequence[Image]) -> list[ImageEmbedding]:
        """Encode `image_size` x `image_size` uint8 RGB. This is most of the cost."""
        encoder = self.networks["image_encoder"]
        embeddings: list[ImageEmbedding] = []
        for batch in batched(images, encoder.max_batch_size, strict=False):
            levels = encoder.run(normalise_images(batch))
            embeddings += zip(*(np.split(level, len(batch)) for level in levels), strict=True)
        return embeddings

    def predict_masks(
        self, embedding: ImageEmbedding, prompt: PointPrompt, mask: Probability | None = None
    ) -> list[DecoderOutput]:
        """The single-mask output, followed by the three multimask outputs.

        `mask` is an earlier result for the points to correct, at `image_size`.
        """
        if mask is not None:
            embedding = self._add_mask_prompt(embedding, mask)
        single, *candidates = self._decode_masks(embedding, prompt, True, mask is None)
        inner_area = np.count_nonzero(single.logits > STABILITY_MARGIN)
        if inner_area < MIN_STABILITY * np.count_nonzero(single.logits > -STABILITY_MARGIN):
            single = replace(_select_best(candidates), token=single.token)
        return [single, *candidates]

    def predict_from_memory(
        self, embedding: ImageEmbedding, anchor: MemoryEntry, recent: Sequence[MemoryEntry]
    ) -> list[DecoderOutput]:
        """Three candidate masks of a tracked object. `recent` starts with the nearest frame."""
        *detail, coarse = embedding
        memories = [anchor, *recent]
        (conditioned,) = self.networks["memory_attention"].run(
            coarse,
            np.concatenate([memory.mask_features for memory in memories]),
            np.concatenate([memory.pointer for memory in memories]),
            np.array([len(memories), *range(1, len(memories))], np.float32),
        )
        return self._decode_masks([*detail, conditioned], PADDING_POINT)[1:]

    def encode_memory(
        self, embedding: ImageEmbedding, probability: Probability, token: Activations | None = None
    ) -> MemoryEntry:
        """`token` belongs to the `DecoderOutput` that gave `probability`, if one did."""
        coarse = embedding[-1]
        mask, has_object = np.asarray(probability, np.float32)[None, None], True
        if token is None:
            prompted = self._add_mask_prompt(embedding, probability)
            outputs = self._decode_masks(prompted, PADDING_POINT, lacks_mask=False)
            best = _select_best(outputs[1:])
            token, has_object = best.token, best.object_score > 0
        mask_features, pointer = self.networks["memory_encoder"].run(
            coarse, mask, token[None], np.array([has_object], np.float32)
        )
        return MemoryEntry(mask_features, pointer)

    def _add_mask_prompt(self, embedding: ImageEmbedding, mask: Probability) -> ImageEmbedding:
        *detail, coarse = embedding
        inputs = coarse, np.asarray(mask, np.float32)[None, None]
        return [*detail, *self.networks["mask_prompt_encoder"].run(*inputs)]

    def _decode_masks(
        self,
        embedding: ImageEmbedding,
        prompt: PointPrompt,
        lacks_memory: bool = False,
        lacks_mask: bool = True,
    ) -> list[DecoderOutput]:
        prompt += PADDING_POINT  # in place of a box input
        logits, predicted_ious, tokens, object_score = self.networks["mask_decoder"].run(
            *embedding,
            (np.array(prompt.coordinates, np.float32) + 0.5) / self.image_size,
            np.array(prompt.labels, np.int64),
            np.array([lacks_memory], np.float32),
            np.array([lacks_mask], np.float32),
        )
        return [
            DecoderOutput(mask, predicted_iou.item(), object_score.item(), token)
            for mask, predicted_iou, token in zip(logits, predicted_ious, tokens, strict=True)
        ]


@cache
def load_predictor(name: str, image_size: int, device: Device) -> Sam2Predictor:
    """Cached for the process. A predictor keeps no state between calls."""
    return Sam2Predictor(load_networks(open_checkpoint(name, SAM2), device), image_size)


def _select_best(outputs: Sequence[DecoderOutput]) -> DecoderOutput:
    return max(outputs, key=lambda output: output.predicted_iou)
