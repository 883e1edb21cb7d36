"""An analysis reuses the previous export of its plate, and only while that is unchanged."""

import os
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest

from tests.natron_plugin.mock_natron import get_value, press_button, set_params
from tests.natron_plugin.plates import FRAMES, read_sequence, write_plate
from tests.natron_plugin.real_natron import needs_renderer


@pytest.fixture
def node(host):
    """An analysed node, whose source is a Grade of a Read."""
    grade = host.app.createNode("net.sf.openfx.GradePlugin")
    grade.connectInput(0, host.create_reader())
    (host.directory / "plate/f.1005.png").write_bytes(bytes(100_000))
    node = host.create_matte_node(grade)
    assert host.analyse(node) == ""
    return node


def retouch_file(host, node):
    """Change a byte that the source digest does not sample, and restore the modification time."""
    path = host.directory / "plate/f.1005.png"
    stat = path.stat()
    path.write_bytes(bytes(99_999) + b"x")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def set_project_param(host, name, *values):
    host.app.getProjectParam(name).set(*values)


CHANGES = {
    "parameter": lambda host, node: set_params(node.getInput(0), gamma=(1, 2, 1, 1)),
    "cache hash": lambda host, node: setattr(node.getInput(0), "mock_cache_hash", 7),
    "connection": lambda host, node: node.getInput(0).connectInput(0, host.create_reader("other")),
    "file": retouch_file,
    "range": lambda host, node: set_params(node, last=1007),
    "format": lambda host, node: setattr(node.find_upstream_read(), "mock_size", (80, 45)),
    "project format": lambda host, node: set_project_param(host, "outputFormat", 3),
    "project rate": lambda host, node: set_project_param(host, "frameRate", 30.0),
    "project range": lambda host, node: set_project_param(host, "frameRange", 1, 9),
    "deleted cache": lambda host, node: shutil.rmtree(*host.list_cached_plates()),
    "damaged cache": lambda host, node: (
        host.list_cached_plates()[0] / "plate.1002.png"
    ).write_text(""),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_plate_is_exported_again_and_replaces_the_cached_one(host, node, change):
    CHANGES[change](host, node)
    for _ in range(2):
        assert host.analyse(node) == ""
        assert host.app.mock_render_count == 2
    directory = host.directory / ("other" if change == "connection" else "plate")
    expected = [path.read_text() for path in sorted(directory.iterdir())]
    assert host.read_engine_call()["plate"] == expected[: get_value(node, "last") - 1000]
    assert len(host.list_cached_plates()) == 1


def test_an_unchanged_plate_is_exported_once(host, node, tmp_path):
    expected = host.read_engine_call()["plate"]
    set_params(node, preset="best", hints="keep 1002:3,4", grow=2, output="Matte")
    host.app.current_frame = 1004
    host.app.saveProjectAs(str(tmp_path / "shot.ntp"))
    for each in (node, host.create_matte_node(node.getInput(0))):
        assert host.analyse(each) == ""
        assert host.read_engine_call()["plate"] == expected
    assert host.app.mock_render_count == 1
    assert [path.parent for path in host.list_cached_plates()] == [tmp_path / "vabcut_mattes"]


def test_a_read_whose_filename_is_animated_is_always_exported(host, node):
    node.find_upstream_read().getParam("filename").getIsAnimated = lambda dimension: True
    host.analyse(node), host.analyse(node)
    assert host.app.mock_render_count == 3


def test_the_plate_survives_a_cancelled_or_failed_analysis(gui, tmp_path):
    node = gui.create_matte_node()
    (tmp_path / "hold").touch()
    press_button(node, "analyse")
    gui.tick_until(lambda: get_value(node, "status").startswith("Analysing"))
    press_button(node, "cancel")
    (tmp_path / "hold").rename(tmp_path / "kill")
    assert "killed" in gui.analyse(node)
    (tmp_path / "kill").unlink()
    assert gui.analyse(node) == ""
    assert gui.app.mock_render_count == 1


def test_an_incomplete_export_is_not_cached(host):
    node = host.create_matte_node()
    set_params(node, last=1010)
    assert "did not render" in host.analyse(node)
    assert host.list_cached_plates() == []


def test_a_plate_that_changes_during_its_export_is_not_cached(host, node):
    render = host.app.render
    host.app.render = lambda *arguments: (render(*arguments), retouch_file(host, node))
    set_params(node, last=1007)
    assert host.analyse(node) == ""
    assert host.list_cached_plates() == []


def test_a_plate_is_not_cached_on_a_nearly_full_disk(host, node, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=99_000))
    assert host.analyse(node) == ""
    assert host.list_cached_plates() == []


