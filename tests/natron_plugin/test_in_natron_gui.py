"""The node in real Natron's GUI, on a virtual screen. Scripts yield to its event loop."""

import os
import shutil

import numpy as np
import pytest

from tests.natron_plugin.real_natron import SAMPLES, needs_gui

pytestmark = needs_gui
# The engine blocks while the file `hold` exists, and fails if the file `fail` exists.
ENGINE_CONTROL = """
echo $$ > "$VABCUT_TEST_DIRECTORY/pid"
while [ -e "$VABCUT_TEST_DIRECTORY/hold" ]; do echo "plate: 3/8 frames" >&2; sleep 0.1; done
if [ -e "$VABCUT_TEST_DIRECTORY/fail" ]; then echo "vabcut: <out> of memory" >&2; exit 1; fi
"""


def is_engine_cleaned_up(natron):
    with pytest.raises(ProcessLookupError):
        os.kill(int((natron.directory / "pid").read_text()), 0)
    return not list(natron.directory.rglob("*.part"))


def test_analysis_is_asynchronous_and_keeps_mattes_on_cancel_and_failure(natron):
    natron.wrap_engine(ENGINE_CONTROL)
    results = natron.run_gui("""
        node = create_matte_node(create_reader())
        viewer = app.createNode("fr.inria.built-in.Viewer")
        viewer.connectInput(0, node)
        yield from analyse_and_wait(node)
        yield from wait_seconds(1)  # a render can be aborted while the viewer takes the new mattes
        render(node, "first")
        set_params(node, preset="fast")

        (ROOT / "hold").touch()
        press_button(node, "analyse")
        yield from wait_until(lambda: get_value(node, "status") == "Analysing: 3/8 frames")
        render(node, "meanwhile")
        press_button(node, "cancel")
        results["cancelled"] = get_value(node, "message"), get_value(node, "status")

        (ROOT / "hold").rename(ROOT / "fail")
        press_button(node, "analyse")
        yield from wait_until(lambda: get_value(node, "message"))
        results["failed"] = get_value(node, "message")
        render(node, "after")
    """)
    assert results["cancelled"][0].startswith("Cancelled")
    assert results["cancelled"][1].startswith("Out of date: the preset changed")
    assert results["failed"] == "vabcut: &lt;out&gt; of memory"
    natron.assert_alpha("first", natron.compute_expected_mattes())
    assert np.array_equal(natron.read_rendered("meanwhile"), natron.read_rendered("first"))
    assert np.array_equal(natron.read_rendered("after"), natron.read_rendered("first"))
    assert is_engine_cleaned_up(natron)


def test_a_long_export_can_be_cancelled(natron):
    results = natron.run_gui("""
        node = create_matte_node(create_reader())
        yield from wait_until(lambda: node.getParam("last").get() == 1008)
        set_params(node, last=90000)
        press_button(node, "analyse")
        yield from wait_for_progress(node, "Exporting")
        press_button(node, "cancel")
        yield from wait_seconds(3)
        results["left"] = [str(path) for path in ROOT.rglob("plate.*")]
        press_button(node, "resetRange")
        yield from analyse_and_wait(node)
    """)
    assert results["left"] == []


def test_a_pasted_node_and_a_reloaded_project_keep_their_mattes(natron):
    results = natron.run_gui("""
        source = create_reader()
        node = create_matte_node(source)
        app.saveProjectAs(str(ROOT / "shot.ntp"))
        set_params(node, grow=1, output=1, hints="keep 1003:55,28")
        yield from analyse_and_wait(node)
        render(node, "original")
        app.selectNode(node, True)
        app.copySelectedNodes()
        app.clearSelection()
        app.pasteNodes()
        yield
        copy = next(
            child for child in app.getChildren()
            if child.getParam("analyse") and child.getScriptName() != node.getScriptName()
        )
        copy.disconnectInput(0)
        copy.connectInput(0, source)
        results["pasted"] = check_status(copy)
        results["project"] = [app.getProjectParam("frameRange").getValue(end) for end in (0, 1)]
        set_params(node, hints="", last=1004)
        yield from analyse_and_wait(node)
        render(copy, "pasted")
        copy.setScriptName("Copy")
        app.saveProject("")
    """)
    assert results == {"pasted": "Ready: frames 1001-1008.", "project": [1001, 1008]}
    results = natron.run_headless("""
        app.loadProject(str(ROOT / "shot.ntp"))
        results["status"] = check_status(app.getNode("Copy"))
        render(app.getNode("Copy"), "reloaded")
    """)
    assert results["status"] == "Ready: frames 1001-1008."
    assert natron.read_rendered("original")[..., 3].max() == 1
    assert np.array_equal(natron.read_rendered("pasted"), natron.read_rendered("original"))
    assert np.array_equal(natron.read_rendered("reloaded"), natron.read_rendered("original"))


