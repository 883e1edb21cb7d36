"""The effort that each method and preset spends on edges."""

from dataclasses import dataclass

from vabcore.settings import MethodName, Preset, Settings


@dataclass(frozen=True)
class MattingConfig:
    area: int  # the most pixels that the network sees; a larger frame's alpha is upsampled
    band_radius: int  # in units of 8 of those pixels, 1 or 2
    min_confidence: float  # below which a cell gets the network's fine layers
    plate_offsets: tuple[int, ...]  # the distances to the frames that may reveal the background
    smoothing_radius: int  # in frames
    is_symmetric: bool = False  # the network runs on the rotated frame too

    @property
    def plate_radius(self) -> int:
        return max(self.plate_offsets, default=0)


CONFIGS = {
    Preset.FAST: MattingConfig(480 * 270, 1, 0.68, (4,), 1),
    Preset.BALANCED: MattingConfig(960 * 544, 1, 0.68, (3, 6), 2),
    Preset.BEST: MattingConfig(1280 * 720, 2, 0.62, (2, 4, 8, 12), 3, is_symmetric=True),
}
# The network would add a third or more to the time of `temporal`, so only its best preset runs it.
TEMPORAL_CONFIGS = {Preset.BEST: CONFIGS[Preset.BALANCED]}


def get_matting_config(settings: Settings) -> MattingConfig | None:
    """None selects the solver that uses colour alone."""
    configs = TEMPORAL_CONFIGS if settings.method == MethodName.TEMPORAL else CONFIGS
    return configs.get(settings.preset)


def get_window_radius(settings: Settings) -> int:
    """A frame's alpha depends on this many segmentations on each side of it."""
    config = get_matting_config(settings)
    return config.plate_radius + config.smoothing_radius if config else 0
