"""A predictor that encodes each image once."""

import hashlib
from collections.abc import Sequence

from vabcore.models.sam2_predictor import ImageEmbedding, Sam2Predictor
from vabcore.propagation.frame_cache import CachePool
from vabcore.types import Image


class CachingPredictor(Sam2Predictor):
    """An embedding depends on no prompt, so later hints reuse it."""

    def __init__(self, predictor: Sam2Predictor, memory_budget: int) -> None:
        super().__init__(predictor.networks, predictor.image_size)
        self._pool = CachePool(memory_budget)

    def encode_images(self, images: Sequence[Image]) -> list[ImageEmbedding]:
        keys = [hashlib.sha256(image.data).digest() for image in images]
        embeddings = {key: self._pool[key] for key in keys if key in self._pool}
        missing = {k: image for k, image in zip(keys, images, strict=True) if k not in embeddings}
        for key, embedding in zip(missing, super().encode_images([*missing.values()]), strict=True):
            embeddings[key] = self._pool[key] = embedding
        return [embeddings[key] for key in keys]
