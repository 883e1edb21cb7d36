"""Validates the caller's arrays, and gives each its frame number and proxy."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from vabcore.errors import VabError
from vabcore.imaging.dtypes import WHITE_LEVELS, convert_to_display
from vabcore.imaging.resizing import downscale_image, fit_size_to_area, get_size
from vabcore.prompts import Box, Hint, ImageHint, Point, check_hints_fit, check_hints_in_clip
from vabcore.settings import Clip, check_size
from vabcore.types import Image, Size

# The elements of these containers all exist at once, so they cannot share a buffer.
OWNING_CONTAINERS = (list, tuple, np.ndarray)


@dataclass(eq=False)
class Frame:
    number: int  # in the input's own numbering
    pixels: Image  # as given: RGB, or RGBA with straight alpha
    proxy: Image  # small, display-referred uint8 RGB, on which the frame is segmented

    @cached_property
    def grey(self) -> Image:
        return cv2.cvtColor(self.proxy, cv2.COLOR_RGB2GRAY)


class FrameReader:
    """An iterator of validated arrays.

    An exception ends the iteration and is stored in `error`, so that the stages downstream still
    flush every frame before it.
    """

    def __init__(self, arrays: Iterable[Image], hints: tuple[Hint, ...], clip: Clip) -> None:
        self.error: Exception | None = None
        must_copy = clip.copy_frames and not isinstance(arrays, OWNING_CONTAINERS)
        self._arrays = _validate_frames(arrays, hints, clip, must_copy)

    def __iter__(self) -> FrameReader:
        return self

    def __next__(self) -> Image:
        try:
            return next(self._arrays)
        except StopIteration:
            raise
        except Exception as error:
            self.error = error
            raise StopIteration from None


def preprocess_frames(arrays: Iterable[Image], clip: Clip, proxy_area: int) -> Iterator[Frame]:
    for number, pixels in enumerate(arrays, clip.first_frame):
        yield create_frame(number, pixels, clip.linear, proxy_area)


def create_frame(number: int, pixels: Image, linear: bool, proxy_area: int) -> Frame:
    size = fit_size_to_area(get_size(pixels), proxy_area)
    return Frame(number, pixels, create_proxy(pixels, size, linear))


def create_proxy(pixels: Image, size: Size, linear: bool) -> Image:
    return np.ascontiguousarray(downscale_image(convert_to_display(pixels, linear), size)[..., :3])


def scale_hint(hint: Hint, size: Size, proxy_size: Size) -> Hint:
    if isinstance(hint, ImageHint):
        return replace(hint, pixels=downscale_image(convert_to_display(hint.pixels), proxy_size))
    return hint.scale(size, proxy_size) if isinstance(hint, Box | Point) else hint


def _validate_frames(
    arrays: Iterable[Image], hints: tuple[Hint, ...], clip: Clip, must_copy: bool
) -> Iterator[Image]:
    layout, number = None, clip.first_frame - 1
    for number, pixels in enumerate(arrays, clip.first_frame):
        layout = check_frame(pixels, number, layout)
        if number == clip.first_frame:
            check_hints_fit(hints, *get_size(pixels))
        yield pixels.copy() if must_copy else pixels
    if clip.wanted is None:
        check_hints_in_clip(hints, clip.first_frame, number)


def check_frame(pixels: Image, number: int, expected_layout: str | None = None) -> str:
    """Returns its shape and dtype, which every other frame has to share."""
    if not isinstance(pixels, np.ndarray) or pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
        actual = getattr(pixels, "shape", type(pixels).__name__)
        raise VabError(f"Frame {number} must be an H x W x 3 array of RGB, not {actual}.")
    if pixels.dtype not in WHITE_LEVELS:
        raise VabError(f"Frame {number} is {pixels.dtype}; use uint8, uint16 or float32.")
    check_size(*get_size(pixels))
    layout = f"{pixels.shape} {pixels.dtype.name}"
    if expected_layout not in (None, layout):
        raise VabError(
            f"Frame {number} is {layout}, but the frames before it are {expected_layout}."
        )
    return layout
