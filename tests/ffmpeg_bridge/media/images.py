"""Image files and colour profiles for tests, made without the product's code."""

import struct
from io import BytesIO
from pathlib import Path

import av
import cv2
import numpy as np
import OpenEXR
import OpenImageIO as oiio
from PIL import ImageCms

from tests.ffmpeg_bridge.media import decode_frames, encode_frames

# A single frame has no motion, so its matte is empty, and the inverted matte is opaque.
OPAQUE = "--invert"
# The D50 colourants and the gamma of two standard profiles.
ADOBE_RGB = (
    [(0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457)],
    2.2,
)
DISPLAY_P3 = (
    [(0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407)],
    2.2,
)


def generate_gradient(width=96, height=64):
    """One smooth frame with every hue, in 16 bits."""
    corners = np.random.default_rng(1).uniform(4000, 61000, (3, 4, 3))
    return cv2.resize(corners, (width, height)).astype(np.uint16)[None]


def decode_first_frame(path):
    with av.open(Path(path)) as movie:
        return next(movie.decode(video=0))


def save_exr(path, pixels, **header):
    OpenEXR.File(header, {"RGBA"[: pixels.shape[2]]: pixels.copy()}).write(str(path))


def load_exr(path):
    file = OpenEXR.File(str(path))
    return file.header(), next(iter(file.channels().values())).pixels


def read_centre_pixel(path):
    """Decode the first frame's centre pixel as RGB from 0 to 255, keeping 16-bit precision."""
    frame = decode_first_frame(path)
    if frame.format.is_rgb:
        return (
            frame.to_ndarray(format="rgb48le")[32, 48] / 257
            if frame.format.components[0].bits > 8
            else frame.to_ndarray(format="rgb24")[32, 48].astype(float)
        )
    return decode_frames(path, "rgb48le", after="-vf zscale,format=gbrp16le")[0, 32, 48] / 257


def save_with_openimageio(path, pixels, attributes=None):
    """A tuple in `attributes` is an OpenImageIO type and a value."""
    buffer = oiio.ImageBuf(np.ascontiguousarray(pixels))
    for name, value in (attributes or {}).items():
        buffer.specmod().attribute(name, *(value if isinstance(value, tuple) else [value]))
    assert buffer.write(str(path)), buffer.geterror()


def encode_flat_hdr(path, transfer, signal, options=""):
    """Write one frame of BT.2020 RGB with the constant value `signal`, from 0 to 1."""
    frames = np.full((1, 64, 96, 3), np.multiply(signal, 65535)).round().astype(np.uint16)
    tags = f"setparams=color_primaries=bt2020:color_trc={transfer}"
    encode_frames(path, f"-vf {tags} -c:v ffv1 -pix_fmt gbrp16le {options}", frames)


def create_icc_profile(colourants, gamma):
    """Replace the colourants and the parametric curve of Little CMS's sRGB profile."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    table = data[132 : 132 + 12 * int.from_bytes(data[128:132])]
    offsets = {name: offset for name, offset, _ in struct.iter_unpack(">4sII", table)}
    for name, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), colourants, strict=True):
        struct.pack_into(">3i", data, offsets[name] + 8, *(round(value * 65536) for value in xyz))
    struct.pack_into(">HHi", data, offsets[b"gTRC"] + 8, 0, 0, round(gamma * 65536))
    return bytes(data)


def convert_to_srgb(image):
    """Convert a Pillow image through its embedded profile with Little CMS."""
    profile = BytesIO(image.info["icc_profile"])
    srgb = ImageCms.createProfile("sRGB")
    return np.array(ImageCms.profileToProfile(image.convert("RGB"), profile, srgb), float)
