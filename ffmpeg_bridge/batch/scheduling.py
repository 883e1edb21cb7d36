"""Submits a batch's tasks to an Executor in dependency order, and collects their results."""

import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any

from ffmpeg_bridge.batch.cluster import is_killed_worker
from ffmpeg_bridge.batch.display import BatchProgress
from ffmpeg_bridge.batch.job import Job
from ffmpeg_bridge.batch.plan import Plan
from ffmpeg_bridge.batch.tasks import OpenJob, finish_job, render_chunks, start_job
from ffmpeg_bridge.errors import format_error

REFRESH_INTERVAL_SECONDS = 0.25
KILLED_WORKER_MESSAGE = (
    "Its worker died on every attempt; see the workers' logs, and give them more memory "
    "if it ran out."
)


@dataclass(frozen=True)
class Task:
    job: Job
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    is_isolated: bool = False  # runs while the batch has no other task on the executor


class TaskScheduler:
    """Runs `start_job` for each job and, if it splits, `render_chunks` and then `finish_job`.

    When a worker dies, Dask blames every task assigned to it, even one that was only queued. A
    task that it fails for this reason is therefore run again in isolation before its clip fails.
    """

    def __init__(self, plan: Plan, executor: Executor, progress: BatchProgress) -> None:
        self._plan, self._executor, self._progress = plan, executor, progress
        self._completed: SimpleQueue[tuple[Task, Future[Any]]] = SimpleQueue()
        self._task_counts: Counter[Job] = Counter()  # submitted or awaiting isolation
        self._tasks_to_isolate: deque[Task] = deque()
        self._split_jobs: dict[Job, OpenJob] = {}
        self._errors: dict[Job, str] = {}

    def run_jobs(self, allow_split: bool) -> None:
        # Largest first, so that no long job is left running alone at the end.
        sizes = self._plan.pending
        for job in sorted(sizes, key=lambda job: -sizes[job].frame_count * sizes[job].pixel_count):
            self._add_task(job, start_job, job, allow_split)
        refresh_time = 0.0
        while self._task_counts:
            if self._task_counts.total() == len(self._tasks_to_isolate):
                self._isolate_next_task()
            with suppress(Empty):
                self._handle_result(*self._completed.get(timeout=REFRESH_INTERVAL_SECONDS))
            if time.monotonic() - refresh_time >= REFRESH_INTERVAL_SECONDS or not self._task_counts:
                refresh_time = time.monotonic()
                self._progress.refresh()

    def _add_task(self, job: Job, function: Callable[..., Any], *arguments: Any) -> None:
        self._task_counts[job] += 1
        self._submit_task(Task(job, function, arguments))

    def _isolate_next_task(self) -> None:
        task = self._tasks_to_isolate.popleft()
        if task.job in self._errors:
            self._end_task(task.job)
        else:
            self._submit_task(replace(task, is_isolated=True))

    def _submit_task(self, task: Task) -> None:
        try:
            future = self._executor.submit(task.function, *task.arguments)
        except Exception:  # a disconnected Dask client raises its own exception types
            future = Future()
            future.cancel()
        future.add_done_callback(lambda completed: self._completed.put((task, completed)))

    def _handle_result(self, task: Task, future: Future[Any]) -> None:
        job = task.job
        if future.cancelled():
            self._errors.setdefault(job, "The scheduler disconnected; run the batch again.")
        elif error := future.exception():
            if is_killed_worker(error) and not task.is_isolated:
                self._tasks_to_isolate.append(task)
                return
            self._errors.setdefault(
                job, KILLED_WORKER_MESSAGE if is_killed_worker(error) else format_error(error)
            )
        elif split := future.result():
            self._split_jobs[job], chunks = split
            for chunk in chunks:
                self._add_task(job, render_chunks, self._split_jobs[job], [chunk])
        self._end_task(job)

    def _end_task(self, job: Job) -> None:
        self._task_counts[job] -= 1
        if self._task_counts[job]:
            return
        open_job = self._split_jobs.pop(job, None)
        if open_job and job not in self._errors:
            self._add_task(job, finish_job, open_job)
            return
        del self._task_counts[job]
        # A cluster may run a task twice, and the slower run then fails although the job is done.
        cause = None if job.is_done() else self._errors.get(job, f"{job.target} was not written.")
        if cause:
            self._plan.failures[job.footage.path] = cause
        self._progress.end_job(job, cause)
