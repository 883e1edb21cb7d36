"""A batch's stored state: a record for each clip of the files written and their inputs."""

import json
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from ffmpeg_bridge.writers.staging import write_atomically
from vabcore import VabError

STATE_DIRECTORY = ".vabcut"
PAGE_NAME, JSON_NAME = "review.html", "review.json"
VERSION = 1
REVIEW_KEYS = {"first_frame", "frames", "flagged_share", "unsteadiness", "flags", "notices", "area"}


@dataclass(frozen=True)
class Record:
    """Saved just before the output is published, so that a kill leaves no unrecorded output."""

    input_name: str  # relative to the input directory
    input_fingerprint: str
    input_digest: str | None  # None in the records of release 0.1.0
    job_fingerprint: str  # of the input, the hints and the settings
    output_name: str  # relative to the output directory
    output_signatures: list[str]
    # Until the output is published: the batch's earlier output of the same input.
    replaced_signatures: list[str]
    review: dict[str, Any]
    method: str | None  # None in the records of the releases whose default was `temporal`
    # With an output for each object: its first file, by name. The signatures then hold paths too.
    object_files: dict[str, str]

    def get_options(self) -> dict[str, Any]:
        """The batch's options that determine the matte, by name, where they are not defaults."""
        method = self.method or "temporal"
        return dict(self.review.get("options", {} if method == "sam2" else {"method": method}))

    def list_output_paths(self) -> list[Path]:
        """Return the output files, relative to the output directory."""
        names = (signature.rsplit(" ", 2)[0] for signature in self.output_signatures)
        directory = Path() if self.object_files else Path(self.output_name).parent
        return [directory / name for name in names]


def compute_review_rank(review: dict[str, Any]) -> tuple[float, float]:
    """The worst clip has the lowest."""
    return -review["flagged_share"], -review["unsteadiness"]


def get_record_directory(root: Path) -> Path:
    return root / STATE_DIRECTORY / "clips"


def get_work_directory(root: Path) -> Path:
    return root / STATE_DIRECTORY / "work"


def load_records(root: Path) -> dict[Path, Record]:
    paths = get_record_directory(root).glob("*.json")
    return {path: record for path in paths if (record := load_record(path))}


def load_record(path: Path) -> Record | None:
    """Return None if the record is missing or invalid; the batch then owns no output file."""
    if not path.is_file():
        return None
    try:
        document = json.loads(path.read_bytes())
        if document["version"] > VERSION:
            raise VabError(f"{path} was written by a later release of VabCut; upgrade this one.")
        if not document["files"] or not REVIEW_KEYS.issubset(document["review"]):
            return None
        input_digest = document.get("input_digest")
        return Record(
            input_name=_make_relative(document["input"], document["output"]),
            input_fingerprint=document["input_fingerprint"],
            input_digest=input_digest,
            job_fingerprint=document["fingerprint"],
            output_name=document["output"],
            output_signatures=document["files"],
            # Release 0.1.0 also listed the files that only --overwrite could replace.
            replaced_signatures=document["replaced"] if input_digest else [],
            review=document["review"],
            method=document.get("method"),
            object_files=document.get("object_files", {}),
        )
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None


def _make_relative(input_name: str, output_name: str) -> str:
    """Release 0.1.0 stored an absolute input path, whose last directories the output mirrors."""
    is_windows_path = PureWindowsPath(input_name).is_absolute()
    path = PureWindowsPath(input_name) if is_windows_path else PurePosixPath(input_name)
    if not path.is_absolute():
        return input_name
    subdirectory = PurePosixPath(output_name).parent
    while (
        subdirectory.parts and path.parent.parts[-len(subdirectory.parts) :] != subdirectory.parts
    ):
        subdirectory = subdirectory.parent
    return str(subdirectory / path.name)


def save_record(path: Path, record: Record) -> None:
    """Write `record`, unless `path` already holds it."""
    document = {
        "input": record.input_name,
        "input_fingerprint": record.input_fingerprint,
        "input_digest": record.input_digest,
        "fingerprint": record.job_fingerprint,
        "output": record.output_name,
        "files": record.output_signatures,
        "replaced": record.replaced_signatures,
        "review": record.review,
        "method": record.method,
        "version": VERSION,
    }
    if record.object_files:
        document["object_files"] = record.object_files
    data = json.dumps(document).encode()
    if not path.is_file() or path.read_bytes() != data:
        write_atomically(path, data)
