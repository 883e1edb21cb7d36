"""What the workers of an open clip share."""

from dataclasses import dataclass
from pathlib import Path

from ffmpeg_bridge.editor.results import ResultStore
from ffmpeg_bridge.editor.synchronisation import Coordinator
from ffmpeg_bridge.readers.source import Source
from vabcore import Settings


@dataclass(frozen=True)
class ClipContext:
    source: Source
    settings: Settings  # without hints and adjustments, which the page applies on demand
    store: ResultStore
    coordinator: Coordinator
    scratch_directory: Path
