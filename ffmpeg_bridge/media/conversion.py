"""Conversion between bit depths and colour spaces, and the choice between converting and tagging.

All SDR video transfer functions are treated as the sRGB curve, so their code values never change.
"""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from numpy import ndarray

from ffmpeg_bridge.media import transfer
from ffmpeg_bridge.media.colour import (
    BT470M,
    BT709,
    FILM,
    HLG,
    LINEAR,
    PQ,
    SRGB,
    UNSPECIFIED,
    ColourSpace,
)
from ffmpeg_bridge.media.formats import Codec, OutputFormat
from ffmpeg_bridge.media.gamut import build_gamut_matrix
from ffmpeg_bridge.media.icc import build_icc_profile
from vabcore.imaging.dtypes import WHITE_LEVELS, convert_from_float, convert_to_float
from vabcore.types import Image

SRGB_COLOUR_SPACE = ColourSpace(primaries=BT709, transfer=SRGB)
# By transfer tag. Any other tag uses the sRGB curve.
type TransferFunctions = dict[int, Callable[[ndarray], ndarray]]
DECODERS: TransferFunctions = {LINEAR: np.asarray, PQ: transfer.decode_pq, HLG: transfer.decode_hlg}
ENCODERS: TransferFunctions = {LINEAR: np.asarray, PQ: transfer.encode_pq, HLG: transfer.encode_hlg}
BAND_PIXELS = 1 << 16  # converted at a time, so that the intermediate arrays stay in the cache
VIDEO_GAMMA_RANGE = (1.9, 2.5)  # from the BT.709 camera curve to the BT.1886 display curve


def select_output_colour(
    colour: ColourSpace, is_float: bool, output_format: OutputFormat
) -> ColourSpace:
    """Keep `colour` if `output_format` can store and tag it; otherwise choose one that it can."""
    if output_format.is_linear:
        return ColourSpace(colour.matrix, colour.primaries, LINEAR, colour.custom_chromaticities)
    if is_float and (colour.linear or colour.custom_curve):
        return SRGB_COLOUR_SPACE
    if not output_format.is_movie:  # an ICC profile describes any colour space
        return colour
    has_primaries_tag = colour.custom_chromaticities is None and not (
        output_format.codec is Codec.PRORES and colour.primaries in (BT470M, FILM)
    )
    # A curve that does not come from a profile is log, which is kept for grading.
    has_transfer_tag = colour.icc_profile is None or _has_video_gamma(colour)
    return colour if has_primaries_tag and has_transfer_tag else SRGB_COLOUR_SPACE


def get_code_points(colour: ColourSpace) -> tuple[int, int] | None:
    """Return the H.273 primaries and transfer of `colour`, or None if it has no such tags."""
    if colour.custom_chromaticities or colour.custom_curve:
        return None
    # With an SDR video tag, viewers would show an image differently from its movie.
    transfer_tag = colour.transfer if colour.is_hdr or colour.linear else SRGB
    return BT709 if colour.primaries == UNSPECIFIED else colour.primaries, transfer_tag


def needs_image_tag(colour: ColourSpace) -> bool:
    """Whether an untagged image, which viewers show as sRGB, would have the wrong colours."""
    return colour.is_wide_gamut or colour.is_hdr or colour.linear


@lru_cache(maxsize=8)
def get_icc_profile(colour: ColourSpace) -> bytes | None:
    """Return the source's own profile, or build one if an image needs it."""
    if colour.icc_profile or not needs_image_tag(colour):
        return colour.icc_profile
    grey_ramp = np.dstack([transfer.CURVE_SIGNALS] * 3)
    light = _decode_to_light(grey_ramp, colour)
    light = transfer.tone_map_highlights(light) if colour.is_hdr else light
    curve = tuple(light[0, :, 1].tolist())
    return build_icc_profile(colour.chromaticities, curve, get_code_points(colour))


def convert_pixels(
    pixels: Image, dtype: np.dtype, source: ColourSpace, target: ColourSpace
) -> Image:
    """Convert `pixels` to `dtype` and to `target`. Alpha and mattes change only their depth."""
    is_same_gamut = source.chromaticities == target.chromaticities
    if pixels.ndim == 2 or (is_same_gamut and _get_transfer(source) == _get_transfer(target)):
        return pixels if pixels.dtype == dtype else _quantise(convert_to_float(pixels), dtype)
    matrix = build_gamut_matrix(source.chromaticities, target.chromaticities)
    is_tone_mapped = source.is_hdr and not target.is_hdr and dtype != np.float32
    has_alpha = pixels.shape[2] == 4
    result = np.empty(pixels.shape, dtype)
    row_count = max(BAND_PIXELS // pixels.shape[1], 1)
    for top in range(0, len(pixels), row_count):
        band = pixels[top : top + row_count]
        rgb = cv2.cvtColor(band, cv2.COLOR_RGBA2RGB) if has_alpha else band
        light = _decode_to_light(rgb, source)
        if not is_same_gamut:
            # Infinity would become NaN, and then black, in a sum with a negative coefficient.
            light = cv2.transform(np.minimum(light, np.finfo(np.float16).max), matrix)
        if is_tone_mapped:
            light = transfer.tone_map_highlights(light)
        values = _encode_from_light(light, target)
        if has_alpha:
            values = cv2.cvtColor(values, cv2.COLOR_RGB2RGBA)
            cv2.insertChannel(convert_to_float(cv2.extractChannel(band, 3)), values, 3)
        result[top : top + row_count] = _quantise(values, dtype)
    return result


def _quantise(values: ndarray, dtype: np.dtype) -> Image:
    return values if dtype == np.float32 else convert_from_float(np.fmax(values, 0), dtype)


def _has_video_gamma(colour: ColourSpace) -> bool:
    if colour.custom_curve is None:
        return True
    mid_signal_light = colour.custom_curve[len(colour.custom_curve) // 2]
    return 0.5 ** VIDEO_GAMMA_RANGE[1] <= mid_signal_light <= 0.5 ** VIDEO_GAMMA_RANGE[0]


def _get_transfer(colour: ColourSpace) -> transfer.Curve | int:
    return colour.custom_curve or (colour.transfer if colour.is_hdr or colour.linear else SRGB)


def _decode_to_light(rgb: Image, colour: ColourSpace) -> ndarray:
    """Return float32 linear light, with reference white at 1."""
    if rgb.dtype == np.float32:
        light = _decode_signal(rgb, colour)
    else:
        light = cv2.LUT(rgb, _build_decoding_table(rgb.dtype, colour))
    return transfer.apply_hlg_ootf(light) if colour.transfer == HLG else light


@lru_cache(maxsize=8)
def _build_decoding_table(dtype: np.dtype, colour: ColourSpace) -> ndarray:
    signal = np.linspace(0, 1, int(WHITE_LEVELS[dtype]) + 1)
    return _decode_signal(signal, colour).astype(np.float32)


def _decode_signal(signal: ndarray, colour: ColourSpace) -> ndarray:
    if colour.custom_curve:
        return transfer.decode_with_curve(signal, colour.custom_curve)
    return DECODERS.get(colour.transfer, transfer.decode_srgb)(signal)


def _encode_from_light(light: ndarray, colour: ColourSpace) -> ndarray:
    if colour.custom_curve:
        return transfer.encode_with_curve(light, colour.custom_curve)
    light = transfer.invert_hlg_ootf(light) if colour.transfer == HLG else light
    return ENCODERS.get(colour.transfer, transfer.encode_srgb)(light)
