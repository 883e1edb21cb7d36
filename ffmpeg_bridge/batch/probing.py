"""Decides whether a file that is not part of an image sequence is a clip."""

from itertools import islice
from pathlib import Path

import av

from ffmpeg_bridge.media.file_types import describe_irregular_file
from ffmpeg_bridge.readers.decoding import NoVideoError, open_video
from vabcore import VabError

# These are clips whatever they contain, so a damaged or unsupported one is a failure.
MOVIE_SUFFIXES = frozenset(
    {".264", ".265", ".3g2", ".3gp", ".apng", ".asf", ".avi", ".dv", ".f4v", ".flv", ".gif"}
    | {".h264", ".h265", ".hevc", ".ivf", ".m2t", ".m2ts", ".m2v", ".m4v", ".mkv", ".mod", ".mov"}
    | {".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".qt", ".ts", ".vob", ".webm"}
    | {".wmv", ".y4m", ".braw", ".crm", ".r3d"}
)
CAMERA_PROXY_SUFFIXES = frozenset({".lrf", ".lrv"})
# Not probed, as a directory may hold thousands and FFmpeg would read each in full.
UNSUPPORTED_IMAGE_SUFFIXES = frozenset(
    {".ari", ".arw", ".cr2", ".cr3", ".dng", ".heic", ".nef", ".orf", ".psd", ".raf", ".rw2"}
)
DOCUMENT_SUFFIXES = frozenset({".aep", ".db", ".docx", ".drp", ".pdf", ".prproj", ".xlsx"})
TEXT_SAMPLE_BYTES = 1 << 16


class NotAClipError(Exception):
    def __init__(self, reason: str | None) -> None:
        self.reason = reason  # None if the file cannot be footage


def has_movie_suffix(path: Path) -> bool:
    return path.suffix.lower() in MOVIE_SUFFIXES


def probe_video(path: Path) -> None:
    """Raise NotAClipError unless FFmpeg reads `path`, of an unknown extension, as moving video."""
    suffix = path.suffix.lower()
    if description := describe_irregular_file(path):
        raise NotAClipError(description)
    if suffix in CAMERA_PROXY_SUFFIXES:
        raise NotAClipError("a camera's proxy file")
    if suffix in UNSUPPORTED_IMAGE_SUFFIXES:
        raise NotAClipError("an unsupported image format")
    try:
        # FFmpeg would read text as ANSI art or as a playlist.
        if suffix in DOCUMENT_SUFFIXES or _is_text(path):
            raise NotAClipError(None)
        with open_video(path) as (container, video):
            packets = (packet for packet in container.demux(video) if packet.size)
            if len(list(islice(packets, 2))) < 2:
                raise NotAClipError("a single image")
    except NoVideoError:
        raise NotAClipError(None) from None
    except VabError, av.FFmpegError:
        raise NotAClipError("not a readable video format") from None
    except OSError as error:
        raise NotAClipError(error.strerror) from None


def _is_text(path: Path) -> bool:
    if not path.stat().st_size:  # includes files in /proc, of which some block when read
        return True
    with path.open("rb") as file:
        sample = file.read(TEXT_SAMPLE_BYTES)
    return sample.startswith((b"\xff\xfe", b"\xfe\xff")) or (
        b"\0" not in sample and not sample.startswith(b"YUV4MPEG2")
    )
