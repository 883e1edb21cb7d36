"""Reads masks and scribbles from images as paint programs and labelling tools save them.

Levels in this module are fractions of the white level.
"""

from pathlib import Path

import cv2
import numpy as np

from ffmpeg_bridge.readers.images import read_image
from vabcore import Mask, Scribble, VabError
from vabcore.imaging.dtypes import WHITE_LEVELS, convert_from_float, convert_to_float
from vabcore.settings import MAX_SIDE
from vabcore.types import Alpha, FeatureMap, Image, Size

LOSSY_SUFFIXES = (".jpg", ".jpeg")
BLACK_TOLERANCE = 0.02  # levels this close to 0 are black, and this close to 1 are white
MIN_CHROMA = 0.12  # a pixel is coloured if its channels differ by more
MAX_STRAY_PIXELS = 16  # this many transparent pixels are an accident, not a shape
MAX_MARGIN_AREA = 0.1  # of a transparent margin or hole in an otherwise opaque mask
MIN_TONE_AREA = 0.02  # a tone is present if it covers this fraction of the visible pixels
MAX_BACKGROUND_LEVEL = 0.2  # of an off-black background, such as limited range's 16 of 255
MAX_LABEL_COUNT = 8  # distinct levels in an image without anti-aliasing
MAX_CLASS_INDEX = 20  # a flat level up to this integer value may be a class index
JPEG_RINGING = 0.25  # the amplitude of JPEG noise beside a sharp edge
JPEG_NOISE = 0.04  # the amplitude of JPEG noise elsewhere
# Mid-grey pixels for each pixel of the contour: a hard edge has no anti-aliasing.
MAX_HARD_EDGE_WIDTH, MAX_SHARP_EDGE_WIDTH = 0.05, 2


def read_hint_image(kind: str, frame: int, path: Path) -> Mask | Scribble:
    """Read the image at `path` as a hint of `kind`, which is "mask" or "scribble"."""
    try:
        pixels = read_image(path).pixels
        if kind == "scribble":
            return Scribble(frame, _extract_scribble(pixels, path), str(path))
        return Mask(frame, _extract_mask(pixels, path), str(path))
    except VabError as error:  # its message starts with the path
        raise VabError(f"--{kind} {frame}:{error}") from None


def draw_stroke(size: Size, points: list[list[float]], radius: float, is_kept: bool) -> Image:
    """Return a scribble's pixels. Only the pages of memory that it paints are allocated."""
    pixels = np.zeros((*size[::-1], 2), np.uint8)
    path = np.clip([points[0], *points], -2 * MAX_SIDE, 2 * MAX_SIDE).astype(np.int32)
    thickness = max(round(2 * radius), 1)
    return cv2.polylines(pixels, [path], False, (255 * is_kept, 255), thickness)


def _extract_scribble(pixels: Image, path: Path) -> Image:
    alpha = _to_levels(pixels[..., -1])
    is_painted = alpha > alpha.max() / 2
    if pixels.shape[2] < 4 or np.count_nonzero(~is_painted) <= MAX_STRAY_PIXELS:
        raise VabError(
            f"{path} has no transparent pixels; paint on an empty layer and save it with alpha, "
            "or pass it as --mask."
        )
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY)
    paint = _to_levels(grey)[is_painted]
    # With both a lighter and a darker colour, such as green and red, the lighter one keeps.
    if paint.size and (
        0.2 < paint.min() <= paint.max() < 0.5 or 0.5 <= paint.min() <= paint.max() < 0.7
    ):
        raise VabError(f"{path} has neither white paint, which keeps, nor black, which drops.")
    if 0 < alpha.max() < 0.5:  # a translucent layer, which would count as unpainted
        alpha /= alpha.max()
    return np.dstack([grey, convert_from_float(alpha, pixels.dtype)])


