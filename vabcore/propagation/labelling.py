"""Splits a motion mask into objects, whose names last through crossings, occlusions and returns."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.histograms import (
    compare_histograms,
    compute_colour_bins,
    compute_histogram,
    smooth_histogram,
)
from vabcore.imaging.masks import (
    binarize_mask,
    compute_area,
    convert_to_soft_mask,
    find_connected_components,
    merge_masks,
)
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.motion.analysis import FrameAnalysis
from vabcore.propagation.ownership import Layer, split_mask
from vabcore.propagation.segmentation import ObjectId, Segmentation, partition_mask
from vabcore.propagation.tracking_crop import TrackingCrop
from vabcore.propagation.tracking_features import CropImage, compute_colour_tables
from vabcore.types import BinaryMask, Image, Labels, SoftMask

MAX_GAP = 1  # dilations that join the parts of a component
MIN_AREA_FRACTION = 0.001  # of the frame; a smaller component belongs to the nearest object
MAX_OBJECTS = 16  # in a shot; the components of any more belong to the nearest object
MIN_OVERLAP = 0.2  # of a component and an object's predicted mask, relative to the smaller
MIN_COLOUR_SIMILARITY = 0.5  # of a component to the hidden object that it is taken for
COLOUR_DECAY = 0.9
# Two components are separate objects if their gap exceeds this fraction of the larger one's
# diameter, multiplied by the ratio of their diameters.
MIN_GAP_RATIO = 0.25

type _Parts = dict[ObjectId, list[BinaryMask]]  # each visible object's regions, the main one first


def label_objects(segmentations: Iterator[Segmentation]) -> Iterator[Segmentation]:
    """Name one shot's objects `object-1`, `object-2` and so on, with no delay.

    Each result's masks sum to its input's mask. The analyses must have flows.
    """
    labeller = _Labeller()
    for segmentation in segmentations:
        objects = labeller.label_frame(segmentation.analysis, segmentation.mask)
        yield replace(segmentation, objects=objects)


class _Labeller:
    def __init__(self) -> None:
        self._layers: dict[ObjectId, Layer] = {}
        self._histograms: dict[ObjectId, ndarray] = {}
        self._last_key = "object-1"  # owns a mask that is too faint or too small to have components

    def label_frame(self, analysis: FrameAnalysis, mask: SoftMask) -> dict[ObjectId, SoftMask]:
        image, min_area = analysis.frame.proxy, MIN_AREA_FRACTION * mask.size
        bins = compute_colour_bins(image)
        for layer in self._layers.values():
            layer.predict(image)
        components = find_connected_components(binarize_mask(mask), MAX_GAP, min_area)
        parts, unclaimed = self._assign_components(analysis, components, bins)
        for component in sorted(unclaimed, key=compute_area, reverse=True):
            if key := self._identify_component(component, bins, parts):
                parts[key] = [component]
                self._layers[key] = Layer(image, convert_to_soft_mask(component))
                self._histograms.setdefault(key, _count_colours(bins, component))
        estimates = {}
        for key, layer in self._layers.items():
            estimate = merge_masks(map(convert_to_soft_mask, parts.get(key, ())), get_size(mask))
            layer.update(image, estimate)
            if key in parts:
                estimates[key] = estimate
            if key in parts and not layer.overlap:
                histogram = _count_colours(bins, parts[key][0])
                self._histograms[key] = self._histograms[key] * COLOUR_DECAY + histogram
        self._last_key = next(iter(estimates), self._last_key)
        return partition_mask(mask, estimates or {self._last_key: mask}) if mask.any() else {}

    def _assign_components(
        self, analysis: FrameAnalysis, components: list[BinaryMask], bins: Labels
    ) -> tuple[_Parts, list[BinaryMask]]:
        """The parts of the objects that are expected in `components`, and the rest."""
        whole_frame = Roi.from_size(analysis.proxy_size)
        warped = {
            key: binarize_mask(whole_frame.warp_backward(layer.visible.mask, analysis.get_flow(-1)))
            for key, layer in self._layers.items()
            if layer.visible
        }
        parts: _Parts = {}
        unclaimed = []
        for component in components:
            keys = [
                key
                for key in self._layers
                if self._is_expected(key, component, bins, warped.get(key))
            ]
            shares = dict.fromkeys(keys, component)
            if len(keys) > 1:
                shares = self._split_component(analysis.frame.proxy, component, keys)
            elif not keys or (keys[0] in parts and _is_separate(component, parts[keys[0]])):
                unclaimed.append(component)
                continue
            for key, share in shares.items():
                parts.setdefault(key, []).append(share)
        return parts, unclaimed

    def _is_expected(
        self, key: ObjectId, component: BinaryMask, bins: Labels, warped: BinaryMask | None
    ) -> bool:
        """Whether the object is predicted to be in `component`, even if it is occluded there."""
        layer = self._layers[key]
        overlap = layer.shape.compute_coverage(component, layer.offset) * layer.shape.area
        if warped is not None:
            overlap = max(overlap, compute_area(warped & component))
        return overlap > MIN_OVERLAP * min(compute_area(component), layer.shape.area) and (
            warped is not None
            or layer.depth > 0
            or self._compare_colours(key, bins, component) > MIN_COLOUR_SIMILARITY
        )

    def _split_component(
        self, image: Image, component: BinaryMask, keys: list[ObjectId]
    ) -> dict[ObjectId, BinaryMask]:
        crop = TrackingCrop(np.argwhere(component)[:, ::-1], get_size(component))
        tables = compute_colour_tables(np.array([self._histograms[key] for key in keys]))
        shares = split_mask(
            CropImage(crop, image),
            convert_to_soft_mask(component),
            {key: self._layers[key] for key in keys},
            dict(zip(keys, tables, strict=True)),
        )
        return {key: binarize_mask(share) for key, share in shares.items() if share.any()}

    def _identify_component(
        self, component: BinaryMask, bins: Labels, parts: _Parts
    ) -> ObjectId | None:
        """A hidden object's name or a new one, or None for a fragment of a visible object."""
        hidden = {
            key: self._compare_colours(key, bins, component)
            for key in self._histograms
            if key not in parts
        }
        if hidden and max(hidden.values()) > MIN_COLOUR_SIMILARITY:
            return max(hidden, key=hidden.__getitem__)
        count = len(self._histograms)
        if count < MAX_OBJECTS and all(_is_separate(component, each) for each in parts.values()):
            return f"object-{count + 1}"
        return None

    def _compare_colours(self, key: ObjectId, bins: Labels, component: BinaryMask) -> float:
        return compare_histograms(self._histograms[key], _count_colours(bins, component))


def _count_colours(bins: Labels, mask: BinaryMask) -> ndarray:
    return smooth_histogram(compute_histogram(bins[mask]))


def _is_separate(component: BinaryMask, parts: list[BinaryMask]) -> bool:
    main = np.logical_or.reduce(parts)
    gap = cv2.distanceTransform((~main).view(np.uint8), cv2.DIST_L2, 3)[component].min()
    smaller, larger = sorted(map(compute_area, (component, main)))
    return bool(gap > MIN_GAP_RATIO * larger / np.sqrt(smaller))
