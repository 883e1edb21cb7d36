"""Selecting the colour layer of an EXR file, and reading its colour space."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from ffmpeg_bridge.media.colour import (
    HLG,
    LINEAR,
    PQ,
    SRGB,
    ColourSpace,
    apply_chromaticities,
    apply_curve,
)
from ffmpeg_bridge.media.transfer import CURVE_SIGNALS
from vabcore import VabError

# Renderers' names for the finished image, in order of preference.
BEAUTY_NAMES = (
    r"|rgba?",
    r"composite\.combined",
    r"(.*\.)?(beauty|c|colou?r|combined|final_?image|image|main|rgba?)",
)
DATA_NAMES = re.compile(
    r"(.*\.)?(ao|crypto.*|.*depth|motion_?(vectors?)?|n|normals?|p|position|uv|vector|velocity|z)"
)
CHANNEL_ALIASES = {"red": "r", "green": "g", "blue": "b", "alpha": "a"}
MAX_LISTED_NAMES = 6
OCIO_CONFIG = "ocio://default"  # built in, so that results do not depend on $OCIO
# By the first word of a Color Interop Forum identifier, such as `lin_ap1_scene`.
INTEROP_TRANSFERS = {"lin": LINEAR, "srgb": SRGB, "pq": PQ, "hlg": HLG}


@dataclass(frozen=True)
class Layer:
    subimage: int  # the index of its part
    name: str  # the prefix of its channel names, or else the part's name
    has_prefix: bool
    channels: dict[str, int]  # the index of each channel, by its lower-case base name

    @property
    def is_rgb(self) -> bool:
        return self.channels.keys() >= set("rgb")

    @property
    def is_grey(self) -> bool:
        return len(self.channels) == 1 or self.channels.keys() == set("ya")

    @property
    def is_data(self) -> bool:
        is_depth = self.channels.keys() <= {"z", "depth"}
        return is_depth or DATA_NAMES.fullmatch(self.name.lower()) is not None

    def get_rgba_channels(self) -> list[int]:
        """Return the indices of red, green, blue and, if there is one, alpha."""
        if len(self.channels) == 1:
            return [*self.channels.values()] * 3
        names = "rgba" if self.is_rgb else "yyya"
        return [self.channels[name] for name in names if name in self.channels]


def select_exr_layer(path: Path, parts: list[oiio.ImageSpec]) -> Layer:
    """Find the finished image among `parts`. Raise `VabError` if there is none or several."""
    views = {view for part in parts for view in _list_views(part)}
    if len(views) > 1:
        raise VabError(
            f"{path} has several views ({_join_names(sorted(views))}); "
            "write each view to its own file."
        )
    layers = [
        layer
        for index, part in enumerate(parts)
        if not part.deep
        for layer in _list_layers(index, part)
    ]
    if not layers:
        raise VabError(f"{path} is a deep EXR; flatten it first.")
    colour_layers = [layer for layer in layers if not layer.is_data]
    candidates = [layer for layer in colour_layers if layer.is_rgb]
    candidates = candidates or [layer for layer in colour_layers if layer.is_grey]
    if not candidates:
        channel_names = [name for part in parts for name in part.channelnames]
        names = [layer.name for layer in layers if layer.name] or channel_names
        raise VabError(
            f"{path} has no colour layer with R, G and B channels, only {_join_names(names)}."
        )
    best_rank = min(map(_rank_layer, candidates))
    best = [layer for layer in candidates if _rank_layer(layer) == best_rank]
    if len(best) > 1:
        raise VabError(
            f"{path} has several layers that could be the image "
            f"({_join_names([layer.name for layer in best])}); write one to its own file."
        )
    return best[0]


def read_exr_colour_space(spec: oiio.ImageSpec) -> ColourSpace:
    """Use the standard colour space name, else the chromaticities, else a renderer's attribute."""
    if colour := _find_named_colour_space(spec.get_string_attribute("oiio:ColorSpace")):
        return colour
    colour = ColourSpace(transfer=LINEAR)
    chromaticities = spec.getattribute("chromaticities", oiio.TypeDesc("float[8]"))
    colour = apply_chromaticities(colour, chromaticities) if chromaticities else colour
    if colour.is_wide_gamut:
        return colour
    for attribute in spec.extra_attribs:
        if is_colour_space_attribute(attribute.name) and isinstance(attribute.value, str):
            named = _find_named_colour_space(attribute.value)
            if named and named.linear:  # any other names the camera's or the display's encoding
                return named
    return colour


def is_colour_space_attribute(name: str) -> bool:
    """Match renderers' attributes, such as `arnold/color_space`, but not `input/colorspace`."""
    pattern = r"(?!.*(input|source|original|display|texture)).*colou?r[ _]?space"
    return re.fullmatch(pattern, name.lower()) is not None


@cache
def _find_named_colour_space(name: str) -> ColourSpace | None:
    config = oiio.ColorConfig(OCIO_CONFIG)
    # The meaning of a role, such as `scene_linear`, depends on the writer's configuration.
    if not name.isascii() or name in config.getRoles() or config.isData(name):
        return None
    interop_id = config.get_color_interop_id(name)
    if interop_id in ("", "unknown"):
        return None
    # Only ACEScc and ACEScct are listed without chromaticities.
    chromaticities: Any = config.get_chromaticities(name) or config.get_chromaticities("ACEScg")
    colour = apply_chromaticities(ColourSpace(), tuple(chromaticities))
    if transfer := INTEROP_TRANSFERS.get(interop_id.partition("_")[0]):
        return replace(colour, transfer=transfer)
    grey_ramp = oiio.ImageBuf(np.dstack([CURVE_SIGNALS] * 3))
    light = oiio.ImageBufAlgo.colorconvert(grey_ramp, name, "ACEScg", colorconfig=OCIO_CONFIG)
    if light.geterror():
        return None
    return apply_curve(colour, tuple(np.asarray(light.get_pixels())[0, :, 1].tolist()))


def _list_views(part: oiio.ImageSpec) -> list[str]:
    views = part.getattribute("multiView") or part.getattribute("view") or ()
    return [views] if isinstance(views, str) else list(views)


def _list_layers(index: int, part: oiio.ImageSpec) -> list[Layer]:
    channels_by_prefix: dict[str, dict[str, int]] = {}
    for channel_index, name in enumerate(part.channelnames):
        prefix, _, base_name = name.rpartition(".")
        base_name = CHANNEL_ALIASES.get(base_name.lower(), base_name.lower())
        channels_by_prefix.setdefault(prefix, {}).setdefault(base_name, channel_index)
    part_name = part.get_string_attribute("oiio:subimagename")
    return [
        Layer(index, prefix or part_name, bool(prefix), channels)
        for prefix, channels in channels_by_prefix.items()
    ]


def _rank_layer(layer: Layer) -> list[bool]:
    """Return a sort key that is lowest for the layer most likely to be the finished image."""
    mismatches = [not re.fullmatch(pattern, layer.name.lower()) for pattern in BEAUTY_NAMES]
    return [*mismatches, layer.has_prefix]


def _join_names(names: list[str]) -> str:
    return ", ".join(names[:MAX_LISTED_NAMES])
