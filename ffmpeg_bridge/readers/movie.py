"""A movie as a source: every frame once, with its timestamp, or an error that names the frame."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import av
from av.container import InputContainer
from av.filter import Graph

from ffmpeg_bridge.media.colour import get_colour_space
from ffmpeg_bridge.media.footage import Footage
from ffmpeg_bridge.media.frame_format import (
    DecodedFrame,
    FormatChangeError,
    FrameConformer,
    FrameFormat,
)
from ffmpeg_bridge.media.pixel_formats import (
    is_transposed,
)
from ffmpeg_bridge.media.timing import (
    DEFAULT_RATE,
    build_constant_timeline,
    build_timeline,
    convert_to_fraction,
    snap_to_standard_rate,
)
from ffmpeg_bridge.readers.decoding import decode_packets, open_video
from ffmpeg_bridge.readers.movie_index import index_movie
from ffmpeg_bridge.readers.source import AudioTrack, Source
from vabcore import VabError
from vabcore.types import Image

SEEK_MARGINS = (0, 50, 500)  # frames; some demuxers seek past the requested timestamp
MAX_REORDER_DEPTH = 16  # frames, in H.264
DECODER_THREAD_COUNT = 2  # more only use more memory: decoding is never the bottleneck
CORRUPTION_MESSAGE = "is damaged or truncated", "copy it again"


@dataclass(frozen=True, kw_only=True)
class MovieSource(Source):
    timestamps: list[int] | None  # in the stream's time base; None if they do not identify frames
    is_truncated: bool
    frame_format: FrameFormat  # of frame 0

    def resolve_output_range(self, output_range: range | None) -> range:
        frame_count = len(self.frame_range)
        if self.is_truncated and (output_range is None or output_range.stop > frame_count):
            raise self._create_frame_error(frame_count, *CORRUPTION_MESSAGE)
        return super().resolve_output_range(output_range)

    def decode_frames(self, frame_range: range) -> Generator[Image]:
        conformer = FrameConformer(self.frame_format)
        with closing(self._decode_from_frame(frame_range.start)) as frames:
            for frame_number in frame_range:
                decoded = next(frames, None)
                if not decoded or not self._is_intact(decoded.frame, frame_number):
                    raise self._create_frame_error(frame_number, *CORRUPTION_MESSAGE)
                try:
                    pixels = conformer.conform_frame(decoded)
                except FormatChangeError as error:
                    remedy = "split the file there"
                    raise self._create_frame_error(frame_number, str(error), remedy) from None
                yield pixels

    def _is_intact(self, frame: av.VideoFrame, frame_number: int) -> bool:
        has_expected_pts = not self.timestamps or frame.pts == self.timestamps[frame_number]
        return has_expected_pts and not frame.is_corrupt

    def _decode_from_frame(self, start: int) -> Generator[DecodedFrame]:
        if self.timestamps is None:
            yield from islice(self._decode_from_timestamp(None), start, None)
            return
        start_pts = self.timestamps[start]
        seek_targets = [self.timestamps[start - gap] for gap in SEEK_MARGINS if start > gap]
        skip_pts = self.timestamps[start - MAX_REORDER_DEPTH] if start > MAX_REORDER_DEPTH else None
        for seek_target in [*seek_targets, None]:
            frames = self._decode_from_timestamp(seek_target, skip_pts)
            frames = (decoded for decoded in frames if (decoded.frame.pts or 0) >= start_pts)
            first = next(frames, None)
            if first and (seek_target is None or self._is_intact(first.frame, start)):
                yield first
                del first
                yield from frames
                return

    def _decode_from_timestamp(
        self, seek_target: int | None, skip_pts: int | None = None
    ) -> Iterator[DecodedFrame]:
        """Frames before `skip_pts` may be left out."""
        with open_video(self.footage.path) as (container, video):
            if seek_target is not None:
                try:
                    container.seek(seek_target, stream=video)
                except av.FFmpegError:
                    return
            has_key_frame = seek_target is None
            packets = container.demux(video)
            if skip_pts is not None and video.cctx.name == "h264":
                packets = _skip_unreferenced_frames(packets, video, skip_pts)
            frames = decode_packets(packets, video, DECODER_THREAD_COUNT)
            for decoded in filter(None, frames):
                if has_key_frame := has_key_frame or decoded.frame.key_frame:
                    yield decoded

    def _create_frame_error(self, frame_number: int, cause: str, remedy: str) -> VabError:
        if frame_number:
            remedy += f", or take the part before it with --frames 0-{frame_number - 1}"
        return VabError(f"{self.footage} {cause} at frame {frame_number}; {remedy}.")


def _skip_unreferenced_frames(
    packets: Iterator[av.Packet], video: av.VideoStream, stop_pts: int
) -> Iterator[av.Packet]:
    """For H.264 only: in HEVC, a higher temporal layer may still refer to such a frame."""
    for packet in packets:
        is_skipped = packet.pts is not None and packet.pts < stop_pts
        video.cctx.skip_frame = "NONREF" if is_skipped else "DEFAULT"
        yield packet


def open_movie(footage: Footage) -> MovieSource:
    with open_video(footage.path) as (container, video):
        index = index_movie(footage.path, container, video)
        time_base = convert_to_fraction(video.time_base)
        rates = [
            convert_to_fraction(rate) for rate in (video.guessed_rate, video.average_rate) if rate
        ]
        start = (index.timestamps[0] if index.timestamps else video.start_time or 0) * time_base
        audio_start_times = [
            stream.start_time * convert_to_fraction(stream.time_base)
            for stream in container.streams.audio
            if stream.start_time is not None
        ]
        # Audio before time zero is encoder priming, which is not played.
        origin = min([start, *(max(time, Fraction(0)) for time in audio_start_times)])
        offset = round((start - origin) / time_base)
        if index.timestamps:
            timestamps = [
                timestamp - index.timestamps[0] + offset for timestamp in index.timestamps
            ]
            timeline = build_timeline(timestamps, index.last_duration, time_base, rates)
        else:
            rate = snap_to_standard_rate(rates[0] if rates else DEFAULT_RATE)
            timeline = build_constant_timeline(rate, index.frame_count, offset * time_base)
        first_frame, frame_format = index.first_frame.frame, index.first_frame.format
        aspect = convert_to_fraction(video.sample_aspect_ratio or 1)
        field_order = _detect_field_order(first_frame)
        if is_transposed(first_frame):
            aspect, field_order = 1 / aspect, None
        return MovieSource(
            footage=footage,
            width=frame_format.width,
            height=frame_format.height,
            bit_depth=8 * frame_format.dtype.itemsize,
            frame_range=range(index.frame_count),
            timeline=timeline,
            colour=get_colour_space(first_frame),
            pixel_aspect=aspect,
            field_order=field_order,
            timecode=_find_tag(container, video, "timecode"),
            reel_name=_find_tag(container, video, "reel_name"),
            audio_tracks=tuple(map(_describe_audio_track, container.streams.audio)),
            time_origin=Fraction(start - offset * time_base),
            timestamps=index.timestamps if index.is_seekable else None,
            is_truncated=index.is_truncated,
            frame_format=frame_format,
        )


def _describe_audio_track(stream: av.AudioStream) -> AudioTrack:
    decoder = stream.cctx
    if not decoder or not decoder.sample_rate:
        return AudioTrack(stream.index, None)
    codec, layout = decoder.codec.canonical_name, decoder.layout
    return AudioTrack(stream.index, codec, decoder.sample_rate, layout.nb_channels, layout.name)


def _detect_field_order(frame: av.VideoFrame) -> str | None:
    """Use a filter: PyAV does not expose the frame's flag, and the stream's can be wrong."""
    if not frame.interlaced_frame:
        return None
    graph = Graph()
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    select = graph.add("select", "eq(interlace_type,TOPFIRST)")
    graph.link_nodes(source, select, graph.add("buffersink")).configure()
    graph.push(frame)
    graph.push(None)
    try:
        graph.pull()
    except EOFError:
        return "bff"
    return "tff"


def _find_tag(container: InputContainer, video: av.VideoStream, name: str) -> str | None:
    for tags in (
        video.metadata,
        container.metadata,
        *(stream.metadata for stream in container.streams),
    ):
        for key, value in tags.items():
            if key.lower() == name:
                return value
    return None
