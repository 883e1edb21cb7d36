"""Parsing and building RGB matrix profiles, as ICC.1:2022 defines them."""

import struct
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy import ndarray

from ffmpeg_bridge.media.gamut import (
    ICC_WHITE,
    Chromaticities,
    build_adaptation_matrix,
    build_colourant_matrix,
    compute_chromaticities,
)
from ffmpeg_bridge.media.transfer import CURVE_SIGNALS, Curve, clip_to_unit_range

HEADER_SIZE, TAG_ENTRY_SIZE = 128, 12
COLOURANT_TAGS = (b"rXYZ", b"gXYZ", b"bXYZ")
CURVE_TAGS = (b"rTRC", b"gTRC", b"bTRC")
FIXED_POINT_ONE = 1 << 16


@dataclass(frozen=True)
class IccProfile:
    """The parts of a profile that define its colour space. A lookup-table profile has none."""

    chromaticities: Chromaticities | None = None
    curve: Curve | None = None  # of the green channel
    code_points: tuple[int, int] | None = None  # H.273 primaries and transfer


def get_colour_model(data: bytes) -> bytes:
    """Return the profile's data colour space, such as RGB, GRAY or CMYK."""
    return data[16:20].strip()


@lru_cache(maxsize=8)
def parse_icc_profile(data: bytes) -> IccProfile:
    """A malformed profile gives an empty result, as viewers ignore one."""
    try:
        (tag_count,) = struct.unpack_from(">I", data, HEADER_SIZE)
        table = data[HEADER_SIZE + 4 :][: tag_count * TAG_ENTRY_SIZE]
        view = memoryview(data)
        tags = {
            signature: view[offset : offset + size]
            for signature, offset, size in struct.iter_unpack(">4sII", table)
        }
        if b"cicp" in tags:
            return IccProfile(code_points=(tags[b"cicp"][8], tags[b"cicp"][9]))
        colourants = np.column_stack([_unpack_fixed(tags[tag][8:20]) for tag in COLOURANT_TAGS])
        with np.errstate(all="ignore"):
            curve = clip_to_unit_range(_sample_curve(tags[b"gTRC"]))
            return IccProfile(compute_chromaticities(colourants), tuple(curve.tolist()))
    except struct.error, LookupError, ValueError:
        return IccProfile()


@lru_cache(maxsize=8)
def build_icc_profile(
    chromaticities: Chromaticities, curve: Curve, code_points: tuple[int, int] | None
) -> bytes:
    """Build a display profile. A reader that supports `code_points` prefers them to the rest."""
    samples = np.rint(clip_to_unit_range(np.array(curve)) * 65535).astype(">u2")
    colourants = build_colourant_matrix(chromaticities).T
    tags = {
        b"desc": _pack_text("VabCut RGB"),
        b"cprt": _pack_text("No copyright"),
        b"wtpt": _pack_tag(b"XYZ ", _pack_fixed(ICC_WHITE)),
        b"chad": _pack_tag(b"sf32", _pack_fixed(build_adaptation_matrix(chromaticities[6:]))),
    }
    for colourant_tag, curve_tag, xyz in zip(COLOURANT_TAGS, CURVE_TAGS, colourants, strict=True):
        tags[colourant_tag] = _pack_tag(b"XYZ ", _pack_fixed(xyz))
        tags[curve_tag] = _pack_tag(b"curv", struct.pack(">I", len(samples)) + samples.tobytes())
    if code_points:
        tags[b"cicp"] = _pack_tag(b"cicp", bytes([*code_points, 0, 1]))  # RGB, full range

    table, body = struct.pack(">I", len(tags)), b""
    body_offset = HEADER_SIZE + len(table) + len(tags) * TAG_ENTRY_SIZE
    for signature, tag in tags.items():
        table += struct.pack(">4sII", signature, body_offset + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    header = struct.pack(
        ">I4x4s12s6H4s28x12s48x",
        body_offset + len(body),
        b"\x04\x40\0\0",  # version 4.4
        b"mntrRGB XYZ ",
        *(2022, 1, 1, 0, 0, 0),  # a fixed creation date keeps the output reproducible
        b"acsp",
        _pack_fixed(ICC_WHITE),
    )
    return header + table + body


def _sample_curve(tag: memoryview) -> ndarray:
    """Evaluate a `curveType` or a `parametricCurveType` at `CURVE_SIGNALS`."""
    x = CURVE_SIGNALS.astype(float)
    if tag[:4] == b"curv":
        (count,) = struct.unpack_from(">I", tag, 8)
        samples = np.frombuffer(tag, ">u2", count, 12)
        if count < 2:
            return x ** (samples[0] / 256 if count else 1)
        return np.interp(x, np.linspace(0, 1, count), samples / 65535)
    (function_type,) = struct.unpack_from(">H", tag, 8)
    parameters = _unpack_fixed(tag[12:][: 4 * (1, 3, 4, 5, 7)[function_type]])
    g, a, b, c, d, e, f = np.append(parameters, (1, 1, 0, 0, 0, 0, 0)[len(parameters) :])
    power_segment = np.maximum(a * x + b, 0) ** g
    if function_type < 3:
        return power_segment + c
    return np.where(x >= d, power_segment + e, c * x + f)


def _unpack_fixed(data: memoryview) -> ndarray:
    return np.frombuffer(data, ">i4") / FIXED_POINT_ONE


def _pack_fixed(values: ndarray) -> bytes:
    return np.rint(values * FIXED_POINT_ONE).astype(">i4").tobytes()


def _pack_tag(tag_type: bytes, payload: bytes) -> bytes:
    return tag_type + bytes(4) + payload


def _pack_text(text: str) -> bytes:
    encoded = text.encode("utf-16-be")
    # One 12-byte record, whose string starts 28 bytes into the tag.
    return _pack_tag(b"mluc", struct.pack(">II4sII", 1, 12, b"enUS", len(encoded), 28) + encoded)
