"""Running the movie writer without the engine."""

from pathlib import Path

from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.media.formats import Target
from ffmpeg_bridge.readers import open_source
from ffmpeg_bridge.writers.movie import write_movie


def rewrite_movie(input_name, output_name, frames=None, frame_range=None):
    """Write `frames` (by default, the input's own) with the input's timestamps and audio."""
    source = open_source(find_footage(Path(input_name)))
    frame_range = source.resolve_output_range(frame_range)
    frames = source.read_frames(frame_range) if frames is None else iter(frames)
    path = Path(output_name)
    write_movie(frames, frame_range, source, source.colour, Target(path), path)
