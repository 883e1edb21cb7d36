"""The clips that the editor was given: one, or a batch's, worst first."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ffmpeg_bridge.media.footage import Footage, find_footage
from vabcore import VabError
lazy from ffmpeg_bridge.batch.discovery import find_clips
lazy from ffmpeg_bridge.batch.records import STATE_DIRECTORY, compute_review_rank, load_records


@dataclass(frozen=True)
class ClipEntry:
    name: str
    footage: Footage
    review: dict[str, Any] = field(default_factory=dict)  # from a batch's record
    options: dict[str, Any] = field(default_factory=dict)  # with which that batch ran


def list_clips(input_path: Path, output_directory: Path | None) -> list[ClipEntry]:
    input_path = input_path.absolute()
    if not input_path.is_dir():
        if output_directory:
            raise VabError(
                f"{input_path} is not a directory; give one clip, or a batch's input and output "
                "directories."
            )
        return [ClipEntry(input_path.name, find_footage(input_path))]
    if output_directory and not (output_directory / STATE_DIRECTORY).is_dir():
        raise VabError(f"{output_directory} is not the output directory of a batch.")
    # A directory's name cannot be both this and footage.
    discovery = find_clips([input_path], output_directory or input_path / STATE_DIRECTORY)
    if not discovery.clips:
        raise VabError(f"There are no movies or image sequences in {input_path}.")
    records = load_records(output_directory).values() if output_directory else ()
    records_by_input = {record.input_name: record for record in records}
    entries = []
    for footage, subdirectory in discovery.clips:
        name = (subdirectory / footage.path.name).as_posix()
        # A batch of several input directories puts each one's name first.
        record = records_by_input.get(
            f"{input_path.resolve().name}/{name}"
        ) or records_by_input.get(name)
        entries.append(
            ClipEntry(name, footage, record.review, record.get_options())
            if record
            else ClipEntry(name, footage)
        )
    return sorted(
        entries, key=lambda each: compute_review_rank(each.review) if each.review else (1, 0)
    )
