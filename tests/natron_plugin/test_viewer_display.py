"""What the GUI shows when an analysis ends."""

import cv2
import numpy as np
import pytest

from tests.natron_plugin.mock_natron import set_params
from tests.natron_plugin.real_natron import needs_gui


def create_viewer(gui, source):
    viewer = gui.app.createNode("fr.inria.built-in.Dot")  # NatronRenderer has no Viewer to record
    viewer._plugin = "fr.inria.built-in.Viewer"
    viewer.setScriptName("Viewer1")
    viewer.connectInput(0, source)


def test_the_viewer_overlays_the_matte_only_while_the_output_is_rgba(gui):
    node = gui.create_matte_node()
    create_viewer(gui, node)
    set_params(node, output="RGBA")
    assert gui.gui_app.channels == "RGB"
    gui.analyse(node)
    assert gui.gui_app.channels == "Matte"
    set_params(node, output="Premultiplied")
    gui.analyse(node)
    assert gui.gui_app.channels == "RGB"


@pytest.mark.parametrize("case", ["other node", "other channels", "failure"])
def test_the_viewer_is_otherwise_unchanged(gui, tmp_path, case):
    node = gui.create_matte_node()
    gui.analyse(node)
    create_viewer(gui, node.getInput(0) if case == "other node" else node)
    expected = gui.gui_app.channels = "Alpha" if case == "other channels" else "RGB"
    if case == "failure":
        (tmp_path / "kill").touch()
    gui.analyse(node)
    assert gui.gui_app.channels == expected


def test_the_progress_panel_is_hidden_after_the_export(gui):
    pane, render = gui.gui_app.pane1, gui.app.render
    gui.app.render = lambda *arguments: (pane.setCurrentIndex(1), render(*arguments))
    assert gui.analyse(gui.create_matte_node()) == ""
    assert pane.getTabLabel(pane.getCurrentIndex()) == "Viewer1"


@needs_gui
def test_the_real_viewer_shows_each_new_matte_and_no_old_error(natron):
    natron.run_gui("""
        node = create_matte_node(create_reader())
        app.createNode("fr.inria.built-in.Viewer").connectInput(0, node)
        yield from wait_for_status(node, "Not analysed")
        app.getViewer("Viewer1").seek(1004)
        for name in ("source", "first", "hinted", "missing", "restored"):
            set_params(node, hints="box 1004:100,50,40,30" if name == "hinted" else "")
            if name == "missing":
                next(ROOT.rglob(get_value(node, "mattes").split("/")[-2])).rename(ROOT / "away")
                yield from wait_for_status(node, "Missing")
            elif name != "source":
                yield from analyse_and_wait(node)
            yield from wait_seconds(3)
            save_screenshot(f"{name}.png")
    """)

    def compute_changed_fraction(*names):
        viewer_area = np.s_[104:376, 40:960]
        one, other = (cv2.imread(f"{natron.directory}/{name}.png")[viewer_area] for name in names)
        return (cv2.absdiff(one, other).max(axis=2) > 16).mean()

    assert compute_changed_fraction("source", "first") > 0.01
    assert compute_changed_fraction("first", "hinted") > 0.01
    assert compute_changed_fraction("first", "missing") > 0.01
    assert compute_changed_fraction("first", "restored") == 0
