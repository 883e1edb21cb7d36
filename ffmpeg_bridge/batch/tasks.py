"""The tasks that local and cluster workers run. Each may be interrupted and run again.

A long clip is saved in chunks. Consecutive chunks are rendered in one run of the engine. A clip
whose outputs use its objects' names is one chunk, as another run may number them differently.
"""

import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from ffmpeg_bridge.batch.counters import SAVED_LABEL, FrameCounter
from ffmpeg_bridge.batch.fingerprints import (
    compute_input_digest,
    compute_input_fingerprint,
)
from ffmpeg_bridge.batch.job import Job
from ffmpeg_bridge.batch.publishing import publish_outputs
from ffmpeg_bridge.batch.records import (
    get_work_directory,
    load_record,
)
from ffmpeg_bridge.batch.review import review_clip
from ffmpeg_bridge.batch.thumbnails import Thumbnails
from ffmpeg_bridge.hint_files import read_hint_file
from ffmpeg_bridge.media.formats import Target
from ffmpeg_bridge.models import needs_models
from ffmpeg_bridge.pipeline import Pipeline
from ffmpeg_bridge.readers import open_source
from ffmpeg_bridge.readers.source import Source
from ffmpeg_bridge.render import RenderOptions, check_job, render_frames, write_frames
from ffmpeg_bridge.render_objects import (
    Mattes,
    SpoolRenderer,
    check_objects_found,
    spool_mattes,
    sum_mattes,
)
from ffmpeg_bridge.writers.movie import concatenate_chunks
from ffmpeg_bridge.writers.staging import (
    check_distinct_outputs,
    check_writable,
    compute_short_hash,
    reset_directory,
    translate_write_errors,
    write_atomically,
)
from vabcore import VabError
from vabcore.matting.objects import finish_object_matte
from vabcore.prompts import list_object_names

RELEASE = version("vabcut")
# Increment when the contents of a chunk change. Version 1 kept colour under transparent pixels,
# and version 2 had no quality flags.
CHUNK_VERSION = 3


