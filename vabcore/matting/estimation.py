"""One frame's alpha at the working size: the network's in a band, and the mask's elsewhere."""

from typing import NamedTuple

import cv2
import numpy as np

from vabcore.concurrency import Window
from vabcore.imaging.masks import binarize_mask
from vabcore.matting.cells import CELL_SIZE, COARSE_STRIDE, Cells
from vabcore.matting.clean_plate import compute_plate, select_plate_sources
from vabcore.matting.colour_models import ColourSamples
from vabcore.matting.config import MattingConfig
from vabcore.matting.features import compute_features
from vabcore.matting.haze import remove_haze
from vabcore.matting.keying import KEY_SIZE, blend_keys
from vabcore.matting.mask_repair import repair_mask
from vabcore.matting.network import BACKGROUND, FOREGROUND, MIXED, load_network
from vabcore.matting.working_frame import WorkingFrame
from vabcore.types import Alpha, BinaryMask, FeatureMap, Image, Labels, SoftMask

MAX_DOUBTFUL_LEVEL = 230  # of the mask; a gap that it has filled often shows as a lower level
BAND_UNIT = COARSE_STRIDE // 2
PURE_BLOCKS = np.indices((2, CELL_SIZE, CELL_SIZE), np.float32)[0]


class AlphaEstimate(NamedTuple):
    """Its grids have an element for each cell, up to the next multiple of `COARSE_STRIDE`."""

    classes: Image
    blocks: Alpha  # N x 4 x 4: the mixed cells' alpha, then a transparent and an opaque cell
    block_indices: Labels  # a grid
    detail_models: FeatureMap  # a grid: a key, then the derivative of alpha by each colour's level

    def get_blocks(self, cells: Cells) -> Alpha:
        return self.blocks.take(self.block_indices[*cells.T], axis=0)


def estimate_alpha(window: Window[WorkingFrame], config: MattingConfig) -> AlphaEstimate:
    frame = window.centre
    width, height = frame.size
    padding = (0, -height % COARSE_STRIDE, 0, -width % COARSE_STRIDE)
    sources = select_plate_sources(window, config.plate_offsets)
    mask, false_background = repair_mask(frame, sources)
    mask = cv2.copyMakeBorder(mask, *padding, cv2.BORDER_REPLICATE)
    classes = binarize_mask(mask[::CELL_SIZE, ::CELL_SIZE]) * np.uint8(FOREGROUND)
    band = np.argwhere(find_band(mask, config.band_radius))
    samples = ColourSamples(frame.image, mask, band)
    cells, models = samples.cells, samples.fit_to_mask()
    plate = compute_plate(frame, sources, band)
    if false_background is not None:
        corners = np.minimum(cells * CELL_SIZE, (height - 1, width - 1))
        plate[false_background[*corners.T] > 0] = 0
    features = compute_features(samples, models, plate)
    network = load_network()
    predict = network.predict_symmetric_alpha if config.is_symmetric else network.predict_alpha
    prediction = predict(features, band, config.min_confidence)
    classes[*cells.T] = prediction.classes
    _remove_islands(classes, mask)
    is_mixed = classes[*cells.T] == MIXED
    mixed_cells, blocks = cells[is_mixed], prediction.alpha[is_mixed[prediction.classes == MIXED]]
    pure_models = samples.fit_to_pure_cells(cv2.convertScaleAbs(classes, alpha=255 / FOREGROUND))
    keys = blend_keys(frame.image, mixed_cells, pure_models[is_mixed], blocks)
    remove_haze(blocks, cells, features, is_mixed)
    block_indices = np.add(classes == FOREGROUND, len(mixed_cells), dtype=np.int32)
    block_indices[*mixed_cells.T] = np.arange(len(mixed_cells))
    detail_models = np.zeros((*classes.shape, KEY_SIZE + 3), np.float32)
    detail_models[*mixed_cells.T, :KEY_SIZE] = keys
    detail_models[*cells.T, KEY_SIZE:] = models[:, :3]
    return AlphaEstimate(classes, np.vstack([blocks, PURE_BLOCKS]), block_indices, detail_models)


def _remove_islands(classes: Image, mask: SoftMask) -> None:
    """Clear the holes and islands in `classes` of which `mask` has no trace, in place."""
    levels = cv2.resize(mask, classes.shape[::-1], interpolation=cv2.INTER_AREA)
    for pure_class, is_supported in (
        (FOREGROUND, levels <= MAX_DOUBTFUL_LEVEL),
        (BACKGROUND, levels > 0),
    ):
        count, labels = cv2.connectedComponents((classes != pure_class).view(np.uint8))
        is_island = np.bincount(labels[is_supported], minlength=count) == 0
        classes[is_island.take(labels)] = pure_class


def find_band(mask: SoftMask, radius: int) -> BinaryMask:
    """The coarse cells that have foreground, and doubt, within `radius` times `BAND_UNIT`."""
    window = np.ones((2 + 2 * radius,) * 2, np.uint8)
    sides = []
    for reduce, spread in ((np.maximum, cv2.dilate), (np.minimum, cv2.erode)):
        rows = reduce.reduce(mask.reshape(-1, BAND_UNIT, mask.shape[1]), axis=1)
        blocks = spread(rows, np.ones((1, BAND_UNIT), np.uint8), anchor=(0, 0))[:, ::BAND_UNIT]
        sides.append(spread(blocks, window, anchor=(radius, radius))[::2, ::2])
    return binarize_mask(sides[0]) & (sides[1] <= MAX_DOUBTFUL_LEVEL)
