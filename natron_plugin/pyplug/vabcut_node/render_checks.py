"""Headless renders: log what is wrong with the mattes, and fail only the frames that lack one.

Natron aborts a whole render when Guard fails one frame. So while mattes are missing, Guard is
disabled and each Write's afterFrameRender callback deletes the affected files instead. Guard stays
enabled where a Write's frame number may differ from the matte's, and for movies.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import NodeError
from .callback_params import intercept_callback, restore_callback
from .check_throttle import Throttle
from .graph_traversal import GraphNode, find_writes, list_upstream
from .matte_node import MatteNode, NodeKey, find_matte_nodes
from .matte_status import READY, compute_status
from .natron_host import FRAME_NUMBER_PATTERN, WRITE, is_headless, resolve_filename

MISSING_MATTE = "matte missing: press Analyse"
# The plug-ins that ship with Natron, except for those that can sample other frames.
SAME_FRAME_PLUGINS = re.compile(
    r"(net\.sf|fr\.inria|eu\.cimg|vabcut)\."
    r"(?!.*(time|frame|appendclip|slitscan|deinterlace|seexpr|vectorgenerator|runscript))",
    re.IGNORECASE,
)


@dataclass
class _RenderLog:
    throttle: Throttle = field(default_factory=lambda: Throttle(0))
    frames: set[float] = field(default_factory=set)
    warnings: set[str] = field(default_factory=set)


_render_logs: dict[NodeKey, _RenderLog] = defaultdict(_RenderLog)


def check_guarded_frame(node: MatteNode, frame: float) -> None:
    """Every render also evaluates Guard at the playhead, so that frame proves nothing."""
    _warn_of_status(node, frame)
    if frame != node.app.timelineGetTime():
        _warn_of_range(node, frame)


def _warn_of_status(node: MatteNode, frame: float) -> None:
    log = _render_logs[node.key]
    if frame in log.frames:  # Natron evaluates a frame again only after an edit
        log.frames.clear()
    if not log.frames or log.throttle.is_due():
        with log.throttle.measure_check():
            state, detail = compute_status(node)
        if state != READY:
            _warn_once(node, f"{state}: {detail}")
    log.frames.add(frame)


def _warn_of_range(node: MatteNode, frame: float) -> None:
    if _is_outside_range(node, frame):
        frames = node.get_analysed_frames()
        _warn_once(node, f"Frames outside {frames[0]}-{frames[-1]} have no matte.")


def _is_outside_range(node: MatteNode, frame: float) -> bool:
    return bool(node.get_value("analysed")) and round(frame) not in node.get_analysed_frames()


def _warn_once(node: MatteNode, warning: str) -> None:
    if warning not in _render_logs[node.key].warnings:
        _render_logs[node.key].warnings.add(warning)
        node.log_message(f"warning: {warning}")


def update_frame_callbacks(app: Any) -> None:
    """Intercept the Writes if mattes are missing, or if the playhead's frame needs a warning."""
    if not is_headless():
        return
    remove_frame_callbacks(app)
    playhead = app.timelineGetTime()
    for node in find_matte_nodes(app):
        if node.find_missing_frames() and _can_replace_guard(node):
            node.set_value("watched", True)
            _warn_once(node, ": ".join(compute_status(node)))
        elif not (_is_outside_range(node, playhead) and playhead in node.get_source_frames()):
            continue
        intercept_callback(app.getProjectParam("afterNodeCreated"), _on_node_created)
        for write in find_writes(app):
            _intercept_write(write.effect)


def remove_frame_callbacks(app: Any) -> None:
    """Enable Guard again, and restore the user's callbacks, which a save would otherwise lose."""
    if not is_headless():
        return
    for node in find_matte_nodes(app):
        node.set_value("watched", False)
    restore_callback(app.getProjectParam("afterNodeCreated"))
    for write in find_writes(app):
        restore_callback(write.effect.getParam("beforeFrameRender"))
        restore_callback(write.effect.getParam("afterFrameRender"))


def _can_replace_guard(node: MatteNode) -> bool:
    writes = [write for write in find_writes(node.app) if _is_upstream(node, write)]
    if any(_may_retime(node, write) for write in writes):
        return False
    return not writes or any(_writes_one_file_per_frame(write.effect) for write in writes)


def _on_node_created(thisNode: Any, app: Any, userEdited: bool) -> None:
    if thisNode.getPluginID() == WRITE:
        _intercept_write(thisNode)


def _intercept_write(effect: Any) -> None:
    intercept_callback(effect.getParam("beforeFrameRender"), _on_frame_started)
    intercept_callback(effect.getParam("afterFrameRender"), _on_frame_rendered)


def _on_frame_started(frame: int, thisNode: Any, app: Any) -> None:
    """An exception aborts the render, which is the only way to fail a frame of a movie."""
    for node, write in _find_upstream_nodes(app, thisNode):
        may_retime = _may_retime(node, write)
        if not may_retime:
            _warn_of_range(node, frame)
        if may_retime and node.get_value("watched"):  # a script has edited the graph
            raise NodeError(f"{write.full_name} retimes {node.name} ({MISSING_MATTE}).")
        if _lacks_matte(node, frame) and not _writes_one_file_per_frame(thisNode):
            raise NodeError(f"{write.full_name} cannot omit frame {frame} ({MISSING_MATTE}).")


def _on_frame_rendered(frame: int, thisNode: Any, app: Any) -> bool:
    """Return whether the frame failed."""
    for node, write in _find_upstream_nodes(app, thisNode):
        if _lacks_matte(node, frame):
            node.log_message(f"error: Frame {frame} of {write.full_name} failed ({MISSING_MATTE}).")
            pattern = resolve_filename(app, thisNode.getParam("filename").getValueAtTime(frame))
            pattern.with_name(_format_frame_number(pattern.name, frame)).unlink()
            return True
    return False


def _lacks_matte(node: MatteNode, frame: int) -> bool:
    return bool(node.get_value("watched")) and frame in node.find_missing_frames()


def _writes_one_file_per_frame(effect: Any) -> bool:
    filename = effect.getParam("filename").get()
    has_frame_number = FRAME_NUMBER_PATTERN.search(Path(filename).name) is not None
    return has_frame_number and "%v" not in filename.lower()  # %V expands to each view's name


def _format_frame_number(pattern: str, frame: int) -> str:
    return FRAME_NUMBER_PATTERN.sub(
        lambda match: str(frame).zfill(len(match[0])) if "#" in match[0] else match[0] % frame,
        pattern,
    )


def _find_upstream_nodes(app: Any, effect: Any) -> Iterator[tuple[MatteNode, GraphNode]]:
    """Yield each VabCut node that the Write `effect` depends on, with that Write's GraphNode."""

    def get_identity(write: Any) -> tuple[str, str]:  # a script name is unique only in its group
        return write.getScriptName(), write.getParam("filename").get()

    for write in find_writes(app):
        if get_identity(write.effect) == get_identity(effect):
            yield from (
                (node, write) for node in find_matte_nodes(app) if _is_upstream(node, write)
            )


def _is_upstream(node: MatteNode, downstream: GraphNode) -> bool:
    return any(other.full_name == node.graph_node.full_name for other in list_upstream(downstream))


def _may_retime(node: MatteNode, write: GraphNode) -> bool:
    return any(
        not SAME_FRAME_PLUGINS.match(other.plugin_id) and _is_upstream(node, other)
        for other in list_upstream(write)
    )
