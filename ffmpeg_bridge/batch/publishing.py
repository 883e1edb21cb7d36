"""Moves a clip's finished files into the output directory, and saves their record."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ffmpeg_bridge.batch.job import Job
from ffmpeg_bridge.batch.records import Record, load_record, save_record
from ffmpeg_bridge.batch.review import get_previews_path
from ffmpeg_bridge.command_lines import MATTE_FIELDS
from ffmpeg_bridge.media.formats import Target
from ffmpeg_bridge.writers.staging import publish_files, write_atomically
from vabcore import Settings


def publish_outputs(
    job: Job,
    input_digest: str,
    outputs: dict[Target, list[Path]],
    review: dict[str, Any],
    previews: bytes,
) -> None:
    """With a template, `outputs` are in the order of the names in `review["objects"]`."""
    names = review["objects"] if job.template else []
    previous_record = load_record(job.record_path)
    job.check_replaceable(previous_record, input_digest, names)
    first_files = [
        (target.path.parent / files[0].name).relative_to(job.root).as_posix()
        for target, files in outputs.items()
    ]
    record = Record(
        input_name=job.redactor.get_relative_name(job.footage.path),
        input_fingerprint=job.input_fingerprint,
        input_digest=input_digest,
        job_fingerprint=job.fingerprint,
        output_name=job.name,
        output_signatures=[
            signature
            for target, files in outputs.items()
            for signature in job.get_signatures(target, files)
        ],
        replaced_signatures=[],
        review={
            **review,
            "notices": list(map(job.redactor.redact, review["notices"])),
            "options": _describe_options(job),
        },
        method=job.options.settings.method,
        object_files=dict(zip(names, first_files, strict=True)) if job.template else {},
    )
    owned_targets = [
        target
        for target in job.list_targets(previous_record, names)
        if job.find_conflict(target, previous_record, input_digest) is None
    ]
    for target in owned_targets:
        if target not in outputs:  # of an object that the clip no longer has
            _remove_output(target, job.root)
    # After a kill, the next run may replace only the files that did not need --overwrite.
    replaced_signatures = job.get_existing_signatures(owned_targets)
    write_atomically(get_previews_path(job.record_path), previews)
    save_record(job.record_path, replace(record, replaced_signatures=replaced_signatures))
    for target, files in outputs.items():
        publish_files(files, target, target.list_existing_paths())
    save_record(job.record_path, record)


def _describe_options(job: Job) -> dict[str, Any]:
    """Those that the editor needs to show the same matte. A model's directory stays private."""
    settings = job.options.settings
    options = {
        name: value
        for name in MATTE_FIELDS
        if (value := getattr(settings, name)) != getattr(Settings, name)
        and name != "device"
        and not (isinstance(value, str) and Path(value).is_absolute())
    }
    return options | ({"fps": str(job.options.rate)} if job.options.rate else {})


def _remove_output(target: Target, root: Path) -> None:
    for path in target.list_existing_paths():
        path.unlink()
    with suppress(OSError):  # the directory holds other files
        for directory in target.path.relative_to(root).parents[:-1]:
            (root / directory).rmdir()