def _extract_mask(pixels: Image, path: Path) -> Alpha:
    rgb = _to_levels(pixels[..., :3])
    if pixels.shape[2] == 4 and pixels[..., 3].min() < WHITE_LEVELS[pixels.dtype]:
        alpha = _to_levels(pixels[..., 3])
        if not alpha.any():
            return _extract_empty_mask(rgb, path).astype(pixels.dtype)
        is_visible = alpha > alpha.max() / 2
        if _is_mask_in_alpha(rgb[is_visible], alpha, path):
            return convert_from_float(_normalise_alpha(alpha, rgb[is_visible], path), pixels.dtype)
        rgb[~is_visible] = 0
    step = 1 / 255 if pixels.dtype.kind == "f" else 1 / WHITE_LEVELS[pixels.dtype]
    if path.suffix.lower() in LOSSY_SUFFIXES:
        mask = _remove_jpeg_noise(_normalise_colour(rgb, JPEG_NOISE, path), _is_coloured(rgb))
    elif _is_label_image(rgb, step, path):
        mask = rgb.any(axis=2).astype(np.float32)
    else:
        mask = _normalise_colour(rgb, 0, path)
    return convert_from_float(np.clip(mask, 0, 1), pixels.dtype)


def _extract_empty_mask(rgb: Image, path: Path) -> FeatureMap:
    if _is_black_and_white(rgb.reshape(-1, 3)):
        raise VabError(
            f"{path} is fully transparent, which hides its black and white; save it without alpha."
        )
    return np.zeros(rgb.shape[:2])


def _is_mask_in_alpha(visible_rgb: Image, alpha: FeatureMap, path: Path) -> bool:
    """Whether alpha holds the subject's shape, as in a cut-out, and the colour does not."""
    if np.count_nonzero(alpha < 0.9 * alpha.max()) <= MAX_STRAY_PIXELS:
        return False
    if len(visible_rgb) >= (1 - MAX_MARGIN_AREA) * alpha.size:
        return not _is_paint_on_black(visible_rgb)
    # Roto shapes may be black and white too, but black shapes seldom fill much of the frame.
    has_black_background = len(visible_rgb) > alpha.size / 2 and visible_rgb.mean() < 0.5
    if has_black_background and _is_black_and_white(visible_rgb):
        raise VabError(
            f"{path} has white, black and transparent areas, so its subject is ambiguous; "
            "flatten it onto black, or pass it as --scribble."
        )
    return True


def _is_paint_on_black(rgb: Image) -> bool:
    """Whether the N x 3 pixels `rgb` are mostly black and a few flat tones."""
    brightness = _get_brightness(rgb)
    is_black = brightness <= BLACK_TOLERANCE
    if is_black.mean() < MIN_TONE_AREA or np.count_nonzero(~is_black) <= MAX_STRAY_PIXELS:
        return False
    if not _is_coloured(rgb):  # a greyscale mask may be soft
        return bool((is_black | (brightness == brightness.max())).mean() >= 0.5)
    counts = np.unique(brightness[~is_black], return_counts=True)[1]
    return bool(np.sort(counts)[-MAX_LABEL_COUNT:].sum() >= 0.8 * counts.sum())


def _is_black_and_white(rgb: Image) -> bool:
    """Whether the N x 3 pixels `rgb` have both tones, which together cover most of them."""
    black_area = (_get_brightness(rgb) <= BLACK_TOLERANCE).mean()
    white_area = (_get_brightness(1 - rgb) <= BLACK_TOLERANCE).mean()
    return bool(min(black_area, white_area) >= MIN_TONE_AREA and black_area + white_area >= 0.9)


def _normalise_alpha(alpha: FeatureMap, visible_rgb: Image, path: Path) -> FeatureMap:
    """Make a labelling tool's translucent, coloured overlay opaque."""
    is_flat = (alpha == alpha.max()).sum() >= len(visible_rgb) / 2
    if is_flat and _is_coloured(visible_rgb):
        return alpha / alpha.max()
    if alpha.max() < 0.5:
        raise VabError(
            f"{path} is nowhere more than half opaque; paint the subject at full opacity."
        )
    return alpha


def _is_label_image(rgb: Image, step: float, path: Path) -> bool:
    """Whether `rgb` has a few flat colours or class indices on 0. `step` is one integer value."""
    levels, counts = np.unique(_get_brightness(rgb), return_counts=True)
    if levels[0] > 0 or len(levels) == 1:
        return False
    max_index_level = (MAX_CLASS_INDEX + 0.5) * step
    if levels[-1] <= max_index_level:
        return True
    if len(levels) > MAX_LABEL_COUNT:
        return False
    if levels[-1] < 0.5 or _is_coloured(rgb):
        return True
    if counts[1:][levels[1:] <= max_index_level].sum() > counts[-1]:
        raise VabError(
            f"{path} has both class indices and white, so its subject is ambiguous; "
            "save the subject as white on black."
        )
    return False


