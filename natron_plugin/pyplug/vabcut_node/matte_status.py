"""Check that a node's mattes exist, and match its current inputs and settings."""

from __future__ import annotations

from typing import Any

from . import NodeError, matte_store
from .engine_process import NOTE_PREFIX, filter_notes
from .hint_lines import format_hints
from .matte_node import MatteNode
from .node_panel import SUBLABEL
from .object_selection import apply_object_selection, describe_absent_object
from .source_digest import compute_digest

READY = "Ready"


def build_record(node: MatteNode, frames: range, guard_disabled: bool = True) -> dict[str, Any]:
    """Return every input of the analysis. The keys are stored, and are also used as status text."""
    hints = node.get_hints()
    image_hint_frames = sorted({hint.frame for hint in hints if not hint.coordinates})
    source, hint_input = node.graph_node.get_input(0), node.graph_node.get_input(1)
    return {
        "source": compute_digest(node.app, source, frames, guard_disabled),
        "format": list(node.get_source_format()),
        "range": [node.get_value("first"), node.get_value("last")],
        "method": node.get_option("method"),
        "preset": node.get_option("preset"),
        "subject": node.get_subjects() or None,  # as in a record that predates the key
        "use of source alpha": node.get_value("sourceAlpha"),
        "hints": format_hints(hints),
        "Hint input": (
            compute_digest(node.app, hint_input, image_hint_frames, guard_disabled)
            if image_hint_frames
            else None
        ),
    }


def compute_status(node: MatteNode) -> tuple[str, str]:
    """Return the state, which the node graph shows, and the detail, which the panel appends."""
    directory, frames = node.get_matte_directory(), node.get_analysed_frames()
    if directory is None:
        return "Not analysed", "the source passes through unchanged."
    missing_frames = node.find_missing_frames()
    if missing_frames:
        if directory.is_dir() and (detail := describe_absent_object(node)):
            return "Missing", detail
        summary = f"{len(missing_frames)} of {len(frames)} mattes, from frame {missing_frames[0]}"
        return "Missing", f"{summary}, are not in {directory}. Press Analyse."
    try:
        stored_record = matte_store.read_record(directory)
        changed_keys = _find_changed_keys(stored_record, build_record(node, frames))
        # Release 0.1.0 hashed an upstream Guard as enabled if the analysis ran headless.
        if changed_keys:
            headless_record = build_record(node, frames, guard_disabled=False)
            changed_keys = min(
                changed_keys, _find_changed_keys(stored_record, headless_record), key=len
            )
    except NodeError as error:
        return "Unchecked", str(error)
    if changed_keys:
        return "Out of date", f"the {' and '.join(changed_keys)} changed. Press Analyse."
    notes = filter_notes(stored_record.get("notes", []))  # release 0.1.0 stored library output too
    note_texts = (note.removeprefix(NOTE_PREFIX) for note in notes)
    return READY, "\n".join([f"frames {frames[0]}-{frames[-1]}.", *note_texts])


def _find_changed_keys(stored: dict[str, Any], current: dict[str, Any]) -> list[str]:
    return [key for key, value in current.items() if stored.get(key) != value]


def refresh_status(node: MatteNode) -> str:
    node.follow_source_range()
    apply_object_selection(node)
    node.update_missing_count()
    state, detail = compute_status(node)
    node.set_label("status", f"{state}: {detail}")
    node.set_value(SUBLABEL, "" if state == READY else state.lower())
    return f"{state}: {detail}"
