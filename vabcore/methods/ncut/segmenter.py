"""The `ncut` method: the normalized cut, accelerated by cutting regions instead of pixels.

Chandran, Hebbar, Mamania and Sawa, "Improved Cut-Based Foreground Identification".
docs/papers.md lists where this departs from it, and why.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy import ndarray

from vabcore.concurrency import MAP_DELAY, Window, iterate_windows, map_in_order
from vabcore.methods import Method
from vabcore.methods.ncut.figure import Regions, compute_similarity, render_figure, select_figure
from vabcore.methods.ncut.motion_profiles import compute_motion_profiles, compute_pixel_motion
from vabcore.methods.ncut.normalized_cut import partition_recursively
from vabcore.methods.ncut.regions import run_algorithm_p
from vabcore.motion.analysis import FlowConfig, FrameAnalysis
from vabcore.motion.duplicates import select_distinct_by_area
from vabcore.propagation.segmentation import MOTION_OBJECT, Segmentation
from vabcore.settings import Clip, Preset, Settings
from vabcore.types import Image, Labels

PROXY_AREAS = {Preset.FAST: 256 * 144, Preset.BALANCED: 320 * 180, Preset.BEST: 480 * 270}
MOTION_WEIGHT = 0.5  # in an edge's weight: CIELAB units for each pixel per frame
MAX_CUT_COST = 0.5  # the recursion stops at an Ncut above this
MAX_SEGMENTS = 24


@dataclass
class NormalizedCutSegmenter:
    proxy_area: int
    flow_config: FlowConfig | None = None
    delay: int = 1 + MAP_DELAY
    history: int = 1

    def segment_shot(self, analyses: Iterator[FrameAnalysis]) -> Iterator[Segmentation]:
        return map_in_order(segment_frame, iterate_windows(analyses, 1, 1))


def segment_frame(window: Window[FrameAnalysis]) -> Segmentation:
    analysis, profiles = window.centre, _compute_profiles(window)
    features = lab = cv2.cvtColor(analysis.frame.proxy / np.float32(255), cv2.COLOR_RGB2Lab)
    if profiles is not None:  # section 3.2.1: an edge's weight has both intensity and motion
        features = np.dstack([lab, MOTION_WEIGHT * compute_pixel_motion(profiles)])
    labels = run_algorithm_p(features)  # section 3.1: at most sqrt(n) regions,
    regions = Regions.from_labels(labels, lab, profiles)
    weights = compute_similarity(regions)  # so their graph has at most n entries
    segments = partition_recursively(weights, MAX_CUT_COST, MAX_SEGMENTS)  # section 5
    mask = render_figure(select_figure(regions, segments), labels)
    draw_stages = partial(_draw_stages, labels, regions, segments)
    return Segmentation(analysis, {MOTION_OBJECT: mask}, draw_stages)


def _compute_profiles(window: Window[FrameAnalysis]) -> ndarray | None:
    """None for a single image."""
    grey = window.centre.frame.grey
    neighbours = {offset: each.frame.grey for offset in (1, -1) if (each := window.get(offset))}
    differences = {offset: cv2.absdiff(grey, each) for offset, each in neighbours.items()}
    distinct = {offset: neighbours[offset] for offset in select_distinct_by_area(differences)}
    return compute_motion_profiles(grey, distinct) if distinct else None


def _draw_stages(labels: Labels, regions: Regions, segments: ndarray) -> dict[str, Image]:
    mean_colours = cv2.cvtColor(regions.colours.astype(np.float32)[labels], cv2.COLOR_Lab2RGB)
    hues = (segments * 97 % 256).astype(np.uint8)[labels]
    return {
        "regions": cv2.convertScaleAbs(mean_colours, alpha=255),
        "saliency": cv2.convertScaleAbs(regions.saliency[labels], alpha=255),
        "segments": cv2.applyColorMap(hues, cv2.COLORMAP_TURBO),
    }


def create_method(settings: Settings, clip: Clip) -> Method:
    return Method(NormalizedCutSegmenter(PROXY_AREAS[settings.preset]))
