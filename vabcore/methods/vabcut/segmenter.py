"""The `vabcut` method: GrabCut with motion as a fourth channel.

Poullot and Satoh, "VabCut: A Video Extension of GrabCut for Unsupervised Video Foreground Object
Segmentation", 2014. docs/papers.md lists where this departs from it, and why.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import cv2
import numpy as np

from vabcore.concurrency import MAP_DELAY, Window, iterate_windows, map_in_order
from vabcore.errors import VabError
from vabcore.imaging.filters import compute_colour_distance
from vabcore.methods import Method
from vabcore.methods.vabcut.boxes import Rect, find_boxes, threshold_m_layer
from vabcore.methods.vabcut.grabcut import run_grabcut
from vabcore.methods.vabcut.mixtures import MixtureFitter
from vabcore.methods.vabcut.motion_layer import (
    FIVE_FRAME_OFFSETS,
    MAX_OFFSET,
    THREE_FRAME_OFFSETS,
    AlignedFrame,
    FrameFeatures,
    align_neighbours,
    compute_flow_distance,
    compute_m_layer,
)
from vabcore.motion.analysis import FlowConfig, FrameAnalysis
from vabcore.propagation.segmentation import MOTION_OBJECT, Segmentation
from vabcore.settings import Clip, Preset, Settings, Variant
from vabcore.types import FeatureMap, Image

PROXY_AREAS = {Preset.FAST: 368 * 207, Preset.BALANCED: 512 * 288, Preset.BEST: 768 * 432}


@dataclass(frozen=True)
class VariantConfig:
    """A column of Table 1."""

    offsets: tuple[int, ...]
    fitter: MixtureFitter
    compute_distance: Callable[[Image, Image], FeatureMap] = compute_colour_distance
    use_m_channel: bool = True


VARIANTS = {
    Variant.EM_5F: VariantConfig(FIVE_FRAME_OFFSETS, MixtureFitter(use_em=True)),
    Variant.KM_5F: VariantConfig(FIVE_FRAME_OFFSETS, MixtureFitter(use_em=False)),
    Variant.KM_3F: VariantConfig(THREE_FRAME_OFFSETS, MixtureFitter(use_em=False)),
    Variant.KM_FLOW: VariantConfig((-1, 1), MixtureFitter(use_em=False), compute_flow_distance),
    Variant.GRABCUT_3F: VariantConfig(
        THREE_FRAME_OFFSETS, MixtureFitter(use_em=False, component_counts=[5]), use_m_channel=False
    ),
}


@dataclass
class VabCutSegmenter:
    config: VariantConfig
    proxy_area: int
    flow_config: FlowConfig | None = None
    delay: int = MAX_OFFSET + 2 * MAP_DELAY
    history: int = MAX_OFFSET

    def segment_shot(self, analyses: Iterator[FrameAnalysis]) -> Iterator[Segmentation]:
        features = map_in_order(FrameFeatures.from_analysis, analyses)
        return map_in_order(self.segment_frame, iterate_windows(features, MAX_OFFSET, MAX_OFFSET))

    def segment_frame(self, window: Window[FrameFeatures]) -> Segmentation:
        centre, config = window.centre, self.config
        frame = centre.analysis.frame
        neighbours = align_neighbours(window, config.offsets)  # section 3.1
        m_layer = compute_m_layer(centre.blurred, neighbours, config.compute_distance)  # 3.2
        moving = threshold_m_layer(m_layer, frame.grey)  # section 3.3
        boxes = find_boxes(moving, m_layer)
        z = np.dstack([frame.proxy, m_layer]) if config.use_m_channel else frame.proxy  # equation 2
        mask = np.zeros_like(m_layer)
        for box in boxes:
            mask[run_grabcut(z, box, moving, config.fitter)] = 255
        draw_stages = partial(_draw_figure_5, frame.proxy, neighbours[:1], m_layer, boxes)
        return Segmentation(centre.analysis, {MOTION_OBJECT: mask}, draw_stages)


def _draw_figure_5(
    image: Image, neighbours: list[AlignedFrame], m_layer: FeatureMap, boxes: list[Rect]
) -> dict[str, Image]:
    blended, boxed = image, image.copy()
    for neighbour in neighbours:
        blended = cv2.addWeighted(image, 0.5, neighbour.image * neighbour.valid[..., None], 0.5, 0)
    motion = image // 3
    motion[..., 0] = cv2.addWeighted(image[..., 0], 1 / 3, m_layer, 4, 0)
    for box in boxes:
        cv2.rectangle(boxed, box.super_box, (0, 128, 255), 2)
        cv2.rectangle(boxed, box, (255, 255, 0), 2)
    return {"aligned frames": blended, "M-layer": motion, "boxes and super boxes": boxed}


def create_method(settings: Settings, clip: Clip) -> Method:
    if not find_spec("maxflow"):
        raise VabError(
            "--method vabcut needs PyMaxflow, which builds with a C++ compiler. "
            'In a clone of VabCut, install it with: pip install ".[graphcut]"'
        )
    config = VARIANTS[settings.variant or Variant.EM_5F]
    return Method(VabCutSegmenter(config, PROXY_AREAS[settings.preset]))
