"""A movie's frame timestamps, read from its packets if they are reliable, or else decoded."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Discard

from ffmpeg_bridge.media.frame_format import DecodedFrame
from ffmpeg_bridge.readers.decoding import decode_packets, get_demuxer_name, open_video
from ffmpeg_bridge.readers.truncation import is_container_truncated
from vabcore import VabError

PROBE_FRAME_COUNT = 3  # enough to show that a packet is one frame, not one field
# Containers that store only the decoding order, which differs from presentation with B-frames.
UNTIMED_FORMATS = ("avi", "h264", "hevc", "mpeg", "mpegvideo", "m4v")
MAX_AUDIO_PACKET_DURATION = 0.1  # seconds; Matroska may omit the last packet's duration
UNKNOWN_FRAME_COUNT = 1 << 30  # a streamed file's header has this placeholder, or a larger one
IVF_FRAME_HEADER_SIZE = 12


@dataclass(frozen=True)
class MovieIndex:
    first_frame: DecodedFrame
    frame_count: int
    timestamps: list[int] | None  # None if the file has no usable timestamps
    last_duration: int  # 0 if unknown
    is_seekable: bool  # whether decoded frames have exactly these timestamps
    is_truncated: bool  # the file is truncated or corrupt after these frames


def index_movie(path: Path, container: InputContainer, video: av.VideoStream) -> MovieIndex:
    scan = _PacketScan(container, video)
    packets = scan.read_packets()
    probe_frames = list(
        islice(filter(None, decode_packets(packets, video, thread_count=1)), PROBE_FRAME_COUNT)
    )
    if not probe_frames:
        raise VabError(f"{path} is damaged at frame 0, or has no frames; check that it plays.")
    for _ in packets:
        pass
    first_frame, demuxer = probe_frames[0], get_demuxer_name(container)
    is_truncated = scan.detect_truncation() or is_container_truncated(path, demuxer)
    has_no_pts = demuxer in UNTIMED_FORMATS and video.cctx.has_b_frames
    probe_timestamps = [decoded.frame.pts for decoded in probe_frames]
    first_pts = probe_timestamps[0]
    if scan.has_valid_timestamps and not has_no_pts and first_pts is not None:
        # A recording that starts between key frames has packets that never become frames.
        timestamps = sorted(timestamp for timestamp in scan.durations if timestamp >= first_pts)
        if is_truncated and scan.last_dts is not None:  # later frames may have gaps between them
            timestamps = [timestamp for timestamp in timestamps if timestamp < scan.last_dts]
        if timestamps and timestamps[:PROBE_FRAME_COUNT] == probe_timestamps:
            return MovieIndex(
                first_frame,
                len(timestamps),
                timestamps,
                scan.get_last_duration(timestamps),
                True,
                is_truncated,
            )
    return _index_by_decoding(path, first_frame, is_truncated)


class _PacketScan:
    """Records the timestamps and flags of packets as they are demuxed."""

    def __init__(self, container: InputContainer, video: av.VideoStream) -> None:
        self._container, self._video = container, video
        self.durations: dict[int, int] = {}  # of each frame, by its timestamp
        self.has_valid_timestamps = True  # every PTS is unique, and DTS never decreases
        self.last_dts: int | None = None
        self._packet_count, self._is_corrupt = 0, False
        self._end_time = 0.0  # of the longest stream, in seconds
        self._end_offset = 0  # of the last video packet, in bytes
        self._demuxer = get_demuxer_name(container)
        for stream in container.streams if self._demuxer == "matroska" else ():
            stream.discard = Discard.default

    def read_packets(self) -> Iterator[av.Packet]:
        try:
            for packet in self._container.demux():
                if packet.pts is not None:
                    end = (packet.pts + (packet.duration or 0)) * packet.time_base
                    self._end_time = max(self._end_time, float(end))
                if packet.stream is self._video:
                    if packet.size:
                        self._record_packet(packet)
                    yield packet
        except av.FFmpegError:
            self._is_corrupt = True

    def _record_packet(self, packet: av.Packet) -> None:
        self._packet_count, self._is_corrupt = self._packet_count + 1, packet.is_corrupt
        self._end_offset = (packet.pos or 0) + packet.size
        if packet.dts is not None:
            self.has_valid_timestamps &= self.last_dts is None or packet.dts >= self.last_dts
            self.last_dts = packet.dts
        if packet.pts is None or packet.pts in self.durations:
            self.has_valid_timestamps = False
        elif not packet.is_discard:
            self.durations[packet.pts] = packet.duration or 0

    def get_last_duration(self, timestamps: list[int]) -> int:
        video = self._video
        # Durations follow decoding order, so variable ones are assigned to the wrong B-frames.
        if video.cctx.has_b_frames and len(set(self.durations.values())) > 1 and video.duration:
            return max((video.start_time or 0) + video.duration - timestamps[-1], 0)
        return self.durations[timestamps[-1]]

    def detect_truncation(self) -> bool:
        """Detect a corrupt or partial last packet, or fewer packets than the header declares."""
        container, video, file_size = self._container, self._video, self._container.size or 0
        if self._is_corrupt:
            return True
        match self._demuxer:
            case "mov":
                return self._packet_count < len(video.index_entries) or any(
                    entry.pos + entry.size > file_size
                    for stream in container.streams.audio
                    for entry in stream.index_entries[-1:]
                )
            case "avi" if self.last_dts is not None:
                frame_count = self.last_dts + 1 + video.cctx.reorder_depth
                return frame_count < video.frames < UNKNOWN_FRAME_COUNT
            case "ivf" if self.durations:
                # Some muxers declare a duration, from the mean frame interval, not a frame count.
                length, count = video.frames or video.duration or 0, self._packet_count
                span = max(self.durations) - min(self.durations)
                is_duration = span < length <= span * count / max(count - 1, 1)
                has_missing_frames = count < length < UNKNOWN_FRAME_COUNT and not is_duration
                return has_missing_frames or self._end_offset + IVF_FRAME_HEADER_SIZE < file_size
            case "yuv4mpegpipe":  # the demuxer drops a partial frame
                return self._end_offset < file_size
            case "dv":  # the demuxer pads a partial frame
                return self._end_offset > file_size
            case "matroska" if container.duration_estimation_method == "stream":
                tolerance = 1.5 / float(video.guessed_rate or 1)
                tolerance += MAX_AUDIO_PACKET_DURATION if container.streams.audio else 0
                return self._end_time + tolerance < (container.duration or 0) / av.time_base
        return False


def _index_by_decoding(path: Path, first_frame: DecodedFrame, is_truncated: bool) -> MovieIndex:
    frame_timestamps: list[int | None] = []
    with open_video(path) as (container, video):
        for decoded in decode_packets(container.demux(video), video):
            if decoded and not decoded.frame.is_corrupt:
                frame_timestamps.append(decoded.frame.pts)
            elif frame_timestamps or decoded:
                is_truncated = True
                break
        if is_truncated and video.cctx.has_b_frames and len(frame_timestamps) > 1:
            frame_timestamps.pop()  # B-frames that precede it may be missing
    if not frame_timestamps:
        raise VabError(f"{path} is damaged at frame 0; check that it plays.")
    timestamps = [timestamp for timestamp in frame_timestamps if timestamp is not None]
    is_increasing = len(timestamps) == len(frame_timestamps) and all(
        a < b for a, b in pairwise(timestamps)
    )
    return MovieIndex(
        first_frame,
        len(frame_timestamps),
        timestamps if is_increasing else None,
        0,
        False,
        is_truncated,
    )