def test_status_polling_detects_upstream_and_file_changes(natron):
    natron.run_gui("""
        grade = app.createNode("net.sf.openfx.GradePlugin")
        grade.connectInput(0, create_reader())
        node = create_matte_node(grade)
        app.createNode("fr.inria.built-in.Viewer").connectInput(0, node)
        yield from analyse_and_wait(node)
        set_params(grade, gamma=(2, 2, 2, 1))
        yield from wait_for_status(node, "Out of date: the source")
        set_params(grade, gamma=(1, 1, 1, 1))
        yield from wait_for_status(node, "Ready")
        matte = next(ROOT.rglob("matte.1004.png"))
        matte.rename(ROOT / "away.png")
        yield from wait_for_status(node, "Missing: 1 of 8")
        app.getViewer("Viewer1").seek(1004)
        yield from wait_seconds(1)
        render(node, "without", 1004, 1004)
        (ROOT / "away.png").rename(matte)
        yield from wait_for_status(node, "Ready")
        render(node, "back")
    """)
    assert not (natron.directory / "without/f.1004.exr").exists()
    assert natron.read_rendered("back")[..., 3].max(axis=(1, 2)).min() == 1


@pytest.mark.parametrize("stage", ["Exporting", "Analysing"])
@pytest.mark.parametrize("menu_item", ["Reload Project", "Quit"])
def test_closing_the_project_cancels_the_analysis(natron, stage, menu_item):
    natron.wrap_engine(ENGINE_CONTROL)
    (natron.directory / "hold").touch()
    natron.run_gui(f"""
        node = create_matte_node(create_reader())
        set_params(node, first=1001, last={90000 if stage == "Exporting" else 1008})
        press_button(node, "analyse")
        yield from wait_for_progress(node, "{stage}")
        app.saveProjectAs(str(ROOT / "shot.ntp"))
        (ROOT / "results.json").write_text("{{}}")
        trigger_menu_item("{menu_item}")
        yield from wait_until(lambda: not list(ROOT.rglob("*.part")))
        yield from wait_seconds(2)
    """)
    assert not list(natron.directory.rglob("*.part"))
    assert stage == "Exporting" or is_engine_cleaned_up(natron)


def test_render_threads_never_evaluate_python(natron):
    results = natron.run_gui("""
        import threading, VabCutMatte
        results["threads"] = threads = []
        saving = set()  # an auto-save also evaluates it, once, but holds no render's lock

        def before_save(filename, app, autoSave):
            saving.add(threading.get_ident())
            return filename

        def before_frame(*_):
            is_save = threading.get_ident() in saving
            threads.append("save" if is_save else threading.current_thread().name)
            saving.discard(threading.get_ident())

        sys.modules["__main__"].before_save, VabCutMatte.beforeFrame = before_save, before_frame
        app.getProjectParam("beforeProjectSave").set("before_save")
        node = create_matte_node(create_reader())
        app.createNode("fr.inria.built-in.Viewer").connectInput(0, node)
        for _ in range(2):
            viewer = app.getViewer("Viewer1")
            viewer.startForward()
            press_button(node, "analyse")
            yield from wait_until(lambda: "once playback stops" in get_value(node, "status"))
            viewer.pause()
            yield from wait_for_status(node, "Ready")
            for step in range(40):
                viewer.seek(1001 + step % 8)
                set_params(node, output=step % 4, grow=step % 3)
                yield
            yield from wait_seconds(6)  # Natron deadlocks on a reload during a viewer render
            app.saveProjectAs(str(ROOT / "shot.ntp"))
            trigger_menu_item("Reload Project")
            yield from wait_seconds(3)
            node = app.getNode("VabCut_Matte1")
    """)
    assert set(results["threads"]) - {"save"} == {"MainThread"}


def test_saving_elsewhere_with_a_viewer_on_the_node_keeps_its_alpha(natron):
    natron.run_gui("""
        node = create_matte_node(create_reader())
        app.createNode("fr.inria.built-in.Viewer").connectInput(0, node)
        yield from analyse_and_wait(node)
        app.getViewer("Viewer1").seek(1004)
        for name in ("a", "b"):
            (ROOT / name).mkdir()
            yield from wait_seconds(0.5)
            app.saveProjectAs(str(ROOT / name / "shot.ntp"))
            render(node, f"{name}-at-once")
            yield from wait_seconds(0.5)
            render(node, f"{name}-later")
    """)
    mattes = natron.compute_expected_mattes()
    for name in ("a-at-once", "a-later", "b-at-once", "b-later"):
        natron.assert_alpha(name, mattes)


def test_the_sample_project_opens_ready_to_analyse(natron):
    shutil.copytree(SAMPLES, natron.directory / "samples")
    natron.run_gui("""
        app.loadProject(str(ROOT / "samples/natron/sample.ntp"))
        node = app.getNode("VabCut_Matte1")
        set_params(node, last=6)
        yield from analyse_and_wait(node)
    """)
    assert len(list(natron.directory.glob("samples/natron/vabcut_mattes/*/matte.*.png"))) == 6
