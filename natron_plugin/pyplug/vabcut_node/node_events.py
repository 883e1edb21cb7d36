"""Handlers for Natron's callbacks and for the GUI's polling timer."""

from __future__ import annotations

import atexit
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from . import NodeError, object_selection, plate_cache, plate_export, render_checks
from .callback_params import intercept_callback, restore_callback
from .check_throttle import Throttle
from .hint_lines import COORDINATE_COUNTS, format_hints
from .matte_analysis import AnalysisSteps, run_analysis
from .matte_node import MatteNode, NodeKey, find_matte_nodes, locate_node
from .matte_status import refresh_status
from .natron_host import is_headless, is_loading, list_open_projects, update_param
from .node_graph import GraphBuilder
from .node_panel import (
    SUBLABEL,
    build_panel,
    hide_internal_params,
    migrate_panel,
    update_method_help,
)
from .premultiplication import update_premultiplication
from .project_saving import install_save_callback
from .viewer_display import update_viewer_channels

BUTTONS = {"analyse", "cancel", "check", "resetRange", "clearFrame", *COORDINATE_COUNTS}
SELECTORS = {"output", "object", "objectMenu"}
TIMER_INTERVAL_SECONDS = 0.2
HEADLESS_POLL_INTERVAL_SECONDS = 0.02
STATUS_INTERVAL_SECONDS = 1.0


class AnalysisJob:
    """A running analysis. The timer replaces `node` with a fresh lookup before each step."""

    def __init__(self, node: MatteNode) -> None:
        self.node = node
        self.steps: AnalysisSteps = run_analysis(lambda: self.node)


jobs: dict[NodeKey, AnalysisJob] = {}
_status_throttle = Throttle(STATUS_INTERVAL_SECONDS)
_timers: list[Any] = []
_analysis_lock = threading.Lock()


def create_node(app: Any, group: Any) -> None:
    build_panel(group)
    _disable_guard_in_gui(group)
    GraphBuilder(app, group).build_graph()
    group.getParam("onParamChanged").set("VabCutMatte.onParamChanged")
    group.getParam("onInputChanged").set("VabCutMatte.onInputChanged")
    install_save_callback(app)


def handle_param_change(app: Any, effect: Any, name: str) -> None:
    is_handled = name in BUTTONS | SELECTORS and not object_selection.is_updating_menu()
    node = locate_node(app, effect) if is_handled else None
    if node is None:
        return
    if name == "objectMenu":
        object_selection.copy_menu_selection(node)
    if name == "output":  # Natron cannot link an integer parameter to a choice
        node.set_value("outputIndex", node.get_value("output"))
        update_premultiplication(node)
        update_viewer_channels(node)
        return
    migrate_panel(node.effect)
    if name != "check":
        node.set_label("message", "")
    with _report_errors(node):
        _handle_button(node, name)
    if node.key not in jobs:
        node.log_message(_refresh_node(node))
    elif name in SELECTORS:  # the status shows the progress
        object_selection.apply_object_selection(node)
        node.update_missing_count()
    render_checks.update_frame_callbacks(app)


def _handle_button(node: MatteNode, button: str) -> None:
    if button == "analyse":
        _start_analysis(node)
    elif button == "cancel" and node.key in jobs:
        jobs.pop(node.key).steps.close()
        node.set_label("message", "Cancelled; nothing has changed.")
    elif button == "resetRange":
        node.follow_source_range(reset=True)
    elif button == "clearFrame":
        frame = node.app.timelineGetTime()
        other_hints = [hint for hint in node.get_hints() if hint.frame != frame]
        node.set_value("hints", format_hints(other_hints))
    elif button in COORDINATE_COUNTS:
        node.set_value("hints", format_hints([*node.get_hints(), node.create_hint(button)]))


def _start_analysis(node: MatteNode) -> None:
    if not is_headless():
        install_save_callback(node.app)
        jobs.setdefault(node.key, AnalysisJob(node))
        node.set_value("running", True)
        return
    render_checks.remove_frame_callbacks(node.app)  # an upstream node's Guard protects the export
    logged_progress, throttle = None, Throttle(STATUS_INTERVAL_SECONDS)
    with _analysis_lock:
        for progress in AnalysisJob(node).steps:
            if progress != logged_progress and throttle.is_due():
                with throttle.measure_check():
                    node.log_message(logged_progress := progress)
            time.sleep(HEADLESS_POLL_INTERVAL_SECONDS)


