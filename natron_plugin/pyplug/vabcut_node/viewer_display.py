"""Show an analysis's result in the GUI, where the RGBA output looks the same as the source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .callback_params import evaluate_in_main
from .graph_traversal import walk_nodes
from .matte_node import MatteNode
from .natron_host import is_headless
from .premultiplication import propagates_metadata

VIEWER = "fr.inria.built-in.Viewer"
# Each pair is a value of DisplayChannelsEnum, and its index in the viewer's channel menu.
RGB_CHANNELS, MATTE_CHANNELS = (0, 1), (6, 6)


def update_viewer_channels(node: MatteNode) -> None:
    """Switch the node's visible viewers to Natron's matte overlay for RGBA, and back otherwise."""
    if is_headless() or not node.get_value("analysed"):
        return
    from qtpy.QtWidgets import QAction

    is_rgba = node.get_option("output") == "RGBA"
    previous, target = (RGB_CHANNELS, MATTE_CHANNELS) if is_rgba else (MATTE_CHANNELS, RGB_CHANNELS)
    for viewer, widget in _find_visible_viewers(node):
        if int(viewer.getChannels()) != previous[0]:
            continue
        # `viewer.setChannels` ignores eDisplayChannelsMatte, so this uses the menu itself.
        for action in widget.findChildren(QAction):
            if action.text() == "Matte":
                action.parent().setCurrentIndex(target[1])


def get_current_tabs(app: Any) -> dict[str, int]:
    """Return the index of each pane's current tab, by the pane's name."""
    return {name: pane.getCurrentIndex() for name, pane in _find_panes(app)}


def hide_progress_panel(app: Any, previous_tabs: dict[str, int]) -> None:
    """An export raises that panel, which then reads "Finished" during the whole analysis."""
    for name, pane in _find_panes(app):
        if name in previous_tabs and pane.getTabLabel(pane.getCurrentIndex()) == "Progress":
            pane.setCurrentIndex(previous_tabs[name])


def _find_visible_viewers(node: MatteNode) -> Iterator[tuple[Any, Any]]:
    """Yield the PyViewer and the widget of each current tab whose A input shows `node`."""
    panes = {pane.getTabLabel(pane.getCurrentIndex()): pane for _, pane in _find_panes(node.app)}
    for viewer_node in walk_nodes(node.app):
        label = viewer_node.effect.getLabel()
        if viewer_node.plugin_id != VIEWER or label not in panes:
            continue
        viewer = _get_gui_app(node.app).getViewer(viewer_node.full_name)
        if propagates_metadata(node.graph_node, viewer_node.get_input(viewer.getAInput())):
            yield viewer, panes[label].currentWidget()


def _find_panes(app: Any) -> Iterator[tuple[str, Any]]:
    """Natron declares each pane as an attribute of the project's variable: app1, app2 and so on."""
    if is_headless():
        return
    gui_app = _get_gui_app(app)
    for name in list(vars(gui_app)):
        pane = gui_app.getTabWidget(name)
        if pane is not None:
            yield name, pane


def _get_gui_app(app: Any) -> Any:
    return evaluate_in_main(f"app{app.getAppID() + 1}")
