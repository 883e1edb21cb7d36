"""Prints a batch's plan, its progress for each clip and in total, and its summary."""

from collections import defaultdict
from pathlib import Path
from typing import Self

from ffmpeg_bridge.batch.counters import delete_counters, read_counters
from ffmpeg_bridge.batch.job import Job
from ffmpeg_bridge.batch.plan import Plan
from ffmpeg_bridge.batch.records import PAGE_NAME, load_record
from ffmpeg_bridge.progress import Progress, print_message

LOG_INTERVAL_SECONDS = 5.0  # keeps an overnight log short
MAX_SIMILAR_LINES = 10  # of skipped files with one directory, extension and reason


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def print_plan(plan: Plan) -> None:
    for job, size in plan.pending.items():
        hints = f", with {job.footage.hint_file.name}" if job.footage.hint_file.exists() else ""
        print_message(
            f"make  {job.footage} -> {job.name} ({format_count(size.frame_count, 'frame')}{hints})"
        )
    for job in plan.done:
        print_message(f"done  {job.footage} -> {job.name}")
    for path in plan.skipped:
        print_message(f"skip  {path}")
    for cause in plan.failures.values():
        print_message(f"fail  {cause}")


def print_summary(plan: Plan) -> None:
    made_count = sum(job.footage.path not in plan.failures for job in plan.pending)
    print_message(
        f"{format_count(made_count, 'clip')} made, {len(plan.done)} done before, "
        f"{len(plan.failures)} failed; {format_count(len(plan.skipped), 'other file')} passed over."
    )
    _print_skipped_footage(plan.skipped)
    for path, cause in sorted(plan.failures.items()):
        print_message(f"Failed: {cause}" if str(path) in cause else f"Failed: {path}: {cause}")


def _print_skipped_footage(skipped: dict[Path, str | None]) -> None:
    groups: dict[tuple[Path, str, str], list[Path]] = defaultdict(list)
    for path, reason in sorted(skipped.items()):
        if reason:
            groups[path.parent, path.suffix, reason].append(path)
    for (directory, _, reason), paths in groups.items():
        for path in paths[:MAX_SIMILAR_LINES]:
            print_message(f"Skipped: {path} ({reason})")
        if rest := paths[MAX_SIMILAR_LINES:]:
            print_message(f"Skipped: {len(rest)} more such in {directory}; see {PAGE_NAME}")


class BatchProgress:
    def __init__(self, plan: Plan, root: Path) -> None:
        self._root, self._clip_count = root, len(plan.pending)
        self._active_jobs = {job.key: (job, size.frame_count) for job, size in plan.pending.items()}
        self._total = sum(
            size.frame_count for size in plan.pending.values()
        )  # frames to render in this run
        self._ended_frame_count = 0
        self._total_bar = Progress("All clips", self._total, LOG_INTERVAL_SECONDS)
        self._bars: dict[str, Progress] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for bar in (*self._bars.values(), self._total_bar):
            bar.close()

    def refresh(self) -> None:
        rendered, saved = read_counters(self._root)
        completed, total = self._ended_frame_count, self._total
        for key in sorted(rendered.keys() & self._active_jobs.keys()):
            job, frame_count = self._active_jobs[key]
            remaining = max(frame_count - saved[key], rendered[key])
            if key not in self._bars:
                if saved[key]:
                    print_message(
                        f"{job.name}: resuming, with {format_count(saved[key], 'frame')} saved"
                    )
                self._bars[key] = Progress(job.name, remaining, LOG_INTERVAL_SECONDS)
            self._bars[key].update(rendered[key], remaining)
            completed, total = completed + rendered[key], total + remaining - frame_count
        self._total_bar.update(completed, total)

    def end_job(self, job: Job, cause: str | None) -> None:
        rendered_count = read_counters(self._root)[0][job.key]
        delete_counters(job)
        self._ended_frame_count += rendered_count
        self._total += rendered_count - self._active_jobs.pop(job.key)[1]
        if bar := self._bars.pop(job.key, None):
            bar.close()
        label = f"[{self._clip_count - len(self._active_jobs)}/{self._clip_count}] {job.name}"
        print_message(f"{label} failed: {cause}" if cause else f"{label} is done")
        if not cause and (record := load_record(job.record_path)):
            for notice in record.review["notices"]:
                print_message(f"{job.name}: {notice}")