def _subtract_background(rgb: Image, noise: float, path: Path) -> FeatureMap:
    """Return the brightness of `rgb`, scaled so that an off-black background becomes 0."""
    brightness = _get_brightness(rgb)
    low, high = float(brightness.min()), float(brightness.max())
    if low > MAX_BACKGROUND_LEVEL and _is_coloured(rgb):
        if np.ptp(rgb, axis=(0, 1)).max() > noise:  # a single colour is a full mask
            raise VabError(
                f"{path} has no black or transparent background; paint the subject white on black."
            )
    elif low > noise and high < 0.5:
        raise _create_dim_mask_error(path)
    if low > MAX_BACKGROUND_LEVEL:
        return brightness
    # With noise, the darkest pixel lies below the background.
    level = (
        float(np.median(brightness[brightness <= low + JPEG_RINGING * (high - low)]))
        if noise
        else low
    )
    return (brightness - level) / (1 - level)


def _create_dim_mask_error(path: Path) -> VabError:
    return VabError(f"{path} is nowhere brighter than mid grey; paint the subject white.")


def _normalise_colour(rgb: Image, noise: float, path: Path) -> FeatureMap:
    """Map the background to 0 and flat paint to 1, and keep soft edges in between."""
    brightness, is_coloured = _subtract_background(rgb, noise, path), _is_coloured(rgb)
    high = float(brightness.max())
    is_paint = brightness > max(0.2 * high, noise)
    if not is_paint.any():
        return np.zeros_like(brightness)
    is_flat = cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) <= noise
    flat_levels = brightness[is_flat & is_paint]
    if len(flat_levels) >= 0.4 * is_paint.sum():
        # A greyscale image with white in it is a matte, whose greys are partial opacity.
        is_matte = not is_coloured and flat_levels.max() >= 1 - BLACK_TOLERANCE
        return brightness if is_matte else brightness / np.percentile(flat_levels, 0.5)
    if is_coloured:
        hues = rgb[is_paint] / _get_brightness(rgb[is_paint])[:, None]
        if hues.std(axis=0).max() > 0.1 + 2 * noise:
            raise VabError(
                f"{path} is a colour image without transparency; save the cut-out with alpha, "
                "or paint the subject white on black."
            )
        return brightness / high
    if high < 0.5:
        raise _create_dim_mask_error(path)
    return brightness


def _remove_jpeg_noise(mask: FeatureMap, is_coloured: bool) -> FeatureMap:
    is_subject = (mask > 0.5).astype(np.uint8)
    contour = cv2.dilate(is_subject, None) - is_subject
    edge_width = np.count_nonzero(abs(mask - 0.5) < 0.2) / max(int(contour.sum()), 1)
    # Chroma subsampling blurs a coloured edge that was hard.
    if edge_width <= (MAX_SHARP_EDGE_WIDTH if is_coloured else MAX_HARD_EDGE_WIDTH):
        return is_subject.astype(np.float32)
    noise = np.full_like(mask, JPEG_NOISE)
    if edge_width <= MAX_SHARP_EDGE_WIDTH:
        is_partial = (abs(mask - 0.5) < 0.5 - JPEG_RINGING).astype(np.uint8)
        noise[cv2.dilate(contour | is_partial, None, iterations=2) == 0] = JPEG_RINGING
    return (mask - noise) / (1 - 2 * noise)


def _is_coloured(rgb: Image) -> bool:
    brightness = _get_brightness(rgb)
    chroma = brightness - (1 - _get_brightness(1 - rgb))
    return bool((chroma > MIN_CHROMA).sum() > 0.01 * (brightness > MIN_CHROMA).sum())


def _get_brightness(rgb: Image) -> FeatureMap:
    """Return the largest channel, which is several times faster than `rgb.max(axis=-1)`."""
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def _to_levels(pixels: Image) -> FeatureMap:
    return np.clip(np.nan_to_num(convert_to_float(pixels)), 0, 1)
