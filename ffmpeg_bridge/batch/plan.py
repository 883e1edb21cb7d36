"""Assigns an output to each clip, and sorts the clips into done, pending and failed."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ffmpeg_bridge.batch.discovery import Discovery, find_clips
from ffmpeg_bridge.batch.fingerprints import (
    compute_input_fingerprint,
    compute_job_fingerprint,
    matches_input_digest,
    serialise_legacy_options,
    serialise_options,
)
from ffmpeg_bridge.batch.job import Job
from ffmpeg_bridge.batch.records import Record, load_record
from ffmpeg_bridge.batch.redaction import PathRedactor
from ffmpeg_bridge.errors import format_error
from ffmpeg_bridge.media.footage import Footage, find_footage
from ffmpeg_bridge.media.formats import Content, OutputFormat, Target, find_output_format
from ffmpeg_bridge.media.object_targets import ObjectTemplate
from ffmpeg_bridge.media.patterns import Pattern
from ffmpeg_bridge.models import resolve_model_directories
from ffmpeg_bridge.readers.decoding import NoVideoError, open_video
from ffmpeg_bridge.readers.images import read_image_size
from ffmpeg_bridge.render import RenderOptions
from ffmpeg_bridge.render_objects import check_layers_format
from ffmpeg_bridge.writers.staging import check_not_input, get_file_identities
from vabcore import VabError
from vabcore.prompts import fold_name

DEFAULT_CHUNK_LENGTH = 500


@dataclass(frozen=True)
class Batch:
    directory: Path
    options: RenderOptions
    format: str | None = None
    overwrite: bool = False
    chunk_length: int | None = None
    is_method_explicit: bool = False
    template: ObjectTemplate | None = None  # of each object's subdirectory of `directory`
    hint_option_count: int = 0  # the last hints, which are not from a file


@dataclass(frozen=True)
class ClipSize:
    frame_count: int  # from the header, so it may be approximate
    pixel_count: int  # of one frame


@dataclass
class Plan:
    redactor: PathRedactor
    skipped: dict[Path, str | None]  # the reason for each path that may be footage, else None
    failures: dict[Path, str]  # the cause, by input
    jobs: list[Job] = field(default_factory=list)  # done, pending or failed
    done: list[Job] = field(default_factory=list)
    pending: dict[Job, ClipSize] = field(default_factory=dict)
    # By path, the records to save because they describe the same job with another fingerprint.
    updated_records: dict[Path, Record] = field(default_factory=dict)


def select_output_format(batch: Batch) -> OutputFormat:
    if batch.options.content is Content.STAGES:
        raise VabError("--stages is for one clip; set -o to a file or sequence, not a directory.")
    suffix = "." + (batch.format or "mov").lower().removeprefix(".")
    label = f"--format {batch.format or 'mov'}"
    output_format = find_output_format(suffix, batch.options.content, label)
    if batch.options.has_layers:
        check_layers_format(output_format, label)
    return output_format


def create_plan(batch: Batch, inputs: list[Path], output_format: OutputFormat) -> Plan:
    root, options = batch.directory.absolute(), batch.options
    if isinstance(options.background, Footage):
        options = replace(options, background=find_footage(options.background.path.absolute()))
    discovery = find_clips(inputs, root)
    _check_clip_count(discovery, inputs, options)
    template = batch.template and replace(batch.template, root=root)
    directory = root.joinpath(*template.parts) if template else root
    clips = [
        (footage, _create_target(footage, directory / subdirectory, output_format))
        for footage, subdirectory in discovery.clips
    ]
    _check_targets_distinct(clips)

    serialised_options = serialise_options(options)  # with the models' names as they were given
    legacy_options = serialise_legacy_options(options, batch.hint_option_count)
    settings = resolve_model_directories(options.settings)
    options = replace(options, settings=settings)
    model_paths = [Path(name) for name in (settings.model, settings.detector) if name]
    other_paths = [*inputs, *options.files, *discovery.hint_images, *model_paths]
    redactor = PathRedactor(
        discovery.input_directories, {root, *(path.parent for path in other_paths)}
    )
    plan = Plan(redactor, discovery.skipped, discovery.failures)
    input_files = [path for footage, _ in clips for path in footage.files]
    input_files += [*options.files, *discovery.hint_images]
    input_identities = get_file_identities(input_files)
    for footage, target in clips:
        try:
            input_fingerprint = compute_input_fingerprint(footage)
            job = Job(
                footage=footage,
                target=target,
                options=options,
                root=root,
                redactor=redactor,
                input_fingerprint=input_fingerprint,
                fingerprint=compute_job_fingerprint(
                    input_fingerprint, footage, serialised_options, options.rate
                ),
                overwrite=batch.overwrite,
                chunk_length=batch.chunk_length or DEFAULT_CHUNK_LENGTH,
                template=template,
                protected_files=input_files if template else [],
            )
            plan.jobs.append(job)
            record = load_record(job.record_path)
            if record and (updated_record := _update_hint_order(record, job, legacy_options)):
                record = plan.updated_records[job.record_path] = updated_record
            if record and (
                updated_record := _update_for_new_mtime(record, job, serialised_options)
            ):
                record = plan.updated_records[job.record_path] = updated_record
            if job.matches_record(record):
                plan.done.append(job)
                continue
            size = _read_clip_size(footage)
            check_not_input(target, input_identities)
            job.check_replaceable(record)
            plan.pending[job] = size
        except NoVideoError:
            plan.skipped[footage.path] = "no video stream"
        except (VabError, OSError) as error:
            plan.failures[footage.path] = format_error(error)
    return plan


def _check_clip_count(discovery: Discovery, inputs: list[Path], options: RenderOptions) -> None:
    if not discovery.clips and not discovery.failures:
        skipped = [f"{path} ({reason})" for path, reason in discovery.skipped.items() if reason]
        details = f" Skipped: {', '.join(skipped[:5])}." if skipped else ""
        names = ", ".join(map(str, inputs))
        raise VabError(f"There are no movies or image sequences in {names}.{details}")
    if options.settings.hints and len(discovery.clips) > 1:
        raise VabError("Hints belong to one clip; put them beside it, as in take1.hints.json.")


def _update_hint_order(record: Record, job: Job, legacy_options: str) -> Record | None:
    """Return `record` with the job's fingerprint if release 0.1.0 wrote it for this command."""
    if record.method is not None or record.job_fingerprint == job.fingerprint:
        return None
    legacy_fingerprint = compute_job_fingerprint(
        job.input_fingerprint, job.footage, legacy_options, job.options.rate
    )
    is_same_job = record.job_fingerprint == legacy_fingerprint
    return replace(record, job_fingerprint=job.fingerprint) if is_same_job else None


