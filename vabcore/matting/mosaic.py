"""A mosaic of a method's stages, for diagnosing a shot."""

import cv2
import numpy as np

from vabcore.imaging.dtypes import convert_to_display, convert_to_float
from vabcore.matting.rendering import render_matte
from vabcore.propagation.segmentation import Segmentation
from vabcore.settings import Clip, Settings
from vabcore.types import Image

BACKGROUND_COLOUR = (0, 140, 70)


def render_mosaic(segmentation: Segmentation, settings: Settings, clip: Clip) -> Image:
    """The stages and the result in a 2x2 grid, at the frame's size."""
    frame = segmentation.analysis.frame
    image = np.ascontiguousarray(convert_to_display(frame.pixels, clip.linear)[..., :3])
    alpha = convert_to_float(render_matte(segmentation, settings, clip))
    result = cv2.blendLinear(image, np.full_like(image, BACKGROUND_COLOUR), alpha, 1 - alpha)
    stages = list(segmentation.draw_stages().items())[:3]
    height, width = image.shape[:2]
    tile_height, tile_width = -(-height // 2), -(-width // 2)
    mosaic = np.zeros((2 * tile_height, 2 * tile_width, 3), np.uint8)
    for index, (caption, panel) in enumerate([*stages, (f"result, frame {frame.number}", result)]):
        tile = cv2.resize(panel, (tile_width, tile_height), interpolation=cv2.INTER_AREA)
        if tile.ndim == 2:
            tile = cv2.cvtColor(tile, cv2.COLOR_GRAY2RGB)
        _draw_caption(tile, caption)
        top, left = index // 2 * tile_height, index % 2 * tile_width
        mosaic[top : top + tile_height, left : left + tile_width] = tile
    return mosaic[:height, :width].copy()


def _draw_caption(tile: Image, text: str) -> None:
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(tile.shape[0] / 500, 0.35)
    (width, height), baseline = cv2.getTextSize(text, font, scale, 1)
    tile[: height + baseline + 6, : width + 8] //= 4
    cv2.putText(tile, text, (4, height + 3), font, scale, (255, 255, 255), 1, cv2.LINE_AA)
