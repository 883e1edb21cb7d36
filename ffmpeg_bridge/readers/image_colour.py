"""The colour space of an image file, from each format's own tags."""

from dataclasses import replace
from pathlib import Path

import numpy as np
lazy import OpenImageIO as oiio

from ffmpeg_bridge.media import png
from ffmpeg_bridge.media.colour import (
    LINEAR,
    UNSPECIFIED,
    ColourSpace,
    apply_chromaticities,
    apply_curve,
    apply_icc_profile,
)
from ffmpeg_bridge.media.transfer import CURVE_SIGNALS, build_cineon_curve
from ffmpeg_bridge.readers.image_header import EXR_FORMAT, ImageHeader
lazy from ffmpeg_bridge.readers.exr import read_exr_colour_space

DPX_LOG_TRANSFERS = ("Printing density", "Logarithmic")
PNG_COLOUR_CHUNKS = (b"cICP", b"sRGB", b"gAMA", b"cHRM", b"mDCV", b"cLLI")
PNG_FIXED_POINT_ONE = 100_000


def read_colour_space(
    path: Path, header: ImageHeader, decoder_colour: ColourSpace, is_float: bool
) -> ColourSpace:
    """Complete or correct `decoder_colour`, which is what the pixel decoder reported."""
    if header.format_name == EXR_FORMAT:
        return read_exr_colour_space(header.spec)
    colour = decoder_colour
    if profile := oiio.get_colorspace_icc_profile(header.spec):
        colour = apply_icc_profile(colour, profile)
    if is_float:  # linear, whatever curve its profile has
        return ColourSpace(colour.matrix, colour.primaries, LINEAR, colour.custom_chromaticities)
    if header.format_name == "dpx":
        # In DPX, "linear" means that the code values are linear in the video signal, not in light.
        if header.spec.get_string_attribute("dpx:Transfer") in DPX_LOG_TRANSFERS:
            return replace(colour, transfer=UNSPECIFIED, custom_curve=build_cineon_curve())
        return replace(colour, transfer=UNSPECIFIED) if colour.linear else colour
    return _apply_png_chunks(colour, path) if header.format_name == "png" else colour


def _apply_png_chunks(colour: ColourSpace, path: Path) -> ColourSpace:
    with path.open("rb") as file:
        chunks = dict(png.read_header_chunks(file))
    kept_chunks = [png.pack_chunk(key, chunks[key]) for key in PNG_COLOUR_CHUNKS if key in chunks]
    colour = replace(colour, png_chunks=b"".join(kept_chunks))
    if chunks.keys() & {b"cICP", b"iCCP", b"sRGB"}:  # these take precedence, and FFmpeg reads them
        return colour
    if len(chunks.get(b"cHRM", b"")) == 32 and colour.primaries == UNSPECIFIED:
        white_first = np.frombuffer(chunks[b"cHRM"], ">u4") / PNG_FIXED_POINT_ONE
        colour = apply_chromaticities(colour, tuple(np.roll(white_first, -2).tolist()))
    encoding_gamma = int.from_bytes(chunks.get(b"gAMA", b"")[:4]) / PNG_FIXED_POINT_ONE
    # With standard primaries, any gamma but 1 approximates an SDR video curve.
    if encoding_gamma == 1 or (encoding_gamma and colour.custom_chromaticities):
        colour = apply_curve(colour, tuple((CURVE_SIGNALS ** (1 / encoding_gamma)).tolist()))
    return colour