@dataclass(frozen=True)
class OpenJob:
    job: Job
    source: Source
    options: RenderOptions  # including the hints of the sidecar file
    notices: list[str]
    input_digest: str

    @property
    def chunks(self) -> list[range]:
        """A remainder of up to half a chunk is merged into the last chunk."""
        frame_range, length = self.source.frame_range, self.job.chunk_length
        if self.job.uses_object_names:
            return [frame_range]
        starts = [*frame_range[: max(len(frame_range) - length // 2, 1) : length]]
        return list(map(range, starts, [*starts[1:], frame_range.stop], strict=True))

    @property
    def directory(self) -> Path:
        """Chunks are reused only by runs that would render identical ones."""
        job, settings = self.job, self.options.settings
        device = settings.device if needs_models(settings) else None
        key = compute_short_hash(
            f"{job.fingerprint} {self.input_digest} {job.chunk_length} {RELEASE} {device}"
        )
        return job.workspace / f"v{CHUNK_VERSION}-{key}"

    @property
    def needs_concatenation(self) -> bool:
        return self.job.target.format.is_movie and len(self.chunks) > 1

    def list_files(self, chunk: range) -> list[Path]:
        target = self.job.target
        if self.job.uses_object_names:
            return [self.directory / "files" / name for name in ("mattes", "names.json")]
        if self.needs_concatenation:
            return [self.directory / "files" / f"{chunk.start}{target.format.suffix}"]
        names = dict.fromkeys(map(target.get_file_name, chunk))
        return [self.directory / "files" / name for name in names]

    def get_thumbnail_path(self, chunk: range) -> Path:
        return self.directory / f"{chunk.start}.npz"

    def is_chunk_saved(self, chunk: range) -> bool:
        """A power failure can leave files empty or truncated; such a chunk is rendered again."""
        thumbnail_path = self.get_thumbnail_path(chunk)
        paths = (thumbnail_path, *self.list_files(chunk))
        return all(path.is_file() and path.stat().st_size for path in paths) and (
            zipfile.is_zipfile(thumbnail_path)
        )

    @contextmanager
    def create_attempt_directory(self) -> Iterator[Path]:
        """Each attempt has its own, as the encoder of a killed attempt may still be writing."""
        # Not `tempfile`: on Windows, the outputs would inherit its owner-only permissions.
        directory = self.directory / uuid.uuid4().hex[:12]
        directory.mkdir()
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)


def list_outdated_chunks(root: Path) -> list[Path]:
    """Return the directories of the chunks that have another `CHUNK_VERSION`."""
    directories = get_work_directory(root).glob("*/*")
    return [path for path in directories if not path.name.startswith(f"v{CHUNK_VERSION}-")]


def start_job(job: Job, allow_split: bool) -> tuple[OpenJob, list[range]] | None:
    """Render and finish the clip or, if `allow_split`, return its missing chunks to distribute."""
    if job.is_done():
        return None
    open_job = _open_job(job)
    with translate_write_errors(job.target):
        for stale in set(job.workspace.glob("*")) - {open_job.directory}:
            shutil.rmtree(stale, ignore_errors=True)
        (open_job.directory / "files").mkdir(parents=True, exist_ok=True)
        missing = [chunk for chunk in open_job.chunks if not open_job.is_chunk_saved(chunk)]
        FrameCounter(job, SAVED_LABEL).add(
            len(open_job.source.frame_range) - sum(map(len, missing))
        )
    # Each chunk of a clip with hints would have to read every frame up to the hints.
    if allow_split and len(missing) > 1 and not open_job.options.settings.hints:
        return open_job, missing
    for is_saved, consecutive_chunks in [
        (key, [*group]) for key, group in groupby(open_job.chunks, open_job.is_chunk_saved)
    ]:
        if not is_saved and job.uses_object_names:
            _spool_objects(open_job)
        elif not is_saved:
            render_chunks(open_job, consecutive_chunks)
    finish_job(open_job)
    return None


def _open_job(job: Job) -> OpenJob:
    """Run every check that can fail before rendering, the cheapest first."""
    _check_input_unchanged(job)
    with translate_write_errors(job.target):
        check_writable(job.target.path.parent, job.target.path.name)
    options = job.options
    if job.footage.hint_file.exists():
        hints, adjustments = read_hint_file(job.footage.hint_file)
        changes: dict[str, Any] = {**adjustments, "hints": (*hints, *options.settings.hints)}
        options = replace(options, settings=replace(options.settings, **changes))
    source = open_source(job.footage, options.rate)
    notices: list[str] = []
    check_job(source, source.resolve_output_range(None), options, job.target, notices.append)
    input_digest = compute_input_digest(job.footage)
    names = list_object_names(options.settings.hints)
    job.check_replaceable(load_record(job.record_path), input_digest, names)
    return OpenJob(job, source, options, notices, input_digest)


def _check_input_unchanged(job: Job) -> None:
    if compute_input_fingerprint(job.footage) != job.input_fingerprint:
        shutil.rmtree(job.workspace, ignore_errors=True)  # its chunks may mix both versions
        raise VabError(f"{job.footage} changed while the batch was running; run the batch again.")


def render_chunks(open_job: OpenJob, chunks: list[range]) -> None:
    job, source, options = open_job.job, open_job.source, open_job.options
    output_range = range(chunks[0].start, chunks[-1].stop)
    counter = FrameCounter(job, str(output_range.start))
    thumbnails = Thumbnails(source, on_frame=counter.add)
    with (
        translate_write_errors(job.target),
        render_frames(
            source,
            output_range,
            options,
            job.target,
            open_job.directory,
            thumbnails.add_notice,
            thumbnails.add_frame,
            thumbnails.add_flag,
        ) as frames,
    ):
        for chunk in chunks:
            saved_paths = open_job.list_files(chunk)
            name = saved_paths[0].name if open_job.needs_concatenation else None
            chunk_frames = frames if chunk is chunks[-1] else islice(frames, len(chunk))
            with open_job.create_attempt_directory() as directory:
                temporary_paths = write_frames(
                    chunk_frames, chunk, source, options, job.target, directory, name
                )
                for temporary_path, saved_path in zip(temporary_paths, saved_paths, strict=True):
                    temporary_path.replace(saved_path)
            write_atomically(open_job.get_thumbnail_path(chunk), thumbnails.flush(chunk))
            counter.save()


def _spool_objects(open_job: OpenJob) -> None:
    """Run the engine over the clip's only chunk. `finish_job` encodes the outputs."""
    job, source, options = open_job.job, open_job.source, open_job.options
    frame_range = source.frame_range
    counter = FrameCounter(job, str(frame_range.start))
    thumbnails = Thumbnails(source, on_frame=counter.add)
    spool_path, names_path = open_job.list_files(frame_range)

    def add_thumbnail(mattes: Mattes) -> None:
        pixels = next(frames)
        matte = finish_object_matte(sum_mattes(mattes, pixels), pixels, options.settings)
        thumbnails.add_frame(np.dstack([pixels[..., :3], matte]))

    with (
        translate_write_errors(job.target),
        open_job.create_attempt_directory() as directory,
        Pipeline() as pipeline,
    ):
        frames = pipeline.prefetch(source.read_frames(frame_range))
        with (directory / spool_path.name).open("wb") as spool:
            names = spool_mattes(
                spool,
                source,
                frame_range,
                options,
                directory,
                thumbnails.add_notice,
                add_thumbnail,
                thumbnails.add_flag,
            )
            spool.flush()
            os.fsync(spool.fileno())
        (directory / spool_path.name).replace(spool_path)
        write_atomically(names_path, json.dumps(names).encode())
        write_atomically(open_job.get_thumbnail_path(frame_range), thumbnails.flush(frame_range))
        counter.save()


def finish_job(open_job: OpenJob) -> None:
    job, chunks = open_job.job, open_job.chunks
    if job.is_done():
        return
    with translate_write_errors(job.target), open_job.create_attempt_directory() as directory:
        thumbnail_paths = [open_job.get_thumbnail_path(chunk) for chunk in chunks]
        review, previews = review_clip(
            thumbnail_paths, open_job.source, open_job.options.settings, open_job.notices
        )
        if job.uses_object_names:
            review["objects"], outputs = _encode_spool(open_job, directory)
        elif open_job.needs_concatenation:
            path = directory / job.target.path.name
            chunk_files = [(open_job.list_files(chunk)[0], chunk) for chunk in chunks]
            concatenate_chunks(chunk_files, open_job.source, job.target, path)
            outputs = {job.target: [path]}
        else:
            outputs = {job.target: [p for chunk in chunks for p in open_job.list_files(chunk)]}
        _check_input_unchanged(job)
        publish_outputs(job, open_job.input_digest, outputs, review, previews)
    shutil.rmtree(job.workspace, ignore_errors=True)


def _encode_spool(open_job: OpenJob, directory: Path) -> tuple[list[str], dict[Target, list[Path]]]:
    """Return the objects' names, and each output's files in a subdirectory of `directory`."""
    job, source = open_job.job, open_job.source
    spool_path, names_path = open_job.list_files(source.frame_range)
    names = json.loads(names_path.read_bytes())
    if job.template:
        check_objects_found(names, source)
    job.check_replaceable(load_record(job.record_path), open_job.input_digest, names)
    targets, outputs = job.list_targets(None, names), {}
    check_distinct_outputs(targets)
    with spool_path.open("rb") as spool:
        renderer = SpoolRenderer(spool, source, source.frame_range, open_job.options)
        for index, target in enumerate(targets):
            outputs[target] = renderer.write_output(
                [names[index]] if job.template else names,
                target,
                reset_directory(directory / str(index)),
                on_frame=lambda: None,
            )
    return names, outputs
