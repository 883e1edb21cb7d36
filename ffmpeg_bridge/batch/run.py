"""Runs a batch, with the same steps on one machine and on a cluster."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ffmpeg_bridge.batch.cluster import connect_to_cluster
from ffmpeg_bridge.batch.counters import get_counter_directory
from ffmpeg_bridge.batch.display import BatchProgress, format_count, print_plan, print_summary
from ffmpeg_bridge.batch.legacy import check_legacy_results
from ffmpeg_bridge.batch.plan import Batch, Plan, create_plan, select_output_format
from ffmpeg_bridge.batch.records import (
    PAGE_NAME,
    STATE_DIRECTORY,
    get_record_directory,
    load_records,
    save_record,
)
from ffmpeg_bridge.batch.review_page import check_review_replaceable, write_review
from ffmpeg_bridge.batch.scheduling import TaskScheduler
from ffmpeg_bridge.batch.tasks import list_outdated_chunks
from ffmpeg_bridge.batch.workers import LocalWorkers, choose_worker_count
from ffmpeg_bridge.media.file_types import describe_irregular_file
from ffmpeg_bridge.models import download_missing_models, load_models, needs_models
from ffmpeg_bridge.pipeline import wait_for_result
from ffmpeg_bridge.progress import print_message
from ffmpeg_bridge.writers.staging import (
    acquire_lock,
    check_writable,
    reset_directory,
    translate_write_errors,
)
from vabcore import VabError


def run_batch(
    batch: Batch, inputs: list[Path], worker_count: int | None, scheduler: str | None, dry_run: bool
) -> int:
    """Process the pending clips, and return the exit status."""
    root, output_format = batch.directory.absolute(), select_output_format(batch)
    _check_output_directory(batch, dry_run)
    plan = create_plan(batch, inputs, output_format)
    if not batch.is_method_explicit:
        check_legacy_results(plan, batch.directory)
    if dry_run:
        print_plan(plan)
        return int(bool(plan.failures))
    if plan.pending and not scheduler:
        download_missing_models(batch.options.settings)
    get_record_directory(root).mkdir(parents=True, exist_ok=True)
    busy_message = f"Another batch is writing to {batch.directory}; wait for it to finish."
    with acquire_lock(root / STATE_DIRECTORY / "lock", busy_message):
        _prepare_state(root, plan)
        if plan.pending:
            for cause in plan.failures.values():
                print_message(cause)  # report planning errors before the long run starts
            with (
                _start_executor(plan, root, worker_count, scheduler) as executor,
                BatchProgress(plan, root) as progress,
            ):
                TaskScheduler(plan, executor, progress).run_jobs(allow_split=scheduler is not None)
        print_summary(plan)
        failed_jobs = [job for job in plan.jobs if job.footage.path in plan.failures]
        clips = write_review(root, plan.failures, failed_jobs, plan.skipped, plan.redactor)
    flagged = format_count(sum(clip["flagged_share"] > 0 for clip in clips), "clip")
    print_message(f"{flagged} flagged for a look: {batch.directory / PAGE_NAME}")
    return int(bool(plan.failures))


def _check_output_directory(batch: Batch, dry_run: bool) -> None:
    directory = batch.directory
    if os.path.lexists(directory) and not directory.is_dir():
        file_type = describe_irregular_file(directory) or "a file"
        raise VabError(
            f"{directory} is {file_type}; set -o to a directory, or a name with an extension."
        )
    check_review_replaceable(directory, batch.overwrite)
    if not dry_run:
        with translate_write_errors(directory):
            check_writable(directory, PAGE_NAME)


def _prepare_state(root: Path, plan: Plan) -> None:
    # Saving a record of release 0.1.0 removes its absolute input path.
    for path, record in (load_records(root) | plan.updated_records).items():
        save_record(path, record)
    reset_directory(get_counter_directory(root))
    for directory in (*list_outdated_chunks(root), *(job.workspace for job in plan.done)):
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _start_executor(
    plan: Plan, root: Path, worker_count: int | None, scheduler: str | None
) -> Iterator[Executor]:
    """Models are loaded first, so that an error fails the batch once, and not each of its clips."""
    settings = next(iter(plan.pending)).options.settings
    initializer = partial(load_models, settings) if needs_models(settings) else None
    if scheduler:
        with connect_to_cluster(scheduler, root / STATE_DIRECTORY, initializer) as executor:
            yield executor
        return
    max_pixel_count = max(size.pixel_count for size in plan.pending.values())
    worker_count = worker_count or choose_worker_count(max_pixel_count, settings)
    with LocalWorkers(min(worker_count, len(plan.pending))) as workers:
        if initializer:
            wait_for_result(workers.submit(initializer))
        yield workers