@contextmanager
def _report_errors(node: MatteNode) -> Iterator[None]:
    try:
        yield
    except (NodeError, OSError) as error:
        node.set_label("message", str(error))
        node.log_message(str(error))


def _refresh_node(node: MatteNode) -> str:
    """Return the node's status text."""
    install_save_callback(node.app)
    update_premultiplication(node)
    return refresh_status(node)


def handle_input_change(app: Any, effect: Any) -> None:
    """This is the only callback that Natron runs while it loads a project."""
    _disable_guard_in_gui(effect)
    if is_loading(app):  # the graph is still incomplete
        intercept_callback(app.getProjectParam("afterProjectLoad"), _on_project_loaded)
        return
    node = locate_node(app, effect) if is_headless() else None
    if node is not None:  # a script has no timer, and can read `first` and `last` immediately
        node.follow_source_range()
        update_premultiplication(node)


def _on_project_loaded(app: Any) -> None:
    restore_callback(app.getProjectParam("afterProjectLoad"))
    plate_cache.invalidate_plates()
    install_save_callback(app)
    for node in list(find_matte_nodes(app)):
        update_premultiplication(node)
        update_method_help(node.effect)
        migrate_panel(node.effect)
        object_selection.apply_object_selection(node)
        if is_headless():
            node.follow_source_range()
            node.update_missing_count()  # a project saved in the GUI can have Alarm enabled
    render_checks.update_frame_callbacks(app)


def _disable_guard_in_gui(effect: Any) -> None:
    if not is_headless():
        update_param(effect.getParam("watched"), True)


def handle_export_end(write: Any) -> None:
    plate_export.finished_writes.add(write.getScriptName())


def handle_guard_evaluation(app: Any, effect: Any, frame: float) -> None:
    is_render_thread = threading.current_thread() is not threading.main_thread()
    if not (is_headless() and is_render_thread) or _analysis_lock.locked():
        return
    node = locate_node(app, effect)
    if node is not None:
        render_checks.check_guarded_frame(node, frame)


def start_polling() -> None:
    """Natron does not notify a node of upstream edits or file changes, so the GUI polls."""
    if is_headless():
        return
    from qtpy.QtCore import QTimer

    timer = QTimer()
    timer.timeout.connect(_on_timer)
    timer.start(round(TIMER_INTERVAL_SECONDS * 1000))
    _timers.append(timer)
    atexit.register(_cancel_jobs)


def _on_timer() -> None:
    if not (jobs or _status_throttle.is_due()) or not _analysis_lock.acquire(blocking=False):
        return
    try:
        nodes = {node.key: node for app in list_open_projects() for node in find_matte_nodes(app)}
        for key in list(jobs):
            _advance_job(key, nodes.get(key))
        if _status_throttle.is_due():
            with _status_throttle.measure_check():
                for node in nodes.values():
                    _poll_node(node)
                plate_cache.delete_unused_plates(nodes.values())
    finally:
        _analysis_lock.release()


def _advance_job(key: NodeKey, node: MatteNode | None) -> None:
    job = jobs.pop(key)
    if node is None or not node.get_value("running"):  # deleted, closed or reloaded
        job.steps.close()
        return
    job.node = node
    with _report_errors(node):
        progress = next(job.steps, None)
        if progress is not None:
            jobs[key] = job
            node.set_label("status", progress)
            node.set_value(SUBLABEL, "analysing")
            return
        update_viewer_channels(node)
    _refresh_node(node)


def _poll_node(node: MatteNode) -> None:
    _disable_guard_in_gui(node.effect)
    if is_loading(node.app) or not node.is_graph_connected():  # a load also processes events
        return
    migrate_panel(node.effect)
    hide_internal_params(node.effect)
    if node.key not in jobs:
        _refresh_node(node)
    with suppress(NodeError):  # Source is disconnected
        node.initialise_handles()


def _cancel_jobs() -> None:
    while jobs:
        jobs.popitem()[1].steps.close()
