"""Projects saved by release 0.1.0 open with their settings, hints, callbacks and mattes."""

import re

import numpy as np

from tests.natron_plugin.mock_natron import check_status, get_value, press_button, set_params
from tests.natron_plugin.plates import read_sequence
from tests.natron_plugin.real_natron import needs_gui, needs_renderer
from tests.natron_plugin.stored_project import NODE_NAME, parse_project


def test_every_stored_parameter_and_inner_node_exists_in_a_new_node(host, stored_project):
    node = host.create_matte_node()
    assert len(stored_project.node.params) > 30 and len(stored_project.node.children) > 10
    for name, stored in stored_project.node.params.items():
        assert node.getParam(name).getTypeName() == stored.type_name, name
        assert node.getParam(name)._options[: len(stored.options)] == stored.options, name
    for name, stored in stored_project.node.children.items():
        if not stored.plugin_id.endswith((".Read", ".Output")):  # their names are generated
            assert node.getNode(name).getPluginID() == stored.plugin_id, name


def test_every_stored_callback_exists_in_the_pyplug(host, stored_project):
    names = set(re.findall(r"VabCutMatte\.(?!py\b)(\w+)", stored_project.path.read_text()))
    assert names == {"onParamChanged", "onInputChanged", "beforeFrame", "beforeSave"}
    assert all(callable(getattr(host.pyplug, name)) for name in names)
    assert stored_project.node.plugin_id == host.pyplug.getPluginID()


def test_stored_record_matches_the_stored_settings(host, stored_project):
    """The double has fewer parameters than Natron, so only the graph digests differ."""
    node = host.load_project(stored_project.path).getNode(NODE_NAME)
    node.getInput(0).mock_size = stored_project.record["format"][:2]
    digests = " and ".join(key for key in ("source", "Hint input") if stored_project.record[key])
    assert check_status(node) == f"Out of date: the {digests} changed. Press Analyse."


def test_source_digest_is_unchanged_since_release_0_1_0(host):
    grade = host.app.createNode("net.sf.openfx.GradePlugin")
    grade.connectInput(0, host.create_reader())
    set_params(grade, gamma=(1.0, 2.2, 1 / 3, 1.0))
    node = host.create_matte_node(grade)
    host.analyse(node)
    assert (
        '"source": "999d453d6f96fe0f1c65"'
        in (host.get_matte_directory(node) / "record.json").read_text()
    )


def test_loading_migrates_the_graph_and_its_write(host, stored_project):
    app = host.load_project(stored_project.path)
    assert app.getNode(NODE_NAME).getNode("Alarm").getInput(0).getScriptName() == "OutputMetadata"
    input_premult = app.getNode("Write1").getParam("inputPremult")
    assert input_premult.getOption(input_premult.get()) == "unpremult"


def test_stored_node_is_analysed_again_and_saved_elsewhere(host, stored_project, tmp_path):
    node = host.load_project(stored_project.path).getNode(NODE_NAME)
    host.app.current_frame = stored_project.first
    press_button(node, "clearFrame")
    assert host.analyse(node) == ""
    (box,) = host.read_engine_call()["hints"]
    assert f"box {box['frame']}:{','.join(map(str, box['box']))}" in stored_project.record["hints"]
    host.app.saveProjectAs(str(tmp_path / "copy.ntp"))
    assert check_status(node) == stored_project.ready_status
    assert (tmp_path / get_value(node, "mattes")).parent.is_dir()
    assert stored_project.matte_pattern.parent.is_dir()  # shot.ntp still references it


@needs_renderer
def test_stored_project_opens_ready_and_is_analysed_again(natron, stored_project):
    project = stored_project
    results = natron.run_headless(f"""
        app.loadProject({str(project.path)!r})
        node = app.getNode({NODE_NAME!r})
        results["opened"] = check_status(node)
        results["hints"] = get_value(node, "hints")
        render(node, "opened", {project.first}, {project.last})
        analyse(node)
        app.saveProject("")
        results["analysed"] = check_status(node)
        render(node, "analysed", {project.first}, {project.last})
    """)
    assert results["opened"] == results["analysed"] == project.ready_status
    assert results["hints"] == project.record["hints"]
    natron.assert_alpha("opened", project.mattes, project.frames)
    saved = parse_project(project.path).children[NODE_NAME].params
    for name in ("method", "preset", "sourceAlpha", "first", "last", "output", "point", "hints"):
        assert saved[name].values == project.node.params[name].values
    assert "sam2 extra" not in project.path.read_text()
    new_pattern = project.directory / saved["mattes"].values[0]
    assert new_pattern.parent.name != project.matte_pattern.parent.name
    new_mattes = read_sequence(new_pattern, project.frames)
    natron.assert_alpha("analysed", new_mattes, project.frames)
    actual, expected = new_mattes > 0.5, project.mattes > 0.5
    assert (actual & expected).sum() / (actual | expected).sum() > 0.8


@needs_renderer
def test_stored_project_renders_its_mattes_from_the_command_line(natron, stored_project):
    project = stored_project
    frame_range = f"{project.first}-{project.last}"
    natron.run_command("NatronRenderer", "-w", "Write1", frame_range, project.path)
    rendered = read_sequence(project.directory / "out/cut.####.png", project.frames)
    assert np.array_equal(rendered[..., 3], project.mattes)


@needs_gui
def test_stored_project_opens_ready_in_the_gui(natron, stored_project):
    project = stored_project
    natron.run_gui(f"""
        app.loadProject({str(project.path)!r})
        node = app.getNode({NODE_NAME!r})
        yield from wait_for_status(node, {project.ready_status!r})
        assert node.getParam("object").getIsVisible() and not node.getParam("mattes").getIsVisible()
        render(node, "opened", {project.first}, {project.last})
        yield from analyse_and_wait(node)
    """)
    natron.assert_alpha("opened", project.mattes, project.frames)


@needs_gui
def test_a_stored_node_keeps_its_method_when_it_is_pasted_or_reset(natron, stored_project):
    results = natron.run_gui(f"""
        app.loadProject({str(stored_project.path)!r})
        node = app.getNode({NODE_NAME!r})
        yield from wait_for_status(node, "Ready")
        names = [child.getScriptName() for child in app.getChildren()]
        app.selectNode(node, True)
        app.copySelectedNodes()
        app.clearSelection()
        app.pasteNodes()
        yield
        (copy,) = [child for child in app.getChildren() if child.getScriptName() not in names]
        for index in (0, 1):
            copy.disconnectInput(index)
            if node.getInput(index):
                copy.connectInput(index, node.getInput(index))
        for name, each in (("opened", node), ("pasted", copy)):
            results[name] = check_status(each)
            set_params(each, method="ncut")
            each.getParam("method").restoreDefaultValue()
            results[name + " and reset"] = check_status(each)
    """)
    assert set(results.values()) == {stored_project.ready_status}, results


def test_digest_of_an_upstream_vabcut_node_survives_its_migration(host, stored_project):
    """A graph without the nodes that migration adds must hash as the migrated graph does."""
    upstream = host.load_project(stored_project.path).getNode(NODE_NAME)
    node = host.create_matte_node(upstream)
    assert host.analyse(node) == ""
    for downstream_name in ("Join", "Alarm"):
        downstream = upstream.getNode(downstream_name)
        added = downstream.getInput(0)
        downstream.connectInput(0, added.getInput(0))
        added.destroy(False)
    for is_gui in (False, True):
        set_params(upstream.getNode("Guard"), disableNode=is_gui)
        assert check_status(node) == stored_project.ready_status
