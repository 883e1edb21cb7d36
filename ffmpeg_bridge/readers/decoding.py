"""Opening a movie and decoding its main video stream."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from ffmpeg_bridge.media.frame_format import DecodedFrame, FormatTracker
from ffmpeg_bridge.media.pixel_formats import create_video_codec
from vabcore import VabError
from vabcore.settings import MAX_PIXELS, check_size

AUXILIARY_DISPOSITIONS = (
    Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.dependent
)
# Probing decodes frames, unless they exceed this. The margin covers decoders' padding.
MAX_PROBED_PIXELS = MAX_PIXELS * 11 // 10
# Only libvpx reads the alpha of a WebM.
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# Decoders conceal errors by default. In strict mode, these would also reject valid streams.
LENIENT_CODECS = ("h264", "hevc", "tiff")


class NoVideoError(VabError):
    """The file has no video stream, as an audio file has none. A batch skips it."""


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    with _open_container(path, max_pixels=str(MAX_PROBED_PIXELS)) as container:
        candidates = [
            stream
            for stream in container.streams.video
            if not stream.disposition & AUXILIARY_DISPOSITIONS
        ]
        is_tiled = any(
            stream.disposition & Disposition.dependent for stream in container.streams.video
        )
        if is_tiled and all(stream.frames <= 1 for stream in candidates):
            raise VabError(f"{path} is a tiled image; save it as PNG, TIFF or JPEG.")
        if not candidates:
            raise NoVideoError(f"{path} has no video in it.")
        if any(stream.cctx and not stream.cctx.width for stream in candidates):
            _check_declared_sizes(path, [stream.index for stream in candidates])
        video = max(candidates, key=_rank_stream)
        if video.cctx is None or not video.cctx.width:
            raise VabError(f"{path} holds video that FFmpeg cannot decode; export it as ProRes.")
        check_image_size(path, video.cctx.width, video.cctx.height)
        for stream in container.streams:
            if stream is not video:
                stream.discard = Discard.all
        yield container, video


def _open_container(path: Path, **options: str) -> InputContainer:
    try:
        return av.open(path, options={"protocol_whitelist": "file", **options})
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else "not a movie, or a damaged one"
        raise VabError(f"{path} cannot be read ({cause}); check that it plays.") from None


def _check_declared_sizes(path: Path, stream_indices: list[int]) -> None:
    """A decoder that exceeds `max_pixels` may reset the size, so read it with decoders disabled."""
    with _open_container(path, codec_whitelist="none") as container:
        for stream in container.streams.video:
            if stream.index in stream_indices and stream.cctx and stream.cctx.width:
                check_image_size(path, stream.cctx.width, stream.cctx.height)


def get_demuxer_name(container: InputContainer) -> str:
    """Get the first of the format's aliases, such as "mov" for MP4."""
    return container.format.name.split(",")[0]


def _rank_stream(stream: av.VideoStream) -> tuple[bool, int, bool]:
    area = stream.cctx.width * stream.cctx.height if stream.cctx else 0
    return stream.frames != 1, area, bool(stream.disposition & Disposition.default)


def check_image_size(path: Path, width: int, height: int) -> None:
    try:
        check_size(width, height)
    except VabError as error:
        raise VabError(f"{path}: {error}") from None


def get_error_detection_options(codec: str) -> dict[str, Any]:
    return {} if codec in LENIENT_CODECS else {"err_detect": "crccheck+explode"}


def decode_packets(
    packets: Iterable[av.Packet], video: av.VideoStream, thread_count: int = 0
) -> Iterator[DecodedFrame | None]:
    """Yield the frames in presentation order, and None for each decoding error."""
    decoder, codec = video.cctx, video.cctx.name
    tags = {key.lower(): value for key, value in video.metadata.items()}
    if codec in ALPHA_DECODERS and tags.get("alpha_mode") == "1":
        decoder = create_video_codec(ALPHA_DECODERS[codec], "r")
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(decoder, tag, getattr(video.cctx, tag))
    decoder.thread_type, decoder.thread_count = "AUTO", thread_count
    decoder.options = get_error_detection_options(codec)
    tracker = FormatTracker(decoder)
    try:
        for packet in packets:
            try:
                yield from map(tracker.describe_frame, decoder.decode(packet))
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        yield None
