"""The model architectures that the package has graphs for, and how a config selects one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

type ConfigValues = Mapping[str, Any]  # by dotted path in config.json


@dataclass(frozen=True)
class ModelFamily:
    title: str
    model_type: str
    model_class: str  # in Transformers
    # The values that a graph depends on, as Transformers sets them where a config has none.
    defaults: ConfigValues
    variants: Mapping[str, ConfigValues]  # each one's differences from `defaults`
    variant_network: str  # the network that has a graph for each variant
    shared_networks: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # other paths of the same values

    def get_graph_names(self, variant: str) -> dict[str, str]:
        """By network."""
        shared = {name: f"{self.model_type}-{name}" for name in self.shared_networks}
        own = f"{self.model_type}-{self.variant_network}-{variant}"
        return {self.variant_network: own, **shared}

    def find_variant(self, config: Mapping[str, Any]) -> str:
        """Raises ValueError, naming a difference from the nearest variant, if none matches."""
        if config.get("model_type") != self.model_type:
            raise ValueError(f"its type is {config.get('model_type')}, not {self.model_type}")
        values = dict(self.defaults)
        for path, value in _flatten_config(config).items():
            values[self.aliases.get(path, path)] = value
        differences = {
            variant: [
                f"{path} is {values[path]}, not {expected}"
                for path, expected in {**self.defaults, **overrides}.items()
                if values[path] != expected
            ]
            for variant, overrides in self.variants.items()
        }
        nearest = min(differences, key=lambda variant: len(differences[variant]))
        if differences[nearest]:
            raise ValueError(
                f"its architecture is none of {', '.join(self.variants)} "
                f"({differences[nearest][0]})"
            )
        return nearest


def _flatten_config(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            values |= _flatten_config(value, f"{prefix}{key}.")
        elif value is not None:
            values[prefix + key] = value
    return values


def _describe_hiera(
    width: int,
    head_count: int,
    blocks_per_stage: list[int],
    global_blocks: list[int],
    window_sizes: list[int],
    background_side: int,
) -> ConfigValues:
    widths = [width << stage for stage in range(4)]
    backbone = {
        "model_type": "sam2_hiera_det_model",
        "hidden_size": width,
        "embed_dim_per_stage": widths,
        "num_attention_heads_per_stage": [head_count << stage for stage in range(4)],
        "blocks_per_stage": blocks_per_stage,
        "global_attention_blocks": global_blocks,
        "window_size_per_stage": window_sizes,
        "window_positional_embedding_background_size": [background_side] * 2,
    }
    vision = {"backbone_config": backbone, "backbone_channel_list": widths[::-1]}
    return _flatten_config({"vision_config": vision})


_HIERA_VARIANTS = {
    "tiny": _describe_hiera(96, 1, [1, 2, 7, 2], [5, 7, 9], [8, 4, 14, 7], 7),
    "small": _describe_hiera(96, 1, [1, 2, 11, 2], [7, 10, 13], [8, 4, 14, 7], 7),
    "base-plus": _describe_hiera(112, 2, [2, 3, 16, 3], [12, 16, 20], [8, 4, 14, 7], 14),
    "large": _describe_hiera(144, 2, [2, 6, 36, 4], [23, 33, 43], [8, 4, 16, 8], 7),
}

SAM2 = ModelFamily(
    title="SAM 2",
    model_type="sam2_video",
    model_class="Sam2VideoModel",
    defaults={
        **_HIERA_VARIANTS["tiny"],
        "vision_config.backbone_config.hidden_act": "gelu",
        "vision_config.backbone_config.query_stride": [2, 2],
        "vision_config.fpn_top_down_levels": [2, 3],
        "mask_decoder_config.num_attention_heads": 8,
        "mask_decoder_config.num_hidden_layers": 2,
        "memory_attention_feed_forward_hidden_act": "relu",
        "memory_attention_num_attention_heads": 1,
        "memory_attention_num_layers": 4,
        "memory_fuser_num_layers": 2,
        "max_object_pointers_in_encoder": 16,
        "enable_temporal_pos_encoding_for_object_pointers": True,
        "sigmoid_scale_for_mem_enc": 20.0,
        "sigmoid_bias_for_mem_enc": -10.0,
    },
    variants=_HIERA_VARIANTS,
    variant_network="image_encoder",
    shared_networks=("mask_decoder", "mask_prompt_encoder", "memory_attention", "memory_encoder"),
)

DETR = ModelFamily(
    title="DETR",
    model_type="detr",
    model_class="DetrForObjectDetection",
    defaults={
        "backbone": "resnet50",
        "backbone_config.model_type": "timm_backbone",
        "backbone_config.output_stride": 32,
        "dilation": False,
        "position_embedding_type": "sine",
        "activation_function": "relu",
        "encoder_layers": 6,
        "encoder_attention_heads": 8,
        "decoder_layers": 6,
        "decoder_attention_heads": 8,
    },
    variants={"resnet-50": {}, "resnet-101": {"backbone": "resnet101"}},
    variant_network="object_detector",
    aliases={"backbone_config.backbone": "backbone"},
)