def _update_for_new_mtime(record: Record, job: Job, serialised_options: str) -> Record | None:
    """Return `record` with the job's fingerprints if the input was only touched or copied."""
    if record.input_fingerprint == job.input_fingerprint or record.input_digest is None:
        return None
    if not matches_input_digest(job.footage, record.input_digest):
        return None
    has_same_options = record.job_fingerprint == compute_job_fingerprint(
        record.input_fingerprint, job.footage, serialised_options, job.options.rate
    )
    return replace(
        record,
        input_fingerprint=job.input_fingerprint,
        job_fingerprint=job.fingerprint if has_same_options else record.job_fingerprint,
    )


def _create_target(footage: Footage, directory: Path, output_format: OutputFormat) -> Target:
    suffix, is_movie = output_format.suffix, output_format.is_movie
    if footage.images and not footage.pattern:
        return Target(directory / f"{footage.stem}{'.png' if is_movie else suffix}")
    if is_movie:
        return Target(directory / f"{footage.stem}{suffix}")
    pattern = Pattern(directory / footage.stem, f"{footage.stem}.", 4, suffix)
    if footage.pattern:
        tail = footage.pattern.tail.removesuffix(footage.path.suffix) + suffix
        pattern = replace(footage.pattern, directory=directory, tail=tail)
    return Target(Path(str(pattern)), pattern)


def _check_targets_distinct(clips: list[tuple[Footage, Target]]) -> None:
    footage_by_name: dict[str, Footage] = {}
    for footage, target in clips:
        name = replace(target.pattern, padding=1) if target.pattern else target
        other = footage_by_name.setdefault(fold_name(str(name)), footage)
        if other is not footage:
            raise VabError(f"{other} and {footage} would both become {target}; rename one of them.")


def _read_clip_size(footage: Footage) -> ClipSize:
    if footage.images:
        width, height = read_image_size(footage.files[0])
        return ClipSize(len(footage.images), width * height)
    with open_video(footage.path) as (container, video):
        estimated_count = round((container.duration or 0) / 1e6 * float(video.guessed_rate or 0))
        return ClipSize(video.frames or estimated_count or 1, video.cctx.width * video.cctx.height)
