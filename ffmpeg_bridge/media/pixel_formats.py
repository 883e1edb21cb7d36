"""Conversion between FFmpeg's frames, in any pixel format, and the engine's RGB(A) arrays."""

from typing import Any, Literal, cast

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy import ndarray

from ffmpeg_bridge.media.colour import (
    FULL_RANGE,
    build_yuv_to_rgb_matrix,
    get_colour_space,
    is_float,
    is_yuv,
)
from vabcore.imaging.dtypes import WHITE_LEVELS
from vabcore.types import Image

CHROMA_LEFT = 1  # video's usual chroma location, which raw frames and NUT do not store
YUV10_BLACK, YUV10_WHITE, YUV10_NEUTRAL_CHROMA = 64, 940, 512
BAND_BYTES = 2 << 20
PIXEL_FORMATS = {
    "uint8": {1: "gray", 3: "rgb24", 4: "rgba"},
    "uint16": {1: "gray16le", 3: "rgb48le", 4: "rgba64le"},
    "float32": {1: "grayf32le", 3: "gbrpf32le", 4: "gbrapf32le"},
}


def create_video_codec(name: str, mode: Literal["r", "w"]) -> av.VideoCodecContext:
    return cast(av.VideoCodecContext, av.CodecContext.create(name, mode))


def get_channel_count(pixels: Image) -> int:
    return pixels.shape[2] if pixels.ndim == 3 else 1


def get_pixel_format(pixels: Image) -> str:
    return PIXEL_FORMATS[pixels.dtype.name][get_channel_count(pixels)]


def pack_pixels(pixels: Image) -> ndarray:
    """Lay out `pixels` as `get_pixel_format` names them: floats are planar, in GBR(A) order."""
    if pixels.dtype == np.float32 and pixels.ndim == 3:
        return pixels.transpose(2, 0, 1)[[1, 2, 0, 3][: pixels.shape[2]]].ravel()
    return pixels.ravel()


def pack_yuv10_planes(pixels: Image, matrix: int) -> ndarray:
    """Convert 16-bit RGB(A) to planes of 10-bit, limited-range Y, Cb, Cr and alpha."""
    yuv_to_rgb = build_yuv_to_rgb_matrix(matrix, False, 10, 65535)
    channel_count = pixels.shape[2]
    rgb_to_yuv = np.eye(channel_count, channel_count + 1) * 1023 / 65535
    rgb_to_yuv[:3, :3] = np.linalg.inv(yuv_to_rgb[:, :3])
    rgb_to_yuv[:3, -1] = -rgb_to_yuv[:3, :3] @ yuv_to_rgb[:, 3]
    planes = np.empty((channel_count, *pixels.shape[:2]), np.uint16)
    for rows in _split_into_bands(pixels):
        cv2.split(cv2.transform(pixels[rows], rgb_to_yuv), list(planes[:, rows]))
    return planes.ravel()


def pack_grey_as_yuv10(pixels: Image, pixel_format: str) -> ndarray:
    """Convert integer grey to the planes of a 10-bit, limited-range YUV `pixel_format`."""
    height, width = pixels.shape
    video_format = av.VideoFormat(pixel_format)
    chroma_size = video_format.chroma_width(width) * video_format.chroma_height(height)
    planes = np.full(pixels.size + 2 * chroma_size, YUV10_NEUTRAL_CHROMA, np.uint16)
    gain = (YUV10_WHITE - YUV10_BLACK) / WHITE_LEVELS[pixels.dtype]
    luma = planes[: pixels.size].reshape(height, width)
    cv2.addWeighted(pixels, gain, pixels, 0, YUV10_BLACK, luma, cv2.CV_16U)
    return planes


def get_array_dtype(video_format: av.VideoFormat) -> np.dtype:
    if is_float(video_format):
        return np.dtype(np.float32)
    return np.dtype(np.uint16 if video_format.components[0].bits > 8 else np.uint8)


def has_alpha_channel(video_format: av.VideoFormat) -> bool:
    components = video_format.components
    return video_format.has_palette or any(component.is_alpha for component in components)


