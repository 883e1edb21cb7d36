"""The header of an image file: which of its subimages is the image, and that image's layout."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
lazy import OpenImageIO as oiio

from ffmpeg_bridge.media.file_types import check_regular_file
from ffmpeg_bridge.media.image_probe import (
    has_truncated_png_header,
    is_animated_image,
    probe_jpeg2000_size,
    probe_jpeg_size,
)
from ffmpeg_bridge.media.windows import Window
from ffmpeg_bridge.readers.decoding import check_image_size
from ffmpeg_bridge.readers.image_metadata import ImageMetadata, read_metadata
from vabcore import VabError
from vabcore.types import Image
lazy from ffmpeg_bridge.media.openimageio import read_channels, read_subimage_specs
lazy from ffmpeg_bridge.readers.exr import select_exr_layer

type ImageSpec = oiio.ImageSpec  # in a dataclass field, the class itself would force the import

EXR_FORMAT = "openexr"
TIFF_REDUCED_OR_MASK = 0b101  # bits of NewSubfileType
TRANSPOSING_ORIENTATIONS = range(5, 9)
DPX_FULL_HEADER_SIZE = 2048


@dataclass(frozen=True)
class ImageHeader:
    format_name: str  # OpenImageIO's
    spec: ImageSpec
    subimage: int
    channels: list[int]  # the indices of red, green, blue and, if there is one, alpha
    data_window: Window
    display_window: Window
    orientation: int  # Exif's code
    metadata: ImageMetadata

    @property
    def stored_dtype(self) -> np.dtype:
        """The narrowest of uint8, uint16, float16 and float32 that holds the channels."""
        names = {str(self.spec.channelformat(channel)) for channel in self.channels}
        if self.format_name == EXR_FORMAT or names & {"half", "float", "double"}:
            return np.dtype(np.float16 if names == {"half"} else np.float32)
        return np.dtype(np.uint8 if names <= {"uint8", "int8"} else np.uint16)


def read_image_header(path: Path) -> ImageHeader:
    """Read and check the header of `path`. The message of any `VabError` starts with `path`."""
    check_regular_file(path)
    with translate_read_errors(path):
        if is_animated_image(path):
            raise VabError(
                f"{path} is animated, but a single image is required here; "
                "export the frame that you need."
            )
        if has_truncated_png_header(path):  # libpng would print an error of its own
            raise ValueError("The PNG ends before its image data.")
        if size := probe_jpeg_size(path):
            check_image_size(path, *size)
        if size := probe_jpeg2000_size(path):
            check_image_size(path, *size)
            return _build_header(path, "jpeg2000", [oiio.ImageSpec(*size, 3, "uint8")])
        return _build_header(path, *read_subimage_specs(path))


def read_data_window(path: Path, header: ImageHeader) -> Image:
    """Decode the selected channels with OpenImageIO, as uint8, uint16 or float32."""
    dtype = np.dtype(np.float32) if header.stored_dtype.kind == "f" else header.stored_dtype
    with translate_read_errors(path):
        return read_channels(path, header.subimage, header.channels, dtype)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError, ValueError, LookupError, struct.error:
        raise VabError(
            f"{path} is damaged, truncated or not a supported image; copy it or export it again."
        ) from None
    except OSError as error:
        raise VabError(f"{path} cannot be read: {error.strerror}.") from None


def _build_header(path: Path, format_name: str, specs: list[ImageSpec]) -> ImageHeader:
    if format_name == EXR_FORMAT:
        layer = select_exr_layer(path, specs)
        subimage, channels = layer.subimage, layer.get_rgba_channels()
    else:
        subimage = _select_page(path, specs)
        channels = _select_channels(specs[subimage])
        if str(specs[subimage].format) in ("int", "uint"):  # labels or counts, with no white level
            raise VabError(f"{path} has 32-bit integer samples; save it with 8 or 16 bits.")
    spec = specs[subimage]
    if spec.get_string_attribute("tiff:ColorSpace") == "palette" and spec.alpha_channel >= 0:
        # OpenImageIO would decode the alpha samples as palette indices.
        raise VabError(f"{path} has both a palette and alpha; save it as RGBA, or as PNG.")
    data_window = display_window = Window(spec.x, spec.y, spec.width, spec.height)
    orientation = spec.get_int_attribute("Orientation", 1)
    if format_name == EXR_FORMAT:
        display_window = Window(spec.full_x, spec.full_y, spec.full_width, spec.full_height)
        orientation = 1  # not part of the EXR standard
    for window in (data_window, display_window):
        check_image_size(path, window.width, window.height)
    metadata = read_metadata(spec, orientation in TRANSPOSING_ORIENTATIONS)
    if format_name == "dpx" and not _has_dpx_industry_header(path):
        metadata = replace(metadata, rate=None, packed_timecode=None)
    return ImageHeader(
        format_name, spec, subimage, channels, data_window, display_window, orientation, metadata
    )


def _select_page(path: Path, specs: list[ImageSpec]) -> int:
    """Return the index of the only subimage that is not a thumbnail, pyramid level or mask."""
    pages = [
        index
        for index, spec in enumerate(specs)
        if not spec.get_int_attribute("tiff:subfiletype") & TIFF_REDUCED_OR_MASK
    ] or [0]
    largest = max((specs[index] for index in pages), key=lambda spec: spec.image_pixels())
    pages = [index for index in pages if not _is_downscaled(specs[index], largest)]
    if len(pages) > 1:
        raise VabError(
            f"{path} has {len(pages)} pages or frames; export them as a numbered image sequence."
        )
    return pages[0]


def _is_downscaled(spec: ImageSpec, original: ImageSpec) -> bool:
    """Whether `spec` is smaller and has the same aspect ratio, to within a pixel."""
    aspect_error = abs(spec.width * original.height - spec.height * original.width)
    return spec.width < original.width and aspect_error <= max(original.width, original.height)


def _select_channels(spec: ImageSpec) -> list[int]:
    colour_channels = [0, 1, 2] if spec.nchannels >= 3 else [0, 0, 0]
    if spec.alpha_channel >= 0:
        return [*colour_channels, spec.alpha_channel]
    # A TIFF may leave the meaning of its one extra channel unspecified.
    return [*colour_channels, spec.nchannels - 1] if spec.nchannels in (2, 4) else colour_channels


def _has_dpx_industry_header(path: Path) -> bool:
    """FFmpeg omits that header, and OpenImageIO then reads pixels as the rate and timecode."""
    with path.open("rb") as file:
        magic, pixel_offset = file.read(4), file.read(4)
    (offset,) = struct.unpack(">I" if magic == b"SDPX" else "<I", pixel_offset)
    return offset >= DPX_FULL_HEADER_SIZE
