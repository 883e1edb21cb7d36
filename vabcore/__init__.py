"""Video matting on streams of arrays.

for alpha in vabcore.mattes(frames): ...
"""

# The hub client imports this module, which cannot be loaded once the main thread has ended. Its
# lazy import may happen that late, on a thread of the caller's.
import concurrent.futures.thread  # noqa: F401

from vabcore.errors import VabError
from vabcore.prompts import Box, Drop, Freeze, Hint, Keep, Mask, Remove, Rename, Scribble
from vabcore.settings import Clip, Device, MethodName, Preset, QualityFlag, Settings, Variant

# Lazy, so that `--help` does not load NumPy and OpenCV.
lazy from vabcore.models.downloads import download_models
lazy from vabcore.session import Edit, Session
lazy from vabcore.stream import (
    cutouts,
    delay_of,
    frames_to_read,
    generate_object_mattes,
    mattes,
    stages,
)

__all__ = [
    "Box",
    "Clip",
    "Device",
    "Drop",
    "Edit",
    "Freeze",
    "Hint",
    "Keep",
    "Mask",
    "MethodName",
    "Preset",
    "QualityFlag",
    "Remove",
    "Rename",
    "Scribble",
    "Session",
    "Settings",
    "VabError",
    "Variant",
    "cutouts",
    "delay_of",
    "download_models",
    "frames_to_read",
    "generate_object_mattes",
    "mattes",
    "stages",
]
