"""Encoding frames as a movie, with the source's timestamps, audio and timecode."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from fractions import Fraction
from itertools import chain
from pathlib import Path

lazy import ffmpeg
lazy from ffmpeg.nodes import FilterableStream, OutputStream

from ffmpeg_bridge.media.colour import ColourSpace
from ffmpeg_bridge.media.formats import Target
from ffmpeg_bridge.media.nut import NutWriter
from ffmpeg_bridge.media.timing import advance_timecode, convert_to_microseconds
from ffmpeg_bridge.readers.source import Source
from ffmpeg_bridge.writers.audio import plan_audio_encoding
from ffmpeg_bridge.writers.codecs import Options, plan_video_encoding
from ffmpeg_bridge.writers.process import FRAME_REPORT_OPTIONS, format_file_url, run_ffmpeg
from vabcore.types import Image


def write_movie(
    frames: Iterator[Image],
    frame_range: range,
    source: Source,
    colour: ColourSpace,
    target: Target,
    path: Path,
    is_chunk: bool = False,
) -> None:
    """Encode `frames` to `path`. A chunk has only video, and starts at time zero."""
    frame = next(frames)
    pipe = ffmpeg.input("pipe:0", format="nut", probesize=32)
    encoding = plan_video_encoding(pipe.video, target.format.codec, frame, colour, source)
    timeline, first_index = source.timeline, frame_range.start - source.frame_range.start
    time_base = Fraction(1, timeline.timescale)
    boundaries = timeline.boundaries[first_index : first_index + len(frame_range) + 1]
    origin = 0 if frame_range == source.frame_range and not is_chunk else boundaries[0]
    # NUT stores no durations, and the last frame has no successor to derive one from.
    last_duration = (boundaries[-1] - boundaries[-2]) / timeline.timescale
    duration = rf"if(eq(N\,{len(frame_range) - 1})\,{last_duration}/TB\,NEXT_PTS-PTS)"
    options: Options = {
        **encoding.options,
        **FRAME_REPORT_OPTIONS,
        "fps_mode:v": "passthrough",
        "enc_time_base:v": f"1/{timeline.timescale}",
        "bsf:v": f"setts=pts=PTS:dts=DTS:duration={duration}",
    }
    output = _build_output(encoding.stream, options, source, frame_range, target, path, is_chunk)
    with _guard_audio(source), run_ffmpeg(output, str(target), path.parent) as encoder_input:
        writer = NutWriter(
            encoder_input.stream, frame, encoding.pipe_pixel_format, timeline.rate, time_base
        )
        frames = chain(iter([frame]), frames)  # unlike a list, an iterator releases the frame
        with closing(writer):
            for timestamp, frame in zip(boundaries[:-1], frames, strict=True):
                encoder_input.acquire_slot()
                writer.write_frame(encoding.pack(frame), timestamp - origin)


def concatenate_chunks(
    chunks: Iterable[tuple[Path, range]], source: Source, target: Target, path: Path
) -> None:
    """Remux the chunks of a whole clip, which share one directory, into the movie `path`."""

    def get_start_time(frame_number: int) -> int:
        return convert_to_microseconds(source.get_start_time(frame_number))

    lines = []
    for chunk_path, frame_range in chunks:
        duration = get_start_time(frame_range.stop) - get_start_time(frame_range.start)
        lines += [f"file {chunk_path.name}", f"duration {duration}us"]
    list_path = chunk_path.with_name(f"{path.parent.name}.list")
    list_path.write_text("\n".join(lines))
    offset = f"{get_start_time(source.frame_range.start)}us"
    video = ffmpeg.input(list_path.name, format="concat", auto_convert=0, itsoffset=offset).video
    output = _build_output(video, {"c:v": "copy"}, source, source.frame_range, target, path)
    with _guard_audio(source), run_ffmpeg(output, str(target), list_path.parent):
        pass


def _guard_audio(source: Source) -> AbstractContextManager[None]:
    """ffmpeg reopens the source file to read its audio."""
    return source.guard_file(source.footage.path) if source.audio_tracks else nullcontext()


def _build_output(
    video: FilterableStream,
    video_options: Options,
    source: Source,
    frame_range: range,
    target: Target,
    path: Path,
    is_chunk: bool = False,
) -> OutputStream:
    """Mux `video` into `path` and, unless it is a chunk, the audio and timecode of its frames."""
    container, timescale = target.format.container, source.timeline.timescale
    assert container
    # Stream metadata, such as an audio track's language, is still copied.
    options = video_options | {"copyts": None, "map_metadata:g": -1, "map_chapters": -1}
    if container.is_iso_media:
        options |= {"video_track_timescale": timescale, "movie_timescale": timescale}
    else:  # by default the muxer delays the video by the audio's priming samples
        options["avoid_negative_ts"] = "disabled"
    audio_streams: list[FilterableStream] = []
    if not is_chunk:
        audio_streams, audio_options = plan_audio_encoding(source, frame_range, container)
        options |= audio_options | _build_timecode_options(source, frame_range.start)
        if container.has_fast_start:
            options["movflags"] = "+faststart"
    return ffmpeg.output(
        video, *audio_streams, filename=format_file_url(path), format=container.muxer, **options
    )


def _build_timecode_options(source: Source, first_frame: int) -> Options:
    frame_offset = first_frame - source.frame_range.start
    timecode = advance_timecode(source.timecode or "", frame_offset, source.timeline.rate)
    if timecode is None:
        return {}
    # An option cannot be repeated in ffmpeg-python, so the video stream is specified two ways.
    options: Options = {"metadata:s:v:0": f"timecode={timecode}"}
    if source.reel_name:
        options["metadata:s:v"] = f"reel_name={source.reel_name}"
    return options
