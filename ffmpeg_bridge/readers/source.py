"""The interface common to movies, image sequences and stills."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from ffmpeg_bridge.media.colour import ColourSpace
from ffmpeg_bridge.media.footage import Footage
from ffmpeg_bridge.media.timing import Timeline
from vabcore import VabError
from vabcore.types import Image


@dataclass(frozen=True)
class AudioTrack:
    index: int  # among all the file's streams
    codec: str | None  # None if FFmpeg has no decoder for it
    sample_rate: int = 0
    channel_count: int = 0
    layout: str = ""  # FFmpeg's name, such as "5.1(side)", or "6 channels" if it is unknown


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    footage: Footage
    width: int  # as displayed, after any rotation
    height: int
    bit_depth: int  # of each sample as it is read: 8, 16 or 32
    frame_range: range
    timeline: Timeline
    colour: ColourSpace
    pixel_aspect: Fraction = Fraction(1)
    field_order: str | None = None  # "tff" or "bff", if interlaced
    timecode: str | None = None
    reel_name: str | None = None
    audio_tracks: tuple[AudioTrack, ...] = ()
    time_origin: Fraction = Fraction(0)  # the file's timestamp, in seconds, of the timeline's zero

    @abstractmethod
    def decode_frames(self, frame_range: range) -> Generator[Image]:
        """Yield exactly these frames, in display orientation, as RGB or straight-alpha RGBA."""

    def read_frames(self, frame_range: range) -> Generator[Image]:
        """Yield `decode_frames`, checking that each frame's file has not changed."""
        with closing(self.decode_frames(frame_range)) as frames:
            for frame_number in frame_range:
                with self.guard_file(self.footage.images.get(frame_number, self.footage.path)):
                    pixels = next(frames)
                yield pixels

    @contextmanager
    def guard_file(self, path: Path) -> Iterator[None]:
        """Raise after the block if `path` changed since it was located.

        This replaces any error from the block, which the change is likely to have caused.
        """
        try:
            yield
        except Exception:
            self._check_unchanged(path)
            raise
        self._check_unchanged(path)

    def _check_unchanged(self, path: Path) -> None:
        state = self.footage.file_states[path]
        if state and not state.is_current(path):
            raise VabError(f"{path} was changed or removed during the run; run it again.")

    def resolve_output_range(self, output_range: range | None) -> range:
        """Check that the frames of `output_range` exist, and return it. None means all frames."""
        if output_range is None:
            return self.frame_range
        if output_range[0] not in self.frame_range or output_range[-1] not in self.frame_range:
            raise VabError(
                f"--frames {output_range[0]}-{output_range[-1]} is outside {self.footage}, "
                f"whose frames are {self.frame_range[0]}-{self.frame_range[-1]}."
            )
        return output_range

    def clamp_read_range(self, read_range: range, output_range: range) -> range:
        """Clamp `read_range` to the readable frames that are contiguous with `output_range`."""
        return range(
            max(read_range.start, self.frame_range.start),
            min(read_range.stop, self.frame_range.stop),
        )

    def get_start_time(self, frame_number: int) -> Fraction:
        """Get a frame's start in seconds. The number after the last frame gives the clip's end."""
        return self.timeline.get_start_time(frame_number - self.frame_range.start)
