"""Colour spaces. Tags are the code points of ITU-T H.273, which FFmpeg shares."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy import ndarray
lazy from av import VideoFormat, VideoFrame

from ffmpeg_bridge.media.gamut import (
    BT709_CHROMATICITIES,
    D65,
    Chromaticities,
    are_same_chromaticities,
    are_valid_chromaticities,
)
from ffmpeg_bridge.media.icc import get_colour_model, parse_icc_profile
from ffmpeg_bridge.media.transfer import CURVE_SIGNALS, Curve, decode_srgb

BT709, UNSPECIFIED, BT470M, BT470BG, SMPTE170M, FILM, BT2020 = 1, 2, 4, 5, 6, 8, 9
P3 = DCI_P3, DISPLAY_P3 = 11, 12
LINEAR, SRGB, PQ, HLG = 8, 13, 16, 18
FULL_RANGE = 2
UNTAGGED = (0, UNSPECIFIED, 3)  # 0 and 3 are reserved, but some cameras write them
CURVE_TOLERANCE = 0.001

# The weights of red and blue in luma, by matrix.
LUMA_WEIGHTS = {
    BT709: (0.2126, 0.0722),
    BT470M: (0.30, 0.11),
    BT470BG: (0.299, 0.114),
    SMPTE170M: (0.299, 0.114),
    7: (0.212, 0.087),
    BT2020: (0.2627, 0.0593),
}
# By primaries tag. Any other tag, such as those of BT.601, is treated as BT.709.
STANDARD_CHROMATICITIES: dict[int, Chromaticities] = {
    BT709: BT709_CHROMATICITIES,
    BT470M: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, 0.310, 0.316),
    FILM: (0.681, 0.319, 0.243, 0.692, 0.145, 0.049, 0.310, 0.316),
    BT2020: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65),
    DCI_P3: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, 0.314, 0.351),
    DISPLAY_P3: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, *D65),
}


@dataclass(frozen=True)
class ColourSpace:
    """The meaning of RGB values. The default is untagged, which is treated as sRGB."""

    matrix: int = BT709  # between RGB and YUV, on whichever side is YUV
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED
    custom_chromaticities: Chromaticities | None = None  # primaries that have no tag
    custom_curve: Curve | None = None  # a transfer function that has no tag
    # The source's own description of all the above, which outputs copy unchanged.
    icc_profile: bytes | None = None
    png_chunks: bytes = b""

    @property
    def linear(self) -> bool:
        return self.transfer == LINEAR

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    @property
    def is_wide_gamut(self) -> bool:
        return self.chromaticities != BT709_CHROMATICITIES

    @property
    def chromaticities(self) -> Chromaticities:
        return self.custom_chromaticities or STANDARD_CHROMATICITIES.get(
            self.primaries, BT709_CHROMATICITIES
        )


def apply_chromaticities(colour: ColourSpace, chromaticities: Chromaticities) -> ColourSpace:
    """Set the primaries of `colour`, as a tag if there is one. Invalid values are ignored."""
    if not are_valid_chromaticities(chromaticities):
        return colour
    for tag, standard in STANDARD_CHROMATICITIES.items():
        if are_same_chromaticities(chromaticities, standard):
            return replace(colour, primaries=tag)
    return replace(colour, primaries=UNSPECIFIED, custom_chromaticities=chromaticities)


def apply_curve(colour: ColourSpace, curve: Curve) -> ColourSpace:
    """Set the transfer function of `colour`. The sRGB curve is the default, and needs no tag."""
    if np.allclose(curve, CURVE_SIGNALS, atol=CURVE_TOLERANCE):
        return replace(colour, transfer=LINEAR)
    if np.allclose(curve, decode_srgb(CURVE_SIGNALS), atol=CURVE_TOLERANCE):
        return colour
    return replace(colour, custom_curve=curve)


@lru_cache(maxsize=8)
def apply_icc_profile(colour: ColourSpace, data: bytes) -> ColourSpace:
    """Attach the profile `data`. It defines the colour space unless `colour` has primaries."""
    if get_colour_model(data) != b"RGB":  # it does not describe the decoded pixels
        return colour
    colour, profile = replace(colour, icc_profile=data), parse_icc_profile(data)
    if colour.primaries != UNSPECIFIED:
        return colour
    if profile.code_points:
        return replace(colour, primaries=profile.code_points[0], transfer=profile.code_points[1])
    if profile.chromaticities and profile.curve:
        return apply_curve(apply_chromaticities(colour, profile.chromaticities), profile.curve)
    return colour


def is_yuv(video_format: VideoFormat) -> bool:
    has_three_components = len(video_format.components) >= 3
    return has_three_components and not video_format.is_rgb and "xyz" not in video_format.name


def is_float(video_format: VideoFormat) -> bool:
    return "f16" in video_format.name or "f32" in video_format.name


def get_colour_space(frame: VideoFrame) -> ColourSpace:
    """Read the frame's tags. Untagged YUV is BT.709 if it is HD, else BT.601, as in players."""
    primaries, transfer = (
        UNSPECIFIED if tag in UNTAGGED else tag for tag in (frame.color_primaries, frame.color_trc)
    )
    if transfer == UNSPECIFIED and is_float(frame.format):
        transfer = LINEAR
    if primaries == UNSPECIFIED and (frame.colorspace == BT2020 or transfer in (PQ, HLG)):
        primaries = BT2020
    matrix = frame.colorspace
    if matrix not in LUMA_WEIGHTS:
        is_standard_definition = max(frame.width, frame.height) < 1280 and frame.height <= 576
        matrix = SMPTE170M if is_yuv(frame.format) and is_standard_definition else BT709
        matrix = BT2020 if frame.color_primaries == BT2020 else matrix
    colour = ColourSpace(matrix, primaries, transfer)
    profile = frame.side_data.get("ICC_PROFILE")
    return apply_icc_profile(colour, bytes(profile)) if profile else colour


def build_yuv_to_rgb_matrix(matrix: int, full_range: bool, bit_depth: int, white: int) -> ndarray:
    """Build the 3 x 4 affine map from Y, Cb and Cr code values to RGB from 0 to `white`."""
    red, blue = LUMA_WEIGHTS[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    rgb_to_yuv = np.array(
        [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    )
    step = 1 << (bit_depth - 8)
    ranges = np.full(3, (1 << bit_depth) - 1) if full_range else np.array([219, 224, 224]) * step
    offsets = np.array([0 if full_range else 16, 128, 128]) * step
    gain = np.linalg.inv(rgb_to_yuv) * white / ranges
    return np.column_stack([gain, -gain @ offsets])
