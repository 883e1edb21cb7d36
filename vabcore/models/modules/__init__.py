"""The networks as PyTorch modules, which a GPU runs and `tools/export_graphs.py` exports.

Each wraps a Transformers model, reads its weights without modifying them, and takes its sizes from
its inputs, so that one graph serves every image size.
"""

import torch

from vabcore.models.modules.detr import ObjectDetector
from vabcore.models.modules.sam2_decoder import MaskDecoder, MaskPromptEncoder
from vabcore.models.modules.sam2_encoder import ImageEncoder
from vabcore.models.modules.sam2_memory import MemoryAttention, MemoryEncoder

MODULE_CLASSES: dict[str, type[torch.nn.Module]] = {
    "image_encoder": ImageEncoder,
    "mask_decoder": MaskDecoder,
    "mask_prompt_encoder": MaskPromptEncoder,
    "memory_attention": MemoryAttention,
    "memory_encoder": MemoryEncoder,
    "object_detector": ObjectDetector,
}
