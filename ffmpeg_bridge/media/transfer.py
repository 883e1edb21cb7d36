"""Transfer functions between a signal from 0 to 1 and linear light with reference white at 1."""

import cv2
import numpy as np
from numpy import ndarray

# A transfer function without a formula here: the linear light at each of `CURVE_SIGNALS`.
type Curve = tuple[float, ...]

CURVE_SIGNALS = np.linspace(0, 1, 1024, dtype=np.float32)
SRGB_LINEAR_LIMIT = 0.0031308
REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408: 58% of the PQ signal, and 75% of the HLG signal
# ITU-R BT.2100, tables 4 and 5. HLG is rendered for its reference display.
PQ_PEAK_NITS, HLG_PEAK_NITS, HLG_SYSTEM_GAMMA = 10_000, 1000, 1.2
PQ_M1, PQ_M2 = 2610 / 16384, 2523 / 4096 * 128
PQ_C1, PQ_C2, PQ_C3 = 3424 / 4096, 2413 / 4096 * 32, 2392 / 4096 * 32
HLG_A, HLG_B, HLG_C = 0.17883277, 0.28466892, 0.55991073
HLG_LUMINANCE_WEIGHTS = np.array([[0.2627, 0.6780, 0.0593]])
CINEON_BLACK, CINEON_WHITE = 95, 685  # 10-bit code values
CINEON_DECADES_PER_CODE = 0.002 / 0.6  # density per code value, over the negative's gamma
TONE_MAPPING_KNEE = 0.8


def clip_to_unit_range(values: ndarray) -> ndarray:
    return np.fmin(np.fmax(values, 0), 1)  # unlike `clip`, these also replace NaN


def decode_srgb(signal: ndarray) -> ndarray:
    power_segment = ((np.maximum(signal, 0) + 0.055) / 1.055) ** 2.4
    return np.where(signal <= 0.04045, signal / 12.92, power_segment)


def encode_srgb(light: ndarray) -> ndarray:
    light = clip_to_unit_range(light)
    # The lower bound is for speed: `cv2.pow` is five times slower on zeros.
    power_segment = 1.055 * cv2.pow(np.maximum(light, SRGB_LINEAR_LIMIT), 1 / 2.4) - 0.055
    return np.where(light <= SRGB_LINEAR_LIMIT, light * 12.92, power_segment)


def decode_pq(signal: ndarray) -> ndarray:
    root = clip_to_unit_range(signal) ** (1 / PQ_M2)
    fraction_of_peak = (np.maximum(root - PQ_C1, 0) / (PQ_C2 - PQ_C3 * root)) ** (1 / PQ_M1)
    return fraction_of_peak * (PQ_PEAK_NITS / REFERENCE_WHITE_NITS)


def encode_pq(light: ndarray) -> ndarray:
    power = clip_to_unit_range(light * (REFERENCE_WHITE_NITS / PQ_PEAK_NITS)) ** PQ_M1
    return ((PQ_C1 + PQ_C2 * power) / (1 + PQ_C3 * power)) ** PQ_M2


def decode_hlg(signal: ndarray) -> ndarray:
    """The inverse OETF, which gives scene light. `apply_hlg_ootf` gives display light."""
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12)


def encode_hlg(scene_light: ndarray) -> ndarray:
    scene_light = clip_to_unit_range(scene_light)
    log_segment = HLG_A * np.log(np.maximum(12 * scene_light, 1) - HLG_B) + HLG_C
    return np.where(scene_light <= 1 / 12, np.sqrt(3 * scene_light), log_segment)


def apply_hlg_ootf(scene_light: ndarray) -> ndarray:
    gain = _compute_luminance(scene_light) ** (HLG_SYSTEM_GAMMA - 1)
    return scene_light * (gain * (HLG_PEAK_NITS / REFERENCE_WHITE_NITS))


def invert_hlg_ootf(light: ndarray) -> ndarray:
    fraction_of_peak = clip_to_unit_range(light * (REFERENCE_WHITE_NITS / HLG_PEAK_NITS))
    return fraction_of_peak * _compute_luminance(fraction_of_peak) ** (1 / HLG_SYSTEM_GAMMA - 1)


def decode_with_curve(signal: ndarray, curve: Curve) -> ndarray:
    return np.interp(signal, CURVE_SIGNALS, curve).astype(np.float32)


def encode_with_curve(light: ndarray, curve: Curve) -> ndarray:
    return np.interp(light, np.maximum.accumulate(curve), CURVE_SIGNALS).astype(np.float32)


def build_cineon_curve() -> Curve:
    """Kodak's conversion of printing density to linear light."""
    exposure = 10 ** ((np.arange(len(CURVE_SIGNALS)) - CINEON_WHITE) * CINEON_DECADES_PER_CODE)
    black = exposure[CINEON_BLACK]
    return tuple(((exposure - black) / (1 - black)).tolist())


def tone_map_highlights(light: ndarray) -> ndarray:
    """Compress RGB above `TONE_MAPPING_KNEE` into the range below 1, preserving hue."""
    peak = np.fmax(light.max(axis=2, keepdims=True), TONE_MAPPING_KNEE)
    excess, headroom = peak - TONE_MAPPING_KNEE, 1 - TONE_MAPPING_KNEE
    return light * ((TONE_MAPPING_KNEE + headroom * excess / (headroom + excess)) / peak)


def _compute_luminance(rgb: ndarray) -> ndarray:
    """Return H x W x 1. The values are positive, so that negative powers of them are finite."""
    return np.maximum(cv2.transform(rgb, HLG_LUMINANCE_WEIGHTS), 1e-12)[..., None]
