"""Guards the results of the releases before `sam2` became the default method."""

from pathlib import Path

from ffmpeg_bridge.batch.plan import Plan
from ffmpeg_bridge.batch.records import load_records
from ffmpeg_bridge.batch.tasks import list_outdated_chunks
from ffmpeg_bridge.progress import print_message
from vabcore import VabError


def check_legacy_results(plan: Plan, directory: Path) -> None:
    """Call if the command names no method, as it may be one that was written for such a release.

    Raise if it would replace that release's output, and print a note if it only adds to its work.
    """
    if not plan.pending:
        return
    root = directory.absolute()
    record_paths = {
        path
        for path, record in load_records(root).items()
        if record.method is None
        and any((root / output).exists() for output in record.list_output_paths())
    } - {job.record_path for job in plan.done}
    cause = f"{directory} holds work of an earlier release, whose default was --method temporal."
    if any(job.record_path in record_paths for job in plan.pending):
        raise VabError(
            f"{cause} Add that option to keep its finished clips and continue, or --method sam2 "
            "to replace them with the new default's."
        )
    if record_paths or list_outdated_chunks(root):
        print_message(f"{cause} This run uses the new default, sam2.")
