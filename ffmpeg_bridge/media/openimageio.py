"""Opening and writing files with OpenImageIO. Import this module lazily: movies do not need it."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from vabcore.types import Image

# Frames are already read and written in parallel.
oiio.attribute("threads", 1)
oiio.attribute("exr_threads", -1)


class ImageDecodeError(ValueError):
    """OpenImageIO cannot decode the file."""


def read_subimage_specs(path: Path) -> tuple[str, list[oiio.ImageSpec]]:
    """Return the name of the file's format, and the header of each subimage."""
    with _open_input(path) as image_input:
        indices = takewhile(lambda index: image_input.seek_subimage(index, 0), count())
        return image_input.format_name(), [image_input.spec().copy() for _ in indices]


def read_channels(path: Path, subimage: int, channels: list[int], dtype: np.dtype) -> Image:
    """Read the data window's `channels`, in that order, as H x W x len(channels)."""
    first, stop = min(channels), max(channels) + 1
    with _open_input(path) as image_input:
        pixels: Any = image_input.read_image(subimage, 0, first, stop, _get_type(dtype))
        if pixels is None or image_input.has_error or pixels.ndim != 3:
            raise ImageDecodeError(image_input.geterror())
    if channels == list(range(first, stop)):
        return pixels
    return np.take(pixels, np.subtract(channels, first), axis=2)


def write_image_file(
    path: Path, format_name: str, pixels: Image, attributes: Mapping[str, Any]
) -> None:
    """Write integer `pixels` with straight alpha. A bytes attribute is stored as binary data."""
    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    height, width, channel_count = pixels.shape
    spec = oiio.ImageSpec(width, height, channel_count, _get_type(pixels.dtype))
    spec["oiio:UnassociatedAlpha"] = 1
    for name, value in attributes.items():
        if isinstance(value, bytes):
            spec.attribute(name, oiio.TypeDesc(f"uint8[{len(value)}]"), value)
        else:
            spec[name] = value
    output: Any = oiio.ImageOutput.create(format_name)
    with _get_utf8_name(path) as name:
        is_written = output.open(name, spec) and output.write_image(pixels)
        is_closed = output.close()
    error = output.geterror()
    # A failure to write a TIFF's last strip or its directory is not reported.
    if error or not (is_written and is_closed) or (format_name == "tiff" and _is_truncated(path)):
        # OpenImageIO hides errno. Another write raises it if the disk is the cause.
        with path.open("ab") as file:
            file.write(bytes(pixels.nbytes))
        raise OSError(0, error.partition("\n")[0] or "the file is incomplete")


@contextmanager
def _open_input(path: Path) -> Iterator[oiio.ImageInput]:
    """Open `path` by its content. Straight alpha is read as it is stored."""
    config = oiio.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    with _get_utf8_name(path) as name:
        image_input = oiio.ImageInput.open(name, config)
        if image_input is None:
            raise ImageDecodeError(oiio.geterror())
        try:
            yield image_input
        finally:
            image_input.close()
            image_input.geterror()  # an error that is never retrieved is printed


def _is_truncated(path: Path) -> bool:
    try:
        with _open_input(path) as image_input:
            return image_input.read_scanline(image_input.spec().height - 1, 0) is None
    except ImageDecodeError:
        return True


def _get_type(dtype: np.dtype) -> oiio.TypeDesc:
    return oiio.TypeDesc("float" if dtype == np.float32 else dtype.name)


@contextmanager
def _get_utf8_name(path: Path) -> Iterator[str]:
    """OpenImageIO takes only UTF-8 names, so any other name gets a temporary symbolic link."""
    encoded = os.fsencode(path.absolute())
    name = encoded.decode(errors="replace")
    if name.encode() == encoded:
        yield name
        return
    with tempfile.TemporaryDirectory() as directory:
        link = Path(directory, "image" + Path(name).suffix)
        link.symlink_to(path.absolute())
        yield str(link)
