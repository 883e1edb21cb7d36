"""Writes `review.html` and `review.json` from a batch's records."""

import json
import os
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ffmpeg_bridge.batch.job import Job
from ffmpeg_bridge.batch.records import (
    JSON_NAME,
    PAGE_NAME,
    STATE_DIRECTORY,
    Record,
    compute_review_rank,
    load_records,
)
from ffmpeg_bridge.batch.redaction import PathRedactor
from ffmpeg_bridge.batch.review import MAX_PREVIEWS, choose_previews, get_previews_path
from ffmpeg_bridge.command_lines import format_options, quote_command
from ffmpeg_bridge.writers.staging import check_overwrite_allowed, write_atomically
from vabcore import VabError

VERSION = 1
SIGNATURE = "VabCut review"  # near the start of both files; identifies them as generated
MAX_PAGE_PREVIEWS = 16_000  # about 100 MB; a large batch gets fewer for each clip
MIN_PREVIEWS = 6


def check_review_replaceable(root: Path, overwrite: bool) -> None:
    for path in filter(os.path.lexists, (root / PAGE_NAME, root / JSON_NAME)):
        check_overwrite_allowed([path], overwrite=True)
        if not overwrite and not _is_review_file(path):
            raise VabError(f"{path} is not this batch's; move it, or add --overwrite.")


def _is_review_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return SIGNATURE.encode() in file.read(200)


def write_review(
    root: Path,
    failures: dict[Path, str],
    failed_jobs: list[Job],
    skipped: dict[Path, str | None],
    redactor: PathRedactor,
) -> list[dict[str, Any]]:
    """Review every recorded clip in `root`, of any run, and return the reviews, worst first."""
    state_directory = root / STATE_DIRECTORY
    # A failure hides an earlier result of the same input, but not that of another input.
    outdated = {(job.name, job.input_fingerprint) for job in failed_jobs}
    entries = []
    for path, record in load_records(root).items():
        first_file = record.list_output_paths()[0]
        if (record.output_name, record.input_fingerprint) in outdated:
            continue
        if (root / first_file).exists():
            clip = {"input": record.input_name, "output": record.output_name, **record.review}
            clip["notices"] = list(map(redactor.redact, clip["notices"]))
            if record.object_files:
                clip["object_files"] = record.object_files
            link = _format_link(first_file.as_posix())
            entries.append((clip, get_previews_path(path), link, _format_edit_command(record)))
    entries.sort(key=lambda entry: (compute_review_rank(entry[0]), entry[2]))
    clips = [clip for clip, *_ in entries]
    document = {
        "made_by": SIGNATURE,
        "version": VERSION,
        "failures": [
            {"input": redactor.get_relative_name(path), "cause": redactor.redact(cause)}
            for path, cause in sorted(failures.items())
        ],
        "skipped": [
            {"input": redactor.get_relative_name(path), "reason": reason}
            for path, reason in sorted(skipped.items())
            if reason
        ],
        "clips": clips,
    }
    write_atomically(root / JSON_NAME, json.dumps(document).encode(), state_directory)

    limit = min(max(MAX_PAGE_PREVIEWS // max(len(clips), 1), MIN_PREVIEWS), MAX_PREVIEWS)
    page_clips = [
        {
            **clip,
            "link": link,
            "edit_command": edit_command,
            "object_links": list(map(_format_link, clip.get("object_files", {}).values())),
            "previews": _load_previews(path, clip, limit),
        }
        for clip, path, link, edit_command in entries
    ]
    # Escaping "<" stops a file name from closing the script element that holds the data.
    data = json.dumps({**document, "clips": page_clips}).replace("<", "\\u003c")
    template = files(__package__).joinpath(PAGE_NAME).read_text("utf-8")
    write_atomically(root / PAGE_NAME, template.replace("{{data}}", data).encode(), state_directory)
    return clips


def _format_edit_command(record: Record) -> str:
    """For the input directory, whose own path the review does not reveal."""
    options = format_options(record.get_options())
    return quote_command(["vabcut-edit", f"./{record.input_name}", *options])


def _format_link(relative_path: str) -> str:
    return f"./{quote(os.fsencode(relative_path))}"


def _load_previews(path: Path, clip: dict[str, Any], limit: int) -> list[tuple[int, str]]:
    if not path.is_file():
        return []
    try:
        stored = {int(frame): jpeg for frame, jpeg in json.loads(path.read_bytes()).items()}
    except OSError, ValueError, AttributeError:
        return []
    flagged = sorted(stored.keys() & chain.from_iterable(clip["flags"].values()))
    return [(frame, stored[frame]) for frame in choose_previews(list(stored), flagged, limit)]
