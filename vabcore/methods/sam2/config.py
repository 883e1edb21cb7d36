"""The presets of the `sam2` method."""

from dataclasses import dataclass

from vabcore.propagation.interpolation import InterpolationConfig
from vabcore.settings import Preset


@dataclass(frozen=True)
class Sam2Config:
    image_size: int  # SAM 2's; below 320 it often takes background for the subject
    detector_area: int
    proxy_area: int  # of the masks
    keyframe_stride: int  # of the regular keyframes; a divisor of `DETECTION_STRIDE`
    max_interpolation_error: float  # above which an interval is bisected
    interpolation: InterpolationConfig

    @property
    def hinted_stride(self) -> int:
        """No detection puts a hinted track right again, so it takes shorter steps."""
        return self.keyframe_stride // 3


CONFIGS = {
    Preset.FAST: Sam2Config(320, 512 * 288, 480 * 270, 24, 3.0, InterpolationConfig(200**2, 96**2)),
    Preset.BALANCED: Sam2Config(
        384, 640 * 360, 640 * 360, 12, 0.8, InterpolationConfig(288**2, 128**2)
    ),
    Preset.BEST: Sam2Config(576, 640 * 360, 854 * 480, 6, 0.2, InterpolationConfig(360**2, 200**2)),
}
