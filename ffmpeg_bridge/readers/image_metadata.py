"""The metadata of an image file that outputs keep, in OpenImageIO's attribute names."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

lazy import OpenImageIO as oiio

from ffmpeg_bridge.media.timing import MAX_RATE, snap_to_standard_rate

# An allowlist, because other attributes can hold a thumbnail or a depth map of the whole frame.
KEPT_ATTRIBUTES = re.compile(
    r"Artist|Copyright|DateTime|DocumentName|ImageDescription|Keywords|Comment|Make|Model"
    r"|ExposureTime|FNumber|(Exif|IPTC):\w+"
)
# These describe the original encoding or geometry, or identify the camera's owner.
DROPPED_ATTRIBUTES = re.compile(
    r"Exif:(ColorSpace|Gamma|Pixel.*|Subject(Area|Location)|YCbCr.*|Components.*|Compressed.*"
    r"|Photometric.*|MakerNote|.*SerialNumber|CameraOwnerName)"
)
INCHES_PER_UNIT = {"in": 1.0, "inch": 1.0, "cm": 1 / 2.54}
MAX_PIXEL_ASPECT, MAX_DPI = 100, 65535
MAX_TEXT_LENGTH = 2000  # IPTC's limit for a caption; a JPEG's whole Exif block must fit in 64 KiB


@dataclass(frozen=True)
class ImageMetadata:
    attributes: dict[str, str | int | float]
    dpi: float | None  # horizontal, as displayed
    pixel_aspect: Fraction  # as displayed
    rate: Fraction | None
    packed_timecode: int | None  # SMPTE 12M
    reel_name: str | None


def read_metadata(spec: oiio.ImageSpec, is_transposed: bool) -> ImageMetadata:
    attributes = {
        attribute.name: _repair_text(value) if isinstance(value, str) else value
        for attribute in spec.extra_attribs
        if KEPT_ATTRIBUTES.fullmatch(attribute.name)
        and not DROPPED_ATTRIBUTES.fullmatch(attribute.name)
        and isinstance(value := attribute.value, str | int | float)
    }
    # EXR has no unit attribute: its density is always per inch.
    unit = INCHES_PER_UNIT.get(spec.get_string_attribute("ResolutionUnit", "in"))
    density = spec.get_float_attribute("YResolution" if is_transposed else "XResolution")
    pixel_aspect = _convert_to_ratio(spec.get_float_attribute("PixelAspectRatio"))
    timecode = spec.getattribute("smpte:TimeCode", oiio.TypeTimeCode)
    return ImageMetadata(
        attributes=attributes,
        dpi=density / unit if unit and 1 < density / unit <= MAX_DPI else None,
        pixel_aspect=1 / pixel_aspect if is_transposed else pixel_aspect,
        rate=_read_rate(spec),
        packed_timecode=timecode[0] if timecode else None,
        reel_name=_repair_text(spec.get_string_attribute("reelName")) or None,
    )


def _convert_to_ratio(pixel_aspect: float) -> Fraction:
    is_valid = 1 / MAX_PIXEL_ASPECT <= pixel_aspect <= MAX_PIXEL_ASPECT
    return Fraction(pixel_aspect if is_valid else 1).limit_denominator(1000)


def _read_rate(spec: oiio.ImageSpec) -> Fraction | None:
    ratio: Any = spec.getattribute("FramesPerSecond", oiio.TypeRational)
    if ratio and min(ratio) > 0 and ratio[0] <= MAX_RATE * ratio[1]:
        return Fraction(*ratio)
    for name in ("dpx:FrameRate", "dpx:TemporalFrameRate"):
        if 1 <= (rate := spec.get_float_attribute(name)) <= MAX_RATE:
            return snap_to_standard_rate(Fraction(rate)).limit_denominator(1001)
    return None


def _repair_text(text: str) -> str:
    """Older software writes Latin-1, which OpenImageIO returns with surrogate escapes."""
    data = text.encode(errors="surrogateescape")
    try:
        return data.decode()[:MAX_TEXT_LENGTH]
    except UnicodeDecodeError:
        return data.decode("latin-1")[:MAX_TEXT_LENGTH]
