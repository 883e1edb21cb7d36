"""Converting a CMYK image through its ICC profile, which neither decoder applies."""

from io import BytesIO
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageCms, ImageOps

from vabcore.types import Image


def decode_cmyk_to_srgb(path: Path, profile: bytes) -> Image | None:
    """Return upright 8-bit RGB, or None if `profile` is malformed or `path` is not CMYK."""
    try:
        with PIL.Image.open(path) as image:
            converted = ImageCms.profileToProfile(
                ImageOps.exif_transpose(image),
                BytesIO(profile),
                ImageCms.createProfile("sRGB"),
                renderingIntent=ImageCms.Intent.RELATIVE_COLORIMETRIC,
                outputMode="RGB",
                flags=ImageCms.Flags.BLACKPOINTCOMPENSATION,
            )
    except OSError, ImageCms.PyCMSError:
        return None
    return np.array(converted)
