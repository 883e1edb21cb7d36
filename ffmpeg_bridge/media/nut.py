"""NUT on pipes: raw frames with their dimensions, timestamps and audio.

PyAV is given file objects, because a descriptor is not valid in another C runtime on Windows. Its
I/O callbacks discard the `SystemExit` of a signal handler, so they must not block or run Python
code on the main thread.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from io import RawIOBase
from types import SimpleNamespace
from typing import Any

import av
from numpy import ndarray

from ffmpeg_bridge.media.frame_format import FormatChangeError, FormatTracker, FrameConformer
from ffmpeg_bridge.media.pixel_formats import get_pixel_format, is_transposed, pack_pixels
from ffmpeg_bridge.media.timing import convert_to_fraction
from ffmpeg_bridge.pipes import PIPE_BUFFER_SIZE, write_bytes
from vabcore import VabError
from vabcore.settings import check_size
from vabcore.types import Image

# Packets are written in call order: interleaving with a sparse track would buffer raw frames.
UNBUFFERED_MUXER_OPTIONS = {"max_interleave_delta": "1", "flush_packets": "1", "write_index": "0"}


class NutWriter:
    def __init__(
        self,
        stream: RawIOBase,
        first_frame: Image,
        pixel_format: str,
        rate: Fraction,
        time_base: Fraction,
    ) -> None:
        self._stream = stream
        self._muxed_blocks: deque[bytes] = deque()
        memory_file: Any = SimpleNamespace(write=self._muxed_blocks.append)
        self.container = av.open(
            memory_file,
            "w",
            "nut",
            container_options=UNBUFFERED_MUXER_OPTIONS,
            buffer_size=PIPE_BUFFER_SIZE,
        )
        self.video = self.container.add_stream("rawvideo", rate=rate)
        codec = self.video.cctx
        codec.height, codec.width = first_frame.shape[:2]
        codec.pix_fmt = pixel_format
        self.video.time_base = codec.time_base = self._time_base = time_base

    def write_frame(self, packed: ndarray, timestamp: int) -> None:
        packet: Any = av.Packet(packed.data.cast("B"))
        packet.stream, packet.time_base, packet.is_keyframe = self.video, self._time_base, True
        packet.pts = packet.dts = timestamp
        self.write_packet(packet)

    def write_packet(self, packet: av.Packet) -> None:
        self.container.mux_one(packet)
        self._flush()

    def close(self) -> None:
        is_write_interrupted = bool(self._muxed_blocks)
        self.container.close()
        if not is_write_interrupted:
            with suppress(BrokenPipeError):  # the reader needed no more, or reports its own error
                self._flush()

    def _flush(self) -> None:
        while self._muxed_blocks:
            write_bytes(self._muxed_blocks[0], self._stream)
            self._muxed_blocks.popleft()


class NutRelay:
    """Demuxes a stream's frames, and muxes their results with its other packets in order.

    The constructor and `read_frames` block in PyAV's callbacks: run them on a worker thread.
    """

    def __init__(self, stream: RawIOBase) -> None:
        pipe: Any = SimpleNamespace(read=stream.read)  # never seekable, even if redirected
        try:
            self._input = av.open(pipe, "r", "nut", buffer_size=PIPE_BUFFER_SIZE)
        except av.FFmpegError:
            raise VabError(
                "The input is empty or is not NUT. Send it with `ffmpeg -i FILE -c:v rawvideo "
                "-f nut -`, or give --size WxH for raw frames."
            ) from None
        if not self._input.streams.video or self._input.streams.video[0].cctx is None:
            raise VabError("The NUT input has no video that can be read; use -c:v rawvideo.")
        self._video = self._input.streams.video[0]
        check_size(self._video.cctx.width, self._video.cctx.height)
        self._pixel_aspect = convert_to_fraction(self._video.sample_aspect_ratio or 0)
        self._copied_streams = [*self._input.streams.audio, *self._input.streams.subtitles]
        self._pending: deque[av.Packet | int] = deque()  # an int is a frame's timestamp

    def read_frames(self) -> Iterator[Image]:
        tracker, conformer = FormatTracker(self._video.cctx), None
        frame_number, last_timestamp = 0, -1
        try:
            for frame in self._decode_frames():
                decoded, timestamp = tracker.describe_frame(frame), frame.pts or 0
                if conformer is None:
                    conformer = FrameConformer(decoded.format)
                    if self._pixel_aspect and is_transposed(frame):
                        self._pixel_aspect = 1 / self._pixel_aspect
                pixels = conformer.conform_frame(decoded)
                if timestamp <= last_timestamp:
                    raise FormatChangeError("has a timestamp that does not increase")
                self._pending.append(timestamp)
                yield pixels
                frame_number, last_timestamp = frame_number + 1, timestamp
        except (av.FFmpegError, FormatChangeError) as error:
            cause = error if isinstance(error, FormatChangeError) else "is truncated or corrupt"
            raise VabError(
                f"The input {cause} at frame {frame_number}; check the command that feeds the pipe."
            ) from None

    def _decode_frames(self) -> Iterator[av.VideoFrame]:
        is_raw, raw_frame_size = self._video.cctx.name == "rawvideo", 0
        for packet in self._input.demux(self._video, *self._copied_streams):
            if packet.stream is not self._video:
                if packet.size:
                    self._pending.append(packet)
                continue
            if is_raw and packet.size:
                # The raw decoder takes its dimensions from the header, and ignores extra bytes.
                raw_frame_size = raw_frame_size or packet.size
                if packet.size != raw_frame_size:
                    raise FormatChangeError(
                        f"is truncated or changes its size or pixel format, from "
                        f"{raw_frame_size:,} to {packet.size:,} bytes,"
                    )
            for frame in self._video.decode(packet):
                if frame.is_corrupt:
                    raise av.InvalidDataError(0, "corrupt frame")
                yield frame

    def write_frames(self, stream: RawIOBase, results: Iterable[Image]) -> Iterator[None]:
        """Write `results`, yielding after each frame."""
        writer = None
        output_streams: dict[int, Any] = {}

        def copy_pending_packets() -> None:
            while writer and self._pending and isinstance(packet := self._pending[0], av.Packet):
                packet.stream = output_streams[packet.stream_index]
                writer.write_packet(packet)
                self._pending.popleft()

        try:
            for pixels in results:
                if writer is None:
                    writer, output_streams = self._create_writer(stream, pixels)
                copy_pending_packets()
                timestamp = self._pending.popleft()
                assert isinstance(timestamp, int)
                writer.write_frame(pack_pixels(pixels), timestamp)
                yield
            copy_pending_packets()
        finally:
            if writer:
                writer.close()

    def _create_writer(
        self, stream: RawIOBase, first_frame: Image
    ) -> tuple[NutWriter, dict[int, Any]]:
        video = self._video
        writer = NutWriter(
            stream,
            first_frame,
            get_pixel_format(first_frame),
            convert_to_fraction(video.guessed_rate or 25),
            convert_to_fraction(video.time_base),
        )
        if self._pixel_aspect:
            writer.video.cctx.sample_aspect_ratio = self._pixel_aspect
        writer.container.metadata.update(self._input.metadata)
        if "timecode" in video.metadata:
            writer.video.metadata["timecode"] = video.metadata["timecode"]
        output_streams = {}
        for copied in self._copied_streams:
            output_stream = writer.container.add_stream_from_template(copied, opaque=True)
            output_stream.metadata.update(copied.metadata)
            output_streams[copied.index] = output_stream
        return writer, output_streams
