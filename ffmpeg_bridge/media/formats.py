"""The table of output formats, and the output path that selects one."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from pathlib import Path

from ffmpeg_bridge.media.patterns import Pattern, parse_pattern
from vabcore import VabError


class Content(StrEnum):
    CUTOUT = "cutout"
    MATTE = "matte"
    COMPOSITE = "composite"
    STAGES = "stages"


class Codec(Enum):
    PRORES = auto()
    FFV1 = auto()
    VP9 = auto()
    H264 = auto()
    PNG = auto()
    TIFF = auto()
    EXR = auto()
    JPEG = auto()


@dataclass(frozen=True)
class Container:
    muxer: str
    copied_audio_codecs: frozenset[str]  # stream-copied; any other codec is transcoded
    audio_encoder: str
    min_mp3_sample_rate: int = 0  # MP3 at a lower rate is transcoded
    is_iso_media: bool = False  # the QuickTime family: per-track timescales and edit lists
    has_fast_start: bool = False  # the index is moved to the front, for progressive download


@dataclass(frozen=True)
class OutputFormat:
    suffix: str
    codec: Codec
    container: Container | None = None  # None for image formats
    has_alpha: bool = True
    max_bit_depth: int = 16  # of the samples that its writer takes: 8, 16 or 32 (float)
    is_linear: bool = False  # stores linear light as floats, with premultiplied alpha

    @property
    def is_movie(self) -> bool:
        return self.container is not None


PCM_CODECS = {"pcm_u8", "pcm_f32le"} | {
    f"pcm_s{bit_depth}{byte_order}" for bit_depth in (16, 24, 32) for byte_order in ("le", "be")
}
MP4_AUDIO_CODECS = frozenset({"aac", "ac3", "alac", "eac3", "mp3"})
QUICKTIME = Container(
    "mov", MP4_AUDIO_CODECS | PCM_CODECS | {"pcm_f32be"}, "pcm_s24le", is_iso_media=True
)
MATROSKA = Container(
    "matroska",
    MP4_AUDIO_CODECS | PCM_CODECS | {"dts", "flac", "mp2", "opus", "truehd", "vorbis"},
    "pcm_s24le",
)
WEBM = Container("webm", frozenset({"opus", "vorbis"}), "libopus")
MP4 = Container(
    "mp4",
    MP4_AUDIO_CODECS,
    "aac",
    min_mp3_sample_rate=16_000,
    is_iso_media=True,
    has_fast_start=True,
)

OUTPUT_FORMATS = {
    output_format.suffix: output_format
    for output_format in (
        OutputFormat(".mov", Codec.PRORES, QUICKTIME),
        OutputFormat(".webm", Codec.VP9, WEBM),
        OutputFormat(".mkv", Codec.FFV1, MATROSKA),
        OutputFormat(".mp4", Codec.H264, MP4, has_alpha=False),
        OutputFormat(".png", Codec.PNG),
        OutputFormat(".tif", Codec.TIFF),
        OutputFormat(".tiff", Codec.TIFF),
        OutputFormat(".exr", Codec.EXR, max_bit_depth=32, is_linear=True),
        OutputFormat(".jpg", Codec.JPEG, has_alpha=False, max_bit_depth=8),
        OutputFormat(".jpeg", Codec.JPEG, has_alpha=False, max_bit_depth=8),
    )
}


@dataclass(frozen=True)
class Target:
    """An output path: one file, or an image sequence if it has a `pattern`."""

    path: Path
    pattern: Pattern | None = None

    def __str__(self) -> str:
        return str(self.path)

    @property
    def format(self) -> OutputFormat:
        return OUTPUT_FORMATS[self.path.suffix.lower()]

    def get_file_name(self, frame_number: int) -> str:
        return self.pattern.format_name(frame_number) if self.pattern else self.path.name

    def list_existing_paths(self, frame_range: range | None = None) -> list[Path]:
        """List the files that writing `frame_range` (by default, every frame) would replace."""
        if self.pattern is None:
            return [self.path] if self.path.exists() or self.path.is_symlink() else []
        files = self.pattern.find_files()
        return [files[number] for number in files if frame_range is None or number in frame_range]


def parse_target(path: Path, content: Content) -> Target:
    find_output_format(path.suffix, content, str(path))
    return Target(path, parse_pattern(path))


def find_output_format(suffix: str, content: Content, label: str) -> OutputFormat:
    """Look up the format of `suffix` and check that it can store `content`. Errors name `label`."""
    output_format = OUTPUT_FORMATS.get(suffix.lower())
    if output_format is None:
        raise VabError(
            f"{label} is not a format that vabcut writes; use {_list_suffixes(has_alpha=True)}, "
            f"or {_list_suffixes(has_alpha=False)} with --matte or --background. "
            "End a directory's name with a slash."
        )
    if content is Content.CUTOUT and not output_format.has_alpha:
        raise VabError(
            f"{label} cannot hold transparency; use {_list_suffixes(has_alpha=True)}, "
            "or add --matte or --background."
        )
    return output_format


def _list_suffixes(has_alpha: bool) -> str:
    """List the first suffix of each matching codec, as in ".mp4 or .jpg"."""
    suffixes: dict[Codec, str] = {}
    for output_format in OUTPUT_FORMATS.values():
        if output_format.has_alpha == has_alpha:
            suffixes.setdefault(output_format.codec, output_format.suffix)
    *leading, last = suffixes.values()
    return f"{', '.join(leading)} or {last}"