class FrameConverter:
    """Converts the frames of one stream to arrays, preserving their bit depth."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Image:
        video_format = frame.format
        bit_depth, dtype = video_format.components[0].bits, get_array_dtype(video_format)
        has_alpha = has_alpha_channel(video_format)
        if is_yuv(video_format):
            return self._convert_yuv(frame, bit_depth, dtype, has_alpha)
        if bit_depth >= 8 and len(video_format.components) <= 2 and not video_format.has_palette:
            return _convert_grey(frame, bit_depth, dtype)
        if not video_format.name.startswith(("rgbf32", "rgbaf32")):  # which swscale would clip
            target_format = PIXEL_FORMATS[dtype.name][3 + has_alpha]
            frame = self._reformatter.reformat(frame, format=target_format, threads=1)
        return np.ascontiguousarray(frame.to_ndarray())

    def _convert_yuv(
        self, frame: av.VideoFrame, bit_depth: int, dtype: np.dtype, has_alpha: bool
    ) -> ndarray:
        # swscale only upsamples the chroma: its RGB conversion is one or two levels too dark.
        full_range = frame.color_range == FULL_RANGE
        if not frame.chroma_location and not full_range:
            frame.chroma_location = CHROMA_LEFT
        matrix = build_yuv_to_rgb_matrix(
            get_colour_space(frame).matrix, full_range, bit_depth, int(WHITE_LEVELS[dtype])
        )
        target_format = f"yuv{'a' * has_alpha}444p{f'{bit_depth}le' if bit_depth > 8 else ''}"
        upsampled = self._reformatter.reformat(
            frame,
            format=target_format,
            src_color_range=frame.color_range,
            dst_color_range=frame.color_range,
            threads=1,
        )
        planes = [_view_samples(plane, dtype, 1)[..., 0] for plane in upsampled.planes]
        rgb = np.empty((frame.height, frame.width, 3), dtype)
        for rows in _split_into_bands(rgb):
            cv2.transform(cv2.merge([plane[rows] for plane in planes[:3]]), matrix, rgb[rows])
        return cv2.merge([rgb, _expand_to_16_bits(planes[3], bit_depth)]) if has_alpha else rgb


def _split_into_bands(pixels: Image) -> list[slice]:
    """Split the rows into bands, so that intermediate results need no full-size buffer."""
    step = max(BAND_BYTES // pixels[0].nbytes, 1)
    return [slice(top, top + step) for top in range(0, len(pixels), step)]


def _view_samples(plane: Any, dtype: np.dtype, channel_count: int) -> ndarray:
    strides = plane.line_size, channel_count * dtype.itemsize, dtype.itemsize
    return ndarray((plane.height, plane.width, channel_count), dtype, plane, strides=strides)


def _expand_to_16_bits(values: ndarray, bit_depth: int) -> ndarray:
    """Scale 9- to 15-bit samples by bit replication, so that the maximum maps to 65535."""
    return (
        values << (16 - bit_depth) | values >> (2 * bit_depth - 16)
        if 8 < bit_depth < 16
        else values
    )


def _convert_grey(frame: av.VideoFrame, bit_depth: int, dtype: np.dtype) -> ndarray:
    byte_order = ">" if frame.format.is_big_endian else "<"
    channel_count = len(frame.format.components)
    stored_dtype = np.dtype(f"{byte_order}{dtype.kind}{(bit_depth + 7) // 8}")
    values = _view_samples(frame.planes[0], stored_dtype, channel_count).astype(dtype)
    return np.take(_expand_to_16_bits(values, bit_depth), [0, 0, 0, 1][: 2 + channel_count], axis=2)


def apply_orientation(pixels: Image, frame: av.VideoFrame) -> Image:
    """Rotate and mirror `pixels` by the display matrix or EXIF orientation of `frame`."""
    display_matrix = frame.side_data.get("DISPLAYMATRIX")
    if display_matrix is None:
        return pixels
    x_scale, x_shear, _, y_shear, y_scale = np.frombuffer(bytes(display_matrix), np.int32)[
        :5
    ].tolist()
    if abs(x_shear) > abs(x_scale):
        pixels, x_scale, y_scale = cv2.transpose(pixels), y_shear, x_shear
    if x_scale < 0:
        pixels = cv2.flip(pixels, 1)
    return cv2.flip(pixels, 0) if y_scale < 0 else pixels


def is_transposed(frame: av.VideoFrame) -> bool:
    """Whether `apply_orientation` swaps width and height."""
    return apply_orientation(np.zeros((1, 2), np.uint8), frame).shape == (2, 1)
