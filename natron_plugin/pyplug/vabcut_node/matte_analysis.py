"""One analysis as a generator, which a GUI timer or a headless loop advances."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TypeVar

from . import NodeError, matte_store, plate_cache, plate_export
from .engine_process import NOTE_PREFIX, OBJECT_LIMIT_TEXT, find_engine, run_engine
from .hint_lines import HintLine
from .matte_node import MatteNode
from .matte_status import build_record
from .matte_store import MATTE_PATTERN
from .natron_host import get_project_directory, is_headless
from .node_panel import MODEL_METHOD
from .plate_fingerprint import compute_fingerprint, reload_changed_reads
from .project_saving import collect_garbage

PLAYBACK_IDLE_STEP_COUNT = 3
MODEL_STATUS = "Preparing the models: the first analysis downloads them"
Result = TypeVar("Result")
AnalysisSteps = Generator[str, None, None]


def run_analysis(get_node: Callable[[], MatteNode]) -> AnalysisSteps:
    """Yield progress text. Only the last step modifies the node, so `close()` cancels cleanly."""
    node = get_node()
    node.follow_source_range()
    frames, hints, engine = node.get_requested_frames(), node.get_hints(), find_engine()
    _validate_inputs(node, frames, hints)
    record = build_record(node, frames)
    plate_pattern, write_settings = plate_export.choose_plate_encoding(node)
    command = [engine, f"plate/{plate_pattern}", "--hints", "hints.json"]
    command += ["--matte", "--method", record["method"], "--preset", record["preset"]]
    command += [f"--subject={subject}" for subject in node.get_subjects()]
    store = matte_store.get_store(get_project_directory(node.app))
    directory = matte_store.generate_matte_directory(store, node.name)
    failure_log_path = matte_store.get_user_directory() / "engine.log"

    with matte_store.create_staging_directory(directory) as staging, ExitStack() as cleanup:
        if record["method"] == MODEL_METHOD:  # before the export, so that it fails early if offline
            download = run_engine([engine, "--download-models"], staging, failure_log_path)
            with closing(download):
                yield from (MODEL_STATUS for _ in download)
        plate_path = staging / "plate" / plate_pattern
        yield from _prepare_plate(get_node, plate_path, frames, write_settings, cleanup)
        for hint in hints:
            if not hint.coordinates:
                hint_counts = plate_export.export_hint(get_node(), hint, staging)
                yield from _format_progress("Exporting", hint_counts, 1)
        hint_document = {"version": 2, "hints": [hint.to_json() for hint in hints]}
        (staging / "hints.json").write_text(json.dumps(hint_document))
        engine_counts = _render_mattes(command, staging, failure_log_path)
        notes = yield from _format_progress("Analysing", engine_counts, len(frames))
        missing_frames = matte_store.find_missing_frames(staging / "mattes", frames)
        if missing_frames:
            raise NodeError(f"The engine wrote no matte for frame {missing_frames[0]}.")
        names = matte_store.move_object_mattes(staging / "objects", staging / "mattes", frames)
        matte_store.write_record(staging / "mattes", {**record, "notes": notes, "objects": names})
        yield from _wait_until_playback_stops(get_node)
        (staging / "mattes").rename(directory)
    _commit_mattes(get_node(), directory, frames)


def _prepare_plate(
    get_node: Callable[[], MatteNode],
    pattern: Path,
    frames: range,
    write_settings: dict[str, Any],
    cleanup: ExitStack,
) -> AnalysisSteps:
    """Reuse the cached plate or export it. `cleanup` caches it, however the analysis ends."""
    node = get_node()
    reload_changed_reads(node)
    key, fingerprint = plate_cache.get_source_key(node), compute_fingerprint(node, frames)

    def describe_plate() -> list[Any]:
        return [fingerprint, write_settings, get_node().app.getProjectParam("outputFormat").get()]

    if not plate_cache.take_plate(key, describe_plate(), pattern.parent):
        source = node.get_source().effect
        counts = plate_export.export_frames(node, source, pattern, frames, write_settings)
        yield from _format_progress("Exporting", counts, len(frames))
        if compute_fingerprint(get_node(), frames) != fingerprint:  # edited during the export
            return
    cleanup.callback(plate_cache.store_plate, key, describe_plate(), pattern.parent)


def _render_mattes(
    command: list[str], staging: Path, failure_log_path: Path
) -> Generator[int, None, list[str]]:
    """Write the whole matte to `mattes`, and each object's to `objects`. Return the notes."""
    whole_pattern = f"mattes/{MATTE_PATTERN}"
    outputs = ["-o", f"objects/{{object}}/{MATTE_PATTERN}", "--combined", whole_pattern]
    try:
        return (yield from run_engine([*command, *outputs], staging, failure_log_path))
    except NodeError as error:
        if OBJECT_LIMIT_TEXT not in str(error):
            raise
    notes = yield from run_engine([*command, "-o", whole_pattern], staging, failure_log_path)
    return [*notes, f"{NOTE_PREFIX}The clip has too many objects to output one of them."]


def _validate_inputs(node: MatteNode, frames: range, hints: list[HintLine]) -> None:
    """Raise the errors that the engine would otherwise report only after the export."""
    node.get_source()
    if not frames:
        raise NodeError(f"First ({frames.start}) is after Last ({frames.stop - 1}).")
    if frames.start < 0:
        raise NodeError("Frames before 0 cannot be analysed; shift the source with a TimeOffset.")
    if node.get_subjects() and node.get_option("method") != MODEL_METHOD:
        raise NodeError(f"Subject needs the method {MODEL_METHOD}; otherwise set it to auto.")
    image_hints: dict[tuple[str, int], HintLine] = {}
    for hint in hints:
        if hint.frame not in frames:
            raise NodeError(f'The hint "{hint}" is outside frames {frames[0]}-{frames[-1]}.')
        if not hint.coordinates:
            plate_export.validate_hint_input(node, hint)
            other = image_hints.setdefault((hint.kind, hint.frame), hint)
            if other != hint:
                raise NodeError(
                    f'The hints "{other}" and "{hint}" would use the same image of the Hint '
                    "input; move one to another frame."
                )


def _format_progress(
    stage: str, counts: Generator[int, Any, Result], total: int
) -> Generator[str, None, Result]:
    try:
        while True:
            yield f"{stage}: {next(counts)}/{total} frames"
    except StopIteration as stop:
        result: Result = stop.value
        return result
    finally:
        counts.close()


def _wait_until_playback_stops(get_node: Callable[[], MatteNode]) -> AnalysisSteps:
    """A render must not mix two sets of mattes, and an edit during playback can deadlock Natron."""
    frame, idle_step_count = None, 0
    while idle_step_count < PLAYBACK_IDLE_STEP_COUNT and not is_headless():
        previous_frame, frame = frame, get_node().app.timelineGetTime()
        idle_step_count = idle_step_count + 1 if frame == previous_frame else 0
        yield "Finishing, once playback stops"


def _commit_mattes(node: MatteNode, directory: Path, frames: range) -> None:
    # The project may have been saved in another directory during the analysis.
    store = matte_store.get_store(get_project_directory(node.app))
    previous_directory = node.get_matte_directory()
    node.set_mattes(matte_store.copy_into_store(store, directory), frames)
    for unused in {directory, previous_directory} - {node.get_matte_directory()}:
        if unused is not None:
            matte_store.mark_superseded(unused)
    collect_garbage({store, directory.parent}, set())