def test_only_the_three_most_recent_plates_are_kept(host):
    nodes = [host.create_matte_node(host.create_reader(name)) for name in "abcd"]
    for index in (0, 1, 2, 0, 3, 0, 2):
        host.analyse(nodes[index])
    assert (host.app.mock_render_count, len(host.list_cached_plates())) == (4, 3)


@pytest.mark.parametrize("event", ["delete", "disconnect", "close", "load"])
def test_the_plate_is_deleted_when_no_node_can_use_it(gui, stored_project, event):
    node = gui.create_matte_node()
    gui.analyse(node)
    gui.tick()
    assert len(gui.list_cached_plates()) == 1
    {
        "delete": lambda: node.destroy(True),
        "disconnect": lambda: node.disconnectInput(0),
        "close": gui.apps.clear,
        "load": lambda: gui.load_project(stored_project.path),
    }[event]()
    gui.tick()
    assert gui.list_cached_plates() == []


def test_an_idle_plate_expires_only_if_another_process_left_it(host, node):
    (own,) = host.list_cached_plates()
    crashed, recent = (own.with_name(f"{name}-0123456789ab.plate") for name in ("Old", "New"))
    crashed.mkdir(), recent.mkdir()
    for path in (crashed, own):
        os.utime(path, (0, time.time() - 2 * 3600))
    host.app.saveProjectAs(str(host.directory / "shot.ntp"))
    assert host.list_cached_plates() == sorted([recent, own])


@needs_renderer
def test_real_natron_exports_again_after_each_kind_of_change(natron, tmp_path):
    write_plate(tmp_path / "other", seed=1)
    natron.wrap_engine(f'cp -r plate "{tmp_path}/input"; echo "vabcut: stopped" >&2; exit 1')
    results = natron.run_headless("""
        import shutil
        read, grade = create_reader(), app.createNode("net.sf.openfx.GradePlugin")
        paint = app.createNode("fr.inria.built-in.RotoPaint")
        set_params(read, firstFrame=1002)
        grade.connectInput(0, read)
        paint.connectInput(0, grade)
        paint.getRotoContext().createRectangle(140, 12, 8, 1003)
        node = create_matte_node(paint)
        edits = {
            "first": lambda: None,
            "hints": lambda: set_params(node, hints="keep 1003:55,28"),
            "save": lambda: app.saveProjectAs(str(ROOT / "shot.ntp")),
            "render": lambda: render(node, "out"),
            "file": lambda: shutil.copy(ROOT / "other/f.1004.png", ROOT / "plate"),
            "tiny value": lambda: set_params(grade, gamma=(1, 1, 1 + 1e-7, 1)),
            "undigested value": lambda: set_params(paint, skewx=0.5),  # of the selected shape
            "source alpha": lambda: set_params(node, sourceAlpha=False),
            "range": lambda: set_params(node, last=1007),
            "preset": lambda: set_params(node, preset="fast"),
        }
        results["reused"], version = [], None
        for name, edit in edits.items():
            edit()
            press_button(node, "analyse")
            (ROOT / "input").rename(ROOT / name)
            (path,) = ROOT.glob("**/*.plate/plate.1004.png")
            if path.stat().st_mtime_ns == version:
                results["reused"].append(name)
            version = path.stat().st_mtime_ns
        results["first frame"] = get_value(read, "firstFrame")
    """)
    assert results == {"reused": ["hints", "save", "render", "preset"], "first frame": 1002}
    for exported, source in (("render", "first/plate"), ("file", "other/f")):
        actual = read_sequence(tmp_path / exported / "plate.####.png", FRAMES[3:4])
        expected = read_sequence(tmp_path / f"{source}.####.png", FRAMES[3:4])
        assert np.array_equal(actual[:, :60, :, :3], expected[:, :60, :, :3])
    assert not list(tmp_path.rglob("*.plate"))
